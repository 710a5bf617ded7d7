"""What a word has in common with the other text, and what it looks like."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.masking import zero_padding
from qa_models.text.batch import SHAPES, Tensor, Words


@keras.saving.register_keras_serializable(package="qa_models")
class MatchFeatures(keras.Layer):
    """Ten numbers for each word, after DrQA (Chen et al., 2017).

    Three say whether the word occurs in the other text: as written, lower-cased and stemmed. One
    is the logarithm of its count in its own text. Six are the flags of `text.batch.SHAPES`.

    Call arguments:
        words: The `Words` to describe.
        other: The question for a context, or the context for a question.

    Returns:
        `[batch, words, 10]`, zero at padding.
    """

    width = 4 + len(SHAPES)

    def call(self, words: Words, other: Words) -> Tensor:
        keys = ops.unstack(words.keys, 3, axis=-1)
        # No key is negative, so padding matches nothing.
        other_keys = ops.unstack(ops.where(other.mask[..., None], other.keys, -1), 3, axis=-1)
        matches = [
            ops.any(mine[:, :, None] == theirs[:, None, :], axis=-1)
            for mine, theirs in zip(keys, other_keys, strict=True)
        ]
        repeats = keys[1][:, :, None] == ops.where(words.mask, keys[1], -1)[:, None, :]
        count = ops.maximum(ops.sum(ops.cast(repeats, "float32"), axis=-1), 1.0)
        shapes = [ops.bitwise_and(words.shapes, 2**bit) > 0 for bit in range(len(SHAPES))]
        features = [ops.cast(f, self.compute_dtype) for f in (*matches, ops.log(count), *shapes)]
        return zero_padding(ops.stack(features, axis=-1), words.mask)

    def get_config(self) -> dict[str, Any]:
        return super().get_config()  # Keras's automatic config refuses a dtype policy object.
