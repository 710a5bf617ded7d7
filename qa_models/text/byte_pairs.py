"""RoBERTa's byte-level byte-pair encoding (Radford et al., 2019)."""

import numpy as np

from qa_models.backends import Tensor, ops
from qa_models.text.batch import MAX_PIECES
from qa_models.text.vocabulary import Vocabulary
from qa_models.text.words import changes, count_up

_MOST_BYTES = 6 * MAX_PIECES  # Of a word, whose later pieces would be left out anyway.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = sorted(set(range(256)) - set(_PRINTABLE))
# A vocabulary file writes each byte as a printable character.
BYTE_SYMBOLS = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + rank) for rank, byte in enumerate(_OTHERS)
}


class BytePairs:
    """Gives each string of a vector `[MAX_PIECES]` ids, padded with -1."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ids = {token: number for number, token in enumerate(vocabulary.tokens)}
        self._size = len(ids)
        self._bytes = ops.constant([ids[BYTE_SYMBOLS[byte]] for byte in range(256)])
        merges = (merge.split(" ") for merge in vocabulary.merges)
        left, right, merged = np.array([(ids[a], ids[b], ids[a + b]) for a, b in merges]).T
        self._never = len(merged)
        self._merged = ops.constant(np.append(merged, 0), ops.int32)
        pair_keys = ops.constant(left * self._size + right, ops.int64)
        self.rank_table = ops.make_table(pair_keys, ops.arange(self._never), self._never)

    def __call__(self, words: Tensor) -> Tensor:
        words = ops.slice_bytes(words, 0, _MOST_BYTES)
        word_ids = ops.repeat(ops.arange(ops.size(words)), ops.count_bytes(words))
        pieces, word_ids, _ = ops.while_loop(
            lambda pieces, word_ids, has_merged: has_merged,
            self._merge,
            (ops.gather(self._bytes, ops.unpack_bytes(words)), word_ids, True),
        )
        opens = changes(word_ids)
        columns = ops.arange(ops.size(word_ids)) - ops.gather(
            ops.find_nonzero(opens), count_up(opens)
        )
        kept = ops.find_nonzero(columns < MAX_PIECES)
        indices = ops.gather(ops.stack([word_ids, columns], axis=1), kept)
        return (
            ops.scatter_nd(indices, ops.gather(pieces, kept) + 1, [ops.size(words), MAX_PIECES]) - 1
        )

    def _merge(self, pieces: Tensor, word_ids: Tensor, _: Tensor) -> tuple[Tensor, ...]:
        """Joins the first of the earliest-learnt pairs in each word."""
        pairs = ops.cast(pieces, ops.int64) * self._size + ops.cast(
            ops.shift_left(pieces), ops.int64
        )
        ranks = ops.where(
            word_ids == ops.shift_left(word_ids, -1), self.rank_table.lookup(pairs), self._never
        )
        order = (
            ranks * _MOST_BYTES + ops.arange(ops.size(ranks)) - ops.searchsorted(word_ids, word_ids)
        )
        joins = (order == ops.gather(ops.segment_min(order, word_ids), word_ids)) & (
            ranks < self._never
        )
        pieces = ops.where(joins, ops.gather(self._merged, ranks), pieces)
        kept = ops.find_nonzero(~ops.shift_right(joins, False))
        return ops.gather(pieces, kept), ops.gather(word_ids, kept), ops.reduce_any(joins)
