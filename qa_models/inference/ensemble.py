"""Several models as one."""

from collections.abc import Sequence
from typing import Any

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.inference.scorer import Scorer
from qa_models.inference.span_search import best_probability

RULES = ("average", "confident")


class Ensemble(Scorer):
    """Combines its members' logits.

    Args:
        members: Any scorers; they need not share a vocabulary or a window size.
        rule: "average" takes the mean of the members' probabilities. "confident" is the rule of He
            and Dwivedi: each question goes to the member with the largest p(start) * p(end).
    """

    def __init__(self, members: Sequence[Scorer], rule: str) -> None:
        self.encoder = members[0].encoder
        self._members = list(members)
        self._rule = rule

    def get_resources(self) -> list[Any]:
        return [resource for member in self._members for resource in member.get_resources()]

    def __call__(self, passages: Passages, max_words: Tensor) -> tuple[Tensor, Tensor]:
        logits = [member(passages, max_words) for member in self._members]
        starts, ends = zip(*logits, strict=True)
        if self._rule == "average":
            return _average(passages, starts), _average(passages, ends)
        sureness = [best_probability(passages, *one, max_words) for one in logits]
        chosen = ops.gather(ops.argmax(sureness, axis=0), passages.word_question_index())
        start, end = (
            ops.gather(ops.stack(odds, 1), chosen, batch_dims=1) for odds in (starts, ends)
        )
        return start, end


def _average(passages: Passages, odds: Sequence[Tensor]) -> Tensor:
    """The log of a word's mean probability over that of "no answer"."""
    totals = ops.gather(
        [passages.log_total(one) for one in odds], passages.word_question_index(), axis=1
    )
    return ops.reduce_logsumexp(ops.stack(odds) - totals, 0) - ops.reduce_logsumexp(-totals, 0)
