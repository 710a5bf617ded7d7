"""Cuts a context into the pieces that show where the right and the given answers are."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_MARGIN = 300

Bounds = tuple[int, int]


class Piece(NamedTuple):
    """A stretch of a context that is all inside, or all outside, each answer.

    `given` has the readers whose answers hold it.
    """

    text: str
    right: bool
    given: tuple[int, ...]


def excerpt(context: str, right: Sequence[Bounds], given: Mapping[int, Bounds]) -> list[Piece]:
    """The context in pieces, with an ellipsis for text that is far from every answer."""
    borders = sorted({0, len(context), *itertools.chain(*right, *given.values())})
    pieces = []
    for start, end in itertools.pairwise(borders):
        is_right = any(a <= start < b for a, b in right)
        readers = tuple(reader for reader, (a, b) in given.items() if a <= start < b)
        text = context[start:end]
        if not (is_right or readers) and len(text) > 3 * _MARGIN:
            head = text[:_MARGIN].rsplit(" ", 1)[0] if start > 0 or end == len(context) else ""
            tail = text[-_MARGIN:].split(" ", 1)[-1] if end < len(context) else ""
            text = f"{head} … {tail}"
        pieces.append(Piece(text, is_right, readers))
    return pieces
