"""Assembles the shards of an index's next commit from stored shards and new documents."""

import pathlib
import time
import uuid
from collections.abc import Iterable, Mapping

from qa_models.retrieval import shard_storage
from qa_models.retrieval.passage import Passage
from qa_models.retrieval.shard import DocumentRecord, Shard
from qa_models.retrieval.shard_writer import ShardWriter
from qa_models.retrieval.tantivy_backend import TantivyError

_SHARD_CHARACTERS = 8 << 20  # Bounds the text that is rewritten when one document changes.
_SHARD_SECONDS = 15  # Bounds the work that an interruption loses.
_MIN_SHARD_PASSAGES = 2000  # Smaller shards are merged by the next update that writes a shard.


class ShardSetBuilder:
    """Writes shards in an index's `directory`, without committing them.

    Attributes:
        paths: The paths of all documents reused or added so far.
    """

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        self._reused_shards: dict[str, Shard] = {}
        self._new_shards: dict[str, Shard] = {}
        self._writer: ShardWriter | None = None
        self._shard_name = ""
        self._deadline = 0.0
        self.paths: set[str] = set()

    def reuse_shards(
        self, shards: Mapping[str, Shard], records: Mapping[str, DocumentRecord]
    ) -> None:
        """Keeps the shards that are up to date, and copies unchanged documents out of the rest.

        Args:
            shards: The stored shards by name. After an interruption, several may share a document.
            records: The current record of each source file, by path.
        """

        def is_reusable(stored: DocumentRecord) -> bool:
            current = records.get(stored.path)
            return (
                current is not None
                and stored.path not in self.paths
                and stored.fingerprint == current.fingerprint
            )

        for name, shard in sorted(shards.items(), key=lambda item: -item[1].passage_count):
            if all(
                is_reusable(record) and record.relative_path == records[record.path].relative_path
                for record in shard.documents
            ):
                self._reused_shards[name] = shard
                self.paths.update(record.path for record in shard.documents)
        for shard in shards.values():
            for index, record in enumerate(shard.documents):
                if is_reusable(record):
                    record = record._replace(relative_path=records[record.path].relative_path)
                    self.add_document(record, _read_passages(shard, index))

    def add_document(self, record: DocumentRecord, passages: Iterable[Passage]) -> None:
        if self._writer is None:
            self._shard_name = f"shard-{uuid.uuid4().hex}"
            # tantivy's files ignore the index's permissions, so they are private until saved.
            (self._directory / self._shard_name).mkdir(mode=0o700)
            self._writer = ShardWriter(self._directory / self._shard_name)
            self._deadline = time.monotonic() + _SHARD_SECONDS
        try:
            self._writer.add_document(record, passages)
        except TantivyError:
            self._writer.finish()  # Raises the cause, if tantivy's worker thread has failed.
            raise
        self.paths.add(record.path)
        if self._writer.character_count >= _SHARD_CHARACTERS or time.monotonic() > self._deadline:
            self._save_shard()

    def finish(self) -> dict[str, Shard]:
        """Saves the last shard, and returns all shards by name."""
        if self._writer is not None or self._new_shards:
            for name, shard in list(self._reused_shards.items()):
                if shard.passage_count < _MIN_SHARD_PASSAGES:
                    del self._reused_shards[name]
                    for index, record in enumerate(shard.documents):
                        self.add_document(record, _read_passages(shard, index))
        self._save_shard()
        shards = self._reused_shards | self._new_shards
        # The order breaks ties between search results, so it must not depend on the random names.
        return dict(sorted(shards.items(), key=lambda item: item[1].documents[0].path))

    def _save_shard(self) -> None:
        if self._writer is not None:
            shard_directory = self._directory / self._shard_name
            shard_storage.save_shard(self._writer.finish(), shard_directory)
            self._new_shards[self._shard_name] = shard_storage.open_shard(shard_directory)
            self._writer = None


def _read_passages(shard: Shard, document_index: int) -> Iterable[Passage]:
    return map(shard.read_passage, shard.list_passages(document_index))
