"""A collection of documents that is ready to be searched."""

import functools
import pathlib
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from qa_models.documents import Document
from qa_models.documents.reading import Paths
from qa_models.errors import InputError
from qa_models.retrieval import indexer, sections, shard_storage
from qa_models.retrieval.chunking import split_passages
from qa_models.retrieval.manifest import Manifest, read_manifest
from qa_models.retrieval.migration import Version1Shard
from qa_models.retrieval.path_filter import Include, compute_relative_paths, parse_include
from qa_models.retrieval.shard import DocumentRecord, Shard
from qa_models.retrieval.shard_writer import ShardWriter, embed_shard, find_title
from qa_models.retrieval.snapshot import Snapshot, list_locations
from tfrecords.files import PathLike


class Index:
    """Passages with their BM25 terms and vectors. Create one with `build`, `open` or `in_memory`.

    It may be searched from several threads, and follows the updates that any process commits.

    Attributes:
        get_snapshot: Returns the current state, which later updates do not change.
    """

    def __init__(self, get_snapshot: Callable[[], Snapshot]) -> None:
        self.get_snapshot = get_snapshot

    @classmethod
    def build(
        cls,
        paths: Paths,
        folder: PathLike,
        encoding: str | None = None,
        *,
        allow_empty: bool = False,
    ) -> Self:
        """Creates an index, or updates it. After an interruption, the same call resumes.

        Args:
            paths: Files and directories. Only new and changed files are read, and documents that
                are no longer among them are removed.
            folder: The index's directory: new, empty or an earlier index.
            encoding: As for `read_documents`.
            allow_empty: Whether an update may remove every document, or all those of one of
                `paths`. By default that is an error, since a failed mount looks the same.

        Returns:
            The opened index.
        """
        indexer.update_index(paths, _get_local_path(folder), encoding, allow_empty)
        return cls.open(folder)

    @classmethod
    def open(cls, folder: PathLike) -> Self:
        """Opens the directory that `build` wrote. It needs only read access, and no source file."""
        loader = _SnapshotLoader(_get_local_path(folder))
        loader.load_snapshot()
        return cls(loader.load_snapshot)

    @classmethod
    def in_memory(cls, documents: Iterable[Document | str], *, roots: Sequence[str] = ()) -> Self:
        """Indexes documents without storing them. Results number them in the order given.

        Args:
            documents: Documents or strings.
            roots: The paths that `documents` were read from. `include` globs are relative to the
                deepest directory that contains those directories, or by default all documents.
        """
        parsed = [Document("", item) if isinstance(item, str) else item for item in documents]
        relative_paths = compute_relative_paths([document.path for document in parsed], roots)
        writer = ShardWriter()
        for document, relative_path in zip(parsed, relative_paths, strict=True):
            record = DocumentRecord(document.path, relative_path, title=find_title(document))
            writer.add_document(record, split_passages(document))
        shard = writer.finish()
        shard.vectors = embed_shard(shard)
        snapshot = Snapshot([shard], list_locations([shard]))
        return cls(lambda: snapshot)

    @property
    def files(self) -> list[str | None]:
        """Each document's path, as it was given. A result's `document` indexes this list."""
        snapshot = self.get_snapshot()
        return [snapshot.get_record(location).path or None for location in snapshot.locations]

    def restrict(self, include: Include) -> Self:
        """Returns a view with only the documents that match `include`, now and after updates.

        Args:
            include: A glob such as "hr/**", or a list of them.
        """
        patterns = parse_include(include)
        self.get_snapshot().get_masks(patterns)  # Raises if nothing matches.

        @functools.lru_cache(maxsize=1)
        def filter_snapshot(snapshot: Snapshot) -> Snapshot:
            return Snapshot(snapshot.shards, snapshot.select_documents(patterns))

        return type(self)(lambda: filter_snapshot(self.get_snapshot()))

    def read_section(self, document: int | str, offset: int) -> sections.Section:
        """Returns the whole section around a search result, from the index's stored text.

        Args:
            document: A result's `file`, or its `document`.
            offset: An offset in the document's text, such as a result's `start`.
        """
        if isinstance(document, bool) or not isinstance(document, int | str):
            raise TypeError(f"document must be a path or an integer. Received: {document!r:.100}.")
        if isinstance(offset, bool) or not isinstance(offset, int) or offset < 0:
            raise InputError(f"offset must be a non-negative integer. Received: {offset!r:.100}.")
        snapshot = self.get_snapshot()
        for number, location in enumerate(snapshot.locations):
            key = snapshot.get_record(location).path if isinstance(document, str) else number
            if key == document:
                shard = snapshot.shards[location.shard_index]
                return sections.read_section(shard, location.document_index, offset)
        raise InputError(f"The index has no document {document!r:.200}.")


class _SnapshotLoader:
    """Opens the latest commit of an index's directory, and reuses the shards that are open."""

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory.absolute()
        self._lock = threading.Lock()
        self._manifest: Manifest | None = None
        self._snapshot = Snapshot([], [])
        self._shards: dict[tuple[str, bool], Shard] = {}  # By name, and whether it is embedded.

    def load_snapshot(self) -> Snapshot:
        with self._lock:
            while (manifest := read_manifest(self._directory)) != self._manifest:
                try:
                    self._snapshot = self._open_snapshot(manifest)
                    self._manifest = manifest
                except OSError:
                    # A concurrent update may have deleted a shard after the manifest was read.
                    if read_manifest(self._directory) == manifest:
                        raise
            return self._snapshot

    def _open_snapshot(self, manifest: Manifest) -> Snapshot:
        if not manifest.finished:
            raise InputError(
                f"{self._directory} is not finished. Run qa-models index again to resume."
            )
        if manifest.format_version == 1:
            shards: list[Shard] = [Version1Shard(self._directory)]
        else:
            keys = [(name, name in manifest.embedded_shards) for name in manifest.shards]
            self._shards = {
                key: self._shards.get(key) or shard_storage.open_shard(self._directory / key[0])
                for key in keys
            }
            shards = list(self._shards.values())
        locations = list_locations(shards)
        locations.sort(
            key=lambda item: shards[item.shard_index].documents[item.document_index].path
        )
        return Snapshot(shards, locations)


def _get_local_path(directory: PathLike) -> pathlib.Path:
    if "://" in str(directory):
        raise InputError(f"An index must be on a local disk. Received: {directory}.")
    return pathlib.Path(directory)
