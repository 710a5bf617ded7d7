"""R-NET's question-passage matching over a whole context."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels.matching_loop import Operands, matching_loop, matching_weights
from qa_models.layers.masking import zero_padding
from qa_models.layers.rnet.matching_cell import MatchingCell
from qa_models.layers.rnet.run_cell import run_cell
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class GatedMatching(keras.Layer):
    """Runs a `MatchingCell` left to right, with all that does not need the state done beforehand.

    The result is that of `keras.layers.RNN(self.cell)`; the cell's docstring has the equations.

    Args:
        units: The width of the state.
        implementation: "fused", or "cell", which calls the cell itself at each word.

    Call: `context [batch, n, width]`, `question [batch, m, width]`, `context_mask [batch, n]`,
    `question_mask [batch, m]` -> `[batch, n, units]`. Padding must be on the right.
    """

    def __init__(self, units: int, implementation: str = "fused", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.implementation = implementation
        self.cell = MatchingCell(units, dtype=self.dtype_policy)

    def build(self, context_shape: tuple) -> None:
        self.cell.build((None, context_shape[-1]))

    def attention_map(self, context: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        """Returns each step's weights over the question, `[batch, n, m]`."""
        weights = matching_weights(self._operands(context, question), question_mask)
        return ops.swapaxes(weights, 0, 1)

    def call(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
        training: bool = False,
    ) -> Tensor:
        if self.implementation == "cell":
            state = self.cell.initial_state(question, question_mask)
            return run_cell(self.cell, context, context_mask, state)
        states = matching_loop(self._operands(context, question), question_mask, training)
        return zero_padding(ops.swapaxes(states, 0, 1), context_mask)

    def _operands(self, context: Tensor, question: Tensor) -> Operands:
        attention, gate, gru = self.cell.attention, self.cell.gate, self.cell.gru
        width = context.shape[-1]
        words = ops.swapaxes(context, 0, 1)
        operands = Operands(
            words=words,
            queries=attention.project_queries(words),
            word_gates=ops.matmul(words, gate.kernel[:width]),
            keys=attention.project_memory(question),
            values=question,
            # Attention weights sum to 1, so the bias can ride with the shorter text.
            value_gates=ops.matmul(question, gate.kernel[width:]) + gate.bias,
            vector=attention.vector,
            state_kernel=self.cell.state_kernel * attention.gain,
            kernel=gru.kernel,
            recurrent_kernel=gru.recurrent_kernel,
            bias=gru.bias,
        )
        return Operands(*(ops.cast(operand, self.compute_dtype) for operand in operands))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "implementation": self.implementation}
