"""A moving average of the weights, which is what gets scored and saved."""

from collections.abc import Container, Sequence

import tensorflow as tf


class EMA:
    """An exponential moving average whose decay warms up.

        average += (1 - d) * (weight - average),  d = min(decay, (1 + step) / (10 + step))

    With a fixed decay, as in Keras's `use_ema`, a short run's average is mostly its random
    start. With the warm-up it covers about the last tenth of the steps so far.
    """

    def __init__(self, weights: Sequence[tf.Variable], decay: float) -> None:
        self._weights = list(weights)
        self._decay = decay
        self.variables = [tf.Variable(weight.numpy(), trainable=False) for weight in weights]

    def update(self, step: tf.Tensor, frozen: Container[int] = ()) -> None:
        """Moves the average towards the weights, after the step with this number (from 0).

        Those at the indices in `frozen` never change, and may be most of a model.
        """
        step = tf.cast(step, tf.float32)
        rate = 1.0 - tf.minimum(self._decay, (1.0 + step) / (10.0 + step))
        for index, (average, weight) in enumerate(zip(self.variables, self._weights, strict=True)):
            if index not in frozen:
                average.assign_add(rate * (weight - average))
