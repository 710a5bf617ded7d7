"""Builds a shard's keyword index and its vectors."""

import collections
import pathlib
from collections.abc import Iterable

import numpy as np
import tantivy

from qa_models.documents import Document
from qa_models.retrieval import analyzer, tantivy_backend
from qa_models.retrieval.embedder import load_embedder
from qa_models.retrieval.passage import Passage
from qa_models.retrieval.shard import DocumentRecord, Shard
from qa_models.retrieval.spelling import is_correctable

_WRITER_BYTES = 128 << 20
_EMBEDDING_BATCH_SIZE = 4096


class ShardWriter:
    """Accumulates documents in a new tantivy index, in `directory` or in memory.

    Attributes:
        character_count: The total length of the passages added so far.
    """

    def __init__(self, directory: pathlib.Path | None = None) -> None:
        self._action = f"write {directory or 'the index'}"
        with tantivy_backend.translate_errors(self._action):
            self._index = tantivy_backend.create_index(directory)
            # One thread keeps up with Python.
            self._writer = self._index.writer(_WRITER_BYTES, num_threads=1)
        self._documents: list[DocumentRecord] = []
        self._word_counts: collections.Counter[str] = collections.Counter()
        self._passage_count = 0
        self.character_count = 0

    def add_document(self, record: DocumentRecord, passages: Iterable[Passage]) -> None:
        """Adds a document. Its `passage_count` is taken from `passages`."""
        first_passage_index = self._passage_count
        label = record.format_label()
        for passage in passages:
            text = format_search_text(label, passage)
            self._word_counts.update(text.split())
            entry = tantivy.Document()
            entry.add_text(tantivy_backend.TERMS_FIELD, analyzer.expand_text(text))
            entry.add_bytes(tantivy_backend.PASSAGE_FIELD, passage.serialize())
            entry.add_integer("passage_index", self._passage_count)
            entry.add_integer("document_index", len(self._documents))
            with tantivy_backend.translate_errors(self._action):
                self._writer.add_document(entry)
            self._passage_count += 1
            self.character_count += len(passage.text)
        passage_count = self._passage_count - first_passage_index
        self._documents.append(record._replace(passage_count=passage_count))

    def finish(self) -> Shard:
        """Commits the index, and returns a shard without vectors."""
        with tantivy_backend.translate_errors(self._action):
            self._writer.commit()
            self._writer.wait_merging_threads()
            self._index.reload()
        words = analyzer.extract_words(
            " ".join(word for word, _ in self._word_counts.most_common())
        )
        vocabulary = list(filter(is_correctable, dict.fromkeys(words)))
        return Shard(self._index.schema, self._index.searcher(), self._documents, vocabulary.copy)


def find_title(document: Document) -> str:
    return next((block.section[0] for block in document.blocks if block.section), "")


def format_search_text(label: str, passage: Passage) -> str:
    """Returns the text that a passage is retrieved by: its document's label, then its own."""
    return analyzer.normalize_text(f"{label}\n{passage.text}")


def embed_shard(shard: Shard) -> np.ndarray:
    """Returns the vectors of a shard's passages."""
    embedder = load_embedder()
    labels = [record.format_label() for record in shard.documents]
    batches = [embedder.embed_passages([])]
    for first in range(0, shard.passage_count, _EMBEDDING_BATCH_SIZE):
        texts = [
            format_search_text(labels[shard.find_document_index(index)], shard.read_passage(index))
            for index in range(first, min(first + _EMBEDDING_BATCH_SIZE, shard.passage_count))
        ]
        batches.append(embedder.embed_passages(texts))
    return np.concatenate(batches)
