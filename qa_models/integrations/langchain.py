"""Passage search as a LangChain retriever and document compressor."""

# ruff: noqa: E402 - `require_extra` must precede the framework's imports.
import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import qa_models
from qa_models.integrations.extras import require_extra

require_extra("langchain", "langchain_core")

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
    Callbacks,
)
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import run_in_executor
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from qa_models.integrations.metadata import build_metadata
from qa_models.reader import Reader
from qa_models.retrieval import ranking
from qa_models.retrieval.index import Index
from qa_models.retrieval.path_filter import Include
from qa_models.retrieval.search_result import SearchResult

# By default pydantic ignores an unknown argument, such as a vector store's `filter`.
_MODEL_CONFIG = ConfigDict(arbitrary_types_allowed=True, extra="forbid")


class _SearchOptions(BaseModel):
    """A reader, and the arguments of its `search_passages`."""

    model_config = _MODEL_CONFIG

    reader: Reader = Field(default_factory=lambda: qa_models.load(), repr=False)
    top_k: int = ranking.DEFAULT_PASSAGE_COUNT
    min_relevance: float | None = None
    min_score: float | None = None

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        ranking.validate_passage_options(self.top_k, self.min_relevance, self.min_score)
        return self

    def _search_passages(
        self,
        query: str,
        documents: Index | list[str],
        top_k: int | None = None,
        include: Include | None = None,
    ) -> list[SearchResult]:
        return self.reader.search_passages(
            query,
            documents,
            self.top_k if top_k is None else top_k,
            include=include,
            min_relevance=self.min_relevance,
            min_score=self.min_score,
        )


class QAModelsRetriever(BaseRetriever, _SearchOptions):
    """Retrieves the passages of an index that answer a query, by descending relevance.

    `invoke` also takes `top_k`, and an `include` that narrows the retriever's own.

    Args:
        index: An `Index`, or the directory of one.
        include: A glob such as "hr/**", or a list of them: only these files are searched.
        reader: The result of `qa_models.load`. By default, the default reader.
        top_k: The maximum number of passages.
        min_relevance: Omits less relevant passages. None is the fitted default.
        min_score: Omits the answer spans that score less. None is the fitted default.
        documents: Set by `from_documents`: the source of each of the index's documents.
    """

    model_config = _MODEL_CONFIG

    index: Index
    include: Include | None = Field(default=None, frozen=True)
    documents: list[Document] | None = Field(default=None, repr=False)

    @classmethod
    def from_documents(cls, documents: Iterable[Document], **options: Any) -> Self:
        """Indexes `documents` in memory. Each passage has its document's `id` and metadata."""
        documents = list(documents)
        index = Index.in_memory(document.page_content for document in documents)
        return cls(index=index, documents=documents, **options)

    @field_validator("index", mode="before")
    @classmethod
    def _open_index(cls, index: Any) -> Any:
        return Index.open(index) if isinstance(index, str | os.PathLike) else index

    @model_validator(mode="after")
    def _restrict_index(self) -> Self:
        if self.include is not None:
            self.index = self.index.restrict(self.include)
        return self

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        top_k: int | None = None,
        include: Include | None = None,
    ) -> list[Document]:
        results = self._search_passages(query, self.index, top_k, include)
        return [_convert_result(result, self.documents) for result in results]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        # The inherited method does not accept `options`.
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager.get_sync(), **options
        )


class QAModelsCompressor(BaseDocumentCompressor, _SearchOptions):
    """Reduces another retriever's documents to the passages that answer a query.

    Args:
        reader: The result of `qa_models.load`. By default, the default reader.
        top_k: The maximum number of passages. Several may be from one document.
        min_relevance: Omits less relevant passages. None is the fitted default.
        min_score: Omits the answer spans that score less. None is the fitted default.
    """

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Returns passages by descending relevance, with their documents' `id` and metadata."""
        results = self._search_passages(query, [document.page_content for document in documents])
        return [_convert_result(result, documents) for result in results]


def _convert_result(result: SearchResult, sources: Sequence[Document] | None) -> Document:
    """Converts a passage of one of `sources` or, if that is None, of an indexed file."""
    if sources is None:
        source = Document("", metadata={"source": result.file, "page": result.page})
    else:
        source = sources[result.document]
    return Document(result.text, id=source.id, metadata=source.metadata | build_metadata(result))
