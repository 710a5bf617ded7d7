"""What a job reads: a table's rows or a folder's documents, as often as it needs them."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from qa_models.documents import reading
from qa_models.errors import InputError
from qa_models.extraction.fields import Row, as_text
from qa_models.tables import read_table
from tfrecords import files
from tfrecords.formats import parquet


class Source(Protocol):
    """Rows, checked when the source is made.

    Attributes:
        count: How many there are.
        columns: The types of those that are passed on.
        fingerprint: Changes when a text does.
    """

    count: int
    columns: dict[str, Any]
    fingerprint: str

    def texts(self, rows: Sequence[int] | range) -> Iterator[str]:
        """Of those rows, whose numbers ascend."""

    def others(self) -> Iterator[Row]:
        """What is passed on of each row."""


class TableSource:
    """The texts in one column of a table."""

    def __init__(self, path: files.PathLike, column: str, encoding: str | None) -> None:
        self._arguments, self._column = (path, column, encoding), column
        digest, self.count = hashlib.sha256(), 0
        kinds: dict[str, set[type]] = {}
        for where, row in read_table(*self._arguments):
            digest.update(as_text(row.get(column), where).encode(errors="replace") + b"\xff")
            self.count += 1
            for name, value in row.items():
                is_huge = isinstance(value, int) and abs(value) > 2**53
                kinds.setdefault(name, set()).add(str if is_huge else type(value))
        if not self.count:
            raise InputError(f"{path} has no rows.")
        if kinds.pop(column, None) is None:
            raise InputError(f"{path} has no column {column!r}. It has {list(kinds)!r:.200}.")
        stored = _stored_types(path)
        self.columns = {name: stored.get(name, _common(kinds[name])) for name in kinds}
        self.fingerprint = digest.hexdigest()

    def texts(self, rows: Sequence[int] | range) -> Iterator[str]:
        wanted = rows if isinstance(rows, range) else set(rows)
        for number, (where, row) in enumerate(read_table(*self._arguments)):
            if number in wanted:
                yield as_text(row.get(self._column), where)

    def others(self) -> Iterator[Row]:
        for _, row in read_table(*self._arguments):
            row.pop(self._column, None)
            yield row


class DocumentSource:
    """A row for each document. One in a folder that cannot be read has a warning, and no fields."""

    def __init__(self, paths: reading.Paths, encoding: str | None) -> None:
        self._files, self._encoding = reading.find_files(paths), encoding
        if not self._files:
            raise reading.nothing_in(paths)
        self.count, self.columns = len(self._files), {"file": str}
        states = [(str(path), path.stat().length, path.stat().mtime) for path, _ in self._files]
        self.fingerprint = hashlib.sha256(ascii([states, encoding]).encode()).hexdigest()

    def texts(self, rows: Sequence[int] | range) -> Iterator[str]:
        for path, is_named in map(self._files.__getitem__, rows):
            yield as_text(reading.read_found(path, is_named, self._encoding), str(path))

    def others(self) -> Iterator[Row]:
        return ({"file": str(path)} for path, _ in self._files)


def _common(kinds: set[type]) -> type:
    kinds = kinds - {type(None)}
    return float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else str


def _stored_types(path: files.PathLike) -> dict[str, Any]:
    with files.open_bytes(path) as stream:
        if not stream.peek().startswith(parquet.MAGIC):
            return {}
        import pyarrow.parquet

        return {field.name: field.type for field in pyarrow.parquet.read_schema(stream)}
