"""Runs one query against an index, and presents the outcome as passages or as answers."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence

from qa_models.errors import InputError
from qa_models.inference.answer import Answer
from qa_models.retrieval.candidates import retrieve_candidates
from qa_models.retrieval.index import Index
from qa_models.retrieval.passage import format_section
from qa_models.retrieval.path_filter import Include, parse_include
from qa_models.retrieval.query import Query, analyze_query
from qa_models.retrieval.reranking import RankedPassage, rerank_candidates
from qa_models.retrieval.search_result import SearchResult, TextBlock
from qa_models.retrieval.span_scoring import compute_span_features, is_misleading
from qa_models.retrieval.weights import Features, compute_logit, load_weights

DEFAULT_PASSAGE_COUNT = 3
MAX_PASSAGE_COUNT = 50
_MISLEADING_LOGIT = -2.0  # The most that a misleading span scores: 0.12.
_OTHER_READER_PASSAGE_COUNT = 4  # A reader other than the cross-encoder reads at least this many.

# Returns each text's answers to a question, best first.
SpanReader = Callable[[str, list[str]], list[list[Answer]]]


@dataclasses.dataclass(frozen=True)
class Ranking:
    """The passages that were read for a query.

    Attributes:
        query: The analyzed question.
        passages: By descending relevance.
        span_coefficients: The linear model that scores their spans.
    """

    query: Query
    passages: Sequence[RankedPassage]
    span_coefficients: Features

    def get_passages(
        self, top_k: int, min_relevance: float | None = None, min_score: float | None = None
    ) -> list[SearchResult]:
        """Returns the best passages. A threshold of None means the fitted default."""
        weights = load_weights()
        min_relevance = weights.min_relevance if min_relevance is None else min_relevance
        min_score = weights.min_span_score if min_score is None else min_score
        results = [self._build_result(ranked, min_score) for ranked in self.passages[:top_k]]
        return [result for result in results if result.relevance >= min_relevance]

    def get_answers(self, top_k: int, min_score: float = 0.0) -> list[Answer]:
        """Returns the best spans of all passages. Of equal texts, only the best is returned."""
        answers = [
            self._build_answer(ranked, span) for ranked in self.passages for span in ranked.spans
        ]
        distinct_answers: dict[str, Answer] = {}
        for answer in sorted(answers, key=lambda answer: -answer.score):
            if answer.score >= min_score:
                distinct_answers.setdefault(" ".join(answer.text.casefold().split()), answer)
        return list(distinct_answers.values())[:top_k]

    def _build_answer(self, ranked: RankedPassage, span: Answer) -> Answer:
        candidate = ranked.candidate
        features = compute_span_features(self.query, ranked, span)
        logit = compute_logit(self.span_coefficients, features)
        if is_misleading(self.query, candidate.passage, span):
            logit = min(logit, _MISLEADING_LOGIT)
        if not self.query.reranker_weight:
            # The model was fitted on English. A matching passage is no evidence that the reader
            # can read its script.
            logit = min(logit, features["reader_logit"])
        return dataclasses.replace(
            candidate.passage.locate_answer(span),
            score=_compute_sigmoid(logit),
            document=candidate.document,
            file=candidate.record.path or None,
        )

    def _build_result(self, ranked: RankedPassage, min_score: float) -> SearchResult:
        candidate, passage = ranked.candidate, ranked.candidate.passage
        text_offset = passage.find_body_offset()
        answer = highlight = None
        if ranked.spans and self.query.expects_span:
            span = ranked.spans[0]
            if (best_answer := self._build_answer(ranked, span)).score >= min_score:
                answer = best_answer
                text_offset = min(
                    text_offset, passage.offsets[passage.find_block_index(span.start)]
                )
                highlight = span.start - text_offset, span.start - text_offset + len(answer.text)
        anchor = passage.find_anchor_block()
        return SearchResult(
            text=passage.text[text_offset:],
            relevance=_compute_sigmoid(ranked.relevance_logit),
            file=candidate.record.path or None,
            page=answer.page if answer else anchor.page,
            section=format_section(anchor),
            answer=answer,
            highlight=highlight,
            document=candidate.document,
            start=anchor.start,
            end=passage.blocks[-1].end,
            blocks=tuple(
                TextBlock(
                    offset - text_offset, offset - text_offset + block.end - block.start, block.kind
                )
                for block, offset in zip(passage.blocks, passage.offsets, strict=True)
                if offset >= text_offset
            ),
        )


def validate_passage_options(top_k: int, min_relevance: object, min_score: object) -> None:
    """Checks the arguments of `Ranking.get_passages` before any work is done."""
    if isinstance(top_k, bool) or not isinstance(top_k, numbers.Integral):
        raise TypeError(f"top_k must be a whole number. Received: {top_k!r}.")
    if not 1 <= top_k <= MAX_PASSAGE_COUNT:
        raise InputError(f"top_k must be from 1 to {MAX_PASSAGE_COUNT}. Received: {top_k}.")
    for name, value in (("min_relevance", min_relevance), ("min_score", min_score)):
        if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
            raise InputError(f"{name} must be a number from 0 to 1. Received: {value!r}.")


def rank_passages(
    question: str,
    index: Index,
    *,
    passage_count: int | None,
    span_count: int,
    max_answer_words: int,
    include: Include | None = None,
    span_reader: SpanReader | None = None,
    abstain: bool = False,
) -> Ranking:
    """Retrieves, reranks and reads passages.

    Args:
        question: The user's words.
        index: The documents.
        passage_count: How many passages the caller will show. None reads every passage.
        span_count: The maximum number of spans for each passage.
        max_answer_words: The maximum length of a span.
        include: Globs that select the documents to search.
        span_reader: Finds the spans in place of the cross-encoder.
        abstain: Whether to omit the cross-encoder's spans that are more likely wrong than right.
    """
    snapshot = index.get_snapshot()
    masks = snapshot.get_masks(None if include is None else parse_include(include))
    query = analyze_query(question, snapshot)
    candidates = retrieve_candidates(snapshot, query, masks, passage_count)
    min_count = max(passage_count or len(candidates), DEFAULT_PASSAGE_COUNT)
    passages = rerank_candidates(query, candidates, min_count, span_count, max_answer_words)
    if span_reader is None:
        if abstain:
            passages = [
                ranked._replace(spans=[span for span in ranked.spans if span.score > 0.5])
                for ranked in passages
            ]
        return Ranking(query, passages, load_weights().span)
    if passage_count is not None:
        passages = passages[: max(passage_count, _OTHER_READER_PASSAGE_COUNT)]
    spans = span_reader(query.text, [ranked.candidate.passage.text for ranked in passages])
    passages = [ranked._replace(spans=s) for ranked, s in zip(passages, spans, strict=True)]
    return Ranking(query, passages, load_weights().other_reader_span)


def _compute_sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
