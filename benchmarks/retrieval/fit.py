"""Fits the linear models and thresholds of passage search, and writes them into the package.

python -m benchmarks.retrieval.fit --desk=documents --help_desk=help_desk --squad=train-v1.1.json.gz

It uses the tuning half of both help desks' queries, and questions about the SQuAD training articles
that no bundled reader has learned from. Run it again after a change to a model or to a feature.
"""

import dataclasses
import json
import pathlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from absl import app, flags

import qa_models
from benchmarks.retrieval import collections
from benchmarks.retrieval.collections import Query
from benchmarks.retrieval.logistic_regression import fit_coefficients, fit_listwise
from qa_models import Answer, Document, Index
from qa_models.retrieval.candidates import Candidate, retrieve_candidates
from qa_models.retrieval.ranking import DEFAULT_PASSAGE_COUNT, Ranking
from qa_models.retrieval.reranking import RankedPassage, compute_margins, sort_by_relevance
from qa_models.retrieval.span_scoring import compute_span_features, is_misleading
from qa_models.retrieval.weights import WEIGHTS_PATH, Features, SearchWeights
from tfrecords.splits import is_held_out

DESK = flags.DEFINE_string("desk", None, "See benchmarks.retrieval.evaluate.", required=True)
HELP_DESK = flags.DEFINE_string("help_desk", None, "Likewise.", required=True)
SQUAD = flags.DEFINE_string("squad", None, "SQuAD 1.1's training file.", required=True)
OTHER_READER = flags.DEFINE_string("other_reader", "accurate", "Represents all other readers.")

FUSION_FEATURES = ("bm25", "cosine", "token_similarity")
RANKING_FEATURES = ("bias", "reranker_logit", "bm25", "answer_log_odds", "log_length")
LEXICAL_RANKING_FEATURES = ("bias", "bm25")
RELEVANCE_FEATURES = ("bias", "margin")
SPAN_FEATURES = (
    "bias",
    "reader_logit",
    "relevance_logit",
    "is_heading",
    "expects_span",
)
SQUAD_QUESTION_COUNT = 100
OTHER_READER_PASSAGE_COUNT = 2
MIN_SPAN_PRECISION = 0.8  # As the mean score of the spans shown; too few are shown to count it.
MAX_HIDDEN_EVIDENCE_FRACTION = 0.005  # That `min_relevance` may remove from the first passages.


class Sample(NamedTuple):
    """A query, and what each stage of the search gave for it."""

    query: Query
    candidates: list[Candidate]
    ranking: Ranking
    other_spans: dict[str, list[Answer]]  # The other reader's, by the passage's text.

    def has_evidence(self, candidate: Candidate) -> bool:
        return self.query.has_evidence(candidate.record.path, candidate.passage.text)


