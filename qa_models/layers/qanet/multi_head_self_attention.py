"""QANet's self-attention."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.dense import Dense
from qa_models.layers.kernels.attend import attend
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class MultiHeadSelfAttention(keras.Layer):
    """Scaled dot-product attention of a text over itself (Vaswani et al. 2017).

        head_h = softmax(X W_q^h (X W_k^h)^T / sqrt(width / heads)) X W_v^h
        output = [head_1; ...; head_heads] W_o

    Args:
        heads: The number of heads. It must divide the width.

    Call: `sequence [batch, n, width]`, `sequence_mask [batch, n]` -> `[batch, n, width]`.
    """

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def build(self, sequence_shape: tuple) -> None:
        width = sequence_shape[-1]
        if width % self.heads:
            raise ValueError(f"heads must divide the width {width}; got {self.heads}")
        self.project = Dense(3 * width, use_bias=False, dtype=self.dtype_policy)
        self.combine = Dense(width, use_bias=False, dtype=self.dtype_policy)
        self.project.build(sequence_shape)
        self.combine.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        batch, length, width = ops.shape(sequence)
        size = width // self.heads
        projected = ops.reshape(self.project(sequence), (batch, length, 3, self.heads, size))
        queries, keys, values = ops.unstack(ops.transpose(projected, (2, 0, 3, 1, 4)), 3)
        attended = attend(queries * size**-0.5, keys, values, sequence_mask, training)
        return self.combine(ops.reshape(ops.swapaxes(attended, 1, 2), (batch, length, width)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}
