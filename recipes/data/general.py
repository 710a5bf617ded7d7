"""Writes the bundled sample of general questions, which fine-tuning replays and is checked on.

It has SQuAD's texts and constructed ones alone, so that one licence covers it.
"""

import json
import lzma
import random

from absl import app, flags

from qa_models.training.data.general import PATH
from tfrecords import Example, iter_examples, read_examples

DATA = flags.DEFINE_string("data", None, "What recipes.data.compose wrote.", required=True)
TRAIN = flags.DEFINE_string("train", None, "SQuAD 1.1's training file.", required=True)

REPLAYED, CHECKED, MOST_CHARACTERS = 4000, 500, 900


def as_row(example: Example) -> list:
    spans = [(answer.start, answer.end) for answer in example.answers]
    probabilities = [int(p * 1000) / 1000 for p in example.probabilities]
    return [example.question, example.context, spans, probabilities]


def main(_: list[str]) -> None:
    titles, chance = {example.title for example in iter_examples(TRAIN.value)}, random.Random(0)
    trained = [
        example
        for example in iter_examples(f"{DATA.value}/train")
        # A constructed text has no title, and a blank line before any prose that it borrows.
        if (example.title in titles or not (example.title or "\n\n" in example.context))
        and len(example.context) <= MOST_CHARACTERS
    ]
    parts = {
        "replay": chance.sample(trained, REPLAYED),
        "check": chance.sample(read_examples(f"{DATA.value}/held_out"), CHECKED),
    }
    rows = {name: list(map(as_row, examples)) for name, examples in parts.items()}
    PATH.write_bytes(lzma.compress(json.dumps(rows, ensure_ascii=False).encode(), preset=9))


if __name__ == "__main__":
    app.run(main)
