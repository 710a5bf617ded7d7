"""The attention that R-NET uses throughout."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels.additive_scores import additive_scores
from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Tensor

# tanh bends most here, which makes tanh(BEND + x) + tanh(BEND - x) fall fastest with x squared.
BEND = 0.66


@keras.saving.register_keras_serializable(package="qa_models")
class AdditiveAttention(keras.Layer):
    """Attention scored by a small network (Bahdanau et al. 2015).

        s_ij = v . tanh(W_q x_i + W_m m_j + b)
        output_i = sum_j softmax_j(s_ij) m_j

    Args:
        units: The width of `v`.
        favour_alike: Whether to start with scores that fall with the distance between `x_i` and
            `m_j`, which must then be equally wide. From random weights, additive attention is
            slow to learn that equal words match. This sets `W_q = -W_m` and pairs each unit
            with its negative, so that only the even part of tanh is left. The kernels are then
            stored `sqrt(width)` times too large, or Adam's first steps would undo that start.

    Call: `queries [batch, n, any]`, `memory [batch, m, width]`, `memory_mask [batch, m]`
    -> `[batch, n, width]`.
    """

    def __init__(self, units: int, favour_alike: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.favour_alike = favour_alike

    def build(self, queries_shape: tuple, memory_shape: tuple) -> None:
        starts: list[Any] = ["glorot_uniform", "glorot_uniform", "zeros", "glorot_uniform"]
        if self.favour_alike:
            if queries_shape[-1] != memory_shape[-1]:
                raise ValueError(
                    "favour_alike needs queries as wide as the memory; "
                    f"got {queries_shape[-1]} and {memory_shape[-1]}"
                )
            starts = self._distance_initializers()
        self.gain = memory_shape[-1] ** -0.5 if self.favour_alike else 1.0
        query, memory, bias, vector = starts
        units = self.units
        self.query_kernel = self.add_weight((queries_shape[-1], units), query, name="query_kernel")
        self.memory_kernel = self.add_weight(
            (memory_shape[-1], units), memory, name="memory_kernel"
        )
        self.bias = self.add_weight((units,), bias, name="bias")
        self.vector = self.add_weight((units,), vector, name="vector")

    def _distance_initializers(self) -> list[Any]:
        draw = keras.initializers.RandomNormal(stddev=1.0)  # One instance repeats its values.

        def paired(shape: tuple, dtype: str) -> Tensor:
            half = draw((shape[0], (shape[1] + 1) // 2), dtype)
            return ops.concatenate([half, -half], axis=1)[:, : shape[1]]

        return [
            lambda shape, dtype: -paired(shape, dtype),
            paired,
            keras.initializers.Constant(BEND),
            keras.initializers.Constant(8 * self.units**-0.5),
        ]

    def project_queries(self, queries: Tensor) -> Tensor:
        """Returns `W_q x`."""
        return ops.matmul(queries, self.query_kernel * self.gain)

    def project_memory(self, memory: Tensor) -> Tensor:
        """Returns the keys `W_m m + b`, which serve any number of queries."""
        return ops.matmul(memory, self.memory_kernel * self.gain) + self.bias

    def score(self, query: Tensor, keys: Tensor) -> Tensor:
        """Returns s, `[batch, m]` in float32, for one projected query `[batch, units]` a row."""
        hidden = ops.cast(ops.tanh(keys + query[:, None, :]), "float32")
        return ops.matmul(hidden, ops.cast(self.vector, "float32")[:, None])[..., 0]

    def call(
        self, queries: Tensor, memory: Tensor, memory_mask: Tensor, training: bool = False
    ) -> Tensor:
        keys = self.project_memory(memory)
        scores = additive_scores(self.project_queries(queries), keys, self.vector, training)
        return ops.matmul(masked_softmax(scores, memory_mask[:, None, :]), memory)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "favour_alike": self.favour_alike}
