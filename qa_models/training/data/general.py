"""The bundled sample of general questions, which `recipes.data.general` writes."""

import json
import lzma
from typing import Literal

from qa_models.storage.metadata import PRETRAINED
from tfrecords import Example, Span

PATH = PRETRAINED / "general.json.xz"


def general_questions(part: Literal["replay", "check"]) -> list[Example]:
    """In random order: some that `compact` was trained on, or some from held-out articles."""
    rows = json.loads(lzma.decompress(PATH.read_bytes()))[part]
    return [
        Example(
            f"{part}-{number}",
            question,
            context,
            tuple(Span(context[start:end], start) for start, end in spans),
            probabilities=tuple(probabilities),
        )
        for number, (question, context, spans, probabilities) in enumerate(rows)
    ]
