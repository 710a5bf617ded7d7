"""Fine-tunes T5 to ask about a sentence or two, as SQuAD's workers did. Needs PyTorch."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from absl import app, flags

from qa_models.documents import sentence_spans
from recipes.data.t5 import encode, load, prompt
from tfrecords import Example, read_examples
from tfrecords.splits import is_held_out

TRAIN = flags.DEFINE_string("train", None, "SQuAD 1.1's training file.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)
MODEL = flags.DEFINE_string("model", "google/flan-t5-small", "A T5 name or folder.")
STEPS = flags.DEFINE_integer("steps", 240, "The steps to train for.")

BATCH, PEAK_RATE, WARM_UP = 48, 6e-4, 15


def pairs(examples: Sequence[Example], chance: random.Random) -> Iterator[tuple[str, str]]:
    """A question's prompt is its answer's sentence, at times with a neighbour."""
    for example in examples:
        spans = sentence_spans(example.context)
        first = last = sum(end <= example.answers[0].start for _, end in spans[:-1])
        if spans[first][1] - spans[first][0] < 130:
            first, last = chance.choice([(max(first - 1, 0), last), (first, last + 1)])
        text = example.context[spans[first][0] : spans[min(last, len(spans) - 1)][1]]
        if len(text) < 330 and len(example.question) < 90:
            yield prompt(example.title.replace("_", " "), text), example.question.strip()


def fine_tune(model: Any, tokenizer: Any, batches: Sequence[Sequence[tuple[str, str]]]) -> None:
    for table in (model.shared, model.lm_head):
        table.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    for step, batch in enumerate(batches):
        rate = PEAK_RATE * min((step + 1) / WARM_UP, 1) * (1 - step / len(batches))
        optimizer.param_groups[0]["lr"] = rate
        inputs, outputs = (encode(tokenizer, texts) for texts in zip(*batch, strict=True))
        labels = outputs.masked_fill(outputs == 0, -100)
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(inputs, inputs > 0, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % 20 == 0:
            print(f"Step {step}: loss {loss.item():.3f}", flush=True)


def main(_: list[str]) -> None:
    chance = random.Random(0)
    examples = [e for e in read_examples(TRAIN.value) if not is_held_out(e.title)]
    chance.shuffle(examples)
    size = STEPS.value * BATCH
    rows = list(pairs(examples[: 2 * size], chance))[:size]
    rows.sort(key=lambda row: (len(row[0]) // 40, len(row[1])))
    batches = [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]
    chance.shuffle(batches)
    model, tokenizer = load(MODEL.value), transformers.AutoTokenizer.from_pretrained(MODEL.value)
    fine_tune(model, tokenizer, batches)
    model.save_pretrained(OUTPUT.value)
    tokenizer.save_pretrained(OUTPUT.value)


if __name__ == "__main__":
    app.run(main)
