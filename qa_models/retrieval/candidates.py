"""First-stage retrieval: BM25 and dense vectors, fused."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qa_models.retrieval.duplicates import DuplicateFilter
from qa_models.retrieval.embedder import load_embedder
from qa_models.retrieval.passage import Passage
from qa_models.retrieval.query import Query
from qa_models.retrieval.shard import DocumentRecord
from qa_models.retrieval.shard_writer import format_search_text
from qa_models.retrieval.snapshot import DocumentLocation, Snapshot
from qa_models.retrieval.weights import Features, compute_logit, load_weights

_LEXICAL_COUNT = 32  # Distinct passages that BM25 contributes.
_DENSE_COUNT = 16
_SEARCH_DEPTHS = (128, 2048)  # The second is used only when duplicates exhaust the first.
_MIN_SIMILAR_COUNT = 2


class Candidate(NamedTuple):
    """A passage that may answer a query.

    Attributes:
        passage: The passage.
        document: Its document's index in `Index.files`.
        record: That document's record.
        features: "bm25", as a fraction of `Query.bm25_scale`, and the
            "cosine" and "token_similarity" of `Embedder.compare_passages`.
    """

    passage: Passage
    document: int
    record: DocumentRecord
    features: Features


class _Hit(NamedTuple):
    score: float
    shard_index: int
    passage_index: int


def retrieve_candidates(
    snapshot: Snapshot, query: Query, masks: Sequence[np.ndarray], result_count: int | None
) -> list[Candidate]:
    """Returns distinct passages, best first.

    Args:
        snapshot: The index.
        query: The query.
        masks: For each shard, the documents to search.
        result_count: How many results the caller will show. None returns every passage.
    """
    bm25_scores: dict[tuple[int, int], float] = {}

    def iterate_lexical_hits() -> Iterator[_Hit]:
        for depth in _SEARCH_DEPTHS:
            hits = _search_terms(snapshot, query.term_idfs, masks, depth)
            bm25_scores.update((hit[1:], hit.score) for hit in hits)
            yield from hits
            if len(hits) < depth:
                return

    if result_count is None:
        passage_count = sum(shard.passage_count for shard in snapshot.shards)
        hits = _search_terms(snapshot, query.term_idfs, masks, passage_count)
        bm25_scores.update((hit[1:], hit.score) for hit in hits)
        all_hits = _search_terms(snapshot, {}, masks, passage_count)
        passages = {hit[1:]: _read_passage(snapshot, hit) for hit in all_hits}
    else:
        pool = _Pool(snapshot, max(result_count - 1, _MIN_SIMILAR_COUNT))
        pool.add_hits(iterate_lexical_hits(), max(_LEXICAL_COUNT, result_count))
        pool.add_hits(_search_vectors(snapshot, query, masks), _DENSE_COUNT)
        if len(pool.passages) < _DENSE_COUNT:  # No vectors yet, and few passages share a term.
            pool.add_hits(_search_terms(snapshot, {}, masks, _LEXICAL_COUNT), _LEXICAL_COUNT)
        passages = pool.passages
    candidates = _build_candidates(snapshot, query, passages, bm25_scores)
    fusion = load_weights().fusion
    return sorted(candidates, key=lambda candidate: -compute_logit(fusion, candidate.features))


class _Pool:
    """Collects distinct passages, by shard index and passage index."""

    def __init__(self, snapshot: Snapshot, max_similar_count: int) -> None:
        self._snapshot = snapshot
        self._duplicate_filter = DuplicateFilter(max_similar_count)
        self._seen_keys: set[tuple[int, int]] = set()
        self.passages: dict[tuple[int, int], Passage] = {}

    def add_hits(self, hits: Iterable[_Hit], count: int) -> None:
        """Ensures that the first `count` of `hits` that are not duplicates are in the pool."""
        accepted_keys = set()
        for hit in hits:
            key = hit.shard_index, hit.passage_index
            if key not in self._seen_keys:
                self._seen_keys.add(key)
                passage = _read_passage(self._snapshot, hit)
                if self._duplicate_filter.accept(passage):
                    self.passages[key] = passage
            if key in self.passages:
                accepted_keys.add(key)
            if len(accepted_keys) == count:
                return


def _read_passage(snapshot: Snapshot, hit: _Hit) -> Passage:
    return snapshot.shards[hit.shard_index].read_passage(hit.passage_index)


def _select_best(hits: Iterable[_Hit], count: int) -> list[_Hit]:
    return heapq.nlargest(count, hits, key=lambda hit: hit.score)


def _search_terms(
    snapshot: Snapshot, term_idfs: Mapping[str, float], masks: Sequence[np.ndarray], depth: int
) -> list[_Hit]:
    hits = (
        _Hit(score, shard_index, passage_index)
        for shard_index, (shard, mask) in enumerate(zip(snapshot.shards, masks, strict=True))
        if mask.any()
        for score, passage_index in shard.search_terms(term_idfs, depth, mask)
    )
    return _select_best(hits, depth)


def _search_vectors(snapshot: Snapshot, query: Query, masks: Sequence[np.ndarray]) -> list[_Hit]:
    query_vector = load_embedder().embed_text(query.text)
    depth = _SEARCH_DEPTHS[0]
    hits: list[_Hit] = []
    for shard_index, (shard, mask) in enumerate(zip(snapshot.shards, masks, strict=True)):
        if shard.vectors is None or not mask.any():
            continue
        similarities = shard.compute_similarities(query_vector, mask)
        threshold = hits[-1].score if len(hits) == depth else -np.inf
        indices = np.flatnonzero(similarities > threshold)
        indices = indices[np.argsort(-similarities[indices], kind="stable")[:depth]]
        shard_hits = (_Hit(float(similarities[i]), shard_index, i) for i in indices.tolist())
        hits = _select_best(itertools.chain(hits, shard_hits), depth)
    return hits


def _build_candidates(
    snapshot: Snapshot,
    query: Query,
    passages: Mapping[tuple[int, int], Passage],
    bm25_scores: Mapping[tuple[int, int], float],
) -> list[Candidate]:
    locations = [
        DocumentLocation(shard_index, snapshot.shards[shard_index].find_document_index(index))
        for shard_index, index in passages
    ]
    records = list(map(snapshot.get_record, locations))
    texts = [
        format_search_text(record.format_label(), passage)
        for record, passage in zip(records, passages.values(), strict=True)
    ]
    cosines, token_scores = load_embedder().compare_passages(query.text, query.word_weights, texts)
    return [
        Candidate(
            passage,
            snapshot.document_numbers[locations[row]],
            records[row],
            {
                "bm25": bm25_scores.get(key, 0.0) / query.bm25_scale,
                "cosine": float(cosines[row]),
                "token_similarity": float(token_scores[row]),
            },
        )
        for row, (key, passage) in enumerate(passages.items())
    ]
