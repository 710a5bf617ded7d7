"""`qa_models.extract` and `qa_models.extract_file`."""

import os
import pathlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

import qa_models
from qa_models import tables
from qa_models.documents import Document, reading
from qa_models.errors import InputError
from qa_models.extraction import adapting
from qa_models.extraction.fields import Fields, Row, as_texts, columns_of, extract_chunks
from qa_models.extraction.sources import DocumentSource, Source, TableSource
from qa_models.extraction.spool import open_spool
from qa_models.inference import checks
from qa_models.inference.answer import SURE
from qa_models.progress import progress_bar, say
from qa_models.tables.writing import SHEET_ROWS
from tfrecords import files

if TYPE_CHECKING:
    from qa_models.reader import Reader


def extract(
    texts: Iterable[str | Document | None],
    fields: Fields,
    reader: "Reader | files.PathLike | None" = None,
    adapt: bool = False,
    min_score: float = SURE,
) -> list[Row]:
    """Asks every text the same questions.

    Args:
        texts: Strings or documents. None and NaN count as blank.
        fields: Each field's name and its question.
        reader: A reader, or what `load` takes: by default "compact". With `adapt` it is the
            teacher, and by default "accurate".
        adapt: Whether to go through `qa_models.adapt` first.
        min_score: A field whose best answer scores less stays empty.

    Returns:
        A row for each text, in order, with `NAME` (None if empty) and `NAME_score` for each field.
    """
    columns_of(fields)
    checks.options(1, 1, min_score)
    read: Iterable[str] = as_texts(texts)
    if adapt:
        read = list(read)
        reader = adapting.adapt(read, fields, reader or adapting.TEACHER, None, min_score).reader
    chunks = extract_chunks(adapting.as_reader(reader or "compact"), read, fields, min_score)
    return [row for chunk in chunks for row in chunk]


def extract_file(
    input: reading.Paths,
    fields: Fields,
    output: files.PathLike,
    column: str | None = None,
    model: files.PathLike | None = None,
    adapt: bool = False,
    keep: files.PathLike | None = None,
    min_score: float = SURE,
    encoding: str | None = None,
) -> int:
    """`extract` from file to file, in bounded memory. The same call resumes a stopped job.

    Args:
        input: A table or, without `column`, documents and folders of them.
        fields: As in `extract`.
        output: A local file whose name ends with one of `tables.FORMATS`. Its rows have the input's
            other columns, or the document's `file`, and then the fields.
        column: The table's column of texts.
        model: As `extract`'s `reader`, by name or folder.
        adapt: As in `extract`.
        keep: A folder in which to keep the adapted reader.
        min_score: As in `extract`.
        encoding: That of a CSV or of text files, if it is not UTF-8.

    Returns:
        The number of rows.
    """
    added = columns_of(fields)
    checks.options(1, 1, min_score)
    if keep and not adapt:
        raise InputError("There is a reader to keep only after adapting.")
    if not tables.format_for(output) or "://" in str(output):
        raise InputError(f"{output} must be a local file named as {', '.join(tables.FORMATS)}.")
    source = _open(input, column, encoding, output)
    if taken := [name for name in added if name in source.columns]:
        raise InputError(f"The input has a column {taken[0]!r} already. Name the field otherwise.")
    if tables.format_for(output) == ".xlsx" and source.count > SHEET_ROWS:
        raise InputError(f"A sheet holds {SHEET_ROWS:,} rows, not {source.count:,}.")

    model = os.fspath(model or (adapting.TEACHER if adapt else "compact"))
    job = dict(
        input=source.fingerprint,
        list_of_fields=list(fields.items()),
        model=model,
        adapting=adapt,
        least_score=min_score,
    )
    with open_spool(pathlib.Path(f"{output}.partial"), job) as spool:
        if adapt:
            model = adapting.adapt_once(source, fields, model, min_score, spool.folder, keep)
        reader = qa_models.load(model)
        if spool.count:
            say(f"Resuming after row {spool.count:,}.")
        with progress_bar("Extracting", "row", spool.count, source.count) as bar:
            texts = source.texts(range(spool.count, source.count))
            for rows in extract_chunks(reader, texts, fields, min_score):
                spool.add(rows)
                bar.update(len(rows))
        filled = dict.fromkeys(fields, 0)

        def join(others: Row, found: Row) -> Row:
            filled.update({name: filled[name] + (found[name] is not None) for name in fields})
            return others | found

        joined = (join(*pair) for pair in zip(source.others(), spool, strict=True))
        tables.write_table(output, source.columns | added, joined)
    counts = ", ".join(f"{name} in {count:,}" for name, count in filled.items())
    say(f"Wrote {source.count:,} rows to {output}. Found {counts}.")
    return source.count


def _open(
    input: reading.Paths, column: str | None, encoding: str | None, output: files.PathLike
) -> Source:
    files.check_encoding(encoding)
    paths = [input] if isinstance(input, str | os.PathLike) else list(input)
    if os.path.realpath(output) in map(os.path.realpath, paths):
        raise InputError(f"Cannot write {output}: it is also the input.")
    if column is not None:
        if len(paths) != 1:
            raise InputError(f"A column goes with one table. Received: {len(paths)} inputs.")
        return TableSource(paths[0], column, encoding)
    if named := [path for path in paths if tables.format_for(path)]:
        raise InputError(f"{named[0]} is a table: name its column of texts (--column).")
    return DocumentSource(paths, encoding)
