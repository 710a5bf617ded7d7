"""R-NET's output layer."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.no_answer import NoAnswer
from qa_models.layers.masking import masked_softmax
from qa_models.layers.rnet.additive_attention import AdditiveAttention
from qa_models.layers.rnet.attention_pooling import AttentionPooling
from qa_models.text.batch import SpanLogits, Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class AnswerPointer(keras.Layer):
    """A pointer network of two steps, so that the end depends on the start (Wang et al. 2017).

        h_0 = attention_pooling(question)
        start_i = v . tanh(W_m c_i + W_q h_0 + b)
        h_1 = GRU(h_0, sum_i softmax_i(start) c_i)
        end_i = v . tanh(W_m c_i + W_q h_1 + b)

    Args:
        units: The width of `v`, here and in the pooling.

    Call: `context [batch, n, width]`, `question [batch, m, any]`, `context_mask [batch, n]`,
    `question_mask [batch, m]` -> `SpanLogits`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.pooling = AttentionPooling(units, dtype=self.dtype_policy)
        self.attention = AdditiveAttention(units, dtype=self.dtype_policy)
        self.no_answer = NoAnswer(dtype=self.dtype_policy)

    def build(self, context_shape: tuple, question_shape: tuple) -> None:
        self.gru = keras.layers.GRUCell(question_shape[-1], dtype=self.dtype_policy)
        self.gru.build((None, context_shape[-1]))
        self.pooling.build(question_shape)
        self.attention.build(question_shape, context_shape)
        self.no_answer.build(context_shape)

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> SpanLogits:
        keys = self.attention.project_memory(context)  # [batch, n, units]
        state = self.pooling(question, question_mask)
        start = self.attention.score(self.attention.project_queries(state), keys)
        weights = ops.cast(masked_softmax(start, context_mask), context.dtype)
        state, _ = self.gru(ops.matmul(weights[:, None, :], context)[:, 0], [state])
        end = self.attention.score(self.attention.project_queries(state), keys)
        return self.no_answer(context, start, end, context_mask)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
