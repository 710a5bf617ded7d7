"""Distillation: a teacher's likeliest answers, computed once and kept on disk."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from etils import epath

from qa_models.hub import checkpoint
from qa_models.inference.answer import WordLogits
from qa_models.loading import load
from qa_models.progress import progress_bar
from qa_models.reader import Reader
from qa_models.storage import arrays
from qa_models.storage.metadata import has_transformer, locate
from qa_models.storage.run_folder import WEIGHTS
from qa_models.training.fingerprints import fingerprint
from qa_models.training.run_state import write_file
from tfrecords import Example, Span

FORMAT_VERSION = 3  # Files of earlier versions hold every word's logits, and are made anew.
QUESTIONS_IN_A_FILE = 1024
TOP_K = 8


class Teacher:
    """Labels questions with a reader's `TOP_K` likeliest spans and its "no answer".

    The labels are kept in many files, so a killed run loses one file's work. Each is named by a
    hash of the teacher and the texts, so runs can share a folder.

    Args:
        source: The reader, as `qa_models.load` takes it. It is opened only if files are missing.
        weight: Its share of a labelled answer's target.
        folder: Where the files lie.

    Attributes:
        identity: What tells this teacher from another: its weights, or else its name.
    """

    def __init__(self, source: epath.PathLike, weight: float, folder: epath.Path) -> None:
        has_transformer(source)  # Refuses what is not a reader.
        weights = locate(source) / (
            checkpoint.WEIGHTS if checkpoint.is_checkpoint(source) else WEIGHTS
        )
        self.identity = fingerprint([weights.read_bytes()]) if weights.exists() else str(source)
        self._source, self._weight, self._folder = source, weight, folder
        self._reader: Reader | None = None

    def label(self, examples: Sequence[Example]) -> list[Example]:
        """The same questions, with the probabilities to learn."""
        labelled: list[Example] = []
        with progress_bar("Teacher", "question", 0, len(examples), leave=False) as bar:
            for first in range(0, len(examples), QUESTIONS_IN_A_FILE):
                part = examples[first : first + QUESTIONS_IN_A_FILE]
                stored = self._stored(part)
                labelled += map(self._mix, part, stored["spans"].tolist(), stored["probabilities"])
                bar.update(len(part))
        return labelled

    def _stored(self, examples: Sequence[Example]) -> dict[str, np.ndarray]:
        questions, contexts = [e.question for e in examples], [e.context for e in examples]
        name = fingerprint([self.identity, *questions, *contexts])
        path = self._folder / f"v{FORMAT_VERSION}-{name}.npz"
        if not path.exists():
            self._reader = self._reader or load(self._source)
            best = map(top_spans, self._reader.word_logits(questions, contexts))
            spans, probabilities = map(np.stack, zip(*best, strict=True))
            write_file(path, arrays.pack({"spans": spans, "probabilities": probabilities}))
        return arrays.read(path)

    def _mix(self, example: Example, spans: list[list[int]], taught: np.ndarray) -> Example:
        """A label overrules the teacher on whether there is an answer."""
        targets: list[tuple[Span, float]] = []
        if example.labelled:
            own = example.probabilities or [1 / len(example.answers) for _ in example.answers]
            weight = self._weight * bool(taught.any())
            targets += zip(example.answers, ((1 - weight) * p for p in own), strict=True)
            taught = taught * (weight * sum(own) / (taught.sum() or 1))
        texts = (Span(example.context[start:end], start) for start, end in spans)
        targets += zip(texts, taught.tolist(), strict=True)
        targets = sorted((pair for pair in targets if pair[1] > 0), key=lambda pair: -pair[1])
        answers, probabilities = zip(*targets, strict=True) if targets else ((), ())
        return dataclasses.replace(
            example, answers=answers, probabilities=probabilities, labelled=True
        )


def top_spans(logits: WordLogits) -> tuple[np.ndarray, np.ndarray]:
    """`[TOP_K, 2]` offsets, and `[TOP_K]` probabilities that add up to that of any answer."""
    spans, probabilities = np.zeros((TOP_K, 2), np.int32), np.zeros(TOP_K, np.float32)
    start, end = np.exp(logits.start, dtype=float), np.exp(logits.end, dtype=float)
    firsts, lasts = np.argsort(-start)[:TOP_K], np.argsort(-end)[:TOP_K]
    joint = start[firsts, None] * end[lasts] * (firsts[:, None] <= lasts)
    rows, columns = np.unravel_index(np.argsort(-joint, axis=None)[:TOP_K], joint.shape)
    if total := joint[rows, columns].sum():
        offsets = logits.starts[firsts[rows]], logits.ends[lasts[columns]]
        spans[: len(rows)] = np.stack(offsets, axis=1)
        answerable = min((start.sum() + end.sum()) / 2, 1)
        probabilities[: len(rows)] = joint[rows, columns] * answerable / total
    return spans, probabilities
