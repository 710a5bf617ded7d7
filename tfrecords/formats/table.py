"""What CSV files and worksheets share: a header, perhaps under a title, and then rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tfrecords.entry import Entry
from tfrecords.errors import InputError
from tfrecords.formats import flat

HEADER_ROWS = 100

Row = Sequence[Any]
HeaderTest = Callable[[Row], bool]


def header_test(renames: flat.Renames) -> HeaderTest:
    return lambda row: flat.find_columns(tuple(row), renames).sufficient


def no_header(renames: flat.Renames) -> str:
    return f"no row names {flat.wanted(renames)} columns"


def find_header(rows: Iterable[Row], is_header: HeaderTest) -> Row | None:
    """The header, if it is among the first rows."""
    return next(filter(is_header, itertools.islice(rows, HEADER_ROWS)), None)


def below_header(
    rows: Iterable[Row], name: str, is_header: HeaderTest
) -> tuple[Row, Iterator[tuple[str, list[Any]]]]:
    """The header, and each later row, as wide as it, with its place as a spreadsheet numbers it."""
    numbered = enumerate(rows, 1)
    header = next(row for _, row in numbered if is_header(row))

    def later() -> Iterator[tuple[str, list[Any]]]:
        for number, row in numbered:
            where = f"{name}, row {number}"
            if not is_blank(row[len(header) :]):
                raise InputError(
                    f"{where}: {len(row)} cells under {len(header)} column names. Name every "
                    "column, and in a CSV put quotes around text that holds the separator."
                )
            yield where, [*row[: len(header)], *[""] * (len(header) - len(row))]

    return header, later()


def is_blank(row: Row) -> bool:
    return all(cell is None or not str(cell).strip() for cell in row)


def from_rows(rows: Iterable[Row], name: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields an entry for each row of text below the header."""
    header, later = below_header(rows, name, header_test(renames))
    columns = flat.find_columns(tuple(header), renames)
    for where, row in later:
        if not is_blank(row) and row != header:
            # The context stays as it is, because offsets count its characters.
            context = columns.positions["context"]
            values = [cell if index == context else cell.strip() for index, cell in enumerate(row)]
            yield flat.from_values(values, columns, where)
