"""The parts that the classic models share, and the settings that choose between them."""

import dataclasses
from typing import Any

import keras

from qa_models import layers
from qa_models.errors import InputError
from qa_models.models.span_model import ModelConfig, SpanModel
from qa_models.text.batch import WORD_CHARACTERS, Batch, Tensor

# The kinds of encoder, each with the attention sharpness that suits the size of its new outputs.
SHARPNESS = {"gru": 4.0, "cnn": 3.0, "qanet": 1.0}
ATTENTIONS = ("dot_product", "bidaf", "qanet", "rnet")
HEADS = ("softmax", "pointer")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassicConfig(ModelConfig):
    """The settings that all classic models have.

    Attributes:
        characters: Whether a character CNN and a highway network join the word vector.
        character_filters: That CNN's filters of each kernel size.
        character_kernel_sizes: Its kernel sizes.
        match_features: Whether words are told that they occur in the other text.
        encoder: "gru", "cnn" or "qanet". Context and question share it.
        encoder_units: The width of each direction of a "gru" encoder.
        head: "softmax" or "pointer".
        head_units: The head's hidden width.
        dropout: The rate between layers, with one mask for all the words of a text.
        cnn_filters: The filters of each convolution of a "cnn" part.
        cnn_depth: The number of its convolutions.
        batch_norm: Whether it normalises their outputs.
        width: The width of a "qanet" part.
        attention_heads: Its attention heads.
        encoder_blocks: The blocks of a "qanet" encoder, of four convolutions of width 7 each.
        layer_dropout: The stochastic depth of a "qanet" part's last sublayer.
    """

    characters: bool = False
    character_filters: int = 100
    character_kernel_sizes: tuple[int, ...] = (5,)
    match_features: bool = False
    encoder: str = "gru"
    encoder_units: int = 200
    head: str = "softmax"
    head_units: int = 200
    dropout: float = 0.15
    cnn_filters: int = 50
    cnn_depth: int = 6
    batch_norm: bool = False
    width: int = 128
    attention_heads: int = 8
    encoder_blocks: int = 1
    layer_dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        choices = self.choices()
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.name in choices and value not in choices[field.name]:
                _refuse(field.name, f"one of {', '.join(choices[field.name])}", value)
            if field.type is int and value < 1:
                _refuse(field.name, "at least 1", value)
            if field.name.endswith("dropout") and not 0 <= value < 1:
                _refuse(field.name, "at least 0 and below 1", value)
        sizes = self.character_kernel_sizes
        if not sizes or not all(1 <= size <= WORD_CHARACTERS for size in sizes):
            _refuse("character_kernel_sizes", f"sizes from 1 to {WORD_CHARACTERS}", sizes)
        if self.width % self.attention_heads:
            _refuse("attention_heads", f"a divisor of width, {self.width}", self.attention_heads)

    def choices(self) -> dict[str, tuple[str, ...]]:
        """The values allowed in each field that names a part."""
        return {"encoder": tuple(SHARPNESS), "head": HEADS}


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttentionConfig(ClassicConfig):
    """The settings of a model that takes any paper's attention from context to question.

    Attributes:
        attention: "dot_product", "bidaf", "qanet" or "rnet".
        matching_units: The width of "rnet" attention, which reads left to right.
        implementation: How R-NET's layers run: "fused", or "cell", which is slower but calls
            `MatchingCell` and `SelfMatchingCell`, so that an edit to them changes the model.
    """

    attention: str = "dot_product"
    matching_units: int = 150
    implementation: str = "fused"

    def choices(self) -> dict[str, tuple[str, ...]]:
        return {**super().choices(), "attention": ATTENTIONS, "implementation": ("fused", "cell")}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModellerConfig(AttentionConfig):
    """The settings of a model that reads the context again after attention.

    Attributes:
        modeller: "gru", "cnn" or "qanet".
        modeller_units: The width of each direction of a "gru" modeller.
        modeller_blocks: The blocks of a "qanet" modeller, of two convolutions of width 5 each.
    """

    modeller: str = "gru"
    modeller_units: int = 150
    modeller_blocks: int = 7

    def choices(self) -> dict[str, tuple[str, ...]]:
        return {**super().choices(), "modeller": tuple(SHARPNESS)}

    @property
    def modeller_width(self) -> int:
        """The width of the modeller's output."""
        cnn = self.cnn_depth * self.cnn_filters
        return {"gru": 2 * self.modeller_units, "cnn": cnn, "qanet": self.width}[self.modeller]


