"""Opens an index of format 1: one tantivy index, without vectors or a vocabulary."""

import json
import pathlib
import re
import struct
import zlib
from collections.abc import Sequence

import tantivy

from qa_models.retrieval import tantivy_backend
from qa_models.retrieval.path_filter import compute_relative_paths
from qa_models.retrieval.shard import DocumentRecord, Shard

_SEGMENT_STRIDE = 1 << 32
_SEGMENT_SUFFIXES = ("fast", "fieldnorm", "idx", "pos", "store", "term")
_FOOTER_END = struct.Struct("<II")  # The length of the footer's JSON, and a magic number.
_VERSION_1_FILE = re.compile(r"[0-9a-f]{32}(\.\d+)?\.\w+|meta\.json|\.managed\.json|\.tantivy-.*")


class Version1Shard(Shard):
    """A whole index of format 1. A passage's index encodes its tantivy address."""

    def __init__(self, directory: pathlib.Path) -> None:
        try:
            _verify_segments(directory)
            schema, searcher = tantivy_backend.open_searcher(directory)
            with tantivy_backend.translate_errors("list its documents"):
                query = tantivy.Query.term_query(schema, "is_first", "yes", "basic")
                hits = searcher.search(query, searcher.doc_freq("is_first", "yes") + 1, False).hits
                # A key is a path as a JSON string.
                self._keys = sorted(searcher.doc(address)["key"][0] for _, address in hits)
        except PermissionError as error:
            raise PermissionError(
                f"Cannot read {error.filename}: permission denied. The index has format 1, which "
                "only its owner can open. Build it again to upgrade it."
            ) from error
        except (FileNotFoundError, ValueError, tantivy_backend.TantivyError) as error:
            raise OSError(
                f"The index {directory} is damaged ({error}). Build it again to repair it."
            ) from error
        self._document_indices = {key: index for index, key in enumerate(self._keys)}
        paths = list(map(json.loads, self._keys))
        documents = list(map(DocumentRecord, paths, compute_relative_paths(paths)))
        super().__init__(schema, searcher, documents, read_vocabulary=list)

    def list_passages(self, document_index: int) -> Sequence[int]:
        query = self._build_document_query([document_index])
        max_count = self.searcher.doc_freq("key", self._keys[document_index])
        hits = self.searcher.search(query, max_count, count=False).hits
        indices = self._get_passage_indices([address for _, address in hits])
        return sorted(indices, key=lambda index: self.read_passage(index).blocks[-1].start)

    def find_document_index(self, passage_index: int) -> int:
        stored = self.searcher.doc(self._find_address(passage_index))
        return self._document_indices[stored["key"][0]]

    def _build_document_query(self, document_indices: list[int]) -> tantivy.Query:
        keys = [self._keys[index] for index in document_indices]
        return tantivy.Query.term_set_query(self.schema, "key", keys)

    def _get_passage_indices(self, addresses: list[tantivy.DocAddress]) -> list[int]:
        return [address.segment_ord * _SEGMENT_STRIDE + address.doc for address in addresses]

    def _find_address(self, passage_index: int) -> tantivy.DocAddress:
        return tantivy.DocAddress(*divmod(passage_index, _SEGMENT_STRIDE))


def delete_version_1_files(directory: pathlib.Path) -> None:
    """Deletes what format 1 stored, once a manifest of the current format has replaced it."""
    for path in directory.iterdir():
        if _VERSION_1_FILE.fullmatch(path.name):
            path.unlink()


def _verify_segments(directory: pathlib.Path) -> None:
    """Checks the CRC-32 in each file's footer. tantivy does not, and panics on damaged data."""
    names = []
    try:
        for segment in json.loads((directory / "meta.json").read_bytes())["segments"]:
            stem = segment["segment_id"].replace("-", "")
            names += [f"{stem}.{suffix}" for suffix in _SEGMENT_SUFFIXES]
            if segment["deletes"]:
                names.append(f"{stem}.{segment['deletes']['opstamp']}.del")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError("meta.json cannot be parsed") from error
    for name in names:
        if not _matches_footer((directory / name).read_bytes()):
            raise ValueError(f"{name} does not match its checksum")


def _matches_footer(data: bytes) -> bool:
    try:
        footer_length, _ = _FOOTER_END.unpack(data[-_FOOTER_END.size :])
        body_end = -_FOOTER_END.size - footer_length
        footer = json.loads(data[body_end : -_FOOTER_END.size])
        return footer["crc"] == zlib.crc32(memoryview(data)[:body_end])
    except (struct.error, ValueError, KeyError, TypeError):
        return False
