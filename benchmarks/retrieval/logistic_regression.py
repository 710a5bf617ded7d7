"""Fits the linear models of `qa_models.retrieval.weights`."""

from collections.abc import Sequence

import numpy as np

from qa_models.retrieval.weights import Features

_L2_PENALTY = 0.3
_NEWTON_STEP_COUNT = 25


def fit_coefficients(
    rows: Sequence[Features], labels: Sequence[bool], names: Sequence[str]
) -> dict[str, float]:
    """Returns a logistic regression's coefficient for each of `names`, which may include "bias"."""
    inputs = np.array([[{"bias": 1.0, **row}[name] for name in names] for row in rows], float)
    penalty = _L2_PENALTY * np.diag([name != "bias" for name in names])
    weights = np.zeros(len(names))
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        gradient = inputs.T @ (probabilities - np.array(labels)) + penalty @ weights
        hessian = inputs.T @ (inputs * (probabilities * (1 - probabilities))[:, None]) + penalty
        weights -= np.linalg.solve(hessian, gradient)
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}
