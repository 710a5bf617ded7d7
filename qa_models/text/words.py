"""Splits texts into words."""

from collections.abc import Iterable
from typing import NamedTuple

from qa_models.backends import Ragged, Tensor, ops
from qa_models.text import characters

# What comes before a word: nothing, a space or soft wrap, the next item of a list, or a new block.
ATTACHED, SPACED, ITEM, BLOCK = range(4)
LEADS = ("", " ", "\n", "\f")
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "[ﬅﬆ]": "st"}


class Tokens(NamedTuple):
    """The words of several texts.

    Attributes:
        distinct: `[distinct]` the different words, each after its character of `LEADS`.
        ids: `[texts, (words)]` indices into `distinct`.
        starts: `[texts, (words)]` the code-point offset of a word in its text.
        ends: `[texts, (words)]` the offset just past it. A word that is not in the text, but was
            added for the model, starts and ends at the start of the word that it stands for.
    """

    distinct: Tensor
    ids: Ragged
    starts: Ragged
    ends: Ragged


class FlatWords(NamedTuple):
    """The words of texts that are laid end to end. Every field is `[words]`.

    Attributes:
        ids: Indices into a vector of spellings.
        leads: `ATTACHED`, `SPACED`, `ITEM` or `BLOCK`.
        starts: The offset of a word's first code point.
        ends: The offset just past its last.
    """

    ids: Tensor
    leads: Tensor
    starts: Tensor
    ends: Tensor

    def take(self, indices: Tensor) -> "FlatWords":
        return FlatWords(*(ops.gather(field, indices) for field in self))

    def as_tokens(self, spellings: Tensor, text_splits: Tensor) -> Tokens:
        """Parts the texts again, at these offsets."""
        splits = ops.searchsorted(self.starts, text_splits)
        origins = ops.gather(text_splits, ops.searchsorted(text_splits, self.starts, "right") - 1)
        pairs, ids = ops.unique(self.ids * len(LEADS) + self.leads)
        distinct = ops.gather(to_tensor(LEADS), pairs % len(LEADS)) + ops.gather(
            spellings, pairs // len(LEADS)
        )
        ids = ops.make_ragged(ids, splits)
        return Tokens(distinct, ids, *map(ids.with_values, (x - origins for x in self[2:])))


def to_tensor(texts: Iterable[str]) -> Tensor:
    """Returns a UTF-8 string vector. A lone surrogate becomes "?", which preserves offsets."""
    return ops.make_strings([text.encode(errors="replace") for text in texts])


def changes(values: Tensor) -> Tensor:
    """True at the first of a vector's values, and at each that differs from the one before."""
    return values != ops.concat([values[:1] - 1, values[:-1]], axis=0)


def count_up(opens: Tensor) -> Tensor:
    """Numbers the runs of a vector from 0, given flags that are true where each run opens."""
    return ops.cumsum(ops.cast(opens, ops.int32)) - 1


def without_leads(words: Tensor) -> Tensor:
    """The bare spelling of each of `Tokens.distinct`."""
    return ops.strip_strings(words)


def split_words(texts: Tensor) -> Tokens:
    """Splits a vector of strings as BERT does, taking all white space for one space."""
    points, text_splits = ops.decode_utf8(texts)
    spellings, words = find_words(points, text_splits)
    return words.as_tokens(spellings, text_splits)


def find_words(points: Tensor, text_splits: Tensor) -> tuple[Tensor, FlatWords]:
    """The spellings and the words in what `decode` gives.

    White space separates words; a punctuation mark, an ideograph or an emoji is a word by itself;
    invisible characters are left out of a word but still count in the offsets.
    """
    firsts, kind_of_run = characters.kinds()
    kinds = ops.gather(kind_of_run, ops.searchsorted(firsts, points, side="right") - 1)

    # A word opens at any character but a letter that continues a run of letters in its own text.
    visible = ops.find_nonzero(kinds != characters.IGNORED)
    kinds = ops.gather(kinds, visible)
    rows = ops.searchsorted(text_splits, visible, side="right") - 1
    run = ops.where(kinds == characters.LETTER, rows, -1)
    continues = (run >= 0) & (run == ops.shift_right(run, -1))
    in_words = ops.find_nonzero(kinds != characters.SPACE)
    opens = ops.find_nonzero(~ops.gather(continues, in_words))

    offsets = ops.gather(visible, in_words)
    word_splits = ops.concat([opens, [ops.size(offsets)]], axis=0)
    spellings, ids = ops.unique(ops.encode_utf8(ops.gather(points, offsets), word_splits))
    has_ligature = ops.reduce_any((points >= ord("ﬀ")) & (points <= ord("ﬆ")))
    spellings = ops.cond(has_ligature, lambda: _expand_ligatures(spellings), lambda: spellings)

    spaces = ops.gather(in_words, opens) - opens  # How many come before each word.
    is_spaced = (spaces > ops.shift_right(spaces)) & ~changes(ops.gather(rows, spaces + opens))
    starts, ends = ops.gather(offsets, opens), ops.gather(offsets, word_splits[1:] - 1) + 1
    return spellings, FlatWords(ids, ops.where(is_spaced, SPACED, ATTACHED), starts, ends)


def _expand_ligatures(words: Tensor) -> Tensor:
    for ligature, letters in _LIGATURES.items():
        words = ops.replace_regex(words, ligature, letters)
    return words
