"""R-NET's question-passage matching, one word at a time."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from qa_models.layers.masking import masked_softmax
from qa_models.layers.rnet.additive_attention import AdditiveAttention
from qa_models.text.batch import Tensor

CROSSING = 6.0


@keras.saving.register_keras_serializable(package="qa_models")
class MatchingCell(keras.Layer):
    """A gated attention-based recurrent cell (Wang et al. 2017), for `keras.layers.RNN`.

        s_j = v . tanh(W_q u_t + W_m m_j + W_h h_{t-1} + b)
        c_t = sum_j softmax_j(s_j) m_j
        g_t = sigmoid(W_g [u_t; c_t] + b_g)
        h_t = GRU(h_{t-1}, g_t * [u_t; c_t])

    `u_t` is a context word and the memory `m` is the question, of the same width.
    `keras.layers.RNN` passes a cell no constants, so the memory rides in the state:

        cell = MatchingCell(150)
        rnn = keras.layers.RNN(cell, return_sequences=True)
        rnn(context, initial_state=cell.initial_state(question, question_mask), mask=context_mask)

    `GatedMatching` computes the same from the same weights, faster.

    Args:
        units: The width of `h` and of `v`.
        shared: Another layer's built attention, gate and `GRUCell`, to use in place of its own.
    """

    matches_question = True

    def __init__(
        self, units: int, shared: Sequence[keras.Layer] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.state_size = [units, None, None, None]  # h, then the flattened memory, keys and mask.
        self.attention: Any
        self.gate: Any
        self.attention, self.gate, self.gru = shared or (
            AdditiveAttention(units, favour_alike=self.matches_question, dtype=self.dtype_policy),
            None,
            keras.layers.GRUCell(units, dtype=self.dtype_policy),
        )

    def build(self, inputs_shape: tuple) -> None:
        if self.gate is None:
            joined_shape = (None, 2 * inputs_shape[-1])
            self.attention.build(inputs_shape, inputs_shape)
            self.gate = keras.layers.Dense(
                joined_shape[-1],
                "sigmoid",
                kernel_initializer=_crossed if self.matches_question else "glorot_uniform",
                dtype=self.dtype_policy,
            )
            self.gate.build(joined_shape)
            self.gru.build(joined_shape)
        if self.matches_question:
            small = keras.initializers.RandomNormal(stddev=0.3)
            self.state_kernel = self.add_weight(
                (self.units, self.units), small, name="state_kernel"
            )

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> list[Tensor]:
        """The first state, for `memory [batch, m, width]` and `memory_mask [batch, m]`."""
        if not self.built:
            self.build((None, memory.shape[-1]))
        batch = ops.shape(memory)[0]
        constants = (memory, self.attention.project_memory(memory), memory_mask)
        state = [ops.zeros((batch, self.units)), *(ops.reshape(x, (batch, -1)) for x in constants)]
        return [ops.cast(part, self.compute_dtype) for part in state]

    def get_initial_state(self, batch_size: Tensor) -> list[Tensor]:
        raise ValueError(
            f"{type(self).__name__} needs its memory: "
            "call the RNN with initial_state=cell.initial_state(memory, memory_mask)"
        )

    def call(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        state, memory, keys, mask = states
        batch, length = ops.shape(mask)
        query = self.attention.project_queries(inputs)
        if self.matches_question:
            query += ops.matmul(state, self.state_kernel * self.attention.gain)
        scores = self.attention.score(query, ops.reshape(keys, (batch, length, self.units)))
        weights = ops.cast(masked_softmax(scores, mask > 0), inputs.dtype)[:, None, :]
        attended = ops.matmul(weights, ops.reshape(memory, (batch, length, inputs.shape[-1])))
        joined = ops.concatenate([inputs, attended[:, 0]], axis=-1)
        state, _ = self.gru(self.gate(joined) * joined, [state])
        return state, [state, *states[1:]]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


def _crossed(shape: tuple[int, int], dtype: str) -> Tensor:
    """A gate kernel by which each channel of u starts by gating that of c, and the reverse."""
    return CROSSING * ops.roll(ops.eye(shape[0], dtype=dtype), shape[0] // 2, axis=1)
