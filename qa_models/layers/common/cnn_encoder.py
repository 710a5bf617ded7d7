"""The convolutional encoder of He and Dwivedi's report."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.masking import zero_padding
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class CNNEncoder(keras.Layer):
    """A chain of ever wider convolutions, all of whose outputs are kept.

        h_0 = x
        h_k = dropout(relu(conv_{k+1}(h_{k-1})))        k = 1 .. depth
        output = [h_1; ...; h_depth]

    `conv_w` has width w and keeps the length. It reads padding as zeros, as it does a text's ends.

    Args:
        filters: The width of each `h_k`.
        depth: The number of convolutions.
        dropout: The share of channels dropped after each.
        batch_norm: Whether to normalise before each ReLU, by statistics that ignore padding.

    Call: `sequence [batch, n, width]`, `sequence_mask [batch, n]` -> `[batch, n, depth * filters]`.
    """

    def __init__(
        self,
        filters: int = 50,
        depth: int = 6,
        dropout: float = 0.0,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.depth = depth
        self.batch_norm = batch_norm
        self.dropout = ChannelDropout(dropout, dtype=self.dtype_policy)
        self.convolutions = [
            keras.layers.Conv1D(
                filters,
                kernel_size,
                padding="same",
                use_bias=not batch_norm,
                dtype=self.dtype_policy,
            )
            for kernel_size in range(2, depth + 2)
        ]
        self.norms = [
            keras.layers.BatchNormalization(momentum=0.9, dtype=self.dtype_policy)
            for _ in range(depth if batch_norm else 0)
        ]

    def build(self, sequence_shape: tuple) -> None:
        hidden_shape = (None, None, self.filters)
        self.convolutions[0].build(sequence_shape)
        for layer in [*self.convolutions[1:], *self.norms]:
            layer.build(hidden_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        hidden, outputs = sequence, []
        for index, convolution in enumerate(self.convolutions):
            hidden = convolution(zero_padding(hidden, sequence_mask))
            if self.batch_norm:
                hidden = self.norms[index](hidden, mask=sequence_mask, training=training)
            hidden = self.dropout(ops.relu(hidden), training=training)
            outputs.append(hidden)
        return ops.concatenate(outputs, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "depth": self.depth,
            "dropout": self.dropout.rate,
            "batch_norm": self.batch_norm,
        }
