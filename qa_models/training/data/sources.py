"""What `train` takes as data, and the checks that every training question must pass."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence

from qa_models.errors import InputError
from qa_models.inference.checks import is_blank
from tfrecords import Example, iter_examples

Path = str | os.PathLike[str]
Data = Path | Sequence[Example]
Mixture = Data | Sequence[Path] | Mapping[Path, float]


def weighted(mixture: Mixture) -> list[tuple[Data, float]]:
    """Each source with its weight: how often an epoch shows each of its questions."""
    if isinstance(mixture, str | os.PathLike):
        return [(mixture, 1.0)]
    if isinstance(mixture, Mapping):
        for path, weight in mixture.items():
            if not 0 < weight < math.inf:
                raise InputError(f"The weight of {path} must be above 0. Received: {weight}.")
        return list(mixture.items())
    items: list = list(mixture)
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [(path, 1.0) for path in items]
    return [(items, 1.0)]


def iterate(data: Data) -> Iterator[Example]:
    """Reads a labelled file or prepared records, or checks that `data` is examples already."""
    if isinstance(data, str | os.PathLike):
        yield from iter_examples(data)
        return
    for index, example in enumerate(data):
        if not isinstance(example, Example):
            raise TypeError(f"Item {index} must be an Example. Received: {type(example).__name__}.")
        yield example


def check(example: Example) -> None:
    """Refuses a question that cannot be learnt from."""
    for name, text in (("question", example.question), ("context", example.context)):
        if is_blank(text):
            raise refusal(example, f"its {name} is blank")
    for answer in example.answers:
        if answer.start < 0 or not example.context.startswith(answer.text, answer.start):
            where = f"character {answer.start} of the context"
            raise refusal(example, f"its answer {answer.text!r} is not at {where}")
        if is_blank(answer.text):
            raise refusal(example, "its answer is blank")
    given = example.probabilities
    if given and (len(given) != len(example.answers) or min(given) < 0 or not sum(given) <= 1.001):
        need = "a probability each, with a sum of at most 1"
        raise refusal(example, f"its answers need {need}. Received: {given}")


def refusal(example: Example, reason: str) -> InputError:
    return InputError(f"Cannot train on question {example.id!r}: {reason}.")
