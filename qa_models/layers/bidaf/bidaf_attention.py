"""BiDAF's attention flow layer."""

from typing import Any, NamedTuple

import keras
from keras import ops

from qa_models.layers.bidaf.trilinear_similarity import TrilinearSimilarity
from qa_models.layers.masking import mask_logits, masked_softmax
from qa_models.text.batch import Tensor


class Blend(NamedTuple):
    """The output of `BidafAttention`, as the factors that make it up."""

    context: Tensor  # [batch, n, width] c
    question: Tensor  # [batch, m, width] q
    weights: Tensor  # [batch, n, m] softmax_j(S)
    summary: Tensor  # [batch, 1, width] c'

    def joined(self) -> Tensor:
        """Returns `[c; a; c * a; c * c']`."""
        context, attended = self.context, ops.matmul(self.weights, self.question)
        return ops.concatenate([context, attended, context * attended, context * self.summary], -1)


@keras.saving.register_keras_serializable(package="qa_models")
class BidafAttention(keras.Layer):
    """Attention from context to question and back (Seo et al. 2017).

        S_ij = w . [c_i; q_j; c_i * q_j]
        a_i = sum_j softmax_j(S_ij) q_j                 context to query
        c' = sum_i softmax_i(max_j S_ij) c_i            query to context
        output_i = [c_i; a_i; c_i * a_i; c_i * c']

    Args:
        sharpness: How peaked the attention starts; see `TrilinearSimilarity`.
        joined: If false, the output is a `Blend`, which `BlendBiGRU` reads faster.

    Call: `context [batch, n, width]`, `question [batch, m, width]`, `context_mask [batch, n]`,
    `question_mask [batch, m]` -> `[batch, n, 4 * width]`.
    """

    def __init__(self, sharpness: float = 1.0, joined: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sharpness = sharpness
        self.joined = joined
        self.similarity = TrilinearSimilarity(sharpness, dtype=self.dtype_policy)

    def build(self, context_shape: tuple) -> None:
        self.similarity.build(context_shape)

    def attention_map(self, context: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        """Returns the context-to-query weights, `[batch, n, m]`."""
        return masked_softmax(self.similarity(context, question), question_mask[:, None, :])

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> Tensor:
        similarity = self.similarity(context, question)  # [batch, n, m]
        to_question = masked_softmax(similarity, question_mask[:, None, :])
        summary = self.query_to_context(
            context, similarity, to_question, context_mask, question_mask
        )
        blend = Blend(context, question, to_question, summary)
        return blend.joined() if self.joined else blend

    def query_to_context(
        self,
        context: Tensor,
        similarity: Tensor,
        to_question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
    ) -> Tensor:
        """Returns c', `[batch, 1, width]`."""
        best = ops.max(mask_logits(similarity, question_mask[:, None, :]), axis=-1)
        return ops.matmul(masked_softmax(best, context_mask)[:, None, :], context)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sharpness": self.sharpness, "joined": self.joined}
