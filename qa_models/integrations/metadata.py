"""Converts a search result to the metadata of a framework's document."""

from typing import Any

from qa_models.retrieval.search_result import SearchResult


def build_metadata(result: SearchResult) -> dict[str, Any]:
    """Returns flat JSON values. The `qa_` prefix avoids collisions with the caller's keys."""
    answer_start, answer_end = result.highlight or (None, None)
    return {
        "qa_relevance": result.relevance,
        "qa_section": result.section,
        "qa_start": result.start,
        "qa_end": result.end,
        "qa_answer": result.answer.text if result.answer else None,
        "qa_answer_score": result.answer.score if result.answer else None,
        "qa_answer_start": answer_start,
        "qa_answer_end": answer_end,
    }
