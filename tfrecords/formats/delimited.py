"""CSV and TSV, with whichever separator makes a header of one of the first rows."""

import collections
import importlib.util
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tfrecords import files
from tfrecords.entry import Entry
from tfrecords.errors import InputError
from tfrecords.formats import flat, table

_SEPARATORS = ",;\t|"
_HEAD_LINES = 10 * table.HEADER_ROWS
_OPEN_CELL = re.compile(r'"(?:[^"]|"")*+')
_QUOTED_CELL = re.compile(f'{_OPEN_CELL.pattern}"')


def _own_parser() -> Any:
    """A second copy of `csv`'s parser, whose limit on a cell is not the host program's."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)
    return parser


_csv = _own_parser()


def read(stream: io.BufferedReader, name: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields the entries of a table saved as text."""
    text = files.decode(stream.read())
    if not text.strip():
        raise InputError(f"{name} is empty")
    if found := rows(io.StringIO(text, newline=""), name, table.header_test(renames)):
        return table.from_rows(found, name, renames)
    raise InputError(
        f"{name} starts with {text.lstrip()[:60].splitlines()[0]!r}. As a table, "
        f"{table.no_header(renames)}; as JSON, it must start with {{ or [, with no comment or "
        "code fence."
    )


def rows(
    lines: Iterator[str], name: str, is_header: table.HeaderTest
) -> Iterator[list[str]] | None:
    """Every row from the first on, or None if no separator makes a header."""
    head = list(itertools.islice(lines, _HEAD_LINES))
    headers = {
        separator: header
        for separator in _SEPARATORS
        if (header := table.find_header(_csv.reader(head, delimiter=separator), is_header))
    }
    if not headers:
        return None
    separator = max(headers, key=lambda separator: len(headers[separator]))
    header, lines = headers[separator], itertools.chain(head, lines)
    if separator == "\t":
        return _checked(_tabbed(lines, len(header)), name)
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    # Strict, or one stray quote would swallow the rows after it.
    reader = _csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    return _checked(reader, name)


def _tabbed(lines: Iterator[str], width: int) -> Iterator[list[str]]:
    """Spreadsheets quote a TSV's cells, and most programs do not. Whole lines tell which it is."""
    ahead: collections.deque[str] = collections.deque()
    source = iter(lambda: ahead.popleft() if ahead else next(lines, ""), "")
    quoted = _csv.reader(source, delimiter="\t", strict=True)
    for line in source:
        cells, following = (
            line.rstrip("\r\n").split("\t"),
            next(lines, "") if not ahead else ahead.pop(),
        )
        goes_on = following and following.count("\t") != width - 1
        ahead.extend([following] if following else [])
        if len(cells) != width or (goes_on and any(map(_OPEN_CELL.fullmatch, cells))):
            ahead.appendleft(line)
            yield next(quoted)
        else:
            yield [c[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(c) else c for c in cells]


def _checked(reader: Iterable[list[str]], name: str) -> Iterator[list[str]]:
    done = 0
    try:
        for row in reader:
            yield row
            done += 1
    except _csv.Error as error:
        raise InputError(
            f"{name}, row {done + 1}: a cell that starts with a quote must end with one, "
            f"and quotes inside it must be doubled ({error})"
        ) from error
