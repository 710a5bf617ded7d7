"""The baseline's attention."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class DotProductAttention(keras.Layer):
    """Each context word attends over the question. There are no weights.

        alpha_i = softmax_j(scale * c_i . q_j)
        a_i = sum_j alpha_ij q_j
        output_i = [c_i; a_i]

    Args:
        sharpness: `scale` is `sharpness / sqrt(width)`. 1 suits inputs of unit variance.

    Call: `context [batch, n, width]`, `question [batch, m, width]`, `question_mask [batch, m]`
    -> `[batch, n, 2 * width]`.
    """

    def __init__(self, sharpness: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sharpness = sharpness

    def attention_map(self, context: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        """Returns alpha, `[batch, n, m]`."""
        keys = question * (self.sharpness * question.shape[-1] ** -0.5)
        scores = ops.matmul(context, ops.swapaxes(keys, 1, 2))
        return masked_softmax(scores, question_mask[:, None, :])

    def call(self, context: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        attended = ops.matmul(self.attention_map(context, question, question_mask), question)
        return ops.concatenate([context, attended], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sharpness": self.sharpness}
