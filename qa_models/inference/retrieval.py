"""Picks the promising parts of a long text by BM25, so that the model reads only those."""

from collections.abc import Callable

from qa_models.backends import Ragged, Tensor, ops
from qa_models.inference.passages import Passages, best_within

READ_WORDS = 12_288  # For each question. A shorter text is read whole.
EVERYTHING = 2**31 - 1
_CHUNK = 64  # A block is two chunks, and is read with one more on either side.
# Common in questions and rare in texts, so BM25 would take them for the most telling words.
ASKING = r"(?i) ?(\?|wh(at|ich|o|om|ose|en|ere|y)|how|do|does|did|many|much|name|type|kind)"
_SATURATION = 0.9  # BM25's k1. Blocks are of one length, so b plays no part.


def retrieve(passages: Passages, terms: Callable[[Tensor], Tensor], budget: Tensor) -> Tensor:
    """Flat flags for at most about `budget` words a question.

    Args:
        passages: The whole texts.
        terms: Gives each word of a string vector a number below 2**31 that stands for its stem.
        budget: A question with no more words than this keeps them all.
    """
    count, lengths = passages.questions.nrows(), passages.ids.row_lengths()
    is_long = ops.unsorted_segment_sum(lengths, passages.question_index, count) > budget

    def select() -> Tensor:
        chunks = ops.make_ragged_range(-(-lengths // _CHUNK))
        chunk_rows, rows = chunks.value_rowids(), passages.ids.value_rowids()
        in_row = ops.arange(ops.size(rows)) - ops.gather(passages.ids.row_splits, rows)
        word_chunks = ops.gather(chunks.row_splits, rows) + in_row // _CHUNK
        question_index = ops.gather(passages.question_index, chunk_rows)

        def neighbour(offset: int) -> Tensor:
            """The chunk `offset` further on, or the nearest one in the same text."""
            return ops.clip(
                ops.arange(ops.size(chunk_rows)) + offset,
                ops.gather(chunks.row_starts(), chunk_rows),
                ops.gather(chunks.row_limits(), chunk_rows) - 1,
            )

        scores = _bm25(
            passages, terms(passages.distinct), word_chunks, neighbour(-1), question_index
        )
        cost = ops.minimum(ops.gather(lengths, chunk_rows), 4 * _CHUNK)
        chosen = best_within(budget, scores, cost, question_index) | ~ops.gather(
            is_long, question_index
        )
        around = [ops.gather(chosen, neighbour(offset)) for offset in (-2, -1, 0, 1)]
        return ops.gather(ops.reduce_any(around, axis=0), word_chunks)

    return ops.cond(
        ops.reduce_any(is_long), select, lambda: ops.ones_like(passages.ids.values, ops.boolean)
    )


def _bm25(
    passages: Passages,
    terms: Tensor,
    word_chunks: Tensor,
    previous: Tensor,
    question_index: Tensor,
) -> Tensor:
    """The score of the block that begins at each chunk, for its own question."""

    def keys(ids: Ragged, rows: Tensor) -> Tensor:
        return ops.cast(rows, ops.int64) * 2**31 + ops.gather(terms, ids.values)

    wanted = keys(passages.questions, passages.questions.value_rowids())
    asked = ops.gather(passages.distinct, passages.questions.values)
    wanted = ops.gather(wanted, ops.find_nonzero(~ops.match_regex(asked, ASKING)))
    wanted = ops.sort(ops.unique(wanted)[0])
    present = keys(passages.ids, passages.word_question_index())
    slots = ops.searchsorted(wanted, present)
    hits = ops.find_nonzero(
        ops.gather(ops.pad(wanted, [[0, 1]], constant_values=-1), slots) == present
    )

    # A hit counts for the block that begins at its chunk and for the one before, if there is one.
    own, slots = ops.gather(word_chunks, hits), ops.gather(slots, hits)
    second = ops.find_nonzero(ops.gather(previous, own) != own)
    blocks = ops.concat([own, ops.gather(own, second) - 1], axis=0)
    slots = ops.concat([slots, ops.gather(slots, second)], axis=0)
    pairs, _, counts = ops.unique_with_counts(
        ops.cast(blocks, ops.int64) * 2**31 + ops.cast(slots, ops.int64)
    )
    blocks, slots, counts = pairs // 2**31, pairs % 2**31, ops.cast(counts, ops.float32)

    holding = ops.unsorted_segment_sum(ops.ones_like(counts), slots, ops.size(wanted))
    totals = ops.segment_sum(ops.ones_like(question_index, ops.float32), question_index)
    total = ops.gather(totals, ops.gather(question_index, blocks))
    idf = ops.log((total + 1) / (ops.gather(holding, slots) + 0.5))
    gains = idf * counts / (counts + _SATURATION)
    return ops.unsorted_segment_sum(gains, blocks, ops.size(question_index))
