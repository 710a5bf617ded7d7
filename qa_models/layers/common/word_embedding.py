"""Word vectors from a frozen table of word pieces."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels.pooling import sum_over_root
from qa_models.text.batch import Tensor, Words


@keras.saving.register_keras_serializable(package="qa_models")
class WordEmbedding(keras.Layer):
    """A word's vector is the sum of its pieces' vectors over the root of their number.

    The root keeps the variance the same for long and short words. The table is not trained: assign
    pretrained vectors to `table`, as `qa_models.models.build` does.

    Args:
        size: The number of rows in the table.
        width: The width of a vector.

    Call arguments:
        words: `Words`.

    Returns:
        `[batch, words, width]`, zero at padding.
    """

    def __init__(self, size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.width = width
        self.table = self.add_weight(
            shape=(size, width), initializer="zeros", trainable=False, autocast=False, name="table"
        )
        self.built = True

    def call(self, words: Words) -> Tensor:
        batch, length = ops.shape(words.mask)
        rows = ops.arange(batch, dtype="int32")[:, None] * length
        segments = ops.reshape(ops.where(words.word_ids >= 0, rows + words.word_ids, -1), [-1])
        pieces = ops.reshape(words.pieces, [-1])
        scaled = sum_over_root(self.table, pieces, segments, batch * length)
        return ops.cast(ops.reshape(scaled, (batch, length, self.width)), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "width": self.width}
