"""The baseline's output layer."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.dense import Dense
from qa_models.layers.common.no_answer import NoAnswer
from qa_models.text.batch import SpanLogits, Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class SoftmaxHead(keras.Layer):
    """Scores each word as a start and, independently, as an end.

        h_i = relu(W c_i + b)
        start_i = w_s . h_i + b_s
        end_i = w_e . h_i + b_e

    It takes the question only so that all heads are called alike.

    Args:
        units: The width of `h`.

    Call: `context [batch, n, width]`, `question [batch, m, any]`, `context_mask [batch, n]`,
    `question_mask [batch, m]` -> `SpanLogits`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.hidden = Dense(units, "relu", dtype=self.dtype_policy)
        self.ends = Dense(2, dtype=self.dtype_policy)
        self.no_answer = NoAnswer(dtype=self.dtype_policy)

    def build(self, context_shape: tuple) -> None:
        self.hidden.build(context_shape)
        self.ends.build((None, None, self.units))
        self.no_answer.build((None, None, self.units))

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> SpanLogits:
        hidden = self.hidden(context)
        start, end = ops.unstack(self.ends(hidden), 2, axis=-1)
        return self.no_answer(hidden, start, end, context_mask)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
