"""Finds each question's best spans."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.inference.span_rules import SpanRules
from qa_models.text.words import without_leads

NONE = float("-inf")
_LEAST = -600.0  # A log-odds counts as no less, so that its exponential is above 0 in float64.
_PLACES = 2**31


class Spans(NamedTuple):
    """`[questions, top_k]` each, best first.

    Attributes:
        first: The flat position of a span's first word.
        last: That of its last word.
        value: The logarithm of the span's start value times its end value, each summed over the
            spans with the same words. Where a question has fewer spans this is `NONE`, and the
            positions are just past the last word.
    """

    first: Tensor
    last: Tensor
    value: Tensor


def best_spans(
    passages: Passages, start: Tensor, end: Tensor, top_k: Tensor, max_words: Tensor
) -> Spans:
    """The answer with the highest p(start) * p(end), then the best other one, and so on.

    Each word offers the best span that starts at it, as `SpanRules` mends it. Offers of the same
    words are one answer, given at its likeliest place. Answers do not overlap.

    Args:
        passages: Where spans may lie.
        start: Flat log-probabilities that the answer starts at a word; `NONE` rules the word out.
        end: The same for its end.
        top_k: The number of spans for each question.
        max_words: `[questions]` the most words in a span.
    """
    question_index, count, size = (
        passages.word_question_index(),
        passages.questions.nrows(),
        ops.size(start),
    )
    indices, rules = ops.arange(size), SpanRules(passages, max_words)
    may_start = (start > NONE) & (rules.units.first == indices)
    start = _pool(_exp(start), rules.units.first)
    end = _pool(_exp(end), rules.units.last)
    own_limits = rules.limits()
    best_ends = _RangeMaxima(end, ops.reduce_max(own_limits - indices))
    fingerprints = _Fingerprints(passages)

    def take_best(rank: Tensor, free: tuple[Tensor, ...], found: Spans) -> tuple:
        floors, limits, taken = free  # Where each word's span may lie, and the answers so far.
        chosen_end = best_ends.argmax(ops.maximum(ops.minimum(limits, own_limits), indices + 1))
        first, last, fits = rules.complete(chosen_end)
        keys = fingerprints(first, last)
        is_new = ops.gather(ops.pad(taken, [[0, 1]]), ops.searchsorted(taken, keys)) != keys
        is_valid = may_start & fits & is_new & (first >= floors) & (last < limits)
        is_valid &= (indices < limits) & (ops.gather(end, chosen_end) > 0)

        answers = ops.unique(keys)[1]
        starts = ops.where(is_valid, start, 0)
        ends = ops.where(is_valid, ops.gather(end, chosen_end), 0)
        # Offers that end at one word share that word's probability.
        sharers = ops.unique(
            ops.cast(answers, ops.int64) * _PLACES + ops.cast(chosen_end, ops.int64)
        )[1]
        shares = ends / ops.maximum(_total(ops.cast(is_valid, ops.float64), sharers), 1)
        values = ops.log(_total(starts, answers)) + ops.log(_total(shares, answers))
        best = ops.unsorted_segment_max(ops.where(is_valid, values, NONE), question_index, count)
        own = ops.where(is_valid & (values == ops.gather(best, question_index)), starts * ends, -1)
        likeliest = ops.gather(ops.unsorted_segment_max(own, question_index, count), question_index)
        winners = ops.where((own == likeliest) & (own >= 0), indices, size)
        winner = ops.minimum(ops.unsorted_segment_min(winners, question_index, count), size)

        def of_winner(values: Tensor, default: Tensor | int) -> Tensor:
            return ops.gather(ops.concat([values, [default]], axis=0), winner)

        first, last = of_winner(first, size), of_winner(last, size)
        value = ops.where(winner < size, ops.cast(best, ops.float32), NONE)
        # Pooling may favour what is left once an answer is taken, but never above that answer.
        value = ops.minimum(value, ops.reduce_min(found.value, axis=1))
        column = Spans(first, last, value)
        found = Spans(*(ops.concat([a, b[:, None]], 1) for a, b in zip(found, column, strict=True)))

        # A later span must start after this one, or end before it.
        passed = indices > ops.gather(last, question_index)
        floors = ops.where(
            passed, ops.maximum(floors, ops.gather(last, question_index) + 1), floors
        )
        limits = ops.where(passed, limits, ops.minimum(limits, ops.gather(first, question_index)))
        taken = ops.sort(ops.concat([taken, of_winner(keys, ops.constant(0, ops.int64))], axis=0))
        return rank + 1, (floors, limits, taken), found

    empty = ops.zeros([count, 0], ops.int32)
    _, _, spans = ops.while_loop(
        lambda rank, *_: rank < top_k,
        take_best,
        (
            0,
            (ops.zeros_like(indices), ops.fill([size], size), ops.zeros([0], ops.int64)),
            Spans(empty, empty, ops.cast(empty, ops.float32)),
        ),
    )
    return spans


def best_probability(passages: Passages, start: Tensor, end: Tensor, max_words: Tensor) -> Tensor:
    """`[questions]` the probability of each question's best span, from flat log-odds."""
    start, end = (
        odds - ops.gather(passages.log_total(odds), passages.word_question_index())
        for odds in (start, end)
    )
    return ops.exp(ops.reduce_max(best_spans(passages, start, end, 1, max_words).value, axis=1))


