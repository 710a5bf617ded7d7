"""The fitted linear models and thresholds of passage search.

`python -m benchmarks.retrieval.fit` writes them.
"""

import functools
import json
import pathlib
from collections.abc import Mapping
from typing import NamedTuple

WEIGHTS_PATH = pathlib.Path(__file__).parent.parent / "pretrained" / "retrieval.json"

Features = Mapping[str, float]


class SearchWeights(NamedTuple):
    """Each model maps a feature's name to its coefficient, and "bias" to its intercept.

    Attributes:
        fusion: Orders the candidates before reranking.
        ranking: Orders the reranked passages. It is the log-odds of a passage against none.
        lexical_ranking: The same without the reranker, for long or non-Latin queries.
        relevance: From that, the calibrated log-odds that a passage answers the query.
        span: The log-odds that a span of the bundled passage reader is the answer.
        other_reader_span: The same for a span of any other reader.
        min_relevance: The default relevance below which a passage is not returned.
        min_span_score: The default score below which a passage's span is not returned.
    """

    fusion: Features
    ranking: Features
    lexical_ranking: Features
    relevance: Features
    span: Features
    other_reader_span: Features
    min_relevance: float
    min_span_score: float


@functools.cache
def load_weights() -> SearchWeights:
    return SearchWeights(**json.loads(WEIGHTS_PATH.read_bytes()))


def compute_logit(coefficients: Features, features: Features) -> float:
    """Applies a linear model. Features without a coefficient are ignored."""
    values = {"bias": 1.0, **features}
    return sum(coefficient * values[name] for name, coefficient in coefficients.items())
