"""Start and end logits from a bilinear match with the question."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.dense import Dense
from qa_models.layers.kernels.any_shape import dot_each, weighted_sum
from qa_models.layers.masking import mask_logits, masked_softmax
from qa_models.text.batch import SpanLogits, Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class BilinearHead(keras.Layer):
    """DrQA's output layer (Chen et al., 2017), with an end that knows about the start.

        q = sum_j softmax_j(w . q_j) q_j           the pooled question
        start_i = c_i . W_s q
        s = sum_i softmax_i(start) c_i             the expected start state
        end_i = c_i . W_e [q; s]
        no_answer = w_n . [q; s; q * s]

    Call arguments:
        context: `[batch, words, width]`.
        question: `[batch, question words, width]`.
        context_mask: `[batch, words]`, false at padding.
        question_mask: `[batch, question words]`, likewise.

    Returns:
        `SpanLogits`.
    """

    def build(self, context_shape: tuple[Any, ...]) -> None:
        width, policy = context_shape[-1], self.dtype_policy
        self.context_norm = keras.layers.RMSNormalization(dtype=policy)
        self.question_norm = keras.layers.RMSNormalization(dtype=policy)
        self.pool = Dense(1, use_bias=False, dtype=policy)
        self.start = Dense(width, dtype=policy)
        self.end = Dense(width, dtype=policy)
        self.no_answer = Dense(1, dtype=policy)
        for layer in (self.context_norm, self.question_norm, self.pool, self.start):
            layer.build(context_shape)
        self.end.build((None, 2 * width))
        self.no_answer.build((None, 3 * width))

    def call(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
        training: bool = False,
    ) -> SpanLogits:
        context, question = self.context_norm(context), self.question_norm(question)
        asked = weighted_sum(
            masked_softmax(self.pool(question)[..., 0], question_mask), question, training
        )
        scale = asked.shape[-1] ** -0.5
        start = dot_each(context, self.start(asked) * scale, training)  # [batch, words]
        begun = weighted_sum(masked_softmax(start, context_mask), context, training)
        end = dot_each(
            context, self.end(ops.concatenate([asked, begun], axis=-1)) * scale, training
        )
        no_answer = self.no_answer(ops.concatenate([asked, begun, asked * begun], axis=-1))
        return SpanLogits(
            start=mask_logits(ops.cast(start, "float32"), context_mask),
            end=mask_logits(ops.cast(end, "float32"), context_mask),
            no_answer=ops.cast(no_answer[:, 0], "float32"),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config()  # Keras's automatic config refuses a dtype policy object.
