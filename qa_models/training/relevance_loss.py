"""The loss that keeps a fine-tuned cross-encoder's passage ranking close to the initial model's."""

from keras import ops

from qa_models.text.batch import Tensor


def compute_relevance_loss(relevance: Tensor, initial_relevance: Tensor, groups: Tensor) -> Tensor:
    """Returns the smooth L1 distance, averaged over each question's windows, then over questions.

    Args:
        relevance: `[batch]` the relevance logits of the model being trained.
        initial_relevance: `[batch]` those of the initial model, on the same batch.
        groups: `[batch]` equal for the windows of one question; -1 for a padding row.
    """
    errors = ops.abs(relevance - ops.stop_gradient(initial_relevance))
    losses = ops.where(errors < 1, 0.5 * ops.square(errors), errors - 0.5)
    group_sizes = ops.sum(ops.cast(groups[:, None] == groups[None, :], "float32"), axis=1)
    weights = ops.cast(groups >= 0, "float32") / group_sizes
    return ops.sum(losses * weights) / ops.maximum(ops.sum(weights), 1.0)
