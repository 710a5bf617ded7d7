"""Opens tantivy indexes and builds their queries."""

import contextlib
import math
import os
import pathlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence

import tantivy

from qa_models.retrieval.analyzer import ANALYZER

TERMS_FIELD = "words"
PASSAGE_FIELD = "passage"
LOCK_FILE = ".tantivy-meta.lock"
_ANALYZER_NAME = "english"


class TantivyError(OSError):
    """tantivy failed to read or write an index."""


def create_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(TERMS_FIELD, tokenizer_name=_ANALYZER_NAME, index_option="freq")
    builder.add_bytes_field(PASSAGE_FIELD, stored=True)
    builder.add_integer_field("passage_index", indexed=True, fast=True)
    builder.add_integer_field("document_index", indexed=True)
    return builder.build()


def create_index(directory: pathlib.Path | None) -> tantivy.Index:
    """Creates an empty index in `directory`, or in memory."""
    index = tantivy.Index(create_schema(), None if directory is None else os.fspath(directory))
    index.register_tokenizer(_ANALYZER_NAME, ANALYZER)
    index.config_reader("manual")
    return index


def open_searcher(directory: pathlib.Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    """Memory-maps an index that no process is writing. It needs only read access."""
    with translate_errors(f"open {directory}"), contextlib.ExitStack() as stack:
        lock_path = directory / LOCK_FILE
        if not os.access(lock_path if lock_path.exists() else directory, os.W_OK):
            # tantivy opens its lock file for writing even to read, so it gets links and a new lock.
            link_directory = pathlib.Path(stack.enter_context(_create_temporary_directory()))
            for path in directory.resolve().iterdir():
                if not path.name.startswith("."):
                    (link_directory / path.name).symlink_to(path)
            directory = link_directory
        index = tantivy.Index.open(os.fspath(directory))
        index.config_reader("manual")
        return index.schema, index.searcher()


def _create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory()
    except OSError as error:
        raise OSError(
            f"Opening a read-only index needs a writable temporary directory ({error}). Set TMPDIR."
        ) from error


def compute_idf(passage_count: int, frequency: int) -> float:
    """BM25's inverse document frequency, as tantivy defines it."""
    return math.log(1 + (max(passage_count - frequency, 0) + 0.5) / (frequency + 0.5))


def build_query(
    schema: tantivy.Schema, boosts: Mapping[str, float], filters: Sequence[tantivy.Query]
) -> tantivy.Query:
    """Matches any term of `boosts`, or everything if there are none, subject to `filters`."""
    clauses = [
        tantivy.Query.boost_query(
            tantivy.Query.term_query(schema, TERMS_FIELD, term, "freq"), boost
        )
        for term, boost in boosts.items()
    ]
    if clauses:
        query = tantivy.Query.boolean_query([(tantivy.Occur.Should, clause) for clause in clauses])
    else:
        query = tantivy.Query.const_score_query(tantivy.Query.all_query(), 0.0)
    if not filters:
        return query
    required = [query, *(tantivy.Query.const_score_query(clause, 0.0) for clause in filters)]
    return tantivy.Query.boolean_query([(tantivy.Occur.Must, clause) for clause in required])


@contextlib.contextmanager
def translate_errors(action: str) -> Iterator[None]:
    """Raises `TantivyError` for tantivy's failures, which are `ValueError`s or Rust panics."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
            raise
        raise TantivyError(f"Cannot {action}: {error}") from error
