"""The similarity matrix of BiDAF and QANet."""

from typing import Any

import keras
from keras import ops

from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class TrilinearSimilarity(keras.Layer):
    """Scores every context word against every question word (Seo et al. 2017).

        S_ij = w . [c_i; q_j; c_i * q_j]
             = c_i . (w_cq * q_j + w_c) + w_q . q_j

    The second form is one matrix product, and never builds a `[context, question, width]` tensor.
    `w` starts as a scaled dot product, so equal words attend to each other from the first step.

    Args:
        sharpness: `w_cq` starts at `sharpness / sqrt(width)`. 1 suits inputs of unit variance.

    Call: `context [batch, n, width]`, `question [batch, m, width]` -> `[batch, n, m]`.
    """

    def __init__(self, sharpness: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sharpness = sharpness

    def build(self, context_shape: tuple) -> None:
        width = context_shape[-1]
        scale = keras.initializers.Constant(self.sharpness * width**-0.5)
        self.context_weight = self.add_weight((width,), "zeros", name="context_weight")
        self.question_weight = self.add_weight((width,), "zeros", name="question_weight")
        self.product_weight = self.add_weight((width,), scale, name="product_weight")

    def call(self, context: Tensor, question: Tensor) -> Tensor:
        # The question is the shorter text, so it takes the element-wise work.
        keys = question * self.product_weight + self.context_weight
        question_term = ops.sum(question * self.question_weight, axis=-1)
        return ops.matmul(context, ops.swapaxes(keys, 1, 2)) + question_term[:, None, :]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sharpness": self.sharpness}