class _RangeMaxima:
    """A sparse table: for each word and each power of two, the best of that many from there on."""

    def __init__(self, values: Tensor, longest: Tensor) -> None:
        self._size = ops.size(values)
        # The bits of a positive float are in its order. The low ones say where a value is.
        bits = ops.bitcast(values, ops.int64) // _PLACES * _PLACES
        row = bits + (_PLACES - 1 - ops.arange(self._size, dtype=ops.int64))

        def double(step: Tensor, row: Tensor, table: Tensor) -> tuple[Tensor, ...]:
            row = ops.maximum(row, ops.pad(row, [[0, step]])[step:])
            return 2 * step, row, ops.concat([table, row], axis=0)

        _, _, self._table = ops.while_loop(
            lambda step, *_: 2 * step <= longest,
            double,
            (1, row, row),
        )

    def argmax(self, limits: Tensor) -> Tensor:
        """For each word, the first place of the greatest value from it to just before its limit."""
        indices, powers = ops.arange(self._size), ops.constant([2**level for level in range(31)])
        level = ops.searchsorted(powers, limits - indices, side="right") - 1
        halves = (indices, limits - ops.gather(powers, level))
        best = ops.maximum(*(ops.gather(self._table, level * self._size + half) for half in halves))
        return ops.cast(_PLACES - 1 - best % _PLACES, ops.int32)


def _exp(logarithms: Tensor) -> Tensor:
    values = ops.exp(ops.cast(ops.maximum(logarithms, _LEAST), ops.float64))
    return ops.where(logarithms > NONE, values, 0)


def _pool(values: Tensor, indices: Tensor) -> Tensor:
    """Moves each of the flat `values` to its place, adding up those that meet."""
    return ops.unsorted_segment_sum(values, indices, ops.size(values))


def _total(values: Tensor, groups: Tensor) -> Tensor:
    """For each of the flat `values`, the sum of its group's."""
    return ops.gather(_pool(values, groups), groups)


class _Fingerprints:
    """Numbers that are equal for spans of the same words, in any case, for the same question."""

    def __init__(self, passages: Passages) -> None:
        forms = ops.lower_strings(without_leads(passages.distinct))
        self._words = ops.gather(ops.hash_strings(forms, 2**31), passages.ids.values)
        self._pairs = ops.cumsum(
            ops.shift_right(self._words) * (self._words + 2**30 + 1) % (2**38 - 45)
        )
        self._askers = ops.cast(passages.word_question_index(), ops.int64)

    def __call__(self, first: Tensor, last: Tensor) -> Tensor:
        """Above 0, for the span that each word offers."""
        inside = ops.gather(self._pairs, last) - ops.gather(self._pairs, first)
        return (inside + ops.gather(self._words, first)) % 2**38 * 2**24 + self._askers + 1
