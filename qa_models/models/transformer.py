"""A pretrained keras-nlp encoder under a span head."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import keras
from keras import ops

from qa_models.errors import InputError
from qa_models.hub.backbones import load_backbone
from qa_models.layers.kernels import device, packed_backbone
from qa_models.layers.kernels.packed_backbone import Product
from qa_models.layers.masking import mask_logits
from qa_models.layers.walk import children, walk
from qa_models.models.span_model import ModelConfig, SpanModel
from qa_models.text.batch import Batch, SpanLogits, Tensor
from qa_models.text.packing import SequenceFormat, find_piece_ranges
from qa_models.text.vocabulary import Vocabulary

FAMILIES = ("BertBackbone", "DistilBertBackbone", "RobertaBackbone")
_SIZES = ("num_layers", "num_heads", "hidden_dim", "intermediate_dim", "max_sequence_length")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TransformerConfig(ModelConfig):
    """Settings of `Transformer`.

    Attributes:
        backbone: The BERT, DistilBERT, RoBERTa or XLM-RoBERTa that a new model starts from: a hub
            name, a keras-nlp preset or a folder.
        dropout: The rate inside the backbone.
        freeze_words: Whether the table of token vectors stays as it is. That makes a multilingual
            backbone, which is mostly that table, much faster to train.
        has_relevance_head: Whether the model also has a cross-encoder's head, which scores how
            relevant a context is to its question.

    The other fields describe that backbone, so that a saved model loads without it.
    `Transformer.from_backbone` fills them in. `separators` stand between question and context, and
    `epsilon` is layer normalisation's. None is what the keras-nlp class has.
    """

    backbone: str = "hf://sentence-transformers/all-MiniLM-L6-v2"
    dropout: float = 0.1
    freeze_words: bool = False
    family: str = "BertBackbone"
    num_layers: int = 6
    num_heads: int = 12
    hidden_dim: int = 384
    intermediate_dim: int = 1536
    max_sequence_length: int = 512
    cls_id: int = 101
    sep_id: int = 102
    separators: int = 1
    epsilon: float | None = None
    exact_gelu: bool | None = None
    has_relevance_head: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family not in FAMILIES:
            raise InputError(f"The backbone must be one of {FAMILIES}. Received: {self.family}.")

    @property
    def sequence_format(self) -> SequenceFormat:
        """How a question and a context are packed into one sequence."""
        return SequenceFormat(self.cls_id, self.sep_id, self.separators, self.max_sequence_length)

    @property
    def max_question_pieces(self) -> int:
        return self.sequence_format.get_max_question_pieces(self.overlap)

    def window_beside(self, question_pieces: Tensor) -> Tensor:
        return self.sequence_format.get_window_size(self.window, question_pieces)


class Transformer(SpanModel):
    """BERT's reader (Devlin et al., 2019), with words in and word logits out.

    A word's start logit is its first piece's, and its end logit is its last piece's. With
    `config.has_relevance_head`, the first token's last state h also gives a relevance logit
    (Nogueira and Cho, 2019):

        relevance = relevance_output(relevance_pooler(h)) = w . tanh(W h + b) + c
    """

    config_class = TransformerConfig

    def __init__(self, config: TransformerConfig, backbone: Any = None, **kwargs: Any) -> None:
        import keras_nlp

        super().__init__(config, **kwargs)
        self.backbone = backbone or getattr(keras_nlp.models, config.family)(
            vocabulary_size=config.vocabulary_size,
            dropout=config.dropout,
            dtype=self.dtype_policy,
            **{size: getattr(config, size) for size in _SIZES},
        )
        if config.family == "BertBackbone":
            self.backbone.pooled_dense.trainable = False  # Its output is not used.
        self.backbone.token_embedding.trainable = not config.freeze_words
        _adjust(self.backbone, config)
        small = keras.initializers.TruncatedNormal(stddev=0.02)
        self.span = keras.layers.Dense(2, kernel_initializer=small, dtype="float32")
        self.no_answer = keras.layers.Dense(1, kernel_initializer="zeros", dtype="float32")
        if config.has_relevance_head:
            self.relevance_pooler = keras.layers.Dense(config.hidden_dim, "tanh", dtype="float32")
            self.relevance_output = keras.layers.Dense(1, dtype="float32")
            for layer in (self.relevance_pooler, self.relevance_output):  # `call` skips them.
                layer.build((None, config.hidden_dim))

    @classmethod
    def from_backbone(cls, config: TransformerConfig, **kwargs: Any) -> tuple[Self, Vocabulary]:
        """A model with the weights of `config.backbone` and an untrained head."""
        dtype = {"dtype": kwargs["dtype"]} if "dtype" in kwargs else {}
        backbone, vocabulary, settings = load_backbone(
            config.backbone, dropout=config.dropout, **dtype
        )
        cls_token, sep_token = (
            ("[CLS]", "[SEP]") if "[CLS]" in vocabulary.tokens else ("<s>", "</s>")
        )
        config = dataclasses.replace(
            config,
            **settings,
            family=type(backbone).__name__,
            vocabulary_size=backbone.vocabulary_size,
            cls_id=vocabulary.tokens.index(cls_token),
            sep_id=vocabulary.tokens.index(sep_token),
            **{size: getattr(backbone, size) for size in _SIZES},
        )
        model = cls(config, backbone, **kwargs)
        model.build()
        return model, vocabulary

    def call(
        self, batch: Batch, training: bool = False, dense: Product | None = None
    ) -> SpanLogits:
        inputs, offset = self.pack(batch)
        states = self.encode(inputs, training, dense)  # [batch, pieces, hidden]
        return self._compute_span_logits(batch, states, offset)

    def compute_spans_and_relevance(
        self, batch: Batch, training: bool = False, dense: Product | None = None
    ) -> tuple[SpanLogits, Tensor]:
        """Returns the output of `call` and `[batch]` relevance logits, from one forward pass."""
        if not self.config.has_relevance_head:
            raise InputError("Relevance logits require a model with has_relevance_head=True.")
        inputs, offset = self.pack(batch)
        states = self.encode(inputs, training, dense)
        relevance = self.relevance_output(self.relevance_pooler(states[:, 0]))[:, 0]
        return self._compute_span_logits(batch, states, offset), relevance

    def _compute_span_logits(self, batch: Batch, states: Tensor, offset: Tensor) -> SpanLogits:
        starts, ends = ops.unstack(self.span(states), 2, axis=-1)
        first, last = find_piece_ranges(batch.context)
        mask = batch.context.mask
        return SpanLogits(
            start=mask_logits(ops.take_along_axis(starts, offset + first, axis=1), mask),
            end=mask_logits(ops.take_along_axis(ends, offset + last, axis=1), mask),
            no_answer=self.no_answer(states[:, 0])[:, 0],
        )

    def quantised(self, sample: Batch) -> Callable[..., SpanLogits]:
        """This model with 8-bit products, for answering on a CPU. `sample` is any text."""
        dense = packed_backbone.quantise(self.backbone, self.pack(sample)[0])
        return functools.partial(self.__call__, dense=dense)

    def encode(
        self, inputs: dict[str, Tensor], training: bool, dense: Product | None = None
    ) -> Tensor:
        """The backbone's last states."""
        if not training and not device.under_xla():
            return packed_backbone.encode(self.backbone, inputs, dense)
        states = self.backbone(inputs, training=training)
        return states["sequence_output"] if isinstance(states, dict) else states

    def pack(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """The backbone's input, with no gaps, and `[batch, 1]` where the context starts in it."""
        packed = self.config.sequence_format.pack(batch)
        inputs = {"token_ids": packed.token_ids, "padding_mask": packed.padding_mask}
        if self.config.family == "BertBackbone":
            inputs["segment_ids"] = packed.segment_ids
        return inputs, packed.context_offsets


def _adjust(backbone: Any, config: TransformerConfig) -> None:
    """Sets what keras-nlp's constructors take no argument for."""
    for _, layer in walk(backbone):
        if config.epsilon and isinstance(layer, keras.layers.LayerNormalization):
            layer.epsilon = config.epsilon
    if config.exact_gelu is not None:
        gelu = keras.activations.gelu
        gelu = gelu if config.exact_gelu else functools.partial(gelu, approximate=True)
        for block in map(children, backbone.transformer_layers):
            block["feedforward_intermediate_dense"].activation = gelu
