"""Helpers for tests that run on both backends, through the `backend` fixture."""

import itertools

import numpy as np
import tensorflow as tf

from qa_models.backends import ops


def trace_on_tensorflow(function, signature):
    """Returns `function`, as a graph on the TensorFlow backend and unchanged on NumPy."""
    traced = tf.function(function, signature, autograph=False)

    def call(*arguments):
        if ops.int32 is tf.int32:
            return traced(*arguments)
        return function(
            *(
                np.array(argument, np.float32 if spec.dtype.is_floating else np.int64)
                if isinstance(argument, list)
                else argument
                for argument, spec in zip(arguments, signature, strict=True)
            )
        )

    return call


def to_lists(ragged):
    """Returns the rows of either backend's ragged array."""
    values = np.asarray(ragged.values).tolist()
    return [values[start:end] for start, end in itertools.pairwise(np.asarray(ragged.row_splits))]
