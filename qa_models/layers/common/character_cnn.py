"""A word's vector from its spelling."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor

BYTES = 256


@keras.saving.register_keras_serializable(package="qa_models")
class CharacterCNN(keras.Layer):
    """Kim's (2014) convolution over a word's characters, max-pooled.

        y = max_t relu(W [e_t; ...; e_{t+k-1}] + b)

    `e_t` is the trained embedding of the word's t-th UTF-8 byte. Every word is padded to the same
    length with byte 0, whose embedding marks where the word ends.

    Args:
        filters: The number of filters of each kernel size.
        kernel_sizes: Each k. Their outputs are concatenated.
        embedding_width: The width of `e`.

    Call: integers `[batch, words, characters]` -> `[batch, words, filters * len(kernel_sizes)]`.
    """

    def __init__(
        self,
        filters: int = 100,
        kernel_sizes: Sequence[int] = (5,),
        embedding_width: int = 20,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_sizes = tuple(kernel_sizes)
        self.embedding_width = embedding_width
        self.convolutions = [
            keras.layers.Conv1D(filters, size, dtype=self.dtype_policy) for size in kernel_sizes
        ]

    def build(self, characters_shape: tuple) -> None:
        length = characters_shape[-1]
        if not self.kernel_sizes or max(self.kernel_sizes) > length:
            raise ValueError(
                f"kernel_sizes must be one or more sizes up to {length}; got {self.kernel_sizes}"
            )
        self.embeddings = self.add_weight(
            shape=(BYTES, self.embedding_width),
            initializer=keras.initializers.RandomNormal(stddev=0.3),
            name="embeddings",
        )
        for convolution in self.convolutions:
            convolution.build((None, length, self.embedding_width))

    def call(self, characters: Tensor) -> Tensor:
        batch, words, length = ops.shape(characters)
        embedded = self._embed(ops.reshape(ops.cast(characters, "int32"), (-1, length)))
        pooled = [ops.max(convolution(embedded), axis=1) for convolution in self.convolutions]
        # ReLU and the maximum commute, and there is less to rectify after pooling.
        spelled = ops.relu(ops.concatenate(pooled, axis=-1))
        return ops.reshape(spelled, (batch, words, spelled.shape[-1]))

    def _embed(self, characters: Tensor) -> Tensor:
        if not device.under_xla():
            return ops.take(self.embeddings, characters, axis=0)
        # A lookup's gradient is a scatter into a few rows, which an accelerator serialises.
        return ops.matmul(ops.one_hot(characters, BYTES, dtype=self.compute_dtype), self.embeddings)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "kernel_sizes": self.kernel_sizes,
            "embedding_width": self.embedding_width,
        }
