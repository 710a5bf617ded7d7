"""Reads the rows of a CSV, TSV, workbook, JSON or Parquet file, whatever it is called."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from qa_models.errors import InputError
from tfrecords import files
from tfrecords.formats import delimited, json_values, parquet, table, workbook
from tfrecords.reading import format_of

Rows = Iterator[tuple[str, dict[str, Any]]]


def read_table(path: files.PathLike, column: str, encoding: str | None = None) -> Rows:
    """Yields each row's place and its values by their columns' names.

    The header is the first row that names `column`, in any case. It is then spelt as given here.
    """
    name = str(path)
    with files.open_bytes(path) as stream:
        if not stream.peek().strip():
            raise InputError(f"{name} is empty")
        kind = format_of(stream.peek(), name)
        if kind == "parquet":
            yield from parquet.rows(stream, name)
        elif kind == "json":
            yield from _objects(stream, name)
        else:
            yield from _under_headers(stream, name, column, encoding, kind == "workbook")


def _objects(stream: io.BufferedReader, name: str) -> Rows:
    for where, value in json_values.read(stream, name):
        for number, row in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"{where}, item {number}" if isinstance(value, list) else where
            if not isinstance(row, dict):
                raise InputError(f"{place}: expected an object. Received: {row!r:.60}")
            yield place, row


def _under_headers(
    stream: io.BufferedReader, name: str, column: str, encoding: str | None, is_workbook: bool
) -> Rows:
    def is_column(cell: object) -> bool:
        return str(cell).strip().casefold() == column.strip().casefold()

    def is_header(row: table.Row) -> bool:
        return any(map(is_column, row))

    sheets: Iterable[tuple[str, Iterable[table.Row]]]
    if is_workbook:
        sheets = (
            (where, ([workbook.value(cell) for cell in row] for row in rows))
            for where, _, rows in workbook.sheets(stream, name, is_header)
        )
        hint = "in a visible sheet"
    else:
        lines = files.lines(stream, name, encoding)
        first = next(lines, "")
        rows = delimited.rows(itertools.chain([first], lines), name, is_header)
        sheets, hint = [(name, rows)] if rows else [], f"(it starts with {first.strip()[:200]!r})"
    found = False
    for where, sheet in sheets:
        found, (header, later) = True, table.below_header(sheet, where, is_header)
        if column not in header:
            header = [column if is_column(cell) else cell for cell in header]
        if header.count(column) > 1:
            raise InputError(f"{where}: more than one column is named {column!r}")
        names = _distinct(header)
        blanks: list[tuple[str, dict[str, Any]]] = []  # Rows, unless they are the last.
        for place, cells in later:
            blanks.append((place, dict(zip(names, cells, strict=True))))
            if not table.is_blank(cells):
                yield from blanks
                blanks.clear()
    if not found:
        raise InputError(f"{name} has no column {column!r} {hint}.")


def _distinct(header: table.Row) -> list[str]:
    """The second "date" becomes "date#2"."""
    names: dict[str, None] = {}
    for cell in header:
        name = "" if cell is None else str(cell)
        choices = itertools.chain([name], (f"{name}#{count}" for count in itertools.count(2)))
        names[next(choice for choice in choices if choice not in names)] = None
    return list(names)
