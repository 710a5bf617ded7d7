"""One committed state of an index: its shards, and the documents that are visible in them."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qa_models.errors import InputError
from qa_models.retrieval.path_filter import PathFilter
from qa_models.retrieval.shard import DocumentRecord, Shard

_CACHED_FILTER_COUNT = 32


class DocumentLocation(NamedTuple):
    """Identifies `shards[shard_index].documents[document_index]`."""

    shard_index: int
    document_index: int


class Snapshot:
    """An immutable view of shards.

    Args:
        shards: All shards of the commit.
        locations: The visible documents, in the order in which results number them.
    """

    def __init__(self, shards: Sequence[Shard], locations: Sequence[DocumentLocation]) -> None:
        self.shards = shards
        self.locations = locations
        self.document_numbers = {location: number for number, location in enumerate(locations)}
        self._masks: dict[tuple[str, ...] | None, list[np.ndarray]] = {}

    @functools.cached_property
    def vocabulary(self) -> list[str]:
        """The words of all shards, approximately from the most frequent to the least."""
        ranks = itertools.zip_longest(*(shard.read_vocabulary() for shard in self.shards))
        return list(filter(None, dict.fromkeys(itertools.chain.from_iterable(ranks))))

    def get_record(self, location: DocumentLocation) -> DocumentRecord:
        return self.shards[location.shard_index].documents[location.document_index]

    def select_documents(self, patterns: tuple[str, ...]) -> list[DocumentLocation]:
        """Returns the visible documents whose paths match any of the globs."""
        path_filter = PathFilter(patterns)
        records = zip(self.locations, map(self.get_record, self.locations), strict=True)
        return [
            location
            for location, record in records
            if path_filter.matches(record.path, record.relative_path)
        ]

    def get_masks(self, patterns: tuple[str, ...] | None) -> list[np.ndarray]:
        """Returns, for each shard, which documents are visible and match `patterns`, if any."""
        # `lru_cache` would form a reference cycle, which keeps deleted shards memory-mapped.
        masks = self._masks.get(patterns)
        if masks is None:
            masks = self._compute_masks(patterns)
            if len(self._masks) >= _CACHED_FILTER_COUNT:
                self._masks.clear()
            self._masks[patterns] = masks
        return masks

    def _compute_masks(self, patterns: tuple[str, ...] | None) -> list[np.ndarray]:
        locations = self.locations if patterns is None else self.select_documents(patterns)
        if self.locations and not locations:
            example = self.get_record(self.locations[0]).relative_path
            hint = f"Paths are like {example!r}." if example else "The documents have no paths."
            raise InputError(f"include={list(patterns or ())!r:.200} matches no document. {hint}")
        masks = [np.zeros(len(shard.documents), bool) for shard in self.shards]
        for shard_index, document_index in locations:
            masks[shard_index][document_index] = True
        return masks


def list_locations(shards: Sequence[Shard]) -> list[DocumentLocation]:
    """Returns every document of `shards`, in stored order."""
    return [
        DocumentLocation(shard_index, document_index)
        for shard_index, shard in enumerate(shards)
        for document_index in range(len(shard.documents))
    ]
