"""QANet's encoder block."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from qa_models.layers.common.dense import Dense
from qa_models.layers.qanet.layer_norm import LayerNorm
from qa_models.layers.qanet.multi_head_self_attention import MultiHeadSelfAttention
from qa_models.layers.qanet.position_encoding import PositionEncoding
from qa_models.layers.qanet.separable_convolution import SeparableConvolution
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class QANetBlock(keras.Layer):
    """Convolutions, self-attention and a feed-forward network (Yu et al. 2018).

        x = x + scale * position encoding
        x = x + scale * dropout(f(layer_norm(x)))

    The second line runs for each sublayer f: `convolutions` separable convolutions, multi-head
    self-attention, then `W_2 relu(W_1 x + b_1) + b_2`. With stochastic depth, training leaves a
    sublayer out for some texts and scales it up for the rest.

    Args:
        convolutions: The number of convolutions.
        kernel_size: Their width in words.
        heads: The number of attention heads.
        dropout: The share of each sublayer's output channels dropped in training.
        skip_rates: For each sublayer, the share of texts that skip it. None do by default.
        scale: 1 in the paper. A deep stack learns sooner with less; see `QANetEncoder`.

    Call: `sequence [batch, n, width]`, `sequence_mask [batch, n]` -> `[batch, n, width]`.
    """

    def __init__(
        self,
        convolutions: int = 4,
        kernel_size: int = 7,
        heads: int = 8,
        dropout: float = 0.0,
        skip_rates: Sequence[float] | None = None,
        scale: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sublayers, policy = convolutions + 2, self.dtype_policy
        self.kernel_size = kernel_size
        self.dropout = dropout
        self.skip_rates = tuple(skip_rates or [0.0] * sublayers)
        self.scale = scale
        if len(self.skip_rates) != sublayers:
            raise ValueError(f"skip_rates needs {sublayers} rates; got {skip_rates}")
        if not all(0 <= rate < 1 for rate in (dropout, *self.skip_rates)):
            raise ValueError(f"Rates must be in [0, 1); got {dropout} and {skip_rates}")
        self.positions = PositionEncoding(scale, dtype=policy)
        self.norms: list[keras.Layer] = [LayerNorm(dtype=policy) for _ in range(sublayers)]
        self.convolutions: list[keras.Layer] = [
            SeparableConvolution(kernel_size, dtype=policy) for _ in range(convolutions)
        ]
        self.attention: keras.Layer = MultiHeadSelfAttention(heads, dtype=policy)
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, sequence_shape: tuple) -> None:
        width, policy = sequence_shape[-1], self.dtype_policy
        self.expand = Dense(width, "relu", dtype=policy)
        self.contract = Dense(width, dtype=policy)
        for layer in [*self.norms, *self.convolutions, self.attention, self.expand, self.contract]:
            layer.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        sublayers = [*self.convolutions, self.attention, self._feed_forward]
        factors = self._factors(sequence, training)
        sequence = self.positions(sequence)
        for sublayer, norm, factor in zip(sublayers, self.norms, factors, strict=True):
            normal = norm(sequence, training=training)
            sequence = sequence + factor * sublayer(normal, sequence_mask, training=training)
        return sequence

    def _feed_forward(self, sequence: Tensor, sequence_mask: Tensor, training: bool) -> Tensor:
        return self.contract(self.expand(sequence))

    def _factors(self, sequence: Tensor, training: bool) -> list[Tensor]:
        """Each sublayer's scale, dropout and stochastic depth as one factor, from one draw."""
        count = len(self.skip_rates)
        if not training or not (self.dropout or any(self.skip_rates)):
            return [self.scale] * count
        batch, _, width = ops.shape(sequence)
        shape = (count, batch, 1, width + 1)
        draws = keras.random.uniform(shape, dtype="float32", seed=self.seed_generator)
        skip = ops.convert_to_tensor(self.skip_rates, "float32")[:, None, None, None]
        kept = ops.logical_and(draws[..., :1] >= skip, draws[..., 1:] >= self.dropout)
        factors = ops.cast(kept, "float32") * self.scale / ((1 - skip) * (1 - self.dropout))
        return ops.unstack(ops.cast(factors, sequence.dtype), count)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "convolutions": len(self.convolutions),
            "kernel_size": self.kernel_size,
            "heads": self.attention.heads,
            "dropout": self.dropout,
            "skip_rates": self.skip_rates,
            "scale": self.scale,
        }
