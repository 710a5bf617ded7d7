"""QANet's attention between context and question."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.bidaf.bidaf_attention import BidafAttention
from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class ContextQueryAttention(BidafAttention):
    """`BidafAttention` with a query-to-context vector for each word (Yu et al. 2018).

        S_ij = w . [c_i; q_j; c_i * q_j]
        A = softmax_j(S) Q
        B = softmax_j(S) softmax_i(S)^T C
        output_i = [c_i; a_i; c_i * a_i; c_i * b_i]

    Its `sharpness` and shapes are those of `BidafAttention`.
    """

    def __init__(self, sharpness: float = 1.0, **kwargs: Any) -> None:
        super().__init__(sharpness, joined=True, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_config().items() if name != "joined"}

    def query_to_context(
        self,
        context: Tensor,
        similarity: Tensor,
        to_question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
    ) -> Tensor:
        """Returns B, `[batch, n, width]`, multiplied from the right to avoid an n-by-n matrix."""
        to_context = masked_softmax(ops.swapaxes(similarity, 1, 2), context_mask[:, None, :])
        return ops.matmul(to_question, ops.matmul(to_context, context))
