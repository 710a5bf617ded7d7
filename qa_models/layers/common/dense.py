"""A dense layer that takes no longer on a shape that it has not met before."""

import keras
from keras import ops

from qa_models.layers.kernels.any_shape import matmul
from qa_models.text.batch import Tensor


class Dense(keras.layers.Dense):
    """Keras's layer, as one product of a flat matrix."""

    def call(self, inputs: Tensor) -> Tensor:
        is_flat = len(inputs.shape) == 2
        rows = inputs if is_flat else ops.reshape(inputs, (-1, inputs.shape[-1]))
        rows = matmul(rows, ops.convert_to_tensor(self.kernel, rows.dtype))
        rows = self.activation(ops.add(rows, self.bias) if self.use_bias else rows)
        return rows if is_flat else ops.reshape(rows, (*ops.shape(inputs)[:-1], self.units))

    def halves(self, rows: Tensor) -> list[Tensor]:
        """`split(self(rows), 2, axis=1)`. Splitting the weights instead copies far less."""
        weights = (ops.convert_to_tensor(w, rows.dtype) for w in (self.kernel, self.bias))
        kernels, biases = (ops.split(weight, 2, axis=-1) for weight in weights)
        return [self.activation(matmul(rows, k) + b) for k, b in zip(kernels, biases, strict=True)]
