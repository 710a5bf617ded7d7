"""The highway network that mixes a word's vector with its spelling."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.common.dense import Dense
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class Highway(keras.Layer):
    """A highway network (Srivastava et al. 2015). Each of its layers computes

        t = sigmoid(W_t x + b_t)
        y = t * relu(W_h x + b_h) + (1 - t) * x

    `b_t` starts at -2, so a new network passes most of its input through.

    Args:
        depth: The number of layers.

    Call: `[..., width]` -> `[..., width]`.
    """

    def __init__(self, depth: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.depth = depth

    def build(self, inputs_shape: tuple) -> None:
        width, closed = inputs_shape[-1], keras.initializers.Constant(-2.0)
        self.gates = [
            Dense(width, "sigmoid", bias_initializer=closed, dtype=self.dtype_policy)
            for _ in range(self.depth)
        ]
        self.transforms = [Dense(width, "relu", dtype=self.dtype_policy) for _ in range(self.depth)]
        for layer in [*self.gates, *self.transforms]:
            layer.build(inputs_shape)

    def call(self, inputs: Tensor) -> Tensor:
        for gate, transform in zip(self.gates, self.transforms, strict=True):
            inputs = ops.add(inputs, gate(inputs) * (transform(inputs) - inputs))
        return inputs

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "depth": self.depth}
