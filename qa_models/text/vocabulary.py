"""The tokens that a model has vectors for."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from qa_models.errors import InputError

UNKNOWN = "[UNK]"


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Tokens in the order of their ids, and how words map to them.

    Attributes:
        tokens: Word pieces ("##" marks one that continues a word), or whole words.
        stems: The stem of each lower-cased token that differs from its stem.
        cased: Whether words are looked up as written, or lower-cased and without accents.
        buckets: If 0, a word that is not a token is cut into word pieces. Otherwise it is hashed
            to two of this many further ids, so that different unknown words stay different.
        merges: If there are any, the tokens are byte pairs, and these are the pairs that make
            them, each as two tokens with a space between, in the order in which they were learnt.
        tokenizer: If it is not empty, the JSON of a tokeniser that cuts words in place of those.
    """

    tokens: Sequence[str]
    stems: Mapping[str, str]
    cased: bool = False
    buckets: int = 0
    merges: Sequence[str] = ()
    tokenizer: str = dataclasses.field(default="", repr=False)

    @classmethod
    def build(cls, tokens: Sequence[str], cased: bool = False, buckets: int = 0) -> Self:
        """Tabulates the Porter stems of `tokens`, so that answering does not need nltk."""
        from nltk.stem import PorterStemmer

        if not buckets and UNKNOWN not in tokens:
            raise InputError(f"A word-piece vocabulary needs the token {UNKNOWN}.")
        stem = PorterStemmer().stem
        words = sorted({token.lower() for token in tokens if token.isascii() and token.isalpha()})
        stems = {word: stemmed for word in words if (stemmed := stem(word)) != word}
        return cls(list(tokens), stems, cased, buckets)

    @property
    def size(self) -> int:
        """The number of ids."""
        return len(self.tokens) + self.buckets
