"""A BiGRU as a residual step."""

from typing import Any

import keras

from qa_models.layers.common.bigru import BiGRU
from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class ResidualBiGRU(keras.Layer):
    """x + BiGRU(norm(x)), with half of the input's width in each direction.

    Args:
        dropout: The rate on the BiGRU's input, with one mask for all steps.

    Call arguments:
        sequence: `[batch, steps, width]`, of even width.
        sequence_mask: `[batch, steps]`, false at padding.

    Returns:
        `[batch, steps, width]`.
    """

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout

    def build(self, sequence_shape: tuple[Any, ...]) -> None:
        self.norm = keras.layers.RMSNormalization(dtype=self.dtype_policy)
        self.drop = ChannelDropout(self.dropout, dtype=self.dtype_policy)
        self.gru = BiGRU(sequence_shape[-1] // 2, dtype=self.dtype_policy)
        self.norm.build(sequence_shape)
        self.gru.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        inputs = self.drop(self.norm(sequence), training=training)
        return sequence + self.gru(inputs, sequence_mask, training=training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}
