"""Has a reader answer examples, and scores it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from qa_models.errors import InputError
from qa_models.evaluation import metrics
from qa_models.evaluation.predictions import texts
from qa_models.inference.answer import Answer
from tfrecords import Example

if TYPE_CHECKING:
    from qa_models.reader import Reader

_QUESTIONS_PER_CALL = 1024
_NO_ANSWER = Answer("", 0, 0, 0.0)


def predict(reader: "Reader", examples: Sequence[Example], **options: Any) -> dict[str, Answer]:
    """The best answer for each id; an empty one where the reader gives none."""
    answers = {}
    with tqdm(total=len(examples), desc="Answering", unit="question", disable=None) as bar:
        for first in range(0, len(examples), _QUESTIONS_PER_CALL):
            part = examples[first : first + _QUESTIONS_PER_CALL]
            for example, found in zip(part, _answer(reader, part, options), strict=True):
                answers[example.id] = found[0] if found else _NO_ANSWER
            bar.update(len(part))
    return answers


def evaluate(reader: "Reader", examples: Sequence[Example], **options: Any) -> dict[str, float]:
    """Exact match and F1, as `qa-models evaluate` prints them. `options` are `Reader.answer`'s."""
    metrics.require_scorable(examples)
    return metrics.evaluate(examples, texts(predict(reader, examples, **options)))


def _answer(
    reader: "Reader", examples: Sequence[Example], options: Mapping[str, Any]
) -> list[list[Answer]]:
    """`answer_batch`, with a refusal that gives the question's id in place of its index."""
    try:
        return reader.answer_batch(
            [example.question for example in examples],
            [example.context for example in examples],
            **options,
        )
    except InputError as error:
        raise error.relabel(lambda row: f"with id {examples[row].id!r}") from error
