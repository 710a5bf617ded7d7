"""Excel workbooks: every visible sheet that has a header."""

import contextlib
import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from tfrecords.entry import Entry, logger
from tfrecords.errors import InputError
from tfrecords.formats import flat, numbers, table

MAGIC = b"PK\x03\x04"

Cells = list[Any]


def read(stream: io.BufferedReader, name: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields the entries of an .xlsx file."""
    found = False
    for where, header, rows in sheets(stream, name, table.header_test(renames)):
        found, columns = True, flat.find_columns(tuple(header), renames)
        yield from table.from_rows((_texts(row, columns, where) for row in rows), where, renames)
    if not found:
        raise InputError(f"{name}: in the visible sheets, {table.no_header(renames)}")


def sheets(
    stream: io.BufferedReader, name: str, is_header: table.HeaderTest
) -> Iterator[tuple[str, table.Row, Iterator[Cells]]]:
    """Each such sheet's place, its header, and all its rows, which are read as they are needed."""
    import openpyxl

    data = io.BytesIO(stream.read())
    # The warnings are about styles and extensions that would be lost on saving.
    with _readable(name), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(data) as archive:
            is_strict = b"purl.oclc.org/ooxml" in archive.read("_rels/.rels")
        if is_strict:
            raise InputError(f"{name} is a Strict Open XML workbook: save it as an Excel Workbook")
        book = openpyxl.load_workbook(data, read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        where, rows = f"{name}, sheet {sheet.title!r}", _rows(sheet, name)
        head = list(itertools.islice(rows, table.HEADER_ROWS))
        header = table.find_header(([text(cell) for cell in row] for row in head), is_header)
        if header is None:
            logger.info("%s: skipped, because it lacks the columns to read", where)
        elif sheet.sheet_state != "visible":
            logger.warning("%s: skipped, because it is hidden", where)
        else:
            yield where, header, itertools.chain(head, rows)


def value(cell: Any) -> Any:
    """A cell's text, number, truth value, date or time, or None."""
    from openpyxl.utils.escape import unescape

    return unescape(cell.value) if isinstance(cell.value, str) else cell.value


def text(cell: Any) -> str:
    """A cell's value, without its number format."""
    held = value(cell)
    if isinstance(held, datetime.datetime):
        return str(held).removesuffix(" 00:00:00")
    return "" if held is None else f"{held:.15g}" if isinstance(held, float) else str(held)


@contextlib.contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl fails in many ways on what it does not expect.
        raise InputError(f"{name} is a zip file but not a readable .xlsx ({error})") from error


def _rows(sheet: Any, name: str) -> Iterator[Cells]:
    """Without empty cells at their ends. A cell that is merged downwards is in each of its rows."""
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # Or one formatted cell far away would widen every row.
    with _readable(name):
        merges = _merges(sheet)
        carried: dict[int, tuple[Any, int]] = {}
        for number, cells in enumerate(sheet.iter_rows(), 1):
            row = list(cells)
            for column, last in merges.get(number, []):
                carried[column] = row[column] if column < len(row) else EMPTY_CELL, last
            carried = {column: held for column, held in carried.items() if number <= held[1]}
            for column, (cell, _) in carried.items():
                row += [EMPTY_CELL] * (column + 1 - len(row))
                row[column] = cell
            while row and row[-1].value is None:
                row.pop()
            yield row


def _merges(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By their first row: each one's column and last row. A streamed sheet does not offer them."""
    from openpyxl.utils import range_boundaries

    merges: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                column, first, _, last = range_boundaries(element.get("ref"))
                merges.setdefault(first, []).append((column - 1, last))
            element.clear()
    return merges


def _texts(row: Cells, columns: flat.Columns, where: str) -> list[str]:
    """Excel turns a typed answer into a number or a date, so it is looked for by its value."""
    texts = [text(cell) for cell in row]
    context = "".join(texts[columns.positions["context"] :][:1])
    for index in (index for index in columns.answers if index < len(row)):
        cell = row[index]
        if type(cell.value) in (int, float):
            is_formatted = cell.number_format != "General"
            texts[index] = numbers.find(cell.value, context, is_formatted) or texts[index]
        elif getattr(cell, "is_date", False) and texts[index] not in context:
            raise InputError(
                f"{where}, cell {cell.coordinate}: Excel stored the answer as the date or time "
                f"{texts[index]}. Format the column as Text and type it as the context has it."
            )
    return texts
