"""The scores of additive attention for every pair of query and key, in bounded memory.

The plain form holds a `[batch, n, m, units]` tensor, and its gradient several: that is what makes
R-NET's self-matching run out of memory. Nothing here keeps one.
"""

from collections.abc import Callable

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.layers.kernels.scan import scan
from qa_models.text.batch import Tensor


def additive_scores(queries: Tensor, keys: Tensor, vector: Tensor, training: bool) -> Tensor:
    """`vector . tanh(queries_i + keys_j)`: `[b, n, u]`, `[b, m, u]`, `[u]` -> `[b, n, m]`."""
    vector = ops.cast(vector, keys.dtype)
    if device.under_xla():  # XLA fuses the plain form.
        return (tf.recompute_grad(_all_pairs) if training else _all_pairs)(queries, keys, vector)
    loop = _loop_with_gradient if training else _loop
    scores = loop(ops.swapaxes(queries, 0, 1), ops.swapaxes(keys, 0, 1), vector)
    return ops.transpose(scores, (2, 0, 1))


def _all_pairs(queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
    return ops.sum(ops.tanh(queries[:, :, None, :] + keys[:, None, :, :]) * vector, axis=-1)


def _hidden(query: Tensor, keys: Tensor) -> Tensor:
    """`[b, u]` and `[m, b, u]` -> `[m * b, u]`. In this layout the sum is a plain row broadcast."""
    rows = ops.reshape(keys, (ops.shape(keys)[0], -1)) + ops.reshape(query, (1, -1))
    return ops.reshape(ops.tanh(rows), (-1, keys.shape[-1]))


def _loop(queries: Tensor, keys: Tensor, vector: Tensor) -> Tensor:
    """`[n, m, b]` from time-major arguments, a query at a time, which stays in the cache."""
    column, shape = vector[:, None], ops.shape(keys)[:2]

    def step(nothing: tuple, inputs: tuple[Tensor, ...]) -> tuple[tuple, tuple[Tensor]]:
        return nothing, (ops.reshape(_hidden(inputs[0], keys) @ column, shape),)

    _, (scores,) = scan(step, (), (queries,))
    return scores


@ops.custom_gradient
def _loop_with_gradient(queries: Tensor, keys: Tensor, vector: Tensor) -> tuple[Tensor, Callable]:
    """`_loop`, with a gradient that computes each tanh again. It cannot go into an export."""

    def step(sums: tuple[Tensor, Tensor], inputs: tuple[Tensor, ...]) -> tuple[tuple, tuple]:
        query, d_scores = inputs[0], ops.reshape(inputs[1], (-1, 1))
        hidden = _hidden(query, keys)
        d_hidden = tf.raw_ops.TanhGrad(y=hidden, dy=d_scores @ vector[None])
        d_hidden = ops.cast(ops.reshape(d_hidden, ops.shape(keys)), "float32")
        d_vector = ops.cast(ops.reshape(d_scores, (1, -1)) @ hidden, "float32")[0]
        return (sums[0] + d_hidden, sums[1] + d_vector), (ops.sum(d_hidden, axis=0),)

    def gradients(upstream: Tensor) -> list[Tensor]:
        zeros = ops.zeros_like(keys, "float32"), ops.zeros_like(vector, "float32")
        sums, (d_queries,) = scan(step, zeros, (queries, upstream))
        return [ops.cast(gradient, keys.dtype) for gradient in (d_queries, *sums)]

    return _loop(queries, keys, vector), gradients
