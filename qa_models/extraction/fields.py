"""From texts to rows of fields."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from qa_models.documents import Document
from qa_models.errors import InputError
from qa_models.inference import checks, limits

if TYPE_CHECKING:
    from qa_models.reader import Reader

Fields = Mapping[str, str]
Row = dict[str, Any]

_CHUNK_QUESTIONS, _CHUNK_CHARACTERS = 4096, 2_000_000  # A second or a few of `compact`'s work.


def columns_of(fields: Fields) -> dict[str, type]:
    """The columns that `fields` give, with their types, once they are checked."""
    if not isinstance(fields, Mapping) or not fields:
        raise InputError(f"Expected fields as {{name: question}}. Received: {fields!r:.60}.")
    columns: dict[str, type] = {}
    for name, question in fields.items():
        if not isinstance(name, str) or not isinstance(question, str) or checks.is_blank(question):
            raise InputError(f"The field {name!r} needs a name and a question, both text.")
        if f"{name}_score" in fields:
            raise InputError(f"The field '{name}_score' has the name of {name!r}'s score.")
        columns |= {name: str, f"{name}_score": float}
    return columns


def as_text(value: object, where: str) -> str:
    """What there is to read in a cell or a document. A missing value has no fields."""
    if isinstance(value, Document):
        value = value.text
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes | list | tuple | Mapping):
        raise InputError(f"{where}: expected a text. Received: {value!r:.60}")
    if len(text := str(value)) > (most := limits.MAX_CONTEXT_CHARACTERS):
        raise InputError(
            f"{where}: it has {len(text):,} characters, and at most {most:,} are allowed."
        )
    return text


def as_texts(values: Iterable[object]) -> Iterator[str]:
    checks.require_list(values, "text")
    return (as_text(value, f"The text at index {row}") for row, value in enumerate(values))


def extract_chunks(
    reader: "Reader", texts: Iterable[str], fields: Fields, min_score: float
) -> Iterator[list[Row]]:
    """The rows of a few texts at a time. An empty field has the score of the guess left out."""
    for chunk in _chunks(texts, len(fields)):
        rows: list[Row] = []
        for answers in reader.answer_all(fields.values(), chunk):
            rows.append({})
            for name, found in zip(fields, answers, strict=True):
                score = round(found[0].score, 4) if found else 0.0
                rows[-1][name] = found[0].text if found and score >= min_score else None
                rows[-1][f"{name}_score"] = score
        yield rows


def _chunks(texts: Iterable[str], questions: int) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for text in texts:
        chunk.append(text)
        size += len(text) * questions
        if len(chunk) * questions >= _CHUNK_QUESTIONS or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    yield from [chunk] if chunk else []
