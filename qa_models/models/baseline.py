"""The baseline of He and Dwivedi's report."""

import dataclasses
from typing import Any

from qa_models.models.parts import AttentionConfig, ClassicModel
from qa_models.text.batch import Batch, SpanLogits


@dataclasses.dataclass(frozen=True, kw_only=True)
class BaselineConfig(AttentionConfig):
    """Settings of `Baseline`."""


class Baseline(ClassicModel):
    """An encoder, dot-product attention and a head, with nothing between the last two."""

    config_class = BaselineConfig

    def __init__(self, config: BaselineConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.attention = self.make_attention()

    def call(self, batch: Batch, training: bool = False) -> SpanLogits:
        context, question = self.encode(batch, training)  # [batch, words, width]
        blended = self.attend(context, question, batch, training)  # [batch, n, 2 * width]
        return self.head(blended, question, batch.context.mask, batch.question.mask)
