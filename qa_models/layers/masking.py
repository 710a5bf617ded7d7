"""Keeps padding out of softmaxes and maxima."""

from keras import ops

from qa_models.layers.kernels.any_shape import softmax
from qa_models.text.batch import MASKED, Tensor


def mask_logits(logits: Tensor, mask: Tensor) -> Tensor:
    """Replaces the logits where `mask` (which broadcasts) is false by a very low value."""
    return ops.where(mask, logits, ops.cast(MASKED, logits.dtype))


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the last axis that gives no weight where `mask` is false."""
    # Adding a broadcast row is several times faster on a CPU than selecting.
    return softmax(logits + ops.cast(ops.logical_not(mask), logits.dtype) * MASKED)


def zero_padding(sequence: Tensor, mask: Tensor) -> Tensor:
    """Zeroes `[batch, steps, width]` where `mask`, `[batch, steps]`, is false."""
    return sequence * ops.cast(mask, sequence.dtype)[..., None]
