"""An immutable part of an index: the passages of some documents, with their terms and vectors."""

import bisect
import functools
import itertools
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tantivy

from qa_models.retrieval import tantivy_backend
from qa_models.retrieval.embedder import VECTOR_SCALE
from qa_models.retrieval.passage import Passage


class DocumentRecord(NamedTuple):
    """What a shard stores about a document besides its passages.

    Attributes:
        path: The path as it was given, or "" for a string.
        relative_path: The path below the indexed directory.
        fingerprint: Changes whenever the file, or the way that it is read, does.
        title: Its first heading.
        passage_count: The number of its passages, which are consecutive in the shard.
    """

    path: str
    relative_path: str
    fingerprint: str = ""
    title: str = ""
    passage_count: int = 0

    def format_label(self) -> str:
        """Returns the words that identify the document: its directories, file name and title."""
        path = pathlib.PurePath(self.path)
        # The indexed directory's own name distinguishes it from others in the same index.
        directory_count = len(pathlib.PurePath(self.relative_path).parts) or 1
        return " ".join([*path.parent.parts[-directory_count:], path.stem, self.title])


class Shard:
    """Searches the passages of `documents`. A passage is identified by its index in the shard.

    Args:
        schema: The tantivy index's schema.
        searcher: Its searcher.
        documents: The documents, in the order of their passages.
        read_vocabulary: Returns the words that a misspelled query word may be corrected to.
        vectors: `[passages, width]` in int8, or None until the shard is embedded.
    """

    def __init__(
        self,
        schema: tantivy.Schema,
        searcher: tantivy.Searcher,
        documents: Sequence[DocumentRecord],
        read_vocabulary: Callable[[], list[str]],
        vectors: np.ndarray | None = None,
    ) -> None:
        self.schema = schema
        self.searcher = searcher
        self.documents = documents
        self.read_vocabulary = read_vocabulary
        self.vectors = vectors

    @property
    def passage_count(self) -> int:
        return self.searcher.num_docs

    @functools.cached_property
    def _row_splits(self) -> list[int]:
        return [0, *itertools.accumulate(record.passage_count for record in self.documents)]

    def count_passages(self, term: str) -> int:
        """Returns the number of passages that contain `term`."""
        return self.searcher.doc_freq(tantivy_backend.TERMS_FIELD, term)

    def search_terms(
        self, idfs: Mapping[str, float], limit: int, document_mask: np.ndarray
    ) -> list[tuple[float, int]]:
        """Returns the BM25 score and index of the best passages.

        Args:
            idfs: Each term's inverse document frequency in the whole index, which replaces the
                shard's. Without terms, any passages are returned with a score of 0.
            limit: The maximum number of results.
            document_mask: `[documents]`, true for those that may be returned.
        """
        boosts = {
            term: idf / tantivy_backend.compute_idf(self.passage_count, frequency)
            for term, idf in idfs.items()
            if (frequency := self.count_passages(term))
        }
        if not self.passage_count or (idfs and not boosts):
            return []
        filters = []
        if not document_mask.all():
            filters.append(self._build_document_query(np.flatnonzero(document_mask).tolist()))
        query = tantivy_backend.build_query(self.schema, boosts, filters)
        hits = self.searcher.search(query, min(limit, self.passage_count), count=False).hits
        indices = self._get_passage_indices([address for _, address in hits])
        return [(score, index) for (score, _), index in zip(hits, indices, strict=True)]

    def compute_similarities(
        self, query_vector: np.ndarray, document_mask: np.ndarray
    ) -> np.ndarray:
        """Returns each passage's cosine similarity, or minus infinity outside `document_mask`."""
        assert self.vectors is not None
        # einsum converts in small buffers, where a matrix product would copy all of `vectors`.
        similarities = np.einsum("ij,j->i", self.vectors, query_vector / np.float32(VECTOR_SCALE))
        if not document_mask.all():
            similarities[~np.repeat(document_mask, np.diff(self._row_splits))] = -np.inf
        return similarities

    def list_passages(self, document_index: int) -> Sequence[int]:
        """Returns the indices of a document's passages, in document order."""
        return range(*self._row_splits[document_index : document_index + 2])

    def find_document_index(self, passage_index: int) -> int:
        return bisect.bisect_right(self._row_splits, passage_index) - 1

    def read_passage(self, passage_index: int) -> Passage:
        with tantivy_backend.translate_errors("read a passage from the index, which is damaged"):
            stored = self.searcher.doc(self._find_address(passage_index))
            return Passage.deserialize(stored[tantivy_backend.PASSAGE_FIELD][0])

    def _build_document_query(self, document_indices: list[int]) -> tantivy.Query:
        return tantivy.Query.term_set_query(self.schema, "document_index", document_indices)

    def _get_passage_indices(self, addresses: list[tantivy.DocAddress]) -> list[int]:
        values = self.searcher.fast_field_values("passage_index", addresses)
        return [int(value or 0) for value in values]

    def _find_address(self, passage_index: int) -> tantivy.DocAddress:
        query = tantivy.Query.term_query(self.schema, "passage_index", passage_index, "basic")
        [(_, address)] = self.searcher.search(query, 1, count=False).hits
        return address
