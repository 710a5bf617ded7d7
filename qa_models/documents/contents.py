"""Tells a table of contents from a price list, though both have dots that lead to a number."""

import re
from collections.abc import Iterator, Sequence

from qa_models.documents.document import Part

_ENTRY = re.compile(r"(?:(?: ?[.·…_]){4}|\t| \|)[\s|]*(?:\d{1,4}(?:, \d{1,4})*|[ivx]{1,6})\s*$")
_TITLE = re.compile(r"(?i)\W*(?:[\w ]{0,30}\b(?:contents|index)|list of \w+)\W*(?:\n|$)")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_FEWEST_ENTRIES = 3
_SHORT = 80  # A part so short, such as a chapter's line without dots, does not end the contents.


def mark_contents(parts: list[Part]) -> list[Part]:
    """Marks each run of entries that is titled as contents, or whose titles mostly recur."""
    others: set[str] | None = None
    for first, last, entries in list(_runs(parts)):
        if not any(_TITLE.match(part.text) for part in parts[max(first - 2, 0) : first + 1]):
            if others is None:
                lines = (line for part in parts for line in part.text.splitlines())
                others = {_key(s) for s in lines if len(s) < 2 * _SHORT and not _is_entry(s)} - {""}
            if 2 * sum(_key(entry) in others for entry in entries) < len(entries):
                continue
        parts[first : last + 1] = [p._replace(kind="contents") for p in parts[first : last + 1]]
    return parts


def _runs(parts: Sequence[Part]) -> Iterator[tuple[int, int, list[str]]]:
    """The first and last part of each run, and its entries."""
    first = last = 0
    entries: list[str] = []
    for index, part in enumerate([*parts, Part("." * _SHORT)]):
        lines = part.text.splitlines()
        own = [line for line in lines if _is_entry(line)]
        if own and 2 * len(own) >= len(lines):
            first, last = first if entries else index, index
            entries += own
        elif entries and (len(part.text) >= _SHORT or index > last + 2):
            if len(entries) >= _FEWEST_ENTRIES:
                yield first, last, entries
            entries = []


def _is_entry(line: str) -> bool:
    return line.rstrip()[-1:] in "0123456789ivx" and bool(_ENTRY.search(line[-60:]))


def _key(line: str) -> str:
    return _NOT_LETTERS.sub("", line).lower()
