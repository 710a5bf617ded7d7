"""Turns a span's probability into the chance that it is exactly right (Platt scaling)."""

from collections.abc import Sequence

import numpy as np

from qa_models.backends import Tensor, ops
from qa_models.storage.model_files import Calibration

_NEAREST = 1e-6  # How close to 0 or 1 a probability counts as being.


def calibrate(log_probability: Tensor, calibration: Calibration) -> Tensor:
    """The score of a span."""
    log_probability = ops.minimum(log_probability, -_NEAREST)
    logit = log_probability - ops.log(-ops.expm1(log_probability))
    return ops.sigmoid(calibration.slope * logit + calibration.bias)


def fit_calibration(scores: Sequence[float], correct: Sequence[float]) -> Calibration:
    """A logistic regression by Newton's method, drawn gently towards no change.

    Args:
        scores: The scores of a reader with the default `Calibration`, which are probabilities.
        correct: Whether each of those answers was an exact match, or the chance that it was.
    """
    probabilities = np.clip(np.asarray(scores, float), _NEAREST, 1 - _NEAREST)
    inputs = np.stack([np.log(probabilities / (1 - probabilities)), np.ones(len(scores))], axis=1)
    prior = np.array(Calibration())
    weights = np.zeros(2)  # Newton's method is safe from here, where the curvature is greatest.
    for _ in range(30):
        probabilities = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        slope = inputs.T @ (probabilities - np.asarray(correct, float)) + weights - prior
        curvature = inputs.T @ (inputs * (probabilities * (1 - probabilities))[:, None]) + np.eye(2)
        weights -= np.linalg.solve(curvature, slope)
    # A slope of zero or less would put answers out of order.
    return Calibration(max(float(weights[0]), 0.05), float(weights[1]))


def calibration_error(scores: Sequence[float], correct: Sequence[bool], bins: int = 10) -> float:
    """The expected gap between score and accuracy, over equally wide bins of the score."""
    values = np.asarray(scores, float)
    which = np.minimum(values * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(which, values - np.asarray(correct))).sum() / len(values))
