"""QANet's output layer."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.no_answer import NoAnswer
from qa_models.text.batch import SpanLogits, Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class QANetHead(keras.Layer):
    """Reads the three passes of the model encoder (Yu et al. 2018).

        start_i = w_s . [M0_i; M1_i] + b_s
        end_i = w_e . [M0_i; M2_i] + b_e

    It takes the question only so that all heads are called alike.

    Call: `context [batch, n, 3 * width]`, which is `[M0; M1; M2]`, `question [batch, m, any]`,
    `context_mask [batch, n]`, `question_mask [batch, m]` -> `SpanLogits`.
    """

    def build(self, context_shape: tuple) -> None:
        if context_shape[-1] % 3:
            raise ValueError(f"context must be three passes joined; got width {context_shape[-1]}")
        self.start, self.end = (
            keras.layers.Dense(
                1,
                kernel_initializer=keras.initializers.VarianceScaling(0.1),
                dtype=self.dtype_policy,
            )
            for _ in range(2)
        )
        self.no_answer = NoAnswer(dtype=self.dtype_policy)
        self.start.build((None, None, context_shape[-1] // 3 * 2))
        self.end.build((None, None, context_shape[-1] // 3 * 2))
        self.no_answer.build(context_shape)

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> SpanLogits:
        first, second, third = ops.split(context, 3, axis=-1)
        start = self.start(ops.concatenate([first, second], axis=-1))[..., 0]
        end = self.end(ops.concatenate([first, third], axis=-1))[..., 0]
        return self.no_answer(context, start, end, context_mask)

    def get_config(self) -> dict[str, Any]:
        # Keras's automatic config refuses a layer that was given a dtype policy object.
        return super().get_config()
