"""Packs a question and a context into one token sequence, as BERT and RoBERTa read them."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.text.batch import Batch, Words


class PackedSequences(NamedTuple):
    """Sequences that are padded on the right.

    Attributes:
        token_ids: `[batch, tokens]` vocabulary ids.
        segment_ids: `[batch, tokens]` 0 before the context, and 1 from its first token on.
        padding_mask: `[batch, tokens]` 1 for a token, and 0 for padding.
        context_offsets: `[batch, 1]` the index of the context's first token.
    """

    token_ids: Tensor
    segment_ids: Tensor
    padding_mask: Tensor
    context_offsets: Tensor


class SequenceFormat(NamedTuple):
    """The sequence `[CLS] question [SEP]... context [SEP]`.

    Attributes:
        cls_id: The id of the first token.
        sep_id: The id of a separator.
        separator_count: The number of separators between the question and the context.
        max_length: The maximum number of tokens in a sequence.
    """

    cls_id: int
    sep_id: int
    separator_count: int
    max_length: int

    @property
    def special_token_count(self) -> int:
        """The number of tokens that belong to neither the question nor the context."""
        return 2 + self.separator_count

    def get_max_question_pieces(self, overlap: int) -> int:
        """Returns the question length that leaves room for a window of twice `overlap` pieces."""
        return self.max_length - self.special_token_count - 2 * overlap

    def get_window_size(self, max_window_size: int, question_pieces: Tensor) -> Tensor:
        """Returns the number of context pieces that fit beside questions of these lengths."""
        capacity = self.max_length - self.special_token_count
        return ops.minimum(max_window_size, capacity - question_pieces)

    def pack(self, batch: Batch) -> PackedSequences:
        """Returns one sequence for each row of `batch`, with no padding between its parts."""
        question, context = batch.question.pieces, batch.context.pieces
        question_lengths = _count_pieces(batch.question)
        offsets = question_lengths + self.special_token_count - 1
        lengths = offsets + _count_pieces(batch.context) + 1
        if question.shape[1] is None or context.shape[1] is None:
            width = ops.reduce_max(lengths)
        else:  # XLA requires a static width.
            width = question.shape[1] + context.shape[1] + self.special_token_count
            width = min(width, self.max_length)
        indices = ops.arange(width)[None, :] + ops.zeros_like(offsets)  # [batch, tokens]

        in_context = indices >= offsets
        is_separator = ((indices > question_lengths) & ~in_context) | (indices == lengths - 1)
        sources = ops.where(in_context, indices - offsets + ops.shape(question)[1], indices - 1)
        sources = ops.where((indices > 0) & (indices < lengths) & ~is_separator, sources, 0)
        token_ids = ops.gather(ops.concat([question, context], axis=1), sources, batch_dims=1)
        token_ids = ops.where(is_separator, self.sep_id, token_ids)
        return PackedSequences(
            token_ids=ops.where(indices == 0, self.cls_id, token_ids),
            segment_ids=ops.cast(in_context, ops.int32),
            padding_mask=ops.cast(indices < lengths, ops.int32),
            context_offsets=offsets,
        )


def find_piece_ranges(words: Words) -> tuple[Tensor, Tensor]:
    """Returns `[batch, words]` the index of each word's first piece and of its last; 0 pads."""
    word_indices = ops.arange(ops.shape(words.mask)[1])
    is_member = words.word_ids[:, None, :] == word_indices[None, :, None]
    counts = ops.reduce_sum(ops.cast(is_member, ops.int32), axis=2)
    ends = ops.cumsum(counts, axis=1)
    return ops.where(words.mask, ends - counts, 0), ops.where(words.mask, ends - 1, 0)


def _count_pieces(words: Words) -> Tensor:
    return ops.reduce_sum(ops.cast(words.word_ids >= 0, ops.int32), axis=1, keepdims=True)
