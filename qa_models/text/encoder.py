"""Turns distinct words into a `Lexicon`."""

from typing import Any

from qa_models.backends import Tensor, ops
from qa_models.text import characters
from qa_models.text.batch import MAX_PIECES, SHAPES, WORD_CHARACTERS
from qa_models.text.byte_pairs import BytePairs
from qa_models.text.lexicon import Lexicon
from qa_models.text.own_pieces import OwnPieces
from qa_models.text.vocabulary import UNKNOWN, Vocabulary
from qa_models.text.words import to_tensor, without_leads

_KEY_RANGE = 2**31 - 1


class Encoder:
    """Finds the word pieces, match keys, shape and characters of each word in a string vector.

    Attributes:
        own_pieces: The vocabulary's own tokeniser, if it has one.
        joins_words: Whether words must go through `join_pretokens` first.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._row_cache = ops.make_row_cache()
        self._cased = vocabulary.cased
        self._buckets = vocabulary.buckets
        self._token_count = len(vocabulary.tokens)
        stems = {"": "", **vocabulary.stems}  # A table may not be empty.
        self._stems = ops.make_table(to_tensor(stems), to_tensor(stems.values()), b"")
        self.own_pieces = OwnPieces(vocabulary.tokenizer) if vocabulary.tokenizer else None
        self._spaced_pieces = BytePairs(vocabulary) if vocabulary.merges else self.own_pieces
        crosses_words = self.own_pieces and self.own_pieces.crosses_words
        self.joins_words = bool(vocabulary.merges or crosses_words)
        if self._spaced_pieces is None:
            self._unknown = 0 if vocabulary.buckets else vocabulary.tokens.index(UNKNOWN)
            self._longest = max(len(token.encode()) for token in vocabulary.tokens)
            self._ids = ops.make_table(
                to_tensor(vocabulary.tokens), ops.arange(self._token_count), -1
            )

    def __call__(self, words: Tensor) -> Lexicon:
        """`words` may have leads, as `Tokens.distinct` does."""
        return Lexicon(*self._row_cache(self._encode, words))

    def get_tables(self) -> list[Any]:
        """Returns the lookup tables, which a SavedModel must track."""
        if isinstance(self._spaced_pieces, BytePairs):
            return [self._stems, self._spaced_pieces.rank_table]
        return [self._stems] if self._spaced_pieces else [self._stems, self._ids]

    def _encode(self, words: Tensor) -> Lexicon:
        led, words = words, without_leads(words)
        folded = fold(words)
        if self._spaced_pieces is None:
            pieces = self._pieces(words if self._cased else folded)
        else:
            pieces = self._spaced_pieces(ops.where(led == words, words, b" " + words))
        forms = ops.stack([words, folded, self.stem(folded)], axis=1)
        shapes = [
            ops.cast(ops.match_regex(words, pattern), ops.int32) * 2**bit
            for bit, pattern in enumerate(SHAPES.values())
        ]
        return Lexicon(
            pieces=ops.maximum(pieces, 0),
            counts=ops.reduce_sum(ops.cast(pieces >= 0, ops.int32), axis=1),
            keys=ops.cast(ops.hash_strings(forms, _KEY_RANGE), ops.int32),
            shapes=ops.add_n(shapes),
            characters=ops.unpack_prefixes(words, WORD_CHARACTERS),
        )

    def stem(self, folded: Tensor) -> Tensor:
        """A word outside the stem table loses a plural "s", and is looked up again."""
        singular = ops.replace_regex(folded, "(..[^s])s$", r"\1")
        known, again = self._stems.lookup(folded), self._stems.lookup(singular)
        return ops.where(known != b"", known, ops.where(again != b"", again, singular))

    def _pieces(self, words: Tensor) -> Tensor:
        """`[words, MAX_PIECES]` ids, padded with -1."""
        whole = self._ids.lookup(words)
        missing = ops.find_nonzero(whole < 0)
        split = self._hashed if self._buckets else self._word_pieces
        pieces = ops.scatter_nd_update(
            _padded(whole[:, None]), missing[:, None], split(ops.gather(words, missing))
        )
        return ops.ensure_shape(pieces, [None, MAX_PIECES])

    def _hashed(self, words: Tensor) -> Tensor:
        code = ops.farmhash_strings(words, self._buckets**2)
        pair = ops.stack([code // self._buckets, code % self._buckets], axis=1)
        return _padded(self._token_count + ops.cast(pair, ops.int32))

    def _word_pieces(self, words: Tensor) -> Tensor:
        """WordPiece: each round takes the longest token off the front of every unfinished word."""
        count = ops.size(words)
        lengths = ops.arange(1, self._longest + 1)[None, :]

        def take_piece(
            step: Tensor, rows: Tensor, rest: Tensor, pieces: Tensor
        ) -> tuple[Tensor, ...]:
            prefixes = ops.slice_bytes(rest[:, None], ops.zeros_like(lengths), lengths)
            ids = self._ids.lookup(prefixes)  # [unfinished, longest]
            size = ops.count_bytes(rest)
            # After the first round a prefix must reach past the "##".
            fits = (ids >= 0) & (lengths <= size[:, None]) & (lengths > 2 * ops.sign(step))
            length = ops.reduce_max(ops.where(fits, lengths, 0), axis=1)
            found = ops.gather(ids, ops.maximum(length - 1, 0), batch_dims=1)
            indices = ops.stack([rows, ops.fill(ops.shape(rows), step)], axis=1)
            found = ops.where(length > 0, found, self._unknown)
            pieces = ops.scatter_nd_update(pieces, indices, found)
            more = ops.find_nonzero((length > 0) & (length < size))
            rest = b"##" + ops.gather(ops.slice_bytes(rest, length, size), more)
            return step + 1, ops.gather(rows, more), rest, pieces

        *_, pieces = ops.while_loop(
            lambda step, rows, *_: (step < MAX_PIECES) & (ops.size(rows) > 0),
            take_piece,
            (0, ops.arange(count), words, ops.fill([count, MAX_PIECES], -1)),
        )
        failed = ops.reduce_any(pieces == self._unknown, axis=1, keepdims=True)
        return ops.where(failed, _padded(ops.constant([[self._unknown]])), pieces)


def fold(words: Tensor) -> Tensor:
    """Applies `characters.fold` to each character of a string vector."""
    points, splits = ops.decode_utf8(words)
    changed, replacements = characters.folds()
    slot = ops.minimum(ops.searchsorted(changed, points), len(changed) - 1)
    unchanged = ops.pad(points[:, None], [[0, 0], [0, replacements.shape[1] - 1]])
    is_changed = ops.gather(changed, slot) == points
    folded = ops.where(is_changed[:, None], ops.gather(replacements, slot), unchanged)
    folded = ops.reshape(folded, [-1])
    kept = ops.find_nonzero(folded > 0)
    return ops.encode_utf8(
        ops.gather(folded, kept), ops.searchsorted(kept, splits * replacements.shape[1])
    )


def _padded(pieces: Tensor) -> Tensor:
    return ops.pad(pieces, [[0, 0], [0, MAX_PIECES - pieces.shape[1]]], constant_values=-1)
