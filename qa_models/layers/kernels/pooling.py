"""Sums of a table's rows, in the form that is fastest for each device."""

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor


def sum_over_root(table: Tensor, ids: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    """For each of `count` segments, the sum of its rows over the root of their number.

    Args:
        table: `[size, width]`.
        ids: `[n]` its rows.
        segments: `[n]` in ascending order, but for the negative ones, which are left out.
        count: The number of segments. An empty one gives zeros.
    """
    if device.under_xla():
        sums = ops.segment_sum(ops.take(table, ids, axis=0), segments, count)
        sizes = ops.segment_sum(ops.ones_like(segments, sums.dtype), segments, count)
        return sums * ops.rsqrt(ops.maximum(sizes, 1.0))[:, None]
    kept = tf.where(segments >= 0)[:, 0]  # One op then does it all, with no copy of the rows.
    return tf.sparse.segment_sqrt_n(
        ops.convert_to_tensor(table),
        tf.gather(ids, kept),
        tf.gather(segments, kept),
        num_segments=count,
    )
