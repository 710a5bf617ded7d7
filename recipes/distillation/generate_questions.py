"""Fine-tunes Flan-T5 on SQuAD to ask about a marked sentence, then samples new questions."""

import argparse
import math
import random
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from recipes.distillation.corpus import Passage, read_corpus

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HEAD_COUNT, HEAD_SIZE, LAYER_COUNT = 12, 64, 12
MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS, SAMPLE_COUNT = 112, 24, 3
EOS_ID, UNKNOWN_ID, MIN_P = 1, 2, 0.03
# Question types that users ask of manuals more often than SQuAD does of Wikipedia.
_PREFIX_TEXT = (
    "How do,How can,How do you,How do I,Why,Why does,What happens,What should,What can,What do,"
    "How long,How much,How often,When should,Where can,Where do,Who can,Who should,What are,"
    "Can I,Can you,Do I,Is,Are,Does,How to"
)
PREFIXES = _PREFIX_TEXT.split(",")
PREFIX_RATE = 0.16

Weights = dict[str, Tensor]


def normalize(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], weights[f"{name}.weight"].to(x.dtype), 1e-6)


def project(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}.weight"].to(x.dtype))


def project_heads(weights: Weights, name: str, x: Tensor) -> Tensor:
    return project(weights, name, x).unflatten(-1, (HEAD_COUNT, HEAD_SIZE)).transpose(1, 2)


def attend(weights: Weights, name: str, x: Tensor, key_value: list[Tensor], bias: Tensor) -> Tensor:
    query = project_heads(weights, f"{name}.q", x)
    output = functional.scaled_dot_product_attention(query, *key_value, bias, scale=1.0)
    return project(weights, f"{name}.o", output.transpose(1, 2).flatten(2))


def get_key_value(weights: Weights, name: str, x: Tensor) -> list[Tensor]:
    return [project_heads(weights, f"{name}.{part}", x) for part in "kv"]


def apply_self_attention(weights: Weights, name: str, x: Tensor, bias: Tensor) -> Tensor:
    normalized, attention = normalize(weights, f"{name}.layer_norm", x), f"{name}.SelfAttention"
    key_value = get_key_value(weights, attention, normalized)
    return x + attend(weights, attention, normalized, key_value, bias)


def apply_cross_attention(
    weights: Weights, name: str, x: Tensor, key_value: list[Tensor], bias: Tensor
) -> Tensor:
    normalized = normalize(weights, f"{name}.layer_norm", x)
    return x + attend(weights, f"{name}.EncDecAttention", normalized, key_value, bias)


def apply_feed_forward(weights: Weights, name: str, x: Tensor) -> Tensor:
    normalized, dense = normalize(weights, f"{name}.layer_norm", x), f"{name}.DenseReluDense"
    gate = functional.gelu(project(weights, f"{dense}.wi_0", normalized), approximate="tanh")
    return x + project(weights, f"{dense}.wo", gate * project(weights, f"{dense}.wi_1", normalized))


