"""What every model takes and returns."""

from typing import NamedTuple

from qa_models.backends import Tensor

# The logit of padding. Finite in float16, so that a row of nothing but padding gives no NaN.
MASKED = -3e4
MAX_PIECES = 16  # A longer word is represented by its first pieces.
WORD_CHARACTERS = 16
SHAPES = {
    "capital": r"\p{Lu}.*",
    "all capitals": r"\p{Lu}+",
    "digits": r"\p{Nd}+",
    "year": r"1\d{3}|20\d\d",
    "has a digit": r".*\p{Nd}.*",
    "punctuation": r"[\p{P}\p{S}]+",
}


class Words(NamedTuple):
    """Texts padded on the right.

    Attributes:
        pieces: `[batch, pieces]` vocabulary ids of each text's word pieces, in order.
        word_ids: `[batch, pieces]` the position of the word that a piece is part of; -1 pads.
        keys: `[batch, words, 3]` hashes of a word as written, lower-cased and stemmed.
        shapes: `[batch, words]` one bit for each of `SHAPES`.
        characters: `[batch, words, 16]` a word's first UTF-8 bytes; 0 pads.
        mask: `[batch, words]` true for a word, false for padding.
    """

    pieces: Tensor
    word_ids: Tensor
    keys: Tensor
    shapes: Tensor
    characters: Tensor
    mask: Tensor


class Batch(NamedTuple):
    """One window of a context, and its question, in each row."""

    context: Words
    question: Words


class SpanLogits(NamedTuple):
    """A model's output, in float32. Values at padding mean nothing.

    Attributes:
        start: `[batch, words]` logits that the answer starts at a word.
        end: `[batch, words]` logits that it ends there.
        no_answer: `[batch]` the logit that this window holds no answer.
    """

    start: Tensor
    end: Tensor
    no_answer: Tensor

    def odds(self) -> tuple[Tensor, Tensor]:
        """Start and end log-odds against "no answer": the scale that windows share."""
        return self.start - self.no_answer[:, None], self.end - self.no_answer[:, None]


class Targets(NamedTuple):
    """Labels for a `Batch`.

    Attributes:
        start: `[batch, words]` the probability that the answer starts at a word. What a
            question's rows lack of a total of 1 is the probability of "no answer".
        end: `[batch, words]` the same for its end.
        scored: `[batch, words]` true for the words that a window answers for.
        groups: `[batch]` equal for the windows of one question; -1 for a padding row.
    """

    start: Tensor
    end: Tensor
    scored: Tensor
    groups: Tensor
