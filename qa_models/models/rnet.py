"""R-NET (Wang et al. 2017), at the sizes of He and Dwivedi's report."""

import dataclasses
from typing import Any

from keras import ops

from qa_models.layers import SelfMatching
from qa_models.models.parts import AttentionConfig, ClassicModel
from qa_models.text.batch import Batch, SpanLogits


@dataclasses.dataclass(frozen=True, kw_only=True)
class RNetConfig(AttentionConfig):
    """Settings of `RNet`.

    Attributes:
        self_matching_units: The width of each direction of self-matching.
    """

    attention: str = "rnet"
    self_matching_units: int = 50
    head: str = "pointer"
    dropout: float = 0.2


class RNet(ClassicModel):
    """An encoder, gated matching with the question, gated self-matching and a pointer."""

    config_class = RNetConfig

    def __init__(self, config: RNetConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.attention = self.make_attention()
        self.self_matching = SelfMatching(
            config.self_matching_units, config.implementation, dtype=self.dtype_policy
        )

    def call(self, batch: Batch, training: bool = False) -> SpanLogits:
        masks = batch.context.mask, batch.question.mask
        context, question = self.encode(batch, training)  # [batch, words, width]
        matched = self.attend(context, question, batch, training)
        matched = self.dropout(matched, training=training)
        self_matched = self.read(self.self_matching, matched, batch.context.mask, training)
        blended = ops.concatenate([context, matched, self_matched], axis=-1)
        return self.head(blended, question, *masks)
