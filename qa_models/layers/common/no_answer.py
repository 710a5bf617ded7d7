"""The last step of a head: the logit that a context holds no answer."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.masking import mask_logits, masked_softmax
from qa_models.text.batch import SpanLogits, Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class NoAnswer(keras.Layer):
    """Judges the likely span, and completes a head's start and end logits as `SpanLogits`.

        no_answer = w . [sum_i softmax_i(start) h_i; sum_i softmax_i(end) h_i] + b

    Call: `states [batch, n, width]`, `start [batch, n]`, `end [batch, n]`, `states_mask [batch, n]`
    -> `SpanLogits` in float32, very low at padding.
    """

    def build(self, states_shape: tuple) -> None:
        small = keras.initializers.VarianceScaling(0.1)
        self.judge = keras.layers.Dense(1, kernel_initializer=small, dtype=self.dtype_policy)
        self.judge.build((None, 2 * states_shape[-1]))

    def call(self, states: Tensor, start: Tensor, end: Tensor, states_mask: Tensor) -> SpanLogits:
        weights = masked_softmax(ops.stack([start, end], axis=1), states_mask[:, None, :])
        expected = ops.reshape(ops.matmul(weights, states), (-1, 2 * states.shape[-1]))
        return SpanLogits(
            start=mask_logits(ops.cast(start, "float32"), states_mask),
            end=mask_logits(ops.cast(end, "float32"), states_mask),
            no_answer=ops.cast(self.judge(expected)[:, 0], "float32"),
        )

    def get_config(self) -> dict[str, Any]:
        # Keras's automatic config refuses a layer that was given a dtype policy object.
        return super().get_config()
