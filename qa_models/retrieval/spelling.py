"""Corrects misspelled query words to words of the indexed documents."""

import re
from collections.abc import Callable, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

_MIN_WORD_LENGTH = 4
_MAX_WORD_LENGTH = 24
_TWO_EDIT_LENGTH = 8  # A word of at least this length may be two edits from its correction.
_MAX_CORRECTION_COUNT = 8  # Attempts in one query, since each scans the vocabulary.
_WORD = re.compile(r"(?<![\w./@-])[^\W\d_]+(?![\w/@-]|\.\w)")  # Not part of an identifier.


def is_correctable(word: str) -> bool:
    """Whether a word's length and script suit edit distance."""
    # Ideographs, and the syllabaries that are used with them, start at U+2E80.
    return _MIN_WORD_LENGTH <= len(word) <= _MAX_WORD_LENGTH and word[0] < "\u2e80"


def correct_spelling(
    query: str, is_known: Callable[[str], bool], get_vocabulary: Callable[[], Sequence[str]]
) -> str:
    """Replaces each unknown word of `query` with the nearest word of the vocabulary, if any.

    Args:
        query: A normalized query.
        is_known: Whether a lowercase word is to be left as it is.
        get_vocabulary: Returns the candidates. Of equally near ones, the first is chosen.
    """
    attempt_count = 0

    def correct_word(match: re.Match[str]) -> str:
        nonlocal attempt_count
        word = match[0].lower()
        if attempt_count == _MAX_CORRECTION_COUNT or not is_correctable(word) or is_known(word):
            return match[0]
        attempt_count += 1
        max_distance = 2 if len(word) >= _TWO_EDIT_LENGTH else 1
        nearest = process.extractOne(
            word, get_vocabulary(), scorer=OSA.distance, score_cutoff=max_distance
        )
        return nearest[0] if nearest else match[0]

    return _WORD.sub(correct_word, query)