class ClassicModel(SpanModel):
    """A model that embeds and encodes both texts alike, and ends in a head.

    A subclass adds what lies between `encode` and `head`.
    """

    def __init__(self, config: ClassicConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.embedder = layers.Embedder(
            config.vocabulary_size,
            config.vector_width,
            config.characters,
            config.character_filters,
            config.character_kernel_sizes,
            config.match_features,
            config.dropout,
            dtype=self.dtype_policy,
        )
        self.encoder = self._sequence_layer(
            config.encoder, config.encoder_units, config.encoder_blocks, 4, 7
        )
        self.dropout = layers.ChannelDropout(config.dropout, dtype=self.dtype_policy)
        self.head = self.make_head()

    def encode(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        """The context, `[batch, n, width]`, and the question, `[batch, m, width]`."""
        context, question = (
            self.read(self.encoder, self.embedder(a, b, training=training), a.mask, training)
            for a, b in ((batch.context, batch.question), (batch.question, batch.context))
        )
        return context, question

    def read(self, layer: keras.Layer, sequence: Tensor, mask: Tensor, training: bool) -> Tensor:
        """Applies an encoder or a modeller, then dropout unless it has its own."""
        sequence = layer(sequence, mask, training=training)
        if isinstance(layer, layers.CNNEncoder | layers.QANetEncoder):
            return sequence
        return self.dropout(sequence, training=training)

    def attend(self, context: Tensor, question: Tensor, batch: Batch, training: bool) -> Tensor:
        """Each context word with what it reads of the question: `[batch, n, any]`."""
        if isinstance(self.attention, layers.DotProductAttention):
            return self.attention(context, question, batch.question.mask)
        masks = batch.context.mask, batch.question.mask
        return self.attention(context, question, *masks, training=training)

    def attention_map(self, batch: Batch) -> Tensor:
        """Each context word's attention over the question: `[batch, context, question]`."""
        return self.attention.attention_map(*self.encode(batch), batch.question.mask)

    def make_attention(self) -> keras.Layer:
        """The attention that an `AttentionConfig` names."""
        config, policy = self.config, self.dtype_policy
        if config.attention == "rnet":
            return layers.GatedMatching(config.matching_units, config.implementation, dtype=policy)
        kinds = {"bidaf": layers.BidafAttention, "qanet": layers.ContextQueryAttention}
        kind = kinds.get(config.attention, layers.DotProductAttention)
        return kind(SHARPNESS[config.encoder], dtype=policy)

    def make_head(self) -> keras.Layer:
        """The head that the config names."""
        head = layers.AnswerPointer if self.config.head == "pointer" else layers.SoftmaxHead
        return head(self.config.head_units, dtype=self.dtype_policy)

    def make_modeller(self) -> keras.Layer:
        """The modeller that a `ModellerConfig` names."""
        config = self.config
        return self._sequence_layer(
            config.modeller, config.modeller_units, config.modeller_blocks, 2, 5
        )

    def _sequence_layer(
        self, kind: str, units: int, blocks: int, convolutions: int, kernel_size: int
    ) -> keras.Layer:
        config, policy = self.config, self.dtype_policy
        if kind == "gru":
            return layers.BiGRU(units, dtype=policy)
        if kind == "cnn":
            return layers.CNNEncoder(
                config.cnn_filters,
                config.cnn_depth,
                config.dropout,
                config.batch_norm,
                dtype=policy,
            )
        return layers.QANetEncoder(
            config.width,
            blocks,
            convolutions,
            kernel_size,
            config.attention_heads,
            config.dropout,
            config.layer_dropout,
            dtype=policy,
        )


def _refuse(name: str, expected: str, value: object) -> None:
    raise InputError(f"{name} must be {expected}. Received: {name}={value!r}.")
