"""What passage search returns."""

import dataclasses

from qa_models.documents.document import Kind
from qa_models.inference.answer import Answer


@dataclasses.dataclass(frozen=True)
class TextBlock:
    """A paragraph, heading, list, table header, row or code block of a result's `text`.

    Attributes:
        start: Its offset in that text.
        end: The offset just past its end.
        kind: As for a document's `Block`.
    """

    start: int
    end: int
    kind: Kind


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """A passage that may answer a question.

    Attributes:
        text: The passage as a person should read it: a list with its lead-in, and a table's rows
            with their header. Its headings are in `section`.
        relevance: The calibrated probability, from 0 to 1, that it answers the question.
        file: Its document's path, or None for a string.
        page: The page of `answer`, or else on which the passage starts, counted from 1, or None.
        section: Its headings, as in "Leave > Parental leave", or None.
        answer: The span that answers the question, or None if no span is likely enough.
        highlight: The start and end of `answer` in `text`, or None.
        document: The document's index in `Index.files`, or in the list that was searched.
        start: The passage's offset in the document, not counting a repeated lead-in or header.
        end: The offset just past its end.
        blocks: The structure of `text`.
    """

    text: str
    relevance: float
    file: str | None = None
    page: int | None = None
    section: str | None = None
    answer: Answer | None = None
    highlight: tuple[int, int] | None = None
    document: int = 0
    start: int = 0
    end: int = 0
    blocks: tuple[TextBlock, ...] = dataclasses.field(default=(), repr=False)
