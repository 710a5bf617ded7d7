"""The models with each tuned layer replaced by stock Keras: what the tuning is measured against.

Layers that Keras has no counterpart of, such as BiDAF's attention, stay as they are.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import keras
from keras import ops

from qa_models import layers
from qa_models.layers.masking import zero_padding
from qa_models.layers.qanet.layer_norm import EPSILON
from qa_models.text.batch import Tensor


class PlainBiGRU(keras.Layer):
    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gru = keras.layers.Bidirectional(keras.layers.GRU(units, return_sequences=True))

    def build(self, sequence_shape: tuple) -> None:
        self.gru.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        # The copy sheds the mask that Keras attaches to the output.
        return ops.copy(self.gru(sequence, mask=sequence_mask, training=training))


class PlainBlendBiGRU(PlainBiGRU):
    def build(self, blend_shape: Any) -> None:
        super().build((None, None, 4 * blend_shape[0][-1]))

    def call(self, blend: Any, blend_mask: Tensor, training: bool = False) -> Tensor:
        return super().call(blend.joined(), blend_mask, training)


class PlainFusedAttention(layers.FusedAttention):
    """The same layers, called in the usual way, with Keras's own attention."""

    def call(
        self, sequence: Tensor, memory: Tensor, memory_mask: Tensor, training: bool = False
    ) -> Tensor:
        words, memory = self.norm(sequence), self.norm(memory)
        heads = (
            ops.reshape(x, (*ops.shape(x)[:2], self.heads, x.shape[-1] // self.heads))
            for x in (self.query(words), self.key(memory), memory)
        )
        attended = ops.dot_product_attention(*heads, mask=memory_mask[:, None, None, :])
        attended = ops.reshape(attended, ops.shape(words))
        fused = ops.concatenate([words, attended, words * attended], axis=-1)
        return sequence + self.drop(self.project(self.compare(fused)), training=training)


class DraftCell(keras.Layer):
    """Takes the update gate and the candidate, and gives the state from before them."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size = units

    def call(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        update, candidate = ops.split(inputs, 2, axis=-1)
        return states[0], [update * states[0] + (1 - update) * candidate]


class PlainResidualParallelGRU(layers.ResidualParallelGRU):
    """The same layers, with the draft from Keras's own loop."""

    def build(self, sequence_shape: tuple) -> None:
        super().build(sequence_shape)
        cell = DraftCell(sequence_shape[-1] // 2)
        self.ahead = keras.layers.RNN(cell, return_sequences=True)
        self.behind = keras.layers.RNN(cell, return_sequences=True, go_backwards=True)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        gates = self.gates(self.drop(self.norm(sequence), training=training))
        update, candidate = ops.split(gates, 2, axis=-1)
        update = ops.sigmoid(update)
        halves = (ops.split(x, 2, axis=-1) for x in (update, ops.tanh(candidate)))
        ahead, behind = (ops.concatenate(pair, axis=-1) for pair in zip(*halves, strict=True))
        backward = ops.flip(self.behind(behind, mask=sequence_mask), axis=1)
        draft = ops.concatenate([self.ahead(ahead), backward], axis=-1)
        states = update * draft + (1 - update) * ops.tanh(candidate + self.recur(draft))
        return sequence + self.gain * states


class PlainGatedMatching(keras.Layer):
    def __init__(self, units: int, implementation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rnn = keras.layers.RNN(layers.MatchingCell(units), return_sequences=True)

    def build(self, context_shape: tuple) -> None:
        self.rnn.build(context_shape)

    def call(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
        training: bool = False,
    ) -> Tensor:
        # Read from the left, padding comes last and needs no mask, which would only cost time.
        return self.rnn(context, initial_state=self.rnn.cell.initial_state(question, question_mask))


class PlainSelfMatching(keras.Layer):
    def __init__(self, units: int, implementation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ahead = keras.layers.RNN(layers.SelfMatchingCell(units), return_sequences=True)
        self.behind = keras.layers.RNN(
            layers.SelfMatchingCell(units), return_sequences=True, go_backwards=True
        )

    def build(self, sequence_shape: tuple) -> None:
        self.ahead.build(sequence_shape)
        self.behind.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        state = self.ahead.cell.initial_state(sequence, sequence_mask)
        forward = self.ahead(sequence, initial_state=state)
        state = self.behind.cell.initial_state(sequence, sequence_mask)
        backward = self.behind(sequence, initial_state=state, mask=sequence_mask)
        return ops.concatenate([forward, ops.flip(backward, axis=1)], axis=-1)


class PlainQANetBlock(keras.Layer):
    def __init__(
        self,
        convolutions: int,
        kernel_size: int,
        heads: int,
        dropout: float,
        skip_rates: Sequence[float],
        scale: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.sizes = convolutions, kernel_size, heads
        self.scale = scale
        self.positions = layers.PositionEncoding(scale)
        self.norms = [keras.layers.LayerNormalization(epsilon=EPSILON) for _ in skip_rates]
        self.dropout = keras.layers.SpatialDropout1D(dropout)
        self.skips = [keras.layers.Dropout(rate, (None, 1, 1)) for rate in skip_rates]

    def build(self, sequence_shape: tuple) -> None:
        (convolutions, kernel_size, heads), width = self.sizes, sequence_shape[-1]
        self.convolutions = [
            keras.layers.SeparableConv1D(width, kernel_size, padding="same", activation="relu")
            for _ in range(convolutions)
        ]
        self.attention = keras.layers.MultiHeadAttention(heads, width // heads, use_bias=False)
        self.expand, self.contract = keras.layers.Dense(width, "relu"), keras.layers.Dense(width)
        self.attention.build(sequence_shape, sequence_shape)
        for layer in [*self.norms, *self.convolutions, self.expand, self.contract]:
            layer.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        sequence = self.positions(sequence)
        for index, (norm, skip) in enumerate(zip(self.norms, self.skips, strict=True)):
            normal = norm(sequence)
            if index < len(self.convolutions):
                change = self.convolutions[index](zero_padding(normal, sequence_mask))
            elif index == len(self.convolutions):
                change = self.attention(normal, normal, attention_mask=sequence_mask[:, None, :])
            else:
                change = self.contract(self.expand(normal))
            change = skip(self.dropout(change, training=training), training=training)
            sequence = sequence + self.scale * change
        return sequence


@contextlib.contextmanager
def plain_layers() -> Iterator[None]:
    """Models built inside get the plain forms."""
    replacements = {
        "layers.BiGRU": PlainBiGRU,
        "layers.ChannelDropout": keras.layers.SpatialDropout1D,
        "layers.compact.residual_parallel_gru.ChannelDropout": keras.layers.SpatialDropout1D,
        "layers.compact.fused_attention.ChannelDropout": keras.layers.SpatialDropout1D,
        "models.compact.ChannelDropout": keras.layers.SpatialDropout1D,
        "layers.common.embedder.ChannelDropout": keras.layers.SpatialDropout1D,
        "layers.common.cnn_encoder.ChannelDropout": keras.layers.SpatialDropout1D,
        "layers.qanet.qanet_encoder.QANetBlock": PlainQANetBlock,
        "models.bidaf.BlendBiGRU": PlainBlendBiGRU,
        "models.compact.FusedAttention": PlainFusedAttention,
        "models.compact.RECURRENCES": {"parallel_gru": PlainResidualParallelGRU},
        "layers.GatedMatching": PlainGatedMatching,
        "models.rnet.SelfMatching": PlainSelfMatching,
    }
    with contextlib.ExitStack() as stack:
        for name, layer in replacements.items():
            stack.enter_context(mock.patch(f"qa_models.{name}", layer))
        yield
