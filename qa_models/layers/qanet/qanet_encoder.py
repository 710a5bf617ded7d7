"""A stack of QANet's encoder blocks."""

from typing import Any

import keras

from qa_models.layers.qanet.layer_norm import LayerNorm
from qa_models.layers.qanet.qanet_block import QANetBlock
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class QANetEncoder(keras.Layer):
    """QANet's embedding encoder or model encoder: `QANetBlock`s, then a layer normalisation.

    Of the stack's L sublayers, the l-th is skipped at the rate `layer_dropout * l / L`. Each is
    scaled by `1 / sqrt(L)`, so that at the start all of them together weigh as much as the input.
    That scale and the last normalisation are not in the paper.

    Args:
        width: The output's width. An input of another width is projected to it first.
        blocks: The number of blocks.
        convolutions: The number of convolutions in each.
        kernel_size: Their width in words.
        heads: The number of attention heads.
        dropout: The share of each sublayer's output channels dropped in training.
        layer_dropout: The share of texts that skip the last sublayer in training.

    Call: `sequence [batch, n, any]`, `sequence_mask [batch, n]` -> `[batch, n, width]`.
    """

    def __init__(
        self,
        width: int = 128,
        blocks: int = 1,
        convolutions: int = 4,
        kernel_size: int = 7,
        heads: int = 8,
        dropout: float = 0.0,
        layer_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.convolutions = convolutions
        self.kernel_size = kernel_size
        self.heads = heads
        self.dropout = dropout
        self.layer_dropout = layer_dropout
        each = convolutions + 2
        total = blocks * each
        rates = [layer_dropout * (index + 1) / total for index in range(total)]
        self.blocks: list[keras.Layer] = [
            QANetBlock(
                convolutions,
                kernel_size,
                heads,
                dropout,
                skip_rates=rates[first : first + each],
                scale=total**-0.5,
                dtype=self.dtype_policy,
            )
            for first in range(0, total, each)
        ]
        self.norm = LayerNorm(dtype=self.dtype_policy)

    def build(self, sequence_shape: tuple) -> None:
        self.project = None
        if sequence_shape[-1] != self.width:
            self.project = keras.layers.Dense(self.width, use_bias=False, dtype=self.dtype_policy)
            self.project.build(sequence_shape)
        for layer in [*self.blocks, self.norm]:
            layer.build((None, None, self.width))

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        if self.project is not None:
            sequence = self.project(sequence)
        for block in self.blocks:
            sequence = block(sequence, sequence_mask, training=training)
        return self.norm(sequence)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "width": self.width,
            "blocks": len(self.blocks),
            "convolutions": self.convolutions,
            "kernel_size": self.kernel_size,
            "heads": self.heads,
            "dropout": self.dropout,
            "layer_dropout": self.layer_dropout,
        }
