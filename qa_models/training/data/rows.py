"""What one pass over a corpus shows the model: a row for each question and window."""

from typing import NamedTuple, Self

import numpy as np

from qa_models.training.data.corpus import Corpus
from qa_models.training.data.ragged import ranks_of, splits_of


class Rows(NamedTuple):
    """Ranges are positions in a corpus.

    Attributes:
        question: `[rows]` its index.
        group: `[rows]` equal for rows that share one softmax.
        window: `[rows, 2]` the range that is read.
        scored: `[rows, 2]` the part of it that the row answers for.
        extra: `[rows, 2]` a sentence from elsewhere that is read beside it. It may be empty.
        scale: `[rows]` a factor for the answers' probabilities.
    """

    question: np.ndarray
    group: np.ndarray
    window: np.ndarray
    scored: np.ndarray
    extra: np.ndarray
    scale: np.ndarray

    @classmethod
    def plain(
        cls, question: np.ndarray, group: np.ndarray, window: np.ndarray, scored: np.ndarray
    ) -> Self:
        return cls(question, group, window, scored, np.zeros_like(window), np.ones(len(group)))

    def take(self, indices: np.ndarray) -> "Rows":
        return Rows(*(field[indices] for field in self))

    def join(self, other: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, other, strict=True)))

    def pieces(self, corpus: Corpus) -> np.ndarray:
        """`[rows]` the length of each row's context."""
        return corpus.pieces(self.window) + corpus.pieces(self.extra)

    def words(self) -> np.ndarray:
        """The same in words."""
        return (np.diff(self.window) + np.diff(self.extra))[:, 0]


def repeat_by_weight(corpus: Corpus, random: np.random.Generator) -> np.ndarray:
    """Indices of questions, each as often as its weight says, give or take one."""
    counts = np.diff(np.floor(splits_of(corpus.weights) + random.random())).astype(int)
    return ranks_of(counts)[0] if counts.any() else random.integers(len(counts), size=1)


def all_windows(corpus: Corpus, asked: np.ndarray, room: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Every window of each of `asked`, and the index of each question's first row.

    A question with more windows than its `room` gets several groups. The first starts at the
    likeliest answer; the right output for a group without an answer is "no answer".
    """
    windows, firsts, counts = corpus.windows, corpus.first_window[asked], corpus.window_count[asked]
    own, rank = ranks_of(counts)
    is_before = windows.scored_end[firsts[own] + rank] <= corpus.answers[asked[own], 0, 0]
    leads = np.bincount(own, is_before).astype(int)
    chosen = firsts[own] + (leads[own] + rank) % counts[own]
    group = splits_of(-(-counts // room))[own] + rank // room[own]
    read, scored = (np.stack(pair, axis=1)[chosen] for pair in (windows[1:3], windows[3:]))
    return Rows.plain(asked[own], group, read, scored), splits_of(counts)[:-1]
