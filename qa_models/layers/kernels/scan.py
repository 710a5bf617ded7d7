"""The loop under every recurrence."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from qa_models.text.batch import Tensor

Step = Callable[[Any, tuple[Tensor, ...]], tuple[Any, tuple[Tensor, ...]]]


def scan(
    step: Step, state: Any, sequences: tuple[Tensor, ...], reverse: bool = False
) -> tuple[Any, tuple[Tensor, ...]]:
    """Runs `state, outputs = step(state, inputs)` along the first axis of `sequences`.

    Unlike `keras.ops.scan` in TensorFlow, it allows outputs of other shapes than the state's.

    Args:
        step: Takes the state and one slice of each sequence; returns the state and a tuple.
        state: A tensor, or a tuple of tensors.
        sequences: Time-major tensors.
        reverse: Whether to start at the last step. Outputs keep the order of the inputs.

    Returns:
        The last state, and each output stacked over time.
    """
    length = sequences[0].shape[0] or tf.shape(sequences[0])[0]
    # One step, traced only for its shapes; the graph prunes it.
    _, samples = step(state, tuple(sequence[0] for sequence in sequences))
    arrays = tuple(tf.TensorArray(s.dtype, length, element_shape=s.shape) for s in samples)
    inputs = [tf.TensorArray(s.dtype, length).unstack(s) for s in sequences]

    def body(count: Tensor, state: Any, arrays: tuple[Any, ...]) -> tuple[Any, ...]:
        time = length - 1 - count if reverse else count
        after, outputs = step(state, tuple(array.read(time) for array in inputs))
        tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), after, state)
        return (
            count + 1,
            after,
            tuple(a.write(time, o) for a, o in zip(arrays, outputs, strict=True)),
        )

    _, state, arrays = tf.while_loop(
        lambda count, *_: count < length,
        body,
        (0, state, arrays),
        parallel_iterations=1,
        maximum_iterations=length,
    )
    return state, tuple(array.stack() for array in arrays)
