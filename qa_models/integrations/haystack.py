"""Passage search as Haystack components.

Haystack serializes a component from the attributes that are named as its constructor's arguments.
"""

# ruff: noqa: E402 - `require_extra` must precede the framework's imports.
import os
from typing import TYPE_CHECKING, Any

import qa_models
from qa_models.integrations.extras import require_extra

require_extra("haystack", "haystack")

from haystack import Document, ExtractedAnswer, component

from qa_models.integrations.metadata import build_metadata
from qa_models.retrieval import ranking
from qa_models.retrieval.index import Index
from qa_models.retrieval.path_filter import Include, parse_include
from qa_models.retrieval.search_result import SearchResult
from tfrecords.files import PathLike

if TYPE_CHECKING:
    from qa_models.reader import Reader


class _SearchComponent:
    """A lazily loaded reader, and the arguments of its `search_passages`."""

    def __init__(
        self,
        model: PathLike | None = None,
        top_k: int = ranking.DEFAULT_PASSAGE_COUNT,
        min_relevance: float | None = None,
        min_score: float | None = None,
    ) -> None:
        ranking.validate_passage_options(top_k, min_relevance, min_score)
        self.model = None if model is None else os.fspath(model)
        self.top_k = top_k
        self.min_relevance = min_relevance
        self.min_score = min_score
        self._reader: Reader | None = None

    def warm_up(self) -> None:
        """Loads the reader, once. `Pipeline.run` calls this."""
        self._load_reader()

    def _load_reader(self) -> "Reader":
        if self._reader is None:
            self._reader = qa_models.load() if self.model is None else qa_models.load(self.model)
        return self._reader

    def _search_passages(
        self,
        query: str,
        documents: Index | list[str],
        top_k: int | None,
        include: Include | None = None,
    ) -> list[SearchResult]:
        return self._load_reader().search_passages(
            query,
            documents,
            self.top_k if top_k is None else top_k,
            include=include,
            min_relevance=self.min_relevance,
            min_score=self.min_score,
        )


@component
class QAModelsRetriever(_SearchComponent):
    """Retrieves the passages of an index that answer a query, and their answer spans.

    Args:
        index: The directory that `Index.build` or `qa-models index` wrote.
        include: A glob such as "hr/**", or a list of them: only these files are searched.
        model: A name or directory for `qa_models.load`. None is the default reader.
        top_k: The maximum number of passages.
        min_relevance: Omits less relevant passages. None is the fitted default.
        min_score: Omits the answer spans that score less. None is the fitted default.
    """

    def __init__(
        self,
        index: PathLike,
        include: Include | None = None,
        model: PathLike | None = None,
        top_k: int = ranking.DEFAULT_PASSAGE_COUNT,
        min_relevance: float | None = None,
        min_score: float | None = None,
    ) -> None:
        # `@component` recreates the class, which invalidates `super()` without arguments.
        _SearchComponent.__init__(self, model, top_k, min_relevance, min_score)
        self.index = os.fspath(index)
        self.include = None if include is None else list(parse_include(include))
        self._opened_index: Index | None = None

    def warm_up(self) -> None:
        """Opens the index and loads the reader, once. `Pipeline.run` calls this."""
        self._open_index()
        self._load_reader()

    @component.output_types(documents=list[Document], answers=list[ExtractedAnswer])
    def run(
        self, query: str, top_k: int | None = None, include: str | list[str] | None = None
    ) -> dict[str, Any]:
        """Searches the index.

        Args:
            query: A question or keywords.
            top_k: Overrides the component's `top_k`.
            include: Narrows the component's `include`.

        Returns:
            "documents": the passages by descending relevance, which is their `score`.
            "answers": the spans of those that have one. An answer's `document` is its passage.
        """
        passages, answers = [], []
        for result in self._search_passages(query, self._open_index(), top_k, include):
            passage = _build_passage(result, {"file_path": result.file, "page_number": result.page})
            passages.append(passage)
            if result.highlight:
                answers.append(_build_answer(query, result, passage, result.highlight))
        return {"documents": passages, "answers": answers}

    def _open_index(self) -> Index:
        if self._opened_index is None:
            index = Index.open(self.index)
            self._opened_index = index if self.include is None else index.restrict(self.include)
        return self._opened_index


@component
class QAModelsReader(_SearchComponent):
    """Ranks the passages of another retriever's documents, and extracts their answer spans.

    Args:
        model: A name or directory for `qa_models.load`. None is the default reader.
        top_k: The maximum number of passages. Several may be from one document.
        min_relevance: Omits less relevant passages. None is the fitted default.
        min_score: Omits the answer spans that score less. None is the fitted default.
    """

    @component.output_types(documents=list[Document], answers=list[ExtractedAnswer])
    def run(
        self, query: str, documents: list[Document], top_k: int | None = None
    ) -> dict[str, Any]:
        """Searches `documents`, skipping those without `content`.

        Args:
            query: A question or keywords.
            documents: The documents, which are not modified.
            top_k: Overrides the component's `top_k`.

        Returns:
            "documents": the passages by descending relevance, each with its document's `meta`.
            "answers": the spans of those that have one. An answer's `document` is in `documents`.
        """
        texts = [document.content or "" for document in documents]
        passages, answers = [], []
        for result in self._search_passages(query, texts, top_k):
            source = documents[result.document]
            passages.append(_build_passage(result, source.meta | {"qa_source_id": source.id}))
            if span := result.answer:
                answers.append(_build_answer(query, result, source, (span.start, span.end)))
        return {"documents": passages, "answers": answers}


def _build_passage(result: SearchResult, source_meta: dict[str, Any]) -> Document:
    # Joiners deduplicate by ID, so it must not depend on the query, as a hash of all `meta` would.
    passage_id = Document(content=result.text, meta=source_meta | {"qa_start": result.start}).id
    meta = source_meta | build_metadata(result)
    return Document(id=passage_id, content=result.text, meta=meta, score=result.relevance)


def _build_answer(
    query: str, result: SearchResult, document: Document, document_offset: tuple[int, int]
) -> ExtractedAnswer:
    assert result.answer and result.highlight
    return ExtractedAnswer(
        query=query,
        score=result.answer.score,
        data=result.answer.text,
        document=document,
        context=result.text,
        document_offset=ExtractedAnswer.Span(*document_offset),
        context_offset=ExtractedAnswer.Span(*result.highlight),
    )
