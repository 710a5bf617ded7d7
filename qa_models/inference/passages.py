"""The stretches of text that a model is to read, and sums over each question's share of them."""

from typing import NamedTuple, Self

from qa_models.backends import Ragged, Tensor, ops
from qa_models.text.words import changes


class Passages(NamedTuple):
    """Questions, each with any number of passages. No answer crosses from a passage to the next.

    A vector with one value for each word of the passages, laid end to end, is called *flat*.

    Attributes:
        distinct: The strings that the ids index.
        questions: `[questions, (words)]` ids.
        ids: `[passages, (words)]` ids.
        question_index: `[passages]` the question of each passage, in ascending order.
    """

    distinct: Tensor
    questions: Ragged
    ids: Ragged
    question_index: Tensor

    def word_question_index(self) -> Tensor:
        """The question of each word, flat."""
        return ops.gather(self.question_index, self.ids.value_rowids())

    def are(self, pattern: str) -> Tensor:
        """Flat flags for the words that match, with their leads."""
        return ops.gather(ops.match_regex(self.distinct, pattern), self.ids.values)

    def keep(self, flags: Tensor, join: bool = False) -> tuple[Self, Tensor]:
        """The words whose flat `flags` are true, and their flat positions.

        A passage is split where words are left out, unless `join` makes one of all a question's.
        """
        kept = ops.find_nonzero(flags)
        rows = ops.gather(self.ids.value_rowids(), kept)
        question_index = ops.gather(self.question_index, rows)
        opens = (
            changes(question_index)
            if join
            else changes(rows) | changes(kept - ops.arange(ops.size(kept)))
        )
        opens = ops.find_nonzero(opens)
        splits = ops.concat([opens, [ops.size(kept)]], axis=0)
        ids = ops.make_ragged(ops.gather(self.ids.values, kept), splits)
        return self._replace(ids=ids, question_index=ops.gather(question_index, opens)), kept

    def pruned(self) -> Self:
        """The same, without the strings that no id indexes."""
        question_word_count = ops.size(self.questions.values)
        used, ids = ops.unique(ops.concat([self.questions.values, self.ids.values], axis=0))
        return self._replace(
            distinct=ops.gather(self.distinct, used),
            questions=self.questions.with_values(ids[:question_word_count]),
            ids=self.ids.with_values(ids[question_word_count:]),
        )

    def log_sum(self, odds: Tensor) -> Tensor:
        """`[questions]` the log-odds that there is an answer, from those of the flat words."""
        return segment_logsumexp(odds, self.word_question_index(), self.questions.nrows())

    def log_total(self, odds: Tensor) -> Tensor:
        """`[questions]` the softmax's log-denominator over the words and "no answer"."""
        return ops.softplus(self.log_sum(odds))


def segment_logsumexp(values: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    """Of finite values. An empty segment gets minus infinity."""
    peak = ops.unsorted_segment_max(values, segments, count)
    rest = ops.exp(values - ops.gather(peak, segments))
    return peak + ops.log(ops.unsorted_segment_sum(rest, segments, count))


def best_within(budget: Tensor, scores: Tensor, cost: Tensor, question_index: Tensor) -> Tensor:
    """Flags each question's worthiest items, up to the one whose cost reaches the budget."""
    order = ops.argsort(scores, descending=True)
    order = ops.gather(order, ops.argsort(ops.gather(question_index, order)))
    # In float64, so that a question's sums do not depend on those before it in the batch.
    spent = ops.cumsum(ops.cast(ops.gather(cost, order), ops.float64), exclusive=True)
    spent -= ops.gather(spent, ops.searchsorted(question_index, question_index))
    return ops.gather(spent < ops.cast(budget, ops.float64), ops.invert_permutation(order))
