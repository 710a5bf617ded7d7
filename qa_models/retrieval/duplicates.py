"""Keeps copies of one passage from displacing all other candidates."""

import re

from qa_models.retrieval.passage import Passage

_MIN_JACCARD_SIMILARITY = 0.8
_WORD = re.compile(r"\w+")


class DuplicateFilter:
    """Accepts each text once, and at most `max_similar_count` passages with nearly equal words.

    Similar passages are not reduced to one, because the word in which two versions of a document
    differ may be the answer.
    """

    def __init__(self, max_similar_count: int) -> None:
        self._max_similar_count = max_similar_count
        self._texts: set[str] = set()
        self._word_sets: list[frozenset[str]] = []

    def accept(self, passage: Passage) -> bool:
        """Returns whether `passage` is to be kept, and if so records it."""
        if passage.text in self._texts:
            return False
        self._texts.add(passage.text)
        words = frozenset(_WORD.findall(passage.text, passage.find_body_offset()))
        if sum(_is_similar(words, other) for other in self._word_sets) >= self._max_similar_count:
            return False
        self._word_sets.append(words)
        return True


def _is_similar(first: frozenset[str], second: frozenset[str]) -> bool:
    common_count = len(first & second)
    return common_count >= _MIN_JACCARD_SIMILARITY * (len(first) + len(second) - common_count)
