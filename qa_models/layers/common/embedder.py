"""The input layer of the classic models."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.common.character_cnn import CharacterCNN
from qa_models.layers.common.highway import Highway
from qa_models.layers.common.match_features import MatchFeatures
from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.text.batch import WORD_CHARACTERS, Tensor, Words

# A few flags would otherwise be lost beside hundreds of numbers of unit size.
FEATURE_SCALE = 4.0


@keras.saving.register_keras_serializable(package="qa_models")
class Embedder(keras.Layer):
    """A word's frozen vector, with its spelling and its match features if they are asked for.

        x = dropout(vector / rms(vector))
        x = highway([x; dropout(character_cnn(word))])          with `characters`
        x = [x; 4 * match_features(word, other text)]           with `match_features`

    Dividing by the root mean square gives every table the scale that later layers start from.

    Args:
        size: The number of rows in the word table.
        width: The width of a row.
        characters: Whether to add a `CharacterCNN` and a two-layer `Highway`.
        character_filters: The filters of each kernel size.
        character_kernel_sizes: The kernel sizes.
        match_features: Whether to append `MatchFeatures`.
        dropout: The share of channels dropped in training.

    Call: `words` and `other`, the `Words` of the text and of its counterpart
    -> `[batch, words, width]`, wider by the parts added.
    """

    def __init__(
        self,
        size: int,
        width: int,
        characters: bool = False,
        character_filters: int = 100,
        character_kernel_sizes: Sequence[int] = (5,),
        match_features: bool = False,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.characters = characters
        self.character_filters = character_filters
        self.character_kernel_sizes = tuple(character_kernel_sizes)
        self.match_features = match_features
        self.embedding = WordEmbedding(size, width, dtype=policy)
        self.dropout = ChannelDropout(dropout, dtype=policy)
        if characters:
            self.spelling = CharacterCNN(character_filters, character_kernel_sizes, dtype=policy)
            self.highway = Highway(dtype=policy)
        if match_features:
            self.features = MatchFeatures(dtype=policy)

    def build(self, words_shape: Any) -> None:
        if self.characters:
            spelled = self.spelling.filters * len(self.spelling.kernel_sizes)
            self.spelling.build((None, None, WORD_CHARACTERS))
            self.highway.build((None, None, self.embedding.width + spelled))

    def call(self, words: Words, other: Words, training: bool = False) -> Tensor:
        vectors = ops.cast(self.embedding(words), "float32")
        vectors *= ops.rsqrt(ops.mean(vectors * vectors, axis=-1, keepdims=True) + 1e-6)
        vectors = self.dropout(vectors, training=training)
        if self.characters:
            spelled = self.dropout(self.spelling(words.characters), training=training)
            vectors = self.highway(ops.concatenate([vectors, spelled], axis=-1))
        if self.match_features:
            features = FEATURE_SCALE * self.features(words, other)
            vectors = ops.concatenate([vectors, features], axis=-1)
        return vectors

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "size": self.embedding.size,
            "width": self.embedding.width,
            "characters": self.characters,
            "character_filters": self.character_filters,
            "character_kernel_sizes": self.character_kernel_sizes,
            "match_features": self.match_features,
            "dropout": self.dropout.rate,
        }
