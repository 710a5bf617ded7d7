import keras
import numpy as np
import pytest

from qa_models import models
from qa_models.backends import use_backend
from qa_models.litert.compact import CompactNetwork
from qa_models.litert.transformer import TransformerNetwork
from qa_models.storage.arrays import StoredArray
from qa_models.storage.weights import get_weights, set_weights
from qa_models.text.batch import Batch
from qa_models.text.encoder import Encoder
from qa_models.text.words import split_words, to_tensor

# Two batch shapes. Each row is a context and a question.
BATCHES = [
    [("The bridge was built in 1932.", "When?"), ("Mill", "What is the bridge of?")],
    [("Who built the old stone bridge? " * 6, "Who was it?")],
]


def build_batch(vocabulary, rows):
    with use_backend("numpy"):
        encoder, sides = Encoder(vocabulary), []
        for texts in zip(*rows, strict=True):
            tokens = split_words(to_tensor(texts))
            lengths = tokens.ids.row_lengths()
            ids = np.full((len(texts), lengths.max()), -1)
            ids[np.arange(lengths.max()) < lengths[:, None]] = tokens.ids.values
            sides.append(encoder(tokens.distinct).words(ids))
        return Batch(*sides)


def to_keras(batch):
    return keras.tree.map_structure(
        lambda array: keras.ops.convert_to_tensor(
            array, "bool" if array.dtype == bool else "int32"
        ),
        batch,
    )


def randomize_weights(model):
    """Replaces the zero biases and unit scales, which would hide a missing term."""
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.4, weight.shape).astype(np.float32)
        for name, weight in get_weights(model).items()
    }
    set_weights(model, weights)
    return {name: StoredArray(weight) for name, weight in weights.items()}


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "BertBackbone"},
        {"family": "DistilBertBackbone", "epsilon": 0.1},
        {"family": "RobertaBackbone", "separators": 2},
    ],
    ids=lambda settings: settings["family"],
)
def test_transformer_matches_keras(tiny_vocabulary, settings):
    config = models.TransformerConfig(
        vocabulary_size=tiny_vocabulary.size,
        num_layers=2,
        num_heads=2,
        hidden_dim=16,
        intermediate_dim=24,
        cls_id=2,
        sep_id=3,
        has_relevance_head=True,
        **settings,
    )
    model = models.build(config, None)
    weights = randomize_weights(model)
    for quantize, tolerance in ((False, 2e-5), (True, 0.05)):
        network = TransformerNetwork(vars(config), weights, quantize)
        for rows in BATCHES:
            batch = build_batch(tiny_vocabulary, rows)
            expected_logits, expected_relevance = model.compute_spans_and_relevance(to_keras(batch))
            with use_backend("numpy"):
                logits, relevance = network(batch)
            for actual, expected in zip(logits, expected_logits, strict=True):
                np.testing.assert_allclose(actual, expected, atol=tolerance)
            np.testing.assert_allclose(relevance, expected_relevance, atol=tolerance)


@pytest.mark.parametrize("settings", [{"lean": True}, {"lean": False, "match_features": False}])
def test_compact_matches_keras(tiny_vocabulary, settings):
    table = np.random.default_rng(0).normal(size=(tiny_vocabulary.size, 6)).astype(np.float32)
    config = models.CompactConfig(width=8, hidden=12, recurrence="parallel_gru", **settings)
    model = models.build(config, table)
    network = CompactNetwork(vars(model.config), randomize_weights(model), StoredArray(table))
    for rows in BATCHES:
        batch = build_batch(tiny_vocabulary, rows)
        for actual, expected in zip(network(batch)[0], model(to_keras(batch)), strict=True):
            np.testing.assert_allclose(actual, expected, atol=2e-5)
