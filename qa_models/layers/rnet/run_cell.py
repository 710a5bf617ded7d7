"""Runs one of R-NET's cells over a text, a word at a time."""

import keras
from keras import ops

from qa_models.layers.kernels.scan import scan
from qa_models.layers.masking import zero_padding
from qa_models.text.batch import Tensor


def run_cell(
    cell: keras.Layer, sequence: Tensor, mask: Tensor, state: list[Tensor], reverse: bool = False
) -> Tensor:
    """What `keras.layers.RNN(cell)` gives from `state`: `[batch, n, units]`, zero at padding."""

    def step(state: tuple, inputs: tuple[Tensor, ...]) -> tuple[tuple, tuple[Tensor]]:
        word, is_word = inputs
        output, after = cell(word, list(state))
        kept = (
            old if new is old else ops.where(is_word[:, None], new, old)
            for new, old in zip(after, state, strict=True)
        )
        return tuple(kept), (output,)

    by_time = ops.swapaxes(sequence, 0, 1), ops.swapaxes(mask, 0, 1)
    _, (outputs,) = scan(step, tuple(state), by_time, reverse)
    return zero_padding(ops.swapaxes(outputs, 0, 1), mask)
