"""Parquet, as Hugging Face `datasets` and pandas write it."""

import io
from collections.abc import Iterator
from typing import Any

from tfrecords.entry import Entry
from tfrecords.errors import InputError
from tfrecords.formats import flat, json_layouts

MAGIC = b"PAR1"

_BATCH_ROWS = 1024


def read(stream: io.BufferedReader, name: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields the entries of a Parquet file."""
    for where, row in rows(stream, name):
        yield from json_layouts.from_object(row, where, renames)


def rows(stream: io.BufferedReader, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each row with its place, reading a batch at a time."""
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield f"{name}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: the Parquet data is cut short or damaged ({cause})") from error
