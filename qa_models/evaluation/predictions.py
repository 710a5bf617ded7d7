"""Reads and writes files of predictions."""

import gzip
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from etils import epath

from qa_models import tables
from qa_models.errors import InputError
from qa_models.inference.answer import Answer
from tfrecords import files
from tfrecords.entry import as_text
from tfrecords.files import write_atomically
from tfrecords.formats import json_values

_log = logging.getLogger(__name__)


def read_predictions(path: files.PathLike) -> dict[str, str]:
    """Reads `{id: answer}` JSON, or rows with `id` and `answer` in any table.

    The file may be gzipped. An empty or null answer means "no answer". An id that occurs twice is
    an error, since keeping either prediction would lose the other.
    """

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            [(key, count)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{path}: {key!r} occurs {count} times, with an answer for each")
        return result

    with files.open_bytes(path) as stream:
        if not stream.peek().strip():
            raise InputError(f"{path} is empty")
        values: Iterable[tuple[str, Any]] = json_values.read(stream, str(path), without_repeats)
        if tables.format_for(path) in (".csv", ".tsv", ".xlsx", ".parquet"):
            values = tables.read_table(path, "answer")
        return without_repeats([pair for where, value in values for pair in _pairs(value, where)])


def texts(answers: Mapping[str, Answer]) -> dict[str, str]:
    """Predictions in SQuAD's official form."""
    return {key: answer.text for key, answer in answers.items()}


def write_predictions(answers: Mapping[str, Answer], path: str) -> None:
    """Writes `{id: answer}` or, under a table's name, a row for each with offsets and score.

    A further `.gz` compresses the file.
    """
    if tables.format_for(path) in (None, ".json"):
        _write_json(texts(answers), path)
    else:
        columns = {"id": str, "answer": str, "start": int, "end": int, "score": float}
        rows = (
            dict(zip(columns, (key, a.text, a.start, a.end, a.score), strict=True))
            for key, a in answers.items()
        )
        tables.write_table(path, columns, rows)
    _log.info("Wrote %s predictions to %s", f"{len(answers):,}", path)


def _write_json(value: object, path: str) -> None:
    text = json.dumps(value, ensure_ascii=False) + "\n"
    file = epath.Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    # Half a surrogate pair, which UTF-8 cannot hold, becomes its JSON escape.
    data = text.encode(errors="backslashreplace")
    write_atomically(file, gzip.compress(data) if path.lower().endswith(".gz") else data)


def _pairs(value: object, where: str) -> Iterator[tuple[str, str]]:
    match value:
        case list():
            for number, row in enumerate(value, 1):
                yield from _pairs(row, f"{where}, item {number}")
        case {"id": key, "answer": answer}:
            yield as_text(key, where, "id"), as_text(answer, where, "answer")
        case dict() if "id" not in value:
            for key, answer in value.items():
                yield key, as_text(answer, where, f"prediction for {key!r}")
        case _:
            raise InputError(
                f'{where}: expected {{id: answer}} or a row with "id" and "answer". '
                f"Received: {value!r:.60}"
            )
