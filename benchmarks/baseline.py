"""The baseline: `deepset/tinyroberta-squad2`, text in and text out, outside TensorFlow.

Its fastest CPU engine is ONNX Runtime with dynamic int8 weights per channel, given one unpadded
window a call. Needs the `benchmark` extra.
"""

import os
import pathlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qa_models.inference.answer import Answer

REPOSITORY = "deepset/tinyroberta-squad2"
CACHE = pathlib.Path.home() / ".cache" / "qa-models" / "tinyroberta.int8.onnx"
WINDOW, OVERLAP, LONGEST_QUESTION, LONGEST_ANSWER = 384, 128, 64, 30  # In word pieces, as BERT's.

Engine = Callable[[np.ndarray], Sequence[np.ndarray]]


class Baseline:
    """Has `Reader`'s `answer` and `answer_batch`. `engine` is "onnx", or "torch" for float32.

    PyTorch can run another RoBERTa's `repository`.
    """

    def __init__(
        self, engine: str = "onnx", threads: int | None = None, repository: str = REPOSITORY
    ) -> None:
        self._tokenizer = load_tokenizer()
        self._run = torch_engine(repository) if engine == "torch" else onnx_engine(threads)
        self._cls, self._sep = map(self._tokenizer.token_to_id, ("<s>", "</s>"))

    def answer(self, question: str, context: str, abstain: bool | None = None) -> list[Answer]:
        asked, text = (
            self._tokenizer.encode(t, add_special_tokens=False) for t in (question, context)
        )
        head, ids = [self._cls, *asked.ids[:LONGEST_QUESTION], self._sep, self._sep], text.ids
        room = WINDOW - len(head) - 1
        candidates, nulls = [], []
        for begin in range(0, max(len(ids) - OVERLAP, 1), room - OVERLAP):
            window = np.array([[*head, *ids[begin : begin + room], self._sep]])
            logits = np.concatenate(self._run(window))
            null, (start, end) = logits[:, 0], logits[:, len(head) : -1]
            padded = np.pad(end, (0, LONGEST_ANSWER - 1), constant_values=-np.inf)
            sums = start[:, None] + np.lib.stride_tricks.sliding_window_view(padded, LONGEST_ANSWER)
            first, more = np.unravel_index(sums.argmax(), sums.shape)
            total = np.logaddexp(np.logaddexp.reduce([start, end], axis=1), null).sum()
            candidates.append((sums.max(), begin + first, begin + first + more, total))
            nulls.append(null.sum())
        best, first, last, total = max(candidates)
        if abstain and best < min(nulls):
            return []
        start, end = text.token_to_chars(first)[0], text.token_to_chars(last)[1]
        return [Answer(context[start:end], start, end, float(np.exp(best - total)))]

    def warm_up(self) -> None:
        self.answer("When?", "In 1932.")

    def answer_batch(
        self, questions: Sequence[str], contexts: Sequence[str], abstain: bool | None = None
    ) -> list[list[Answer]]:
        return [self.answer(*pair, abstain) for pair in zip(questions, contexts, strict=True)]


def load_tokenizer() -> Any:
    import huggingface_hub
    import tokenizers

    path = huggingface_hub.hf_hub_download(REPOSITORY, "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def torch_engine(repository: str) -> Engine:
    import torch

    model = _torch_model(repository)

    def run(ids: np.ndarray) -> Sequence[np.ndarray]:
        with torch.inference_mode():
            return [logits.numpy() for logits in model(torch.from_numpy(ids), return_dict=False)]

    return run


def onnx_engine(threads: int | None = None) -> Engine:
    """From `[rows, pieces]` ids to start and end logits, by default on every core."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    if not CACHE.exists():
        _convert()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(CACHE, options)
    return lambda ids: session.run(None, {"input_ids": ids})


def _torch_model(repository: str = REPOSITORY) -> Any:
    import transformers

    return transformers.AutoModelForQuestionAnswering.from_pretrained(repository).eval()


def _convert() -> None:
    import torch
    from onnxruntime import quantization

    CACHE.parent.mkdir(parents=True, exist_ok=True)
    full = CACHE.with_name("tinyroberta.float32.onnx")
    torch.onnx.export(
        _torch_model(),
        (torch.full((2, 16), 5),),
        full,
        input_names=["input_ids"],
        dynamic_axes={"input_ids": {0: "rows", 1: "pieces"}},
        dynamo=False,
    )
    quantization.quantize_dynamic(full, CACHE, per_channel=True)
    full.unlink()
