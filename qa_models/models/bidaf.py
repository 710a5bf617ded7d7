"""Bi-directional attention flow (Seo et al. 2017), at the sizes of He and Dwivedi's report."""

import dataclasses
from typing import Any

from qa_models.layers import BidafAttention, BlendBiGRU
from qa_models.models.parts import SHARPNESS, ClassicModel, ModellerConfig
from qa_models.text.batch import Batch, SpanLogits


@dataclasses.dataclass(frozen=True, kw_only=True)
class BidafConfig(ModellerConfig):
    """Settings of `Bidaf`."""

    attention: str = "bidaf"
    encoder_units: int = 150


class Bidaf(ClassicModel):
    """An encoder, attention in both directions, a modelling layer and a head."""

    config_class = BidafConfig

    def __init__(self, config: BidafConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        policy = self.dtype_policy
        if (config.attention, config.modeller) == ("bidaf", "gru"):  # These two have a joint form.
            self.attention = BidafAttention(SHARPNESS[config.encoder], joined=False, dtype=policy)
            self.modeller = BlendBiGRU(config.modeller_units, dtype=policy)
        else:
            self.attention, self.modeller = self.make_attention(), self.make_modeller()

    def call(self, batch: Batch, training: bool = False) -> SpanLogits:
        masks = batch.context.mask, batch.question.mask
        context, question = self.encode(batch, training)  # [batch, words, width]
        blended = self.attend(context, question, batch, training)  # [batch, n, 4 * width]
        modelled = self.read(self.modeller, blended, batch.context.mask, training)
        return self.head(modelled, question, *masks)