def get_position_bias(weights: Weights, stack: str, length: int) -> Tensor:
    """T5's relative position bias, `[1, heads, length, length]`; causal for the decoder."""
    positions = torch.arange(length, device=DEVICE)
    offset = positions[None] - positions[:, None]
    bucket_count = 16 if stack == "encoder" else 32
    distance, exact = offset.abs(), bucket_count // 2
    logarithmic = (
        exact + ((distance.clamp(min=1) / exact).log() / math.log(128 / exact) * exact).long()
    )
    bucket = torch.where(distance < exact, distance, logarithmic.clamp(max=bucket_count - 1))
    bucket = bucket + (offset > 0) * bucket_count * (stack == "encoder")
    table = weights[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    bias = table[bucket].permute(2, 0, 1)[None]
    bias = bias if stack == "encoder" else bias.masked_fill(offset > 0, -1e9)
    return bias.bfloat16().contiguous()


def encode(weights: Weights, input_ids: Tensor) -> tuple[list[list[Tensor]], Tensor]:
    """Returns each decoder layer's cross-attention keys and values, and the padding bias."""
    padding_bias = torch.where(input_ids > 0, 0.0, -1e9).bfloat16()[:, None, None]
    bias = get_position_bias(weights, "encoder", input_ids.shape[1]) + padding_bias
    x = weights["shared.weight"][input_ids].bfloat16()
    for layer in range(LAYER_COUNT):
        x = apply_self_attention(weights, f"encoder.block.{layer}.layer.0", x, bias)
        x = apply_feed_forward(weights, f"encoder.block.{layer}.layer.1", x)
    x = normalize(weights, "encoder.final_layer_norm", x)
    names = (f"decoder.block.{layer}.layer.1.EncDecAttention" for layer in range(LAYER_COUNT))
    return [get_key_value(weights, name, x) for name in names], padding_bias


def compute_loss(weights: Weights, input_ids: Tensor, target_ids: Tensor) -> Tensor:
    memories, padding_bias = encode(weights, input_ids)
    x = weights["shared.weight"][functional.pad(target_ids[:, :-1], (1, 0))].bfloat16()
    bias = get_position_bias(weights, "decoder", x.shape[1])
    for layer, memory in enumerate(memories):
        block = f"decoder.block.{layer}.layer"
        x = apply_self_attention(weights, f"{block}.0", x, bias)
        x = apply_cross_attention(weights, f"{block}.1", x, memory, padding_bias)
        x = apply_feed_forward(weights, f"{block}.2", x)
    logits = project(weights, "lm_head", normalize(weights, "decoder.final_layer_norm", x))
    return functional.cross_entropy(
        logits.flatten(0, 1).float(), target_ids.flatten(), ignore_index=0
    )


@torch.no_grad()
def sample_tokens(weights: Weights, input_ids: Tensor, prefix_ids: Tensor) -> Tensor:
    """Completes `prefix_ids`, `[inputs, samples, steps]`, in which 0 marks a token to sample."""
    memories, padding_bias = encode(weights, input_ids)
    shape = (*prefix_ids.shape[:2], HEAD_COUNT, HEAD_SIZE)
    cache = padding_bias.new_empty(LAYER_COUNT, 2, MAX_OUTPUT_TOKENS, *shape)
    bias = get_position_bias(weights, "decoder", MAX_OUTPUT_TOKENS)[0]
    tokens = [torch.zeros_like(prefix_ids[..., 0])]
    for step in range(MAX_OUTPUT_TOKENS):
        x = weights["shared.weight"][tokens[-1]]
        step_bias = bias[:, step, : step + 1].T[:, None, None]
        for layer, memory in enumerate(memories):
            block = f"decoder.block.{layer}.layer"
            normalized = normalize(weights, f"{block}.0.layer_norm", x)
            query, cache[layer, 0, step], cache[layer, 1, step] = (
                project(weights, f"{block}.0.SelfAttention.{part}", normalized).view(shape)
                for part in "qkv"
            )
            keys, values = cache[layer, :, : step + 1]
            scores = (keys * query).sum(-1, dtype=torch.float32) + step_bias
            output = (scores.softmax(0).bfloat16()[..., None] * values).sum(0)
            x = x + project(weights, f"{block}.0.SelfAttention.o", output.flatten(2))
            x = apply_cross_attention(weights, f"{block}.1", x, memory, padding_bias)
            x = apply_feed_forward(weights, f"{block}.2", x)
        logits = project(
            weights, "lm_head", normalize(weights, "decoder.final_layer_norm", x)
        ).float()
        logits.masked_fill_(logits < logits.amax(-1, keepdim=True) + math.log(MIN_P), -math.inf)
        sampled = (logits - torch.empty_like(logits).exponential_().log_().clamp_(min=-30)).argmax(
            -1
        )
        tokens.append(torch.where(prefix_ids[..., step] > 0, prefix_ids[..., step], sampled))
    return torch.stack(tokens[1:], -1)


def format_prompt(passage: Passage, sentence_index: int, is_paraphrase: bool) -> str:
    previous = passage.sentences[sentence_index - 1][-140:] if sentence_index else ""
    instruction = "Ask in other words" if is_paraphrase else "Ask"
    sentence = passage.sentences[sentence_index].strip()
    return f"{instruction} about {passage.title[:40]}: {previous}<extra_id_0> {sentence}"


def compute_overlap(question: str, sentence: str) -> float:
    """The fraction of the question's longer words whose first five letters are in the sentence."""
    words = re.findall(r"\w{4,}", question.lower().partition(" ")[2])
    return sum(word[:5] in sentence.lower() for word in words) / max(len(words), 1)


def tokenize(tokenizer: Tokenizer, texts: list[str], length: int) -> Tensor:
    ids = np.zeros((len(texts), length), np.int64)
    for row, encoding in zip(ids, tokenizer.encode_batch_fast(texts), strict=True):
        row[: len(encoding)] = encoding.ids[:length]
    return torch.from_numpy(ids)


def iterate_batches(input_ids: Tensor, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """One shuffled epoch of row indices and token ids, with one padded length to a batch."""
    widths = ((input_ids > 0).sum(1) + 15) // 16 * 16
    order = torch.randperm(len(input_ids))
    batches = [
        (rows, width)
        for width in widths.unique().tolist()
        for rows in order[widths[order] == width].split(batch_size)
    ]
    random.shuffle(batches)
    for rows, width in batches:
        yield rows, input_ids[rows, :width].to(DEVICE)


def fine_tune(
    weights: Weights, input_ids: Tensor, target_ids: Tensor, flags: argparse.Namespace
) -> None:
    frozen = ("shared", "lm_head", "relative_attention_bias")
    parameters = [
        w.requires_grad_() for name, w in weights.items() if not any(f in name for f in frozen)
    ]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    start_time, step = time.monotonic(), 0
    for _ in range(2):
        for rows, batch in iterate_batches(input_ids, flags.batch_size):
            if (progress := (time.monotonic() - start_time) / flags.train_seconds) >= 1:
                return
            step += 1
            optimizer.param_groups[0]["lr"] = 5e-4 * min(step / 20, 1) * (1 - progress)
            loss = compute_loss(weights, batch, target_ids[rows].to(DEVICE))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if step % 50 == 1:
                print(f"step {step}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("squad", "prose", "model", "output"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--train_seconds", type=float, default=40)
    parser.add_argument("--sample_seconds", type=float, default=150)
    parser.add_argument("--batch_size", type=int, default=256, help="Sampling uses 12 times this.")
    parser.add_argument("--stride", type=int, default=1, help="Use every nth row, for a dry run.")
    flags = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN builds a plan for each new shape.

    passages, questions = read_corpus(flags.squad, flags.prose)
    tokenizer = Tokenizer.from_file(str(flags.model / "tokenizer.json"))
    weights = load_file(flags.model / "model.safetensors", device=DEVICE)
    prompts = [
        format_prompt(passages[p], s, compute_overlap(text, passages[p].sentences[s]) < 0.45)
        for p, s, text in questions[:: flags.stride]
    ]
    target_ids = tokenize(tokenizer, [q.text for q in questions[:: flags.stride]], 32)
    fine_tune(weights, tokenize(tokenizer, prompts, MAX_INPUT_TOKENS), target_ids, flags)
    weights = {name: weight.detach().bfloat16() for name, weight in weights.items()}

    sources = [
        (p, s)
        for p, passage in enumerate(passages)
        for s, sentence in enumerate(passage.sentences)
        if 30 < len(sentence) < 420 and not sentence.rstrip().endswith("?")
    ][:: flags.stride]
    prompts = [format_prompt(passages[p], s, random.random() < 0.5) for p, s in sources]
    prefixes = tokenize(tokenizer, PREFIXES, MAX_OUTPUT_TOKENS)
    prefixes[prefixes == EOS_ID] = 0
    lines: set[tuple[int, int, str]] = set()

    def decode_batch(rows: Tensor, tokens: Tensor) -> None:
        is_padding = (tokens == EOS_ID).cumsum(-1) > 0
        tokens[is_padding] = 0
        is_valid = is_padding[..., -1] & (tokens != UNKNOWN_ID).all(-1)
        texts = tokenizer.decode_batch(tokens[is_valid].tolist())
        for row, text in zip(rows[is_valid.nonzero()[:, 0]].tolist(), texts, strict=True):
            if len(words := text.split()) >= 3:
                passage_index, sentence_index = sources[row]
                lines.add((passage_index, sentence_index, " ".join(words)))

    input_ids, futures = tokenize(tokenizer, prompts, MAX_INPUT_TOKENS), []
    deadline = time.monotonic() + flags.sample_seconds
    with ThreadPoolExecutor(1) as decoder:
        for rows, batch in iterate_batches(input_ids, 12 * flags.batch_size):
            prefix_ids = prefixes[torch.randint(len(prefixes), (len(rows), SAMPLE_COUNT))]
            prefix_ids[torch.rand(len(rows), SAMPLE_COUNT) >= PREFIX_RATE] = 0
            tokens = sample_tokens(weights, batch, prefix_ids.to(DEVICE))
            futures.append(decoder.submit(decode_batch, rows, tokens.cpu()))
            if time.monotonic() > deadline:
                break
    for future in futures:
        future.result()
    flags.output.write_text("".join(f"{p}\t{s}\t{text}\n" for p, s, text in sorted(lines)), "utf-8")
    print(f"{len(lines)} questions; {len(sources)} source sentences", flush=True)
    for p, s, text in random.sample(sorted(lines), min(len(lines), 8)):
        print(f"{text} <- {passages[p].sentences[s][:120]}")


if __name__ == "__main__":
    main()
