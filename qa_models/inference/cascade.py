"""A small model that picks the sentences for a large one to read."""

import dataclasses
from typing import Any

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages, best_within
from qa_models.inference.scorer import Scorer, WindowScorer
from qa_models.text.sentences import number_sentences

_UNREAD = -6.0  # Added to a word's log-probability to stand for the second stage's, if unread.


@dataclasses.dataclass(frozen=True)
class CascadeSettings:
    """How much the second stage reads, and how far it is trusted.

    Attributes:
        least_share: It reads the likeliest sentence, and each that has at least this share of the
            first stage's start probability for every word of its length.
        lead_in: A sentence also counts this much of the next one's share, since it often says what
            that one is about.
        most_words: It stops at the sentence that reaches this many words.
        whole_words: It reads all of a text that is no longer. Of a longer one it reads no more
            than it must, since unlikely sentences from elsewhere only mislead it.
        span_weight: Its share of the mixed log-probability of where the answer is.
        answer_weight: Its share of the mixed log-odds that there is an answer.
    """

    least_share: float
    lead_in: float
    most_words: int
    span_weight: float
    answer_weight: float
    whole_words: int = 0


class Cascade(Scorer):
    """`first` reads everything, and `second` reads each question's likely sentences as one text.

    However sure `first` is, `second` is asked: a near miss is what a small model is sure of.
    """

    def __init__(self, first: Scorer, second: WindowScorer, settings: CascadeSettings) -> None:
        self.encoder = first.encoder
        self._first, self._second, self._settings = first, second, settings

    def get_resources(self) -> list[Any]:
        return [*self._first.get_resources(), *self._second.get_resources()]

    def __call__(self, passages: Passages, max_words: Tensor) -> tuple[Tensor, Tensor]:
        start, end = self._first(passages, max_words)
        question_index = passages.word_question_index()
        is_checked = ops.gather(self._second.can_read(passages), question_index)
        shortlist, kept = passages.keep(is_checked & self._likely(passages, start), join=True)

        def mix(first: Tensor, second: Tensor) -> Tensor:
            odds, checked_odds = passages.log_sum(first), shortlist.log_sum(second)
            where = first - ops.gather(odds, question_index)
            second = second - ops.gather(checked_odds, shortlist.word_question_index())
            second = ops.scatter_nd_update(where + _UNREAD, kept[:, None], second)
            where += self._settings.span_weight * (second - where)
            odds += self._settings.answer_weight * (checked_odds - odds)
            return ops.where(
                is_checked,
                where + ops.gather(odds - passages.log_sum(where), question_index),
                first,
            )

        second_start, second_end = self._second(shortlist.pruned(), max_words)
        return mix(start, second_start), mix(end, second_end)

    def _likely(self, passages: Passages, start: Tensor) -> Tensor:
        """Flat flags for the sentences that are worth reading."""
        sentences, question_index = (
            number_sentences(passages.distinct, passages.ids),
            passages.word_question_index(),
        )
        shares = ops.exp(start - ops.gather(passages.log_sum(start), question_index))
        shares = ops.segment_sum(shares, sentences)
        sizes = ops.segment_sum(ops.ones_like(start), sentences)
        rows = ops.segment_max(passages.ids.value_rowids(), sentences)
        question_index = ops.gather(passages.question_index, rows)
        is_best = shares == ops.gather(ops.segment_max(shares, question_index), question_index)
        shares += self._settings.lead_in * ops.where(
            ops.shift_left(rows, -1) == rows, ops.shift_left(shares), 0
        )
        scores = ops.where(is_best, 2.0, shares / sizes)
        chosen = best_within(self._settings.most_words, scores, sizes, question_index)
        is_short = (
            ops.gather(ops.segment_sum(sizes, question_index), question_index)
            <= self._settings.whole_words
        )
        return ops.gather(is_short | (chosen & (scores >= self._settings.least_share)), sentences)
