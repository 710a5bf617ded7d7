"""Runs a BiGRU over a few rows with XLA, for the latency of a single question.

With so little work in a step, TensorFlow's loop spends its time dispatching ops. XLA's does not,
but it compiles anew for each shape, so the steps are padded to one length and the loop stops early.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from qa_models.layers.kernels.gru_loop import gru_loop, gru_step

MOST_ROWS = 8
_MOST_STEPS = 448

Direction = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # The arguments of `gru_loop`.
_allowed: contextvars.ContextVar[tf.Tensor | None] = contextvars.ContextVar("xla", default=None)


@contextlib.contextmanager
def allow_xla(when: tf.Tensor) -> Iterator[None]:
    """Lets what is traced inside use XLA, in the calls for which the scalar `when` is true.

    XLA has no gradient here, and is off in TF Serving.
    """
    token = _allowed.set(when)
    try:
        yield
    finally:
        _allowed.reset(token)


def is_allowed() -> bool:
    """Whether a graph is being traced inside `allow_xla`."""
    return _allowed.get() is not None and not tf.executing_eagerly()


def both_directions(ahead: Direction, behind: Direction) -> tuple[tf.Tensor, tf.Tensor]:
    """`gru_loop(*ahead)` and `gru_loop(*behind, reverse=True)`."""
    return _traced(ahead[1].shape[0], ahead[1].dtype)(ahead, behind, _allowed.get())


@functools.cache
def _traced(units: int, dtype: tf.DType) -> Callable:
    shapes = ([None, None, 3 * units], [units, 3 * units], [1, 3 * units])
    direction = tuple(tf.TensorSpec(shape, dtype) for shape in shapes)
    signature = [direction, direction, tf.TensorSpec([], tf.bool)]
    return tf.function(_choose, input_signature=signature, autograph=False)


def _choose(ahead: Direction, behind: Direction, allowed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    steps, rows, _ = tf.unstack(tf.shape(ahead[0]))

    def compiled() -> tuple[tf.Tensor, tf.Tensor]:
        # Padding the first axis of a matrix is one copy; a third axis would slow it down.
        padding = [[0, (_MOST_STEPS - steps) * rows], [0, 0]]
        flat = (tf.reshape(side[0], [-1, side[0].shape[2]]) for side in (ahead, behind))
        inputs = [tf.pad(matrix, padding) for matrix in flat]
        forward, backward = _loop(inputs, ahead[1:], behind[1:], steps)
        return forward[:steps], backward[:steps]

    return tf.cond(
        allowed & (rows <= MOST_ROWS) & (steps <= _MOST_STEPS),
        compiled,
        lambda: (gru_loop(*ahead), gru_loop(*behind, reverse=True)),
    )


@tf.function(jit_compile=True, autograph=False)
def _loop(inputs: list, ahead: tuple, behind: tuple, steps: tf.Tensor) -> list[tf.Tensor]:
    """Each direction's `[_MOST_STEPS, rows, units]` states, of which the first `steps` are real."""
    kernel, bias = (tf.stack(pair) for pair in zip(ahead, behind, strict=True))
    inputs = [tf.reshape(matrix, [_MOST_STEPS, -1, kernel.shape[2]]) for matrix in inputs]

    def step(time: tf.Tensor, state: tf.Tensor, forward: Any, backward: Any) -> tuple:
        back = steps - 1 - time
        both = tf.stack([tf.gather(inputs[0], time), tf.gather(inputs[1], back)])
        state = gru_step(state, both, kernel, bias)
        return time + 1, state, forward.write(time, state[0]), backward.write(back, state[1])

    zero = tf.zeros([2, tf.shape(inputs[0])[1], kernel.shape[1]], kernel.dtype)
    arrays = (tf.TensorArray(zero.dtype, _MOST_STEPS).write(0, side) for side in tf.unstack(zero))
    _, _, *states = tf.while_loop(lambda time, *_: time < steps, step, (0, zero, *arrays))
    return [array.stack() for array in states]