def load_collections() -> Iterator[tuple[list[Document], list[Query]]]:
    for name, directory in zip(collections.HELP_DESKS, (DESK.value, HELP_DESK.value), strict=True):
        queries = collections.load_help_desk_queries(name)
        yield qa_models.read_documents(directory), [q for q in queries if q.half == "tune"]
    examples = [e for e in qa_models.read_examples(SQUAD.value) if is_held_out(e.title)]
    documents, queries = collections.convert_examples(examples)
    queries = queries[:: len(queries) // SQUAD_QUESTION_COUNT]
    # A fifth of the questions lose their paragraph, as a fifth of the help desks' have no answer.
    removed_files = {file for query in queries[::5] for file, _ in query.evidence}
    yield (
        [document for document in documents if document.path not in removed_files],
        [
            Query(q.question, "unanswerable", q.half) if q.evidence[0][0] in removed_files else q
            for q in queries
        ],
    )


def collect_samples() -> list[Sample]:
    reader, other_reader = qa_models.load(), qa_models.load(OTHER_READER.value)
    samples = []
    for documents, queries in load_collections():
        index = Index.in_memory(documents)
        snapshot = index.get_snapshot()
        for query in queries:
            ranking = reader.rank_passages(query.question, index)
            masks = snapshot.get_masks(None)
            candidates = retrieve_candidates(snapshot, ranking.query, masks, DEFAULT_PASSAGE_COUNT)
            passages = ranking.passages[:OTHER_READER_PASSAGE_COUNT]
            texts = [ranked.candidate.passage.text for ranked in passages]
            spans = other_reader.answer_batch([ranking.query.text] * len(texts), texts)
            samples.append(Sample(query, candidates, ranking, dict(zip(texts, spans, strict=True))))
    return samples


def fit_fusion(samples: Sequence[Sample]) -> Features:
    """Fits the order within each query, on pairs of a candidate with evidence and one without."""
    differences = []
    for sample in samples:
        positives = list(filter(sample.has_evidence, sample.candidates))
        differences += [
            {name: positive.features[name] - other.features[name] for name in FUSION_FEATURES}
            for positive in positives
            for other in sample.candidates
            if other not in positives
        ]
    return fit_coefficients(differences, [True] * len(differences), FUSION_FEATURES)


def list_labels(sample: Sample, passages: Sequence[RankedPassage]) -> list[bool]:
    return [sample.has_evidence(ranked.candidate) for ranked in passages]


def fit_ranking(samples: Sequence[Sample], names: Sequence[str]) -> Features:
    groups = [
        (
            [ranked.features for ranked in sample.ranking.passages],
            list_labels(sample, sample.ranking.passages),
        )
        for sample in samples
    ]
    return fit_listwise(groups, names)


def fit_relevance(samples: Sequence[Sample], ranking_coefficients: Features) -> Features:
    rows, labels = [], []
    for sample in samples:
        rows += compute_margins(sample.ranking.passages, ranking_coefficients)
        labels += list_labels(sample, sample.ranking.passages)
    return fit_coefficients(rows, labels, RELEVANCE_FEATURES)


def fit_span(samples: Sequence[Sample], rankings: Sequence[Ranking]) -> Features:
    rows, labels = [], []
    for sample, ranking in zip(samples, rankings, strict=True):
        for ranked in ranking.passages:
            for span in ranked.spans[:1]:
                if not is_misleading(ranking.query, ranked.candidate.passage, span):
                    rows.append(compute_span_features(ranking.query, ranked, span))
                    labels.append(sample.query.is_correct(span.text))
    return fit_coefficients(rows, labels, SPAN_FEATURES)


def fit_thresholds(samples: Sequence[Sample], rankings: Sequence[Ranking]) -> tuple[float, float]:
    """Returns `min_relevance` and `min_span_score`, from the help desks' queries alone."""
    evidence_relevances, span_scores = [], []
    for sample, ranking in zip(samples, rankings, strict=True):
        if sample.query.half != "tune":
            continue
        results = ranking.get_passages(DEFAULT_PASSAGE_COUNT, min_relevance=0.0, min_score=0.0)
        matches = [r.relevance for r in results if sample.query.has_evidence(r.file, r.text)]
        evidence_relevances += matches[:1]
        span_scores += [result.answer.score for result in results if result.answer]
    scores = np.array(sorted(span_scores, reverse=True))
    precisions = scores.cumsum() / np.arange(1, len(scores) + 1)
    min_span_score = scores[np.flatnonzero(precisions >= MIN_SPAN_PRECISION)[-1]]
    min_relevance = np.quantile(evidence_relevances, MAX_HIDDEN_EVIDENCE_FRACTION)
    return round(float(min_relevance), 3), round(float(min_span_score), 2)


def fit_weights(samples: Sequence[Sample]) -> SearchWeights:
    ranking_coefficients = fit_ranking(samples, RANKING_FEATURES)
    relevance = fit_relevance(samples, ranking_coefficients)
    rankings, other_rankings = [], []
    for sample in samples:
        passages = sort_by_relevance(sample.ranking.passages, ranking_coefficients, relevance)
        rankings.append(dataclasses.replace(sample.ranking, passages=passages))
        passages = [
            ranked._replace(spans=sample.other_spans.get(ranked.candidate.passage.text, []))
            for ranked in passages
        ]
        other_rankings.append(dataclasses.replace(sample.ranking, passages=passages))
    span = fit_span(samples, rankings)
    rankings = [dataclasses.replace(ranking, span_coefficients=span) for ranking in rankings]
    return SearchWeights(
        fit_fusion(samples),
        ranking_coefficients,
        fit_ranking(samples, LEXICAL_RANKING_FEATURES),
        relevance,
        span,
        fit_span(samples, other_rankings),
        *fit_thresholds(samples, rankings),
    )


def main(_: list[str]) -> None:
    text = json.dumps(fit_weights(collect_samples())._asdict(), indent=2) + "\n"
    pathlib.Path(WEIGHTS_PATH).write_text(text)
    print(text)


if __name__ == "__main__":
    app.run(main)
