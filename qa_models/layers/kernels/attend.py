"""Dot-product attention with as few passes over its n-by-n matrices as a CPU allows."""

from collections.abc import Callable

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.layers.masking import MASKED, masked_softmax
from qa_models.text.batch import Tensor


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, training: bool) -> Tensor:
    """`softmax(queries keys^T) values`, each `[batch, heads, n, size]`, for `mask [batch, n]`."""
    if device.under_xla():  # XLA fuses the plain form.
        scores = ops.matmul(queries, ops.swapaxes(keys, 2, 3))
        return ops.matmul(masked_softmax(scores, mask[:, None, None, :]), values)
    penalty = ops.cast(ops.logical_not(mask), keys.dtype)[:, None, :, None] * MASKED
    if training:
        return _with_gradient(queries, keys, values, penalty)
    return ops.softmax(_product_plus(queries, keys, 1, penalty)) @ values


def _product_plus(left: Tensor, right: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`left right^T + rows columns^T`, the last two as one more channel of the first two."""
    zeros = ops.zeros_like(left[..., :1])
    left = ops.concatenate([left, zeros + rows], axis=-1)
    return tf.matmul(left, ops.concatenate([right, zeros + columns], axis=-1), transpose_b=True)


@ops.custom_gradient
def _with_gradient(
    queries: Tensor, keys: Tensor, values: Tensor, penalty: Tensor
) -> tuple[Tensor, Callable]:
    """With weights P and output O, the scores' gradient is P * (dO V^T - sum(dO * O))."""
    weights = ops.softmax(_product_plus(queries, keys, 1, penalty))
    attended = weights @ values

    def gradients(upstream: Tensor) -> tuple[Tensor, ...]:
        total = ops.sum(upstream * attended, axis=-1, keepdims=True)
        d_scores = _product_plus(upstream, values, total, -1) * weights
        # Transposing the narrow factor and the result is twice as fast as the square factor.
        d_keys = ops.swapaxes(tf.matmul(queries, d_scores, transpose_a=True), 2, 3)
        d_values = ops.swapaxes(tf.matmul(upstream, weights, transpose_a=True), 2, 3)
        return d_scores @ keys, d_keys, d_values, ops.zeros_like(penalty)

    return attended, gradients
