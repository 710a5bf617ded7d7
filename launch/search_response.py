"""One search for both passages and answers, as the command line and the server report it."""

from typing import TYPE_CHECKING, NamedTuple

from qa_models.inference import checks
from qa_models.inference.answer import Answer
from qa_models.inference.limits import DEFAULT_ANSWER_WORDS
from qa_models.retrieval import ranking
from qa_models.retrieval.path_filter import Include
from qa_models.retrieval.search_result import SearchResult

if TYPE_CHECKING:
    from qa_models import Index, Reader


class SearchResponse(NamedTuple):
    """The results of `Reader.search` and of `Reader.search_passages`."""

    answers: list[Answer]
    passages: list[SearchResult]


def run_search(
    reader: "Reader",
    index: "Index",
    question: str,
    top_k: int | None = None,
    *,
    min_score: float | None = None,
    min_relevance: float | None = None,
    include: Include | None = None,
    max_answer_words: int = DEFAULT_ANSWER_WORDS,
) -> SearchResponse:
    """Searches once. An option that is None has each method's default."""
    answer_count = 1 if top_k is None else top_k
    checks.options(answer_count, max_answer_words, min_score=0.0)
    passage_count = min(top_k or ranking.DEFAULT_PASSAGE_COUNT, ranking.MAX_PASSAGE_COUNT)
    ranking.validate_passage_options(passage_count, min_relevance, min_score)
    ranked = reader.rank_passages(
        question,
        index,
        answer_count,
        passage_count,
        include=include,
        max_answer_words=max_answer_words,
    )
    return SearchResponse(
        ranked.get_answers(answer_count, min_score or 0.0),
        ranked.get_passages(passage_count, min_relevance, min_score),
    )
