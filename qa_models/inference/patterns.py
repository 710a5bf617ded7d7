"""Finds regular expressions in passages, as ranges of words."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.text.words import BLOCK, LEADS

_LONGEST_WORD = 32  # The rest of a word changes no match, and would only make a search slow.


class Matches(NamedTuple):
    """Flat: the first and last word of the match that a word is in, or else the word's own."""

    first: Tensor
    last: Tensor


class Spelt:
    """Passages as one string of their words and `LEADS`, in which each passage opens a block."""

    def __init__(self, passages: Passages) -> None:
        words = ops.truncate_strings(passages.distinct, _LONGEST_WORD)
        words = ops.gather(words, passages.ids.values)
        opens = passages.ids.row_starts()
        opens = ops.gather(opens, ops.find_nonzero(passages.ids.row_lengths() > 0))
        opening = LEADS[BLOCK].encode() + ops.strip_strings(ops.gather(words, opens))
        words = ops.scatter_nd_update(words, opens[:, None], opening)
        self._ends = ops.cumsum(ops.count_bytes(words))
        self._text = ops.join_strings(words) + LEADS[BLOCK].encode()

    def find(self, pattern: str) -> Matches:
        """The matches of an RE2 pattern that cannot match nothing. No word holds the byte 1."""
        begins, ends = ops.find_regex_spans(self._text, pattern)
        first = ops.searchsorted(self._ends, begins, side="right")
        last = ops.searchsorted(self._ends, ends)
        words = ops.arange(ops.size(self._ends))
        match = ops.searchsorted(last, words)
        first = ops.gather(ops.concat([first, [ops.size(words)]], axis=0), match)
        last = ops.gather(ops.pad(last, [[0, 1]]), match)
        return Matches(ops.minimum(first, words), ops.where(first <= words, last, words))
