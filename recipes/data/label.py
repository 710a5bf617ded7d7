"""Has tinyroberta label questions: its likeliest answers, and its chance that there is one.

The teacher reads only the sentences around a question's place, in 8 bits on one core, which is
several times as fast as a reader on the whole passage. Each question gains `read`, that stretch of
its passage; `answerable`; and `answers`, as `[start, end, probability if answerable]`.
"""

import collections
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

from benchmarks import baseline
from qa_models.documents import sentence_spans
from recipes.data import parts
from recipes.data.parts import Row

QUESTIONS = flags.DEFINE_string("questions", None, "Of recipes.data.questions.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)

CHARACTERS = 330  # Sentences join what the teacher reads as long as it is no longer than this.
TOKENS_IN_A_BATCH, MOST_ANSWERS, LONGEST_ANSWER = 512, 8, 60


def stretch(sentences: list[tuple[int, int]], place: list[int]) -> list[int]:
    """The sentences that hold `place`, and the neighbours that fit."""
    held = [i for i, (start, end) in enumerate(sentences) if start < place[1] and place[0] < end]
    start, end = sentences[held[0]][0], sentences[held[-1]][1]
    for index in (held[0] - 1, held[-1] + 1, held[0] - 2, held[-1] + 2):
        if 0 <= index < len(sentences):
            low, high = min(start, sentences[index][0]), max(end, sentences[index][1])
            start, end = (low, high) if high - low <= CHARACTERS else (start, end)
    return [start, end]


def judge(logits: np.ndarray, encoding: Any, origin: int) -> Row:
    """The labels of one question, from the `[2, tokens]` logits of start and end."""
    first = encoding.sequence_ids.index(1)
    inside = logits[:, first:-1]
    totals = np.logaddexp.reduce(inside, axis=1)
    start, end = np.exp(inside - totals[:, None])
    spans = np.tril(np.triu(start[:, None] * end), LONGEST_ANSWER)
    best = np.argsort(-spans, axis=None)[:MOST_ANSWERS]
    offsets = np.array(encoding.offsets[first:-1]) + origin
    answers = [
        [int(offsets[a, 0]), int(offsets[b, 1]), round(float(spans[a, b]), 3)]
        for a, b in zip(*np.unravel_index(best, spans.shape), strict=True)
        if spans[a, b] >= 0.005
    ]
    answerable = float(np.mean(1 / (1 + np.exp(logits[:, 0] - totals))))
    return {"answerable": round(answerable, 3), "answers": answers}


def label(rows: list[Row], tokenizer: Any, engine: baseline.Engine) -> None:
    by_length = collections.defaultdict(list)  # Inputs of one length need no mask.
    for row in rows:
        sentences = sentence_spans(row["text"])
        for one in row["questions"]:
            start, end = one["read"] = stretch(sentences, one["place"])
            encoding = tokenizer.encode(one["question"], row["text"][start:end])
            by_length[len(encoding)].append((one, encoding))
    for length, members in by_length.items():
        size = max(TOKENS_IN_A_BATCH // length, 1)
        for batch in (members[first : first + size] for first in range(0, len(members), size)):
            logits = np.stack(engine(np.array([encoding.ids for _, encoding in batch])), axis=1)
            for (one, encoding), own in zip(batch, logits, strict=True):
                one |= judge(own, encoding, one["read"][0])


def main(_: list[str]) -> None:
    source = Path(QUESTIONS.value)
    tokenizer, engine = baseline.load_tokenizer(), baseline.onnx_engine(threads=1)
    for path in parts.missing(Path(OUTPUT.value), sorted(p.name for p in source.glob("*.jsonl"))):
        rows = parts.read(source / path.name)
        label(rows, tokenizer, engine)
        parts.write(path, rows)
        print(f"{path.name}: {sum(len(row['questions']) for row in rows)} questions", flush=True)


if __name__ == "__main__":
    app.run(main)
