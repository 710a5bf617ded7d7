"""Finds a PDF's running headers and footers."""

import collections
import itertools
import re
from typing import NamedTuple

from qa_models.documents.pdf_lines import Line

_NUMBER = re.compile(r"\d{1,9}|^[ivxl]+$")
_MARGIN_LINES = 3
_NEAR_PAGES = 2  # Left and right pages may differ.
_SAME_HEIGHT = 2  # In points.


class _Place(NamedTuple):
    """`slot` is 0 for a page's lowest line, 1 for the next, and -1 for its highest."""

    page: int
    slot: int
    line: Line


def without_running_lines(pages: list[list[Line]]) -> list[list[Line]]:
    """Drops the outermost lines that recur on pages nearby, but for a page's number.

    A third of the pages must have such a line in that place, since a heading may happen to open
    two. The top of the first page stays: it may be all that says whose document this is.
    """
    alike: dict[str, list[_Place]] = collections.defaultdict(list)
    for number, page in enumerate(pages):
        ranked = sorted(page, key=lambda line: line.baseline)
        for rank, line in enumerate(ranked):
            slot = rank if 2 * rank < len(ranked) else rank - len(ranked)
            if -_MARGIN_LINES <= slot < _MARGIN_LINES:
                alike[_NUMBER.sub("0", line.text)].append(_Place(number, slot, line))
    pairs = (pair for places in alike.values() for pair in itertools.pairwise(places))
    repeats = {id(place.line): place for pair in pairs if _is_repeat(*pair) for place in pair}
    slots = collections.Counter(place.slot for place in repeats.values())
    running = {
        key
        for key, (page, slot, _) in repeats.items()
        if 3 * slots[slot] >= len(pages) and (page or slot >= 0)
    }
    kept = [[line for line in page if id(line) not in running] for page in pages]
    return kept if any(kept) else pages


def _is_repeat(earlier: _Place, later: _Place) -> bool:
    apart = later.page - earlier.page
    numbers = zip(*(_NUMBER.findall(place.line.text) for place in (earlier, later)), strict=False)
    steps = [int(b) - int(a) for a, b in numbers if a.isdecimal() and b.isdecimal() and a != b]
    is_level = abs(earlier.line.baseline - later.line.baseline) <= _SAME_HEIGHT
    is_same = not steps and (is_level or (earlier.slot == later.slot and len(later.line.text) > 9))
    return 0 < apart <= _NEAR_PAGES and (is_same or (steps == [apart] and _counts_pages(later)))


def _counts_pages(place: _Place) -> bool:
    """Not like an invoice's number, which may also go up by one on each page."""
    number, _, line = place
    is_bare = re.fullmatch(r"\W*\d+\W*", line.text) or re.search(r"(?i)\bpage\b", line.text)
    return bool(is_bare) or any(int(n) <= number + 1 for n in re.findall(r"\d{1,9}", line.text))
