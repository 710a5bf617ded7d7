"""Cuts long texts into overlapping windows."""

from typing import NamedTuple

from qa_models.backends import Ragged, Tensor, ops


class Windows(NamedTuple):
    """Windows in the order of the texts. Positions index the texts' words laid end to end.

    A window reads the words `begin:end` and answers for `scored_begin:scored_end`, leaving half of
    each overlap to its neighbour. So exactly one window scores each word, with text on both sides
    of it, and an answer that crosses a border has its start in one window and its end in the next.
    """

    text: Tensor
    begin: Tensor
    end: Tensor
    scored_begin: Tensor
    scored_end: Tensor

    def take(self, rows: Tensor) -> "Windows":
        """The windows with these indices."""
        return Windows(*(ops.gather(field, rows) for field in self))

    def grid(self, width: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Returns `[windows, width]` positions (0 pads), which are words, and which are scored."""
        columns = round_up(ops.reduce_max(self.end - self.begin)) if width is None else width
        positions = self.begin[:, None] + ops.arange(columns)
        mask = positions < self.end[:, None]
        scored = (positions >= self.scored_begin[:, None]) & (positions < self.scored_end[:, None])
        return ops.where(mask, positions, 0), mask, scored


def cut_windows(counts: Ragged, size: Tensor | int, overlap: int) -> Windows:
    """Covers each text with as few windows as possible, of about equal length.

    Args:
        counts: `[texts, (words)]` the number of pieces in each word. An empty text gets no window.
        size: The most pieces in a window, for all texts or for each.
        overlap: The pieces that neighbours share: at least `2 * MAX_PIECES`, and less than `size`.
    """
    borders = ops.pad(ops.cumsum(counts.values), [[1, 0]])  # Before each word, in pieces.
    limits = ops.gather(borders, counts.row_splits)
    totals = limits[1:] - limits[:-1]
    numbers = ops.maximum(_divide_up(totals - overlap, size - overlap), ops.sign(totals))
    strides = _divide_up(totals - overlap, ops.maximum(numbers, 1))

    ranks = ops.make_ragged_range(numbers)
    text, rank = ranks.value_rowids(), ranks.values
    stride, limit = ops.gather(strides, text), ops.gather(limits[1:], text)
    left = ops.gather(limits, text) + rank * stride
    is_last = rank == ops.gather(numbers, text) - 1
    right = ops.where(is_last, limit, ops.minimum(left + stride + overlap, limit))
    return Windows(
        text=text,
        begin=ops.searchsorted(borders, left),
        end=ops.searchsorted(borders, right, side="right") - 1,
        scored_begin=ops.searchsorted(
            borders, ops.where(rank == 0, left, ops.minimum(left + overlap // 2, limit))
        ),
        scored_end=ops.searchsorted(
            borders, ops.where(is_last, limit, ops.minimum(left + stride + overlap // 2, limit))
        ),
    )


def round_up(length: Tensor) -> Tensor:
    """The width of a batch: oneDNN makes code for each new shape, which costs more than padding."""
    step = ops.where(length > 48, 16, ops.where(length > 16, 8, 4))
    return _divide_up(length, step) * step


def _divide_up(numerator: Tensor, denominator: Tensor | int) -> Tensor:
    return -(-numerator // denominator)
