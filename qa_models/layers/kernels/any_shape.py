"""Ops that take no longer on a shape that they have not met before.

TensorFlow hands `MatMul`, `Einsum`, `Softmax` and `Transpose` to oneDNN, which generates and keeps
code for each shape. For a small model that is ten times the work of a question, and hundreds of
megabytes. In float32 it gains nothing, so these are the same sums from ops that it leaves alone.
"""

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor


def matmul(left: Tensor, right: Tensor, transpose_right: bool = False) -> Tensor:
    """`left @ right`, for matrices or stacks of them."""
    if not _avoids_onednn(left):
        return left @ (ops.swapaxes(right, -1, -2) if transpose_right else right)
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=left.dtype, adj_y=transpose_right)


def dot_each(sequence: Tensor, vector: Tensor, training: bool) -> Tensor:
    """`[batch, steps, width]` times `[batch, width]`, to `[batch, steps]`.

    The gradient of a product goes to oneDNN, whose kernels for stacks of vectors are suspected of a
    rare crash. So training uses plain sums here and in `weighted_sum`.
    """
    if training:
        return ops.sum(sequence * vector[:, None], axis=2)
    return matmul(sequence, vector[..., None])[..., 0]


def weighted_sum(weights: Tensor, sequence: Tensor, training: bool) -> Tensor:
    """`[batch, steps]` times `[batch, steps, width]`, to `[batch, width]`."""
    if training:
        return ops.sum(weights[..., None] * sequence, axis=1)
    return matmul(weights[:, None], sequence)[:, 0]


def softmax(logits: Tensor) -> Tensor:
    """Over the last axis."""
    return ops.exp(ops.log_softmax(logits)) if _avoids_onednn(logits) else ops.softmax(logits)


def split_heads(sequence: Tensor, heads: int) -> Tensor:
    """`[batch, steps, width]` to `[heads, batch, steps, width / heads]`."""
    batch, steps, width = ops.shape(sequence)
    if heads == 1:
        return sequence[None]
    if device.under_xla():
        return ops.moveaxis(ops.reshape(sequence, (batch, steps, heads, width // heads)), 2, 0)
    # Copying whole rows is several times as fast as unstacking.
    rows = tf.reshape(tf.range(batch * steps) * heads, (batch, steps))
    slices = tf.reshape(sequence, (-1, width // heads))
    return tf.gather(slices, rows + tf.range(heads)[:, None, None])


def join_heads(sequence: Tensor) -> Tensor:
    """The inverse of `split_heads`."""
    return ops.concatenate(ops.unstack(sequence, sequence.shape[0]), axis=-1)


def _avoids_onednn(values: Tensor) -> bool:
    return not device.under_xla() and values.dtype == "float32"
