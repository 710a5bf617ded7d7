"""QANet (Yu et al. 2018): convolution and self-attention in place of recurrence."""

import dataclasses
from typing import Any

import keras
from keras import ops

from qa_models.layers import QANetHead
from qa_models.models.parts import HEADS, ClassicModel, ModellerConfig
from qa_models.text.batch import Batch, SpanLogits


@dataclasses.dataclass(frozen=True, kw_only=True)
class QANetConfig(ModellerConfig):
    """Settings of `QANet`. Its `head` may also be "qanet", the paper's linear one."""

    characters: bool = True
    encoder: str = "qanet"
    attention: str = "qanet"
    modeller: str = "qanet"
    head: str = "qanet"
    dropout: float = 0.1

    def choices(self) -> dict[str, tuple[str, ...]]:
        return {**super().choices(), "head": (*HEADS, "qanet")}


class QANet(ClassicModel):
    """An encoder, context-query attention, three passes of one modeller and a head."""

    config_class = QANetConfig

    def __init__(self, config: QANetConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        policy = self.dtype_policy
        self.attention = self.make_attention()
        self.project = keras.layers.Dense(config.modeller_width, use_bias=False, dtype=policy)
        self.modeller = self.make_modeller()

    def make_head(self) -> keras.Layer:
        if self.config.head == "qanet":
            return QANetHead(dtype=self.dtype_policy)
        return super().make_head()

    def call(self, batch: Batch, training: bool = False) -> SpanLogits:
        masks = batch.context.mask, batch.question.mask
        context, question = self.encode(batch, training)  # [batch, words, width]
        blended = self.project(self.attend(context, question, batch, training))
        first = self.read(self.modeller, blended, batch.context.mask, training)
        second = self.read(self.modeller, first, batch.context.mask, training)
        third = self.read(self.modeller, second, batch.context.mask, training)
        return self.head(ops.concatenate([first, second, third], axis=-1), question, *masks)
