"""A depthwise convolution along a text, in the form that is fastest for each device."""

from collections.abc import Callable

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor


def depthwise(sequence: Tensor, taps: Tensor, training: bool) -> Tensor:
    """Filters `[batch, n, width]` by `taps [size, width]`, with zeros beyond both ends."""
    taps = ops.cast(taps, sequence.dtype)
    if not device.under_xla():
        return _with_gradient(sequence, taps) if training else _convolve(sequence, taps)
    # XLA fuses shifted products into one pass, several times faster than its convolution.
    size, length = taps.shape[0], ops.shape(sequence)[1]
    padded = _pad(sequence, size)
    return sum(padded[:, k : k + length] * taps[k] for k in range(size))


def _pad(sequence: Tensor, size: int) -> Tensor:
    return ops.pad(sequence, [[0, 0], [(size - 1) // 2, size // 2], [0, 0]])


def _convolve(sequence: Tensor, taps: Tensor) -> Tensor:
    return ops.depthwise_conv(sequence, taps[:, :, None], padding="same")


@ops.custom_gradient
def _with_gradient(sequence: Tensor, taps: Tensor) -> tuple[Tensor, Callable]:
    """TensorFlow's op for the taps' gradient is slow. This cannot go into an export."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        # A zero tap makes an even filter odd, so that its mirror image is centred alike.
        mirrored = ops.flip(ops.pad(taps, [[1 - taps.shape[0] % 2, 0], [0, 0]]), axis=0)
        # The taps' gradient is a convolution too, with the whole batch as one image and filter.
        image = _pad(sequence, taps.shape[0])[None]
        d_taps = tf.nn.depthwise_conv2d(image, upstream[..., None], [1] * 4, "VALID")
        return _convolve(upstream, mirrored), ops.reshape(d_taps, taps.shape)

    return _convolve(sequence, taps), gradients
