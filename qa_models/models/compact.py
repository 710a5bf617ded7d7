"""The small, fast reader that the package bundles."""

import dataclasses
import functools
from typing import Any

import keras
from keras import ops

from qa_models.errors import InputError
from qa_models.layers.common.channel_dropout import ChannelDropout
from qa_models.layers.common.dense import Dense
from qa_models.layers.common.match_features import MatchFeatures
from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.layers.compact.bilinear_head import BilinearHead
from qa_models.layers.compact.fused_attention import FusedAttention
from qa_models.layers.compact.residual_bigru import ResidualBiGRU
from qa_models.layers.compact.residual_parallel_gru import ResidualParallelGRU
from qa_models.models.span_model import ModelConfig, SpanModel
from qa_models.text.batch import Batch, SpanLogits, Tensor, Words

RECURRENCES: dict[str, Any] = {"gru": ResidualBiGRU, "parallel_gru": ResidualParallelGRU}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CompactConfig(ModelConfig):
    """Settings of `Compact`. The preset is `lean`, with the recurrence "parallel_gru".

    Attributes:
        width: The width of a word's state throughout.
        hidden: The width inside each attention's comparison.
        heads: The heads of attention between the texts; self-attention, being dearer, has half.
        rounds: How often the context reads the question, its neighbours and itself.
        lean: Whether to leave out the two attentions that earn least: the first round's of the
            context over itself, and the last round's of the question over the context.
        recurrence: "gru", or "parallel_gru", which is faster because it has no loop.
        match_features: Whether words are told that they occur in the other text.
        dropout: The rate on word vectors and residual branches.
    """

    width: int = 128
    hidden: int = 256
    heads: int = 4
    rounds: int = 2
    lean: bool = False
    recurrence: str = "gru"
    match_features: bool = True
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heads < 2 or self.heads % 2 or self.width % self.heads or self.rounds < 1:
            raise InputError(
                "heads must be even and divide width, and rounds must be at least 1. "
                f"Received: heads={self.heads}, width={self.width}, rounds={self.rounds}."
            )
        if self.recurrence not in RECURRENCES:
            raise InputError(
                f"recurrence must be one of {list(RECURRENCES)}. Received: {self.recurrence!r}."
            )


class Compact(SpanModel):
    """DrQA's input and output around residual rounds of attention and recurrence."""

    config_class = CompactConfig

    def __init__(self, config: CompactConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        policy = self.dtype_policy
        shared = {"dropout": config.dropout, "dtype": policy}
        recurrence, turns = RECURRENCES[config.recurrence], range(config.rounds)

        def attentions(heads: int, left_out: int | None = None) -> list[Any]:
            attention = functools.partial(FusedAttention, heads, config.hidden, **shared)
            return [None if config.lean and turn == left_out else attention() for turn in turns]

        self.embedding = WordEmbedding(config.vocabulary_size, config.vector_width, dtype=policy)
        self.drop = ChannelDropout(config.dropout, dtype=policy)
        self.project = Dense(config.width, use_bias=False, dtype=policy)
        if config.match_features:
            self.features = MatchFeatures(dtype=policy)
            wide = keras.initializers.RandomNormal(stddev=0.5)  # A few flags beside 300 numbers.
            self.describe = Dense(config.width, kernel_initializer=wide, dtype=policy)
        self.align = FusedAttention(1, config.hidden // 2, **shared)
        self.encoder = recurrence(**shared)
        self.question_encoder = recurrence(**shared)
        self.read_question = attentions(config.heads)
        self.read_along = [recurrence(**shared) for _ in turns]
        self.read_self = attentions(config.heads // 2, left_out=turns[0])
        self.read_context = attentions(config.heads, left_out=turns[-1])
        self.head = BilinearHead(dtype=policy)

    def call(self, batch: Batch, training: bool = False) -> SpanLogits:
        return self.head(
            *self.read(batch, training), batch.context.mask, batch.question.mask, training=training
        )

    def read(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        """The last states of the context's and the question's words."""
        context_mask, question_mask = batch.context.mask, batch.question.mask
        context, question = self.encode(batch, training)  # [batch, words, width] from here on
        for turn in range(self.config.rounds):
            context = self.read_question[turn](context, question, question_mask, training=training)
            context = self.read_along[turn](context, context_mask, training=training)
            if read_self := self.read_self[turn]:
                context = read_self(context, context, context_mask, training=training)
            if read_context := self.read_context[turn]:
                question = read_context(question, context, context_mask, training=training)
        return context, question

    def encode(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        """The context and the question, each aligned word by word with the other and read once."""
        context = self.embed(batch.context, batch.question, training)
        question = self.embed(batch.question, batch.context, training)
        context, question = (
            self.align(context, question, batch.question.mask, training=training),
            self.align(question, context, batch.context.mask, training=training),
        )
        context = self.encoder(context, batch.context.mask, training=training)
        question = self.encoder(question, batch.question.mask, training=training)
        return context, self.question_encoder(question, batch.question.mask, training=training)

    def embed(self, words: Words, other: Words, training: bool) -> Tensor:
        """The projected word vectors plus the projected match features."""
        vectors = self.project(self.drop(self.embedding(words), training=training))
        if self.config.match_features:
            vectors += self.describe(self.features(words, other))
        return vectors

    def attention_map(self, batch: Batch) -> Tensor:
        """The first round's attention over the question: `[batch, context, question]`."""
        weights = self.read_question[0].attention(*self.encode(batch), batch.question.mask)
        return ops.mean(weights, axis=1)
