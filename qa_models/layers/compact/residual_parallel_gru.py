"""A bidirectional recurrence that needs no loop over words."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.common.dense import Dense
from qa_models.layers.kernels.linear_scan import REACH, states_before, without
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class ResidualParallelGRU(keras.Layer):
    """Takes all of a BiGRU's steps at once, each from a draft of the state before it.

    With x the normalised sequence:

        z_t = sigmoid(W_z x_t)                                      the update gate
        d_(t+1) = z_t * d_t + (1 - z_t) * tanh(W_n x_t)             the draft
        h_t = z_t * d_t + (1 - z_t) * tanh(W_n x_t + U d_t)         the state
        output_t = sequence_t + g * h_t

    The draft is a minimal GRU (Feng et al., 2024): its gates do not read it, so it needs no loop.
    It looks `linear_scan.REACH` words back. In the second half of the width, time runs backwards.

    Args:
        dropout: The rate on x, with one mask for all steps.

    Call arguments:
        sequence: `[batch, steps, width]`, of even width.
        sequence_mask: `[batch, steps]`, false at padding, which is on the right.

    Returns:
        `[batch, steps, width]`.
    """

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dropout = dropout

    def build(self, sequence_shape: tuple[Any, ...]) -> None:
        width, policy = sequence_shape[-1], self.dtype_policy
        self.norm = keras.layers.RMSNormalization(dtype=policy)
        self.drop = ChannelDropout(self.dropout, dtype=policy)
        self.gates = Dense(2 * width, dtype=policy)
        self.recur = Dense(width, use_bias=False, dtype=policy)
        self.gain = self.add_weight((width,), "ones", name="gain")
        for layer in (self.norm, self.gates, self.recur):
            layer.build(sequence_shape)

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        inputs = self.drop(self.norm(sequence), training=training)
        inputs = ops.pad(ops.reshape(inputs, (-1, inputs.shape[-1])), [(REACH, REACH), (0, 0)])
        update, candidate = self.gates.halves(inputs)
        update = ops.sigmoid(update)
        draft = states_before(update, (1 - update) * ops.tanh(candidate), sequence_mask)
        update, candidate = (without(without(rows, REACH), -REACH) for rows in (update, candidate))
        candidate = ops.tanh(candidate + self.recur(draft))
        states = (candidate + update * (draft - candidate)) * self.gain
        return sequence + ops.reshape(states, ops.shape(sequence))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}
