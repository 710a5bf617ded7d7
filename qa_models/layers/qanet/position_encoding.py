"""QANet's position encoding."""

from typing import Any

import keras
import numpy as np
from keras import ops

from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class PositionEncoding(keras.Layer):
    """Adds sinusoids of a word's position t (Vaswani et al. 2017). There are no weights.

        y_{t,2i} = x_{t,2i} + scale * sin(t / 10000^(2i / width))
        y_{t,2i+1} = x_{t,2i+1} + scale * cos(t / 10000^(2i / width))

    Args:
        scale: The sinusoids' amplitude.

    Call: `[batch, n, width]` -> `[batch, n, width]`.
    """

    def __init__(self, scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, inputs: Tensor) -> Tensor:
        width, channels = inputs.shape[-1], np.arange(inputs.shape[-1])
        frequencies = (10000.0 ** (-(channels - channels % 2) / width)).astype("float32")
        phases = (channels % 2 * np.pi / 2).astype("float32")
        # Half precision cannot count far enough.
        positions = ops.cast(ops.arange(ops.shape(inputs)[1]), "float32")
        waves = self.scale * ops.sin(positions[:, None] * frequencies + phases)
        return inputs + ops.cast(waves, inputs.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}
