"""Checks a Python caller's arguments before any work is done."""

import numbers
from collections.abc import Iterable, Mapping, Set

from qa_models.documents import Document
from qa_models.errors import InputError
from qa_models.inference import limits


def texts(values: Iterable[str], name: str) -> list[str]:
    """Returns `values` as a list of strings that are not too long."""
    values = _listed(values, name)
    for row, value in enumerate(values):
        if not isinstance(value, str):
            which = name if len(values) == 1 else f"{name} at index {row}"
            raise TypeError(f"The {which} must be a string. Received: {type(value).__name__}.")
        if len(value) > (most := limits.MAX_CONTEXT_CHARACTERS):
            reason = f"has {len(value):,} characters, and at most {most:,} are allowed."
            raise _refusal(name, row, len(values), reason)
    return values


def documents(values: Iterable[Document | str]) -> list[Document | str]:
    """As `texts`, but any may be a `Document`, whose size is limited only as its file's is."""
    values = _listed(values, "document")
    texts(["" if isinstance(value, Document) else value for value in values], "document")
    return values


def questions(values: Iterable[str]) -> list[str]:
    """As `texts`, and none may be blank."""
    values = texts(values, "question")
    for row, value in enumerate(values):
        if is_blank(value):
            raise _refusal("question", row, len(values), "is blank.")
    return values


def is_blank(text: str) -> bool:
    """Whether a text has nothing but white space and invisible characters."""
    if text[:1].isalnum():  # As nearly all texts begin.
        return False
    return not any(character.isprintable() and character != " " for character in text)


def pairs(asked: Iterable[str], contexts: Iterable[str]) -> tuple[list[str], list[str]]:
    """Questions, and one context for each."""
    asked, contexts = questions(asked), texts(contexts, "context")
    if len(asked) != len(contexts):
        raise InputError(
            f"Each question needs one context. Received: {len(asked)} and {len(contexts)}."
        )
    return asked, contexts


def options(top_k: int, max_answer_words: int, min_score: float) -> None:
    """The options of every way to ask."""
    for name, value, most in (
        ("top_k", top_k, limits.MAX_TOP_K),
        ("max_answer_words", max_answer_words, limits.MAX_ANSWER_WORDS),
    ):
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"{name} must be a whole number. Received: {value!r}.")
        if not 1 <= int(value) <= most:
            raise InputError(f"{name} must be from 1 to {most:,}. Received: {value}.")
    if not isinstance(min_score, numbers.Real) or not 0 <= float(min_score) <= 1:
        raise InputError(f"min_score must be a number from 0 to 1. Received: {min_score!r}.")


def require_list(values: object, name: str) -> None:
    """Refuses what would be read as its characters, its keys or its columns' names."""
    is_table = hasattr(values, "columns")
    if (
        is_table
        or isinstance(values, str | bytes | Mapping | Set)
        or not isinstance(values, Iterable)
    ):
        hint = " Pass one of its columns." * is_table
        raise TypeError(f"Expected a list of {name}s. Received: {type(values).__name__}.{hint}")


def _listed(values: Iterable, name: str) -> list:
    require_list(values, name)
    return list(values)


def _refusal(name: str, row: int, count: int, reason: str) -> InputError:
    return InputError.in_row(name, row, reason, "" if count == 1 else None)
