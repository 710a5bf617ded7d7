"""The word pieces of a checkpoint whose tokeniser has no form in core ops. They need Python."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from qa_models.backends import Tensor, ops
from qa_models.text.batch import MAX_PIECES

_LONGEST_WORD = 400  # In characters. The later pieces of a longer one would be left out anyway.


class OwnPieces:
    """Runs a tokeniser of the `tokenizers` library on words that have leads.

    Attributes:
        crosses_words: Whether a piece may hold parts of two words that no space parts, as
            SentencePiece's do in Chinese.
    """

    def __init__(self, description: str) -> None:
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_str(description)
        self._tokenize = tokenizer.model.tokenize
        self.crosses_words = isinstance(tokenizer.model, tokenizers.models.Unigram)
        normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
        self._spell = functools.lru_cache(1 << 16)(
            functools.partial(_spell, normalize, "▁" * self.crosses_words)
        )

    def __call__(self, words: Tensor) -> Tensor:
        """`[words, MAX_PIECES]` ids, padded with -1."""
        pieces = ops.call_python(self._pieces, [words], ops.int32)
        return ops.ensure_shape(pieces, [None, MAX_PIECES])

    def joins(self, words: Tensor, is_attached: Tensor) -> Tensor:
        """For the words of running text: whether one shares a piece with the one before."""
        joins = ops.call_python(self._joins, [words, is_attached], ops.boolean)
        return ops.ensure_shape(joins, [None])

    def _pieces(self, words: np.ndarray) -> np.ndarray:
        pieces = np.full((len(words), MAX_PIECES), -1, np.int32)
        for row, word in zip(pieces, words, strict=True):
            ids = [token.id for token in self._tokenize(self._spell(word))][:MAX_PIECES]
            row[: len(ids)] = ids
        return pieces

    def _joins(self, words: np.ndarray, is_attached: np.ndarray) -> np.ndarray:
        joins = np.zeros(len(words), bool)
        for first, stop in itertools.pairwise([*np.flatnonzero(~is_attached), len(words)]):
            if stop - first > 1:
                spelt = [self._spell(word) for word in words[first:stop]]
                borders = {token.offsets[0] for token in self._tokenize("".join(spelt))}  # Bytes.
                starts = itertools.accumulate(len(word.encode()) for word in spelt[:-1])
                joins[first + 1 : stop] = [start not in borders for start in starts]
        return joins


def _spell(normalize: Callable[[str], str], space: str, word: bytes) -> str:
    """A word as the tokeniser's model takes it. It is never empty, and so has a piece."""
    text = word.decode(errors="replace")[:_LONGEST_WORD]
    return space * text[:1].isspace() + ("".join(normalize(text.strip()).split()) or "\ufffd")
