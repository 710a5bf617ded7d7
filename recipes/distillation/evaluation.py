"""SQuAD F1 of an encoder, or of the mean logits of several, on windows of 384 tokens."""

import numpy as np
import torch

from qa_models.evaluation import metrics
from recipes.distillation.dataset import load_tokenizer
from recipes.distillation.encoder import Encoder, compute_answer_log_odds
from tfrecords import Example


@torch.no_grad()
def evaluate(models: list[Encoder], tokenizer_path: str, rows: list[Example]) -> float:
    """Abstains, where the log-odds of an answer are negative, only if some rows have no answer."""
    tokenizer, device = load_tokenizer(tokenizer_path), next(models[0].parameters()).device
    tokenizer.enable_truncation(384, stride=128, strategy="only_second")
    encodings = tokenizer.encode_batch([(row.question.strip()[:400], row.context) for row in rows])
    windows = [
        (i, window) for i, first in enumerate(encodings) for window in (first, *first.overflowing)
    ]
    windows.sort(key=lambda item: len(item[1]))
    best = [(-np.inf, -np.inf, "")] * len(rows)
    for batch in (windows[first : first + 256] for first in range(0, len(windows), 256)):
        arrays = np.zeros((3, len(batch), -(-len(batch[-1][1]) // 8) * 8), np.int64)
        arrays[0] = models[0].config["pad_token_id"]
        for index, (_, window) in enumerate(batch):
            is_context = np.array(
                window.type_ids
                if models[0].prefix == "bert"
                else np.cumsum(np.array(window.ids) == 2) == 2
            )
            is_context = is_context * (1 - np.array(window.special_tokens_mask))
            arrays[:, index, : len(window)] = window.ids, window.type_ids, is_context
        input_ids, type_ids, is_context = torch.from_numpy(arrays).to(device)
        model_logits = [m.compute_span_logits(m(input_ids, type_ids)[-1]) for m in models]
        logits = torch.stack(model_logits).mean(0)
        log_odds = compute_answer_log_odds(logits, is_context > 0).mean(1)
        start, end = logits.masked_fill(is_context[:, None] == 0, -1e4).unbind(1)
        band = torch.ones(start.shape[1], start.shape[1], device=device).triu().tril(39) > 0
        scores, indices = (
            (start[:, :, None] + end[:, None]).masked_fill(~band, -1e9).flatten(1).max(1)
        )
        for (row, window), score, odds, index in zip(
            batch, scores.tolist(), log_odds.tolist(), indices.tolist(), strict=True
        ):
            first, last = divmod(index, start.shape[1])
            offsets = window.offsets
            best[row] = max(
                best[row], (score, odds, rows[row].context[offsets[first][0] : offsets[last][1]])
            )
    can_abstain = not all(row.references for row in rows)
    f1_scores = [
        float(not row.references) if can_abstain and odds < 0 else metrics.f1(text, row.references)
        for row, (_, odds, text) in zip(rows, best, strict=True)
    ]
    return round(100 * float(np.mean(f1_scores)), 2)
