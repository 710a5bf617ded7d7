"""Attention whose result is compared with its query, as a residual step."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.common.dense import Dense
from qa_models.layers.kernels.any_shape import join_heads, matmul, split_heads
from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class FusedAttention(keras.Layer):
    """Lets each word of a sequence read a memory: the other text, or its own.

    With x and m the normalised sequence and memory, each head takes its own slice of the width:

        a_i = sum_j softmax_j((Q x_i) . (K m_j) / sqrt(width / heads)) m_j
        output_i = sequence_i + W_2 relu(W_1 [x_i; a_i; x_i * a_i])

    The values are not projected, so that x * a compares like with like, as in BiDAF. Q and K start
    equal, so that from the first step a word attends to words like it.

    Args:
        heads: The number of heads, which divides the width.
        hidden: The width of W_1's output.
        dropout: The rate on the residual branch, with one mask for all steps.

    Call arguments:
        sequence: `[batch, steps, width]`.
        memory: `[batch, slots, width]`.
        memory_mask: `[batch, slots]`, false at padding.

    Returns:
        `[batch, steps, width]`.
    """

    def __init__(self, heads: int, hidden: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.hidden = hidden
        self.dropout = dropout

    def build(self, sequence_shape: tuple[Any, ...]) -> None:
        width, policy = sequence_shape[-1], self.dtype_policy
        twin = keras.initializers.VarianceScaling(0.5)  # One instance repeats its values.
        small = keras.initializers.VarianceScaling(0.25)
        self.norm = keras.layers.RMSNormalization(dtype=policy)
        self.query = Dense(width, kernel_initializer=twin, dtype=policy)
        self.key = Dense(width, use_bias=False, kernel_initializer=twin, dtype=policy)
        self.compare = Dense(self.hidden, "relu", dtype=policy)
        self.project = Dense(width, kernel_initializer=small, dtype=policy)
        self.drop = ChannelDropout(self.dropout, dtype=policy)
        for layer in (self.norm, self.query, self.key):
            layer.build(sequence_shape)
        self.compare.build((None, 3 * width))
        self.project.build((None, self.hidden))

    def call(
        self, sequence: Tensor, memory: Tensor, memory_mask: Tensor, training: bool = False
    ) -> Tensor:
        words, memory = self.norm(sequence), self.norm(memory)
        weights = self._weigh(words, memory, memory_mask)
        attended = join_heads(matmul(weights, split_heads(memory, self.heads)))
        fused = ops.concatenate([words, attended, words * attended], axis=-1)
        change = self.project(self.compare(ops.reshape(fused, (-1, fused.shape[-1]))))
        return sequence + self.drop(ops.reshape(change, ops.shape(words)), training=training)

    def attention(self, sequence: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        """The attention weights, `[batch, heads, steps, slots]`."""
        return ops.swapaxes(self._weigh(self.norm(sequence), self.norm(memory), memory_mask), 0, 1)

    def _weigh(self, words: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        scale = (words.shape[-1] // self.heads) ** -0.5
        queries = split_heads(self.query(words), self.heads)
        keys = split_heads(self.key(memory) * scale, self.heads)
        return masked_softmax(matmul(queries, keys, transpose_right=True), memory_mask[:, None, :])

    def get_config(self) -> dict[str, Any]:
        own = {"heads": self.heads, "hidden": self.hidden, "dropout": self.dropout}
        return {**super().get_config(), **own}
