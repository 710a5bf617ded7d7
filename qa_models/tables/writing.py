"""Writes rows in the format that a file's name says. Text stays text in a spreadsheet."""

import codecs
import csv
import datetime
import functools
import gzip
import itertools
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from etils import epath

from qa_models.errors import InputError
from tfrecords.files import PathLike

FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet")
SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767  # Excel's limits, below the header.
_PARQUET_ROWS = 16_384
# What opens like a formula, but for a signed number with units, which cannot call or refer.
_FORMULA = re.compile(r"\s*[-+=@＋－＝＠]|[\t\r]")
_HARMLESS = re.compile(r"[-+](?:[$€£¥]?\.?\d[\d.,]*+(?:[eE][-+]?\d+)?(?:[ °%€£\d.]|[^\W_])*+)?")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Columns = Mapping[str, Any]
Rows = Iterable[Mapping[str, Any]]


def format_for(path: PathLike) -> str | None:
    """Which of `FORMATS` a name ends with, before any ".gz"."""
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    return suffix if suffix in FORMATS else None


def write_table(path: PathLike, columns: Columns, rows: Rows) -> None:
    """Leaves at `path` either what was there or the whole table.

    Args:
        path: A name that `format_for` knows.
        columns: Each one's Python or Arrow type, which Parquet needs. `str` takes any value.
        rows: Values by column. One that is missing is empty.
    """
    kind, target = format_for(path), epath.Path(path)
    partial = target.with_name(target.name + ".writing")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryFile() as body, partial.open("wb") as file:
            opening = _WRITERS[kind or ""](body, columns, rows)
            body.seek(0)
            is_zipped = target.name.lower().endswith(".gz")
            with gzip.GzipFile("", "wb", 6, file) if is_zipped else file as stream:
                stream.write(opening or b"")
                shutil.copyfileobj(body, stream)
        partial.replace(target)
    except InputError as error:
        raise InputError(f"Cannot write {path}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return _as_json(value)
    return "" if value is None else str(value)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _delimited(separator: str, file: IO[bytes], columns: Columns, rows: Rows) -> bytes:
    """Excel reads UTF-8 only after a byte order mark, which ASCII is spared."""

    def inert(value: object) -> str:
        text = _as_text(value)
        return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text

    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"), delimiter=separator)
    is_ascii = True
    for values in itertools.chain([columns], (map(row.get, columns) for row in rows)):
        cells = list(map(inert, values))
        is_ascii = is_ascii and all(map(str.isascii, cells))
        writer.writerow(cells)
    return b"" if is_ascii else codecs.BOM_UTF8


def _json_lines(file: IO[bytes], columns: Columns, rows: Rows) -> None:
    # Half a surrogate pair, which UTF-8 cannot hold, becomes its JSON escape.
    file.writelines(f"{_as_json(row)}\n".encode(errors="backslashreplace") for row in rows)


def _json_list(file: IO[bytes], columns: Columns, rows: Rows) -> bytes:
    for number, row in enumerate(rows):
        file.write(b"," * bool(number))
        _json_lines(file, columns, [row])
    file.write(b"]\n")
    return b"["


def _workbook(file: IO[bytes], columns: Columns, rows: Rows) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any, number: int) -> Any:
        is_exact = isinstance(value, int | float) and math.isfinite(value) and abs(value) < 1e15
        is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
        if value is None or is_exact or (is_time and not getattr(value, "tzinfo", None)):
            return value
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", _as_text(value))
        if len(text) > _CELL_CHARACTERS:
            raise InputError(f"row {number} has a text too long for Excel. Choose another format.")
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        made.data_type = "s"
        return made

    try:
        for number, values in enumerate(
            itertools.chain([columns], (map(r.get, columns) for r in rows))
        ):
            if number > SHEET_ROWS:
                raise InputError(f"a sheet holds {SHEET_ROWS:,} rows. Choose another format.")
            sheet.append([cell(value, number + 1) for value in values])
    finally:
        book.save(file)


def _parquet(file: IO[bytes], columns: Columns, rows: Rows) -> None:
    import pyarrow
    import pyarrow.parquet

    def storable(value: object) -> str | None:
        return None if value is None else _as_text(value).encode(errors="backslashreplace").decode()

    types = {bool: "bool", int: "int64", float: "float64", datetime.datetime: "timestamp[us]"}
    schema = pyarrow.schema(
        (name, types.get(kind, "string") if isinstance(kind, type) else kind)
        for name, kind in columns.items()
    )
    texts = {name for name, kind in columns.items() if isinstance(kind, type) and kind not in types}
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for part in chunks(rows, _PARQUET_ROWS):
            values = {name: [row.get(name) for row in part] for name in columns}
            values |= {name: list(map(storable, values[name])) for name in texts}
            writer.write_table(pyarrow.table(values, schema))


def chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


_WRITERS: dict[str, Any] = {
    ".csv": functools.partial(_delimited, ","),
    ".tsv": functools.partial(_delimited, "\t"),
    ".xlsx": _workbook,
    ".jsonl": _json_lines,
    ".json": _json_list,
    ".parquet": _parquet,
}
