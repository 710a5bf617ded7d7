"""Rewrites English questions as informal search queries. Uses only the standard library."""

import functools
import json
import lzma
import random
import re
from pathlib import Path
from typing import NamedTuple

# Written by `recipes.data.synonyms`, from WordNet 3.0.
SYNONYMS_PATH = Path(__file__).parent / "pretrained" / "synonyms.json.xz"

_STOP_WORD_TEXT = """a an the is are was were be do does did of to for in on at by with that this it
    its i you my your"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_ANSWER_TYPES = {  # The words that may replace a question's prefix in a keyword query.
    "What ": [""],
    "Which ": [""],
    "When ": ["date", "when", "time"],
    "Where ": ["location", "where"],
    "Why ": ["reason"],
    "How many ": ["number", "count", ""],
    "How much ": ["amount", ""],
    "How long ": ["duration", "length"],
    "How often ": ["frequency"],
}
_ATTRIBUTE_QUESTION = re.compile(r"What (?:is|are|was|were) (.+?) (?:of|for|in) (.+)")
_SUBJECT_FIRST_RATE = 0.6
_PREFIX_REPLACEMENT_RATE = 0.75
_KEYWORD_DELETION_RATE = 0.7  # Applied repeatedly, down to `_MIN_KEYWORD_COUNT` keywords.
_MIN_KEYWORD_COUNT = 4
_MIN_TYPO_WORD_LENGTH = 5
_QUESTION_MARK_RATE = 0.87
_KEYWORD_QUESTION_MARK_RATE = 0.1


class NoiseRates(NamedTuple):
    """Independent probabilities of each kind of noise. The defaults are those that trained minilm.

    Attributes:
        keyword_query_rate: The question is reduced to keywords.
        synonym_rate: One or two words are replaced by synonyms.
        typo_rate: One letter is deleted or doubled.
    """

    keyword_query_rate: float = 0.22
    synonym_rate: float = 0.15
    typo_rate: float = 0.07


def add_query_noise(question: str, rng: random.Random, rates: NoiseRates) -> str:
    """Returns `question` with noise drawn at `rates`, and with its question mark redrawn."""
    is_keyword_query = rng.random() < rates.keyword_query_rate
    text = convert_to_keywords(question, rng) if is_keyword_query else question
    words = text.rstrip("? ").split()
    if rng.random() < rates.synonym_rate:
        words = _substitute_synonyms(words, rng)
    if rng.random() < rates.typo_rate:
        words = _add_typo(words, rng)
    question_mark_rate = _KEYWORD_QUESTION_MARK_RATE if is_keyword_query else _QUESTION_MARK_RATE
    suffix = "?" if rng.random() < question_mark_rate else ""
    return " ".join(words) + suffix if words else question


def convert_to_keywords(question: str, rng: random.Random) -> str:
    """Converts "What is the default port of OpenVPN?" to, for example, "OpenVPN default port"."""
    text = question.rstrip("? ")
    if (match := _ATTRIBUTE_QUESTION.fullmatch(text)) and rng.random() < _SUBJECT_FIRST_RATE:
        text = f"{match[2]} {match[1]}"
    for prefix, answer_types in _ANSWER_TYPES.items():
        if text.startswith(prefix) and rng.random() < _PREFIX_REPLACEMENT_RATE:
            text = f"{text.removeprefix(prefix)} {rng.choice(answer_types)}"
    keywords = [word for word in text.split() if word.lower() not in _STOP_WORDS]
    while len(keywords) > _MIN_KEYWORD_COUNT and rng.random() < _KEYWORD_DELETION_RATE:
        del keywords[rng.randrange(len(keywords) - 1)]
    return " ".join(keywords) if len(keywords) > 1 else question


@functools.cache
def load_synonyms() -> dict[str, list[str]]:
    """Returns the bundled mapping from a lower-case word to its synonyms."""
    return json.loads(lzma.decompress(SYNONYMS_PATH.read_bytes()))


def _substitute_synonyms(words: list[str], rng: random.Random) -> list[str]:
    synonyms, result = load_synonyms(), list(words)
    indices = [index for index, word in enumerate(words) if word in synonyms]
    for index in rng.sample(indices, min(len(indices), rng.randint(1, 2))):
        result[index] = rng.choice(synonyms[words[index]])
    return result


def _add_typo(words: list[str], rng: random.Random) -> list[str]:
    """Deletes or doubles one interior letter of one word."""
    indices = [
        index
        for index, word in enumerate(words)
        if len(word) >= _MIN_TYPO_WORD_LENGTH and word.isalpha()
    ]
    if not indices:
        return words
    index = rng.choice(indices)
    word = words[index]
    offset = rng.randrange(1, len(word) - 1)
    misspelled = word[:offset] + rng.choice(["", word[offset] * 2]) + word[offset + 1 :]
    return [*words[:index], misspelled, *words[index + 1 :]]
