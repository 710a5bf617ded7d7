"""The handlers of `POST /v1/search`, `/v1/section` and `/v1/read`."""

import dataclasses
import io
from typing import TYPE_CHECKING, Any, NamedTuple

from launch.search_response import run_search
from launch.server.protocol import parse_json
from qa_models.documents.reading import parse_document
from qa_models.errors import InputError
from qa_models.inference import checks
from qa_models.retrieval.index import Index
from qa_models.retrieval.passage import format_section
from tfrecords.files import check_encoding, decompressed

if TYPE_CHECKING:
    from qa_models import Reader


class SearchRequest(NamedTuple):
    """With `text`, that is searched in place of the server's documents."""

    question: str
    top_k: int | None = None
    min_score: float | None = None
    min_relevance: float | None = None
    include: str | list[str] | None = None
    text: str | None = None


class SectionRequest(NamedTuple):
    """A passage's `file`, or the `text` that was searched, and the passage's `start`."""

    offset: int
    file: str | None = None
    text: str | None = None


def search(reader: "Reader", index: Index | None, body: bytes | bytearray) -> dict[str, Any]:
    """Returns the best passages and the best answers."""
    request = SearchRequest(**_parse_fields(body, SearchRequest._fields))
    response = run_search(
        reader,
        _select_index(index, request.text),
        request.question,
        request.top_k,
        min_score=request.min_score,
        min_relevance=request.min_relevance,
        include=request.include,
    )
    return {
        "answers": list(map(dataclasses.asdict, response.answers)),
        "passages": list(map(dataclasses.asdict, response.passages)),
    }


def read_section(index: Index | None, body: bytes | bytearray) -> dict[str, Any]:
    """Returns the whole section around a passage."""
    request = SectionRequest(**_parse_fields(body, SectionRequest._fields))
    if isinstance(request.file, str) == (request.text is not None):
        raise InputError("Expected either a file or a text, as a string.")
    document = 0 if request.file is None else request.file
    section = _select_index(index, request.text).read_section(document, request.offset)
    return dataclasses.asdict(section)


def _parse_fields(body: bytes | bytearray, names: tuple[str, ...]) -> dict[str, Any]:
    """Parses a JSON object that has the first of `names`, and no key outside them."""
    fields = parse_json(body)
    required_name, *optional_names = names
    expected = f"Expected a JSON object with {required_name!r}, and any of {optional_names}."
    if not isinstance(fields, dict) or required_name not in fields:
        raise InputError(expected)
    if unknown_keys := sorted(fields.keys() - set(names)):
        raise InputError(f"Unknown keys {unknown_keys!r:.200}. {expected}")
    return fields


def _select_index(index: Index | None, text: str | None) -> Index:
    if text is not None:
        return Index.in_memory(checks.texts([text], "text"))
    if index is None:
        raise InputError("This server has no documents. Start it with --index or --file.")
    return index


def read(name: str, encoding: str | None, body: bytes | bytearray) -> dict[str, Any]:
    """A file's text, the page and section at each offset, and warnings. Nothing is kept."""
    check_encoding(encoding)
    warnings: list[str] = []
    with decompressed(io.BufferedReader(io.BytesIO(body)), name) as stream:
        document = parse_document(stream, name, encoding, warnings.append)
    checks.texts([document.text], f"text of {name}")
    blocks = [{**block._asdict(), "section": format_section(block)} for block in document.blocks]
    return {"text": document.text, "blocks": blocks, "warnings": warnings}
