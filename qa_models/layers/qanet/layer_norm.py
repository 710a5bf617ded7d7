"""Layer normalisation."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor

EPSILON = 1e-4


@keras.saving.register_keras_serializable(package="qa_models")
class LayerNorm(keras.Layer):
    """Normalises each word's vector (Ba et al. 2016), in float32 under any dtype policy.

        y = gamma * (x - mean(x)) / sqrt(variance(x) + epsilon) + beta

    Call: `[..., width]` -> `[..., width]`.
    """

    def build(self, inputs_shape: tuple) -> None:
        self.gamma = self.add_weight(inputs_shape[-1:], "ones", autocast=False, name="gamma")
        self.beta = self.add_weight(inputs_shape[-1:], "zeros", autocast=False, name="beta")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        rows = ops.reshape(ops.cast(inputs, "float32"), (-1, inputs.shape[-1]))
        tuned = training and not device.under_xla()
        standard = _with_gradient(rows) if tuned else _standardise(rows)[0]
        outputs = ops.add(standard * self.gamma, self.beta)
        return ops.reshape(ops.cast(outputs, self.compute_dtype), ops.shape(inputs))

    def get_config(self) -> dict[str, Any]:
        # Keras's automatic config refuses a layer that was given a dtype policy object.
        return super().get_config()


def _standardise(rows: Tensor) -> tuple[Tensor, Tensor]:
    centred = rows - ops.mean(rows, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + EPSILON)
    return centred * scale, scale


@ops.custom_gradient
def _with_gradient(rows: Tensor) -> tuple[Tensor, Callable]:
    """Takes half the passes of automatic differentiation, but cannot go into an export."""
    standard, scale = _standardise(rows)

    def gradient(upstream: Tensor) -> Tensor:
        along = ops.mean(upstream * standard, axis=-1, keepdims=True)
        return (upstream - ops.mean(upstream, axis=-1, keepdims=True) - standard * along) * scale

    return standard, gradient
