"""A shard's directory.

shard.json   its documents, the embedder's id and each file's CRC-32; written last
vocabulary   its words, most frequent first, one to a line
vectors.npy  its passages' vectors, once it is embedded
other files  tantivy's
"""

import errno
import io
import json
import mmap
import os
import pathlib
import shutil
import zlib
from typing import Any

import numpy as np

from qa_models.retrieval import permissions, tantivy_backend
from qa_models.retrieval.embedder import EMBEDDER_ID
from qa_models.retrieval.shard import DocumentRecord, Shard

_METADATA_FILE = "shard.json"
_VOCABULARY_FILE = "vocabulary"  # With ".txt", a directory walk would read it as a document.
_VECTORS_FILE = "vectors.npy"
_READ_BYTES = 1 << 20


class DamagedShardError(OSError):
    """A shard's files are missing or differ from what was written."""


def save_shard(shard: Shard, directory: pathlib.Path) -> None:
    """Completes the `directory` into which a `ShardWriter` has committed `shard`."""
    vocabulary = "\n".join(shard.read_vocabulary()).encode()
    permissions.write_file(directory.parent, directory / _VOCABULARY_FILE, vocabulary)
    checksums = {}
    for path in sorted(directory.iterdir()):
        if not path.name.startswith("."):
            checksums[path.name] = _compute_checksum(path)
        elif path.name != tantivy_backend.LOCK_FILE:
            path.unlink()  # Only tantivy's writer needs it.
    documents = [record._asdict() for record in shard.documents]
    _write_metadata(directory, {"documents": documents, "embedder": None, "checksums": checksums})
    permissions.propagate_permissions(directory.parent, directory)


def save_vectors(vectors: np.ndarray, directory: pathlib.Path) -> None:
    """Adds vectors to a saved shard, or replaces those of another embedder."""
    buffer = io.BytesIO()
    np.save(buffer, vectors, allow_pickle=False)
    metadata = _read_metadata(directory)
    permissions.write_file(directory.parent, directory / _VECTORS_FILE, buffer.getvalue())
    metadata["checksums"][_VECTORS_FILE] = zlib.crc32(buffer.getbuffer())
    _write_metadata(directory, metadata | {"embedder": EMBEDDER_ID})


def open_shard(directory: pathlib.Path) -> Shard:
    """Verifies a shard's checksums and memory-maps it. It stays usable if it is then deleted."""
    try:
        metadata = _read_metadata(directory)
        is_embedded = metadata["embedder"] == EMBEDDER_ID
        for name, checksum in metadata["checksums"].items():
            if name == _VECTORS_FILE and not is_embedded:
                continue  # An update may be replacing it.
            if _compute_checksum(directory / pathlib.PurePath(name).name) != checksum:
                raise ValueError(f"{name} does not match its checksum")
        documents = [DocumentRecord(**fields) for fields in metadata["documents"]]
        vocabulary = (directory / _VOCABULARY_FILE).read_bytes()
        vectors = _map_vectors(directory / _VECTORS_FILE) if is_embedded else None
    except (FileNotFoundError, NotADirectoryError) as error:
        cause = f"{os.path.basename(error.filename)} is missing"
        raise _describe_damage(directory, cause) from error
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        raise _describe_damage(directory, str(error)) from error
    except ValueError as error:
        raise _describe_damage(directory, str(error)) from error
    schema, searcher = tantivy_backend.open_searcher(directory)
    return Shard(schema, searcher, documents, lambda: vocabulary.decode().split(), vectors)


def delete_shard(directory: pathlib.Path) -> None:
    """Deletes a shard's directory, complete or not."""
    shutil.rmtree(directory, ignore_errors=True)
    if directory.exists():  # A reader that is opening the shard recreates tantivy's lock file.
        shutil.rmtree(directory)


def _describe_damage(directory: pathlib.Path, cause: str) -> DamagedShardError:
    return DamagedShardError(
        f"The index {directory.parent} is damaged: in {directory.name}, {cause}. "
        "Build it again to repair it."
    )


def _map_vectors(path: pathlib.Path) -> np.ndarray:
    """Unlike `np.load`, this keeps no file descriptor, which a large index would run out of."""
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        shape, _, _ = np.lib.format.read_array_header_1_0(file)
        options: dict[str, Any] = {"trackfd": False} if os.name == "posix" else {}
        buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, **options)
        return np.frombuffer(buffer, np.int8, offset=file.tell()).reshape(shape)


def _read_metadata(directory: pathlib.Path) -> dict[str, Any]:
    try:
        metadata = json.loads((directory / _METADATA_FILE).read_bytes())
        is_intact = metadata.pop("checksum") == _compute_metadata_checksum(metadata)
    except (ValueError, KeyError, TypeError, AttributeError):
        is_intact = False
    if not is_intact:
        raise ValueError(f"{_METADATA_FILE} does not match its checksum")
    return metadata


def _write_metadata(directory: pathlib.Path, metadata: dict[str, Any]) -> None:
    data = json.dumps(metadata | {"checksum": _compute_metadata_checksum(metadata)}).encode()
    permissions.write_file(directory.parent, directory / _METADATA_FILE, data)


def _compute_metadata_checksum(metadata: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(metadata).encode())


def _compute_checksum(path: pathlib.Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(_READ_BYTES):
            checksum = zlib.crc32(data, checksum)
    return checksum
