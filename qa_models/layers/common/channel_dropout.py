"""Dropout with one draw for all the words of a text."""

import keras
from keras import ops

from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class ChannelDropout(keras.layers.Dropout):
    """Drops the same channels at every step, as `keras.layers.SpatialDropout1D` does.

    Only the `[batch, 1, width]` factors are drawn and rescaled; the text is multiplied once.

    Args:
        rate: The share of channels dropped in training.

    Call: `[batch, n, width]` -> `[batch, n, width]`.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        batch, _, width = ops.shape(inputs)
        return inputs * super().call(ops.ones((batch, 1, width), inputs.dtype), training=True)
