"""The tools' structured results. An assistant reads the descriptions in their output schemas."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field

from qa_models.retrieval.search_result import SearchResult


def escape_surrogates(text: str) -> str:
    """Escapes lone surrogates, as in a non-UTF-8 file name, which the SDK cannot serialize."""
    return text.encode(errors="backslashreplace").decode()


_Text = Annotated[str, BeforeValidator(escape_surrogates)]


class _Excerpt(BaseModel):
    text: _Text = Field(description="Text quoted from the document.")
    file: _Text | None = Field(description="The document's path.")
    page: int | None = Field(description="The page, from 1, or null if the format has no pages.")
    section: _Text | None = Field(description="The headings, as in 'Leave > Parental leave'.")


class PassageResult(_Excerpt):
    """A passage that may answer the query."""

    offset: int = Field(description="Its offset in the document, to pass to read_section.")
    relevance: float = Field(description="The probability, 0 to 1, that it answers the query.")
    answer: _Text | None = Field(
        description="The span of text that is the answer, if one is likely to be right. "
        "If this is null, the passage may still answer the query."
    )
    answer_score: float | None = Field(description="The probability that answer is right.")

    @classmethod
    def from_search_result(cls, result: SearchResult) -> Self:
        return cls(
            text=result.text,
            file=result.file,
            page=result.page,
            section=result.section,
            offset=result.start,
            relevance=round(result.relevance, 3),
            answer=result.answer.text if result.answer else None,
            answer_score=round(result.answer.score, 3) if result.answer else None,
        )


class PassagesResult(BaseModel):
    """The result of a search."""

    passages: list[PassageResult] = Field(
        description="By descending relevance. Empty if no passage is relevant."
    )


class SectionResult(_Excerpt):
    """The text under one heading, including its subsections."""

    start: int = Field(description="The offset in the document at which text starts.")
    end: int = Field(description="The offset just past its end.")
    is_truncated: bool = Field(description="Whether the section continues beyond start or end.")
