"""The named configurations, and how a configuration becomes a model."""

import dataclasses
from typing import Any

import numpy as np

from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.layers.walk import walk
from qa_models.models.baseline import BaselineConfig
from qa_models.models.bidaf import BidafConfig
from qa_models.models.compact import CompactConfig
from qa_models.models.qanet import QANetConfig
from qa_models.models.rnet import RNetConfig
from qa_models.models.span_model import ModelConfig, SpanModel
from qa_models.models.transformer import TransformerConfig

PRESETS: dict[str, ModelConfig] = {
    "compact": CompactConfig(lean=True, recurrence="parallel_gru"),
    "transformer": TransformerConfig(),
    "baseline": BaselineConfig(),
    "bidaf": BidafConfig(),
    "bidaf_cnn": BidafConfig(encoder="cnn"),
    "rnet": RNetConfig(),
    "qanet": QANetConfig(),
}


def build(config: ModelConfig, table: np.ndarray | None = None, **kwargs: Any) -> SpanModel:
    """A built, untrained model.

    Args:
        config: Its type chooses the architecture.
        table: `[vocabulary, width]` frozen word vectors, for the models that use them.
        **kwargs: For `keras.Model`, such as `dtype`.
    """
    if table is not None:
        size, width = table.shape
        config = dataclasses.replace(config, vocabulary_size=size, vector_width=width)
    classes = {model.config_class: model for model in SpanModel.architectures.values()}
    if type(config) not in classes:
        raise TypeError(f"No model has {type(config).__name__} as its config_class.")
    model = classes[type(config)](config, **kwargs)
    model.build()
    if table is not None:
        for _, layer in walk(model):
            if isinstance(layer, WordEmbedding):
                layer.table.assign(table)
    return model
