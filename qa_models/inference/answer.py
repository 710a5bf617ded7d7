"""What a reader returns."""

import dataclasses
from typing import NamedTuple

import numpy as np

SURE = 0.3  # What a person reads shows an answer that scores less only as a guess.


@dataclasses.dataclass(frozen=True)
class Answer:
    """A span of the caller's own text: `context[start:end] == text`.

    Attributes:
        text: The answer.
        start: Its offset in code points, which is how Python indexes a string.
        end: The offset just past it.
        score: The chance, from 0 to 1, that the text has an answer and this is exactly it.
        document: Which of `search`'s documents it is from; otherwise 0.
        file: That document's path. This and the rest are `search`'s, and None where unknown.
        page: The page on which it starts, counted from 1.
        section: The headings that it stands under, as in "Leave > Parental leave".
        passage: The paragraph, list or table row around it.
        passage_start: That passage's offset, counted as `start` is.
    """

    text: str
    start: int
    end: int
    score: float
    document: int = 0
    file: str | None = dataclasses.field(default=None, compare=False)
    page: int | None = dataclasses.field(default=None, compare=False)
    section: str | None = dataclasses.field(default=None, compare=False)
    passage: str | None = dataclasses.field(default=None, compare=False, repr=False)
    passage_start: int | None = dataclasses.field(default=None, compare=False, repr=False)


class WordLogits(NamedTuple):
    """A reader's log-probabilities for each word of a context.

    Attributes:
        starts: The code-point offset of each word.
        ends: The offset just past it.
        start: The log-probability that the answer starts at it. The rest is "no answer".
        end: The same for the answer's end.
    """

    starts: np.ndarray
    ends: np.ndarray
    start: np.ndarray
    end: np.ndarray
