"""Samples the questions that a reader's score is calibrated and validated on."""

import dataclasses
import random
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from qa_models.query_noise import NoiseRates, add_query_noise
from tfrecords import Example

UNANSWERABLE_FRACTION = 0.2
INFORMAL_RATES = NoiseRates(keyword_query_rate=0.6, synonym_rate=0.3, typo_rate=0.25)
_LOWER_CASE_RATE = 0.5  # Of informal queries.
_VALIDATION_MODULUS = 3  # One context in this many is reserved for validation.


class Query(NamedTuple):
    """An example, whether its question has noise, and whether it is excluded from fitting."""

    example: Example
    is_informal: bool
    is_validation: bool


def sample_queries(examples: Sequence[Example], max_count: int) -> list[Query]:
    """Returns a fixed sample: a fifth unanswerable, half informal, and a third for validation."""
    rng = random.Random(0)
    shuffled = rng.sample(examples, len(examples))
    answerable = [example for example in shuffled if example.references]
    unanswerable = [example for example in shuffled if not example.references]
    count = min(
        max_count,
        int(len(unanswerable) / UNANSWERABLE_FRACTION),
        int(len(answerable) / (1 - UNANSWERABLE_FRACTION)),
    )
    unanswerable_count = round(count * UNANSWERABLE_FRACTION)
    selected = unanswerable[:unanswerable_count] + answerable[: count - unanswerable_count]
    queries = []
    for index, example in enumerate(selected):
        is_informal = index % 2 == 1
        if is_informal:
            question = add_query_noise(example.question, rng, INFORMAL_RATES)
            if rng.random() < _LOWER_CASE_RATE:
                question = question.lower()
            example = dataclasses.replace(example, question=question)
        is_validation = zlib.crc32(example.context.encode()) % _VALIDATION_MODULUS == 0
        queries.append(Query(example, is_informal, is_validation))
    return queries
