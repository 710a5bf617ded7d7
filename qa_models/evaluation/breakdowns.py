"""Where a reader is right and wrong: the figures and cases that the report shows."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from qa_models.evaluation import metrics
from qa_models.inference.answer import Answer
from qa_models.reader import Reader
from tfrecords import Example

QUESTION_WORDS = ("what", "who", "when", "where", "which", "why", "how", "other")
ANSWER_LENGTHS = ("1", "2", "3", "4", "5", "6–10", "11+", "none")

_QUESTION_WORD = re.compile(r"\b(what|who|when|where|which|why|how)(?:(?<=who)(?:m|se))?\b")


class Outcome(NamedTuple):
    """A reader's answer to one question (`None` if it gave none), and its marks."""

    answer: Answer | None
    exact: bool
    f1: float

    @property
    def text(self) -> str:
        return self.answer.text if self.answer else ""

    @property
    def score(self) -> float:
        return self.answer.score if self.answer else 0.0


class Result(NamedTuple):
    """A reader's outcome for each example, and its time for one, in milliseconds."""

    name: str
    outcomes: Sequence[Outcome]
    milliseconds: float

    @property
    def exact_match(self) -> float:
        return 100 * fmean(outcome.exact for outcome in self.outcomes)

    @property
    def f1(self) -> float:
        return 100 * fmean(outcome.f1 for outcome in self.outcomes)


class Group(NamedTuple):
    """Some of the examples, and each reader's exact match on them as a percentage."""

    label: str
    size: int
    exact_match: list[float]


def measure(name: str, reader: Reader, examples: Sequence[Example]) -> Result:
    """Asks a reader every question in one batch, after warming it up."""
    reader.warm_up()
    began = time.perf_counter()
    found = reader.answer_batch([e.question for e in examples], [e.context for e in examples])
    seconds = time.perf_counter() - began
    answers = [best[0] if best else None for best in found]
    marks = metrics.score_each(examples, [answer.text if answer else "" for answer in answers])
    outcomes = [Outcome(answer, *mark) for answer, mark in zip(answers, marks, strict=True)]
    return Result(name, outcomes, 1000 * seconds / len(examples))


def question_word(example: Example) -> str:
    """The first of `QUESTION_WORDS` in the question; "whom" and "whose" count as "who"."""
    found = _QUESTION_WORD.search(example.question.lower())
    return found.group(1) if found else "other"


def answer_length(example: Example) -> str:
    """Which of `ANSWER_LENGTHS` holds the number of words in the first reference."""
    if not example.references:
        return "none"
    words = max(1, len(example.references[0].split()))
    return str(words) if words <= 5 else "6–10" if words <= 10 else "11+"


def by_label(labels: Sequence[str], order: Sequence[str], results: Sequence[Result]) -> list[Group]:
    """Groups examples by their labels, leaving out a label of `order` that none has."""
    rows = defaultdict(list)
    for row, label in enumerate(labels):
        rows[label].append(row)
    return [
        Group(
            label,
            len(rows[label]),
            [100 * fmean(result.outcomes[row].exact for row in rows[label]) for result in results],
        )
        for label in order
        if label in rows
    ]


def disagreements(results: Sequence[Result]) -> list[int]:
    """The examples that two readers answer differently, by their widest gap in confidence."""
    gaps = {}
    for row, outcomes in enumerate(zip(*(result.outcomes for result in results), strict=True)):
        differing = [
            abs(one.score - other.score)
            for index, one in enumerate(outcomes)
            for other in outcomes[:index]
            if not metrics.exact_match(one.text, [other.text])
        ]
        if differing:
            gaps[row] = max(differing)
    return sorted(gaps, key=lambda row: -gaps[row])


def mistakes(result: Result) -> list[int]:
    """The examples that a reader gets wrong: complete misses first, then by its confidence."""
    outcomes = result.outcomes
    wrong = [row for row, outcome in enumerate(outcomes) if not outcome.exact]
    return sorted(wrong, key=lambda row: (outcomes[row].f1 > 0, -outcomes[row].score))
