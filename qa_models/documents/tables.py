"""Writes a table's cells as lines, with `|` between them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qa_models.documents.document import Part

_MOST_COLUMNS = 100  # To which spanning cells are filled in.
_LONGEST_REPEAT = 100


class Cell(NamedTuple):
    """`columns` and `rows` are how many it spans."""

    text: str
    columns: int = 1
    rows: int = 1


def table(rows: Sequence[Sequence[Cell]], page: int | None = None) -> list[Part]:
    """The first row of several cells is taken to name the columns, and any above it as a title."""
    parts: list[Part] = []
    for cells in _fill_in(rows):
        if parts and parts[-1].kind != "paragraph":
            parts.append(Part(" | ".join(cells).strip(), "row", page=page, lead="\n"))
        elif len(cells) > 1 and any(cells[1:]):
            parts.append(Part(" | ".join(cells).strip(), "header", page=page))
        else:
            parts.append(Part(cells[0], page=page))
    return parts


def _fill_in(rows: Sequence[Sequence[Cell]]) -> Iterator[list[str]]:
    """Keeps each cell in its column. One that spans rows is repeated in each."""
    above: dict[int, tuple[str, int]] = {}  # By column: a text, and its last row.
    for number, row in enumerate(rows):
        texts: list[str] = []
        for cell in [*row, None]:
            while (spanning := above.get(len(texts))) and spanning[1] >= number:
                texts.append(spanning[0])
            if cell is None:
                break
            for text in [cell.text] + [""] * (min(cell.columns, _MOST_COLUMNS - len(texts)) - 1):
                if cell.rows > 1 and len(texts) < _MOST_COLUMNS:
                    above[len(texts)] = (
                        text * (len(text) <= _LONGEST_REPEAT),
                        number + cell.rows - 1,
                    )
                texts.append(text)
        if any(cell.text for cell in row):
            yield texts
