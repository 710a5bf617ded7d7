"""Second-stage retrieval: a cross-encoder reads the best candidates for relevance and spans."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qa_models.inference.answer import Answer
from qa_models.inference.passage_reader import load_passage_reader
from qa_models.retrieval.analyzer import extract_terms
from qa_models.retrieval.candidates import Candidate
from qa_models.retrieval.query import Query
from qa_models.retrieval.weights import Features, compute_logit, load_weights

# Reranking dominates a query's time, and takes time in proportion to the characters read.
MAX_CHARACTERS = 6500
_MAX_LOGIT_DEFICIT = 3.2
_BATCH_SIZE = 2  # Not the core count, so that results are the same on every machine.
_MAX_LOG_ODDS = 12.0
_MIN_LENGTH = 200
_LOCATION_PREPOSITION = re.compile(r"(?:to|at|in)\s+(?!front\b)(?=\S)")


class RankedPassage(NamedTuple):
    """A candidate that the cross-encoder has read.

    Attributes:
        candidate: The candidate.
        features: The candidate's features, and those from the cross-encoder.
        spans: A reader's answers, best first, with offsets in the passage's text.
        relevance_logit: The calibrated log-odds that it answers the query.
    """

    candidate: Candidate
    features: Features
    spans: list[Answer]
    relevance_logit: float = 0.0


def rerank_candidates(
    query: Query,
    candidates: Sequence[Candidate],
    min_count: int,
    span_count: int,
    max_answer_words: int,
) -> list[RankedPassage]:
    """Reads the leading candidates until a further one is unlikely to be the best.

    Args:
        query: The query.
        candidates: In the order of the fusion model.
        min_count: How many to read in any case.
        span_count: The maximum number of spans for each passage.
        max_answer_words: The maximum length of a span.

    Returns:
        The passages that were read, by descending relevance.
    """
    passages: list[RankedPassage] = []
    batch = candidates[:min_count]
    while batch:
        passages += _read_candidates(query, batch, span_count, max_answer_words)
        batch = _select_next_batch(query, candidates, passages)
    return sort_by_relevance(passages, _get_ranking_model(query), load_weights().relevance)


def _get_ranking_model(query: Query) -> Features:
    """Interpolates between the models with and without the reranker's features."""
    weights, fraction = load_weights(), query.reranker_weight
    return {
        name: fraction * coefficient + (1 - fraction) * weights.lexical_ranking.get(name, 0.0)
        for name, coefficient in weights.ranking.items()
    }


def _select_next_batch(
    query: Query, candidates: Sequence[Candidate], passages: Sequence[RankedPassage]
) -> list[Candidate]:
    """Returns the candidates to read after `passages`, which are the leading ones."""
    weights = load_weights()
    best_logit = max(
        compute_logit(_get_ranking_model(query), passage.features) for passage in passages
    )
    # A candidate is less likely the further it is behind the first, and the more likely it is that
    # a passage which was already read answers the query.
    min_fusion_logit = compute_logit(weights.fusion, candidates[0].features) - _MAX_LOGIT_DEFICIT
    min_fusion_logit += float(np.logaddexp(0, best_logit))
    batch = []
    for count in range(len(passages) + 1, min(len(passages) + _BATCH_SIZE, len(candidates)) + 1):
        candidate = candidates[count - 1]
        length = sum(len(query.text) + len(other.passage.text) for other in candidates[:count])
        if length > MAX_CHARACTERS:
            break
        if compute_logit(weights.fusion, candidate.features) < min_fusion_logit:
            break
        batch.append(candidate)
    return batch


def _read_candidates(
    query: Query, candidates: Sequence[Candidate], span_count: int, max_answer_words: int
) -> list[RankedPassage]:
    prefixes = [_format_prefix(query, candidate) for candidate in candidates]
    texts = [
        prefix + candidate.passage.text
        for prefix, candidate in zip(prefixes, candidates, strict=True)
    ]
    readings = load_passage_reader().read(query.text, texts, span_count, max_answer_words)
    passages = []
    for candidate, prefix, reading in zip(candidates, prefixes, readings, strict=True):
        features = {
            **candidate.features,
            "reranker_logit": reading.relevance_logit,
            "answer_log_odds": min(max(reading.answer_log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS),
            # The log-odds are a sum over spans, and so grow with the length.
            "log_length": math.log(max(len(candidate.passage.text), _MIN_LENGTH)),
        }
        spans = [
            _adjust_span(query, span, len(prefix))
            for span in reading.answers
            if span.start >= len(prefix)
        ]
        passages.append(RankedPassage(candidate, features, spans))
    return passages


def compute_margins(passages: Sequence[RankedPassage], coefficients: Features) -> list[Features]:
    """Returns the input of `SearchWeights.relevance` for each passage, given the ranking model.

    "margin" is a passage's log-odds against no passage answering the query and all competing
    passages together. Passages with the same best span corroborate each other, and do not compete.
    """
    logits = np.array([compute_logit(coefficients, passage.features) for passage in passages])
    spans = [passage.spans[0].text.casefold() if passage.spans else None for passage in passages]
    margins: list[Features] = []
    for index, span in enumerate(spans):
        is_competitor = np.array([other is None or other != span for other in spans])
        is_competitor[index] = False
        total = np.logaddexp.reduce(logits[is_competitor], initial=0.0)
        margins.append({"margin": float(logits[index] - total)})
    return margins


def sort_by_relevance(
    passages: Sequence[RankedPassage], ranking: Features, relevance: Features
) -> list[RankedPassage]:
    """Sets each `relevance_logit` by the two models of `SearchWeights`, and sorts by it."""
    scored = [
        passage._replace(relevance_logit=compute_logit(relevance, margin))
        for passage, margin in zip(passages, compute_margins(passages, ranking), strict=True)
    ]
    return sorted(scored, key=lambda passage: -passage.relevance_logit)


def _adjust_span(query: Query, span: Answer, prefix_length: int) -> Answer:
    """Moves a span to its passage's offsets. A location loses its preposition."""
    preposition = _LOCATION_PREPOSITION.match(span.text) if query.expects_location else None
    trimmed_length = preposition.end() if preposition else 0
    return dataclasses.replace(
        span,
        text=span.text[trimmed_length:],
        start=span.start + trimmed_length - prefix_length,
        end=span.end - prefix_length,
    )


def _format_prefix(query: Query, candidate: Candidate) -> str:
    """Returns a paragraph with the query's words that are in the document's label alone.

    A query often names a company or product that only the file's path or title mentions.
    """
    label_terms = set(extract_terms(candidate.record.format_label()))
    if missing_terms := label_terms.intersection(query.term_idfs):
        missing_terms -= set(extract_terms(candidate.passage.text))
    words = [word for word in query.word_weights if missing_terms.intersection(extract_terms(word))]
    return " ".join(words) + "\n\n" if words else ""
