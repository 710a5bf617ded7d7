"""Reads examples from any source, telling formats apart by their content."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping

from tfrecords import files, records
from tfrecords.entry import Entry, join_references, logger, to_example
from tfrecords.errors import InputError
from tfrecords.example import Example
from tfrecords.formats import delimited, flat, json_layouts, json_values, parquet, tfds, workbook

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected Office file: save it as .xlsx or CSV",
    b"%PDF-": "a PDF document, not a table or a file of questions",
}
_READERS = {
    "parquet": parquet.read,
    "workbook": workbook.read,
    "json": json_layouts.read,
    "delimited": delimited.read,
}


def read_examples(path: files.PathLike, columns: Mapping[str, str] | None = None) -> list[Example]:
    """Returns the examples of a labelled file, a prepared folder or a TensorFlow data set.

    Args:
        path: SQuAD, Haystack, Label Studio, doccano, DPR or MRQA JSON; JSON Lines, Parquet, CSV,
            TSV or .xlsx with `question` and `context` fields; any of those gzipped; a folder that
            `prepare` wrote; or a name such as `"tfds:squad/v1.1:validation"`.
        columns: The file's own name for each field, as in `{"question": "Frage"}`.

    Returns:
        The examples in the file's order, with distinct ids. Repairs, and rows that cannot be
        used, are logged to the `"tfrecords"` logger with their row or id.

    Raises:
        OSError: The file cannot be opened.
        InputError: It is malformed or holds no questions. The message names the place.
    """
    return list(iter_examples(path, columns))


def iter_examples(
    path: files.PathLike, columns: Mapping[str, str] | None = None
) -> Iterator[Example]:
    """Yields what `read_examples` returns. Of JSON Lines, Parquet and records it keeps only ids."""
    return _with_distinct_ids(_examples(os.fspath(path), columns), os.fspath(path))


def prepare(
    input: files.PathLike, output: files.PathLike, columns: Mapping[str, str] | None = None
) -> int:
    """Writes the examples of `input` to the folder `output` as TFRecords; returns their number.

    The folder appears whole or not at all, and nothing that is already there is replaced.
    """
    # Ids are made distinct on reading: remembering them here would take unbounded memory.
    return records.write(_examples(os.fspath(input), columns), output)


def format_of(head: bytes, name: str) -> str:
    """Which of "parquet", "workbook", "json" and "delimited" a file that starts so is."""
    for magic, description in _UNREADABLE.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {description}")
    if head.startswith((parquet.MAGIC, workbook.MAGIC)):
        return "parquet" if head.startswith(parquet.MAGIC) else "workbook"
    return "json" if json_values.recognises(head) else "delimited"


def _examples(name: str, columns: Mapping[str, str] | None) -> Iterator[Example]:
    if columns and (records.is_folder(name) or name.startswith(tfds.PREFIX)):
        raise InputError(f"{name} has fixed fields: only a file's columns can be named.")
    if records.is_folder(name):
        yield from records.read(name)
        return
    found = searched = 0
    for number, entry in _entries(name, flat.to_renames(columns)):
        if example := to_example(entry, number):
            found += 1
            if example.answers and not any(label.has_offset for label in entry.labels or ()):
                searched += 1
            yield example
    if not found:
        raise InputError(f"{name} holds no questions with a context")
    if searched:
        logger.info("%s: found the answers of %d questions that had no offset", name, searched)


def _entries(name: str, renames: flat.Renames) -> Iterator[tuple[int, Entry]]:
    if name.startswith(tfds.PREFIX):
        yield from enumerate(tfds.read(name), 1)
        return
    with files.open_bytes(name) as stream:
        kind = format_of(stream.peek(), name)
        try:
            yield from join_references(
                _READERS[kind](stream, name, renames), kind in ("workbook", "delimited")
            )
        except RecursionError as error:
            raise InputError(f"{name}: its lists or objects are nested too deeply") from error


def _with_distinct_ids(examples: Iterable[Example], name: str) -> Iterator[Example]:
    """Renames the second `q1` to `q1#2`, so that predictions keyed by id keep both."""
    uses: dict[str, int] = {}
    for number, example in enumerate(examples, 1):
        given = distinct = example.id
        while distinct in uses:
            uses[given] += 1
            distinct = f"{given}#{uses[given]}"
        uses[distinct] = 1
        if distinct != given:
            logger.warning(
                "%s: question %d repeats the id %r, so it is now %r", name, number, given, distinct
            )
            example = dataclasses.replace(example, id=distinct)
        yield example
