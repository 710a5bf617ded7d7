"""A text as one vector."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class AttentionPooling(keras.Layer):
    """Additive attention from a trained query, which comes down to the bias b (Wang et al. 2017).

        r = sum_j softmax_j(v . tanh(W u_j + b)) u_j

    Args:
        units: The width of `v`.

    Call: `sequence [batch, m, width]`, `sequence_mask [batch, m]` -> `[batch, width]`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.hidden = keras.layers.Dense(units, "tanh", dtype=self.dtype_policy)
        self.score = keras.layers.Dense(1, use_bias=False, dtype=self.dtype_policy)

    def build(self, sequence_shape: tuple) -> None:
        self.hidden.build(sequence_shape)
        self.score.build((None, None, self.units))

    def call(self, sequence: Tensor, sequence_mask: Tensor) -> Tensor:
        weights = masked_softmax(self.score(self.hidden(sequence))[..., 0], sequence_mask)
        return ops.matmul(weights[:, None, :], sequence)[:, 0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
