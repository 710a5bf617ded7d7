"""The texts that questions are about, as rows of a `source`, a `title` and a `text`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from recipes.data import parts
from recipes.data.parts import Row
from tfrecords import Example


def squad_rows(examples: Sequence[Example]) -> Iterator[Row]:
    """SQuAD's paragraphs, with their `questions`."""
    for context, group in itertools.groupby(examples, lambda example: example.context):
        asked = list(group)
        spans = [[e.answers[0].start, e.answers[0].end] for e in asked]
        questions = [
            {"question": e.question.strip(), "place": span, "gold": span}
            for e, span in zip(asked, spans, strict=True)
        ]
        yield {"source": "squad", "title": asked[0].title, "text": context, "questions": questions}


def prose_rows(path: Path) -> Iterator[Row]:
    """The passages that `recipes.data.prose` wrote."""
    for article in parts.read(path):
        yield from ({"source": article["source"], **one} for one in article["passages"])
