"""R-NET's self-matching over a whole context."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.bigru import BiGRU
from qa_models.layers.common.dense import Dense
from qa_models.layers.rnet.additive_attention import AdditiveAttention
from qa_models.layers.rnet.run_cell import run_cell
from qa_models.layers.rnet.self_matching_cell import SelfMatchingCell
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class SelfMatching(keras.Layer):
    """Matches a context against itself (Wang et al. 2017).

        c_t = sum_j softmax_j(v . tanh(W_q u_t + W_m u_j + b)) u_j
        g_t = sigmoid(W_g [u_t; c_t] + b_g)
        h = BiGRU(g * [u; c])

    The result is that of two `SelfMatchingCell`s, run in opposite directions, that share their
    attention and gate.

    Args:
        units: The width of `v`, and of each direction's state.
        implementation: "fused", or "cell", which calls those two cells at each word.

    Call: `sequence [batch, n, width]`, `sequence_mask [batch, n]` -> `[batch, n, 2 * units]`.
    """

    def __init__(self, units: int, implementation: str = "fused", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.implementation = implementation
        self.attention = AdditiveAttention(units, dtype=self.dtype_policy)
        self.recurrence = BiGRU(units, dtype=self.dtype_policy)

    def build(self, sequence_shape: tuple) -> None:
        joined_shape = (None, None, 2 * sequence_shape[-1])
        self.attention.build(sequence_shape, sequence_shape)
        self.gate = Dense(joined_shape[-1], "sigmoid", dtype=self.dtype_policy)
        self.gate.build(joined_shape)
        self.recurrence.build(joined_shape)
        if self.implementation == "cell":
            # This name sorts last, so the shared weights are stored under their usual names.
            self.two_cells = [
                SelfMatchingCell(
                    self.units, (self.attention, self.gate, gru.cell), dtype=self.dtype_policy
                )
                for gru in (self.recurrence.forward_gru, self.recurrence.backward_gru)
            ]
            for cell in self.two_cells:
                cell.build((None, sequence_shape[-1]))

    def call(self, sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        if self.implementation == "cell":
            directions = [
                run_cell(
                    cell, sequence, sequence_mask, cell.initial_state(sequence, sequence_mask), back
                )
                for cell, back in zip(self.two_cells, (False, True), strict=True)
            ]
            return ops.concatenate(directions, axis=-1)
        attended = self.attention(sequence, sequence, sequence_mask, training=training)
        joined = ops.concatenate([sequence, attended], axis=-1)
        return self.recurrence(self.gate(joined) * joined, sequence_mask, training=training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "implementation": self.implementation}
