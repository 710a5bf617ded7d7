"""QANet's depthwise-separable convolution."""

from typing import Any

import keras

from qa_models.layers.common.dense import Dense
from qa_models.layers.kernels.depthwise import depthwise
from qa_models.layers.masking import zero_padding
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class SeparableConvolution(keras.Layer):
    """Filters each channel along the text, then mixes the channels (Chollet 2017).

        y_t = relu(W sum_k d_k * x_{t + k - (kernel_size - 1) // 2} + b)

    Padding is read as zeros, as a text's ends are.

    Args:
        kernel_size: The number of words that each channel's filter `d` spans.

    Call: `sequence [batch, n, width]`, `sequence_mask [batch, n]` -> `[batch, n, width]`.
    """

    def __init__(self, kernel_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = kernel_size

    def build(self, sequence_shape: tuple) -> None:
        width = sequence_shape[-1]
        self.depthwise = self.add_weight(
            (self.kernel_size, width), "lecun_normal", name="depthwise"
        )
        self.pointwise = Dense(
            width, "relu", kernel_initializer="he_uniform", dtype=self.dtype_policy
        )
        self.pointwise.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        filtered = depthwise(zero_padding(sequence, sequence_mask), self.depthwise, training)
        return self.pointwise(filtered)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kernel_size": self.kernel_size}
