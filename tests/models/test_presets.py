"""Every preset at a tiny size: it learns, ignores padding, and behaves as a Keras model."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from qa_models import layers, models
from qa_models.layers.walk import walk
from qa_models.storage.weights import get_weights, set_weights

TINY = {
    "width": 8,
    "hidden": 8,
    "heads": 2,
    "encoder_units": 4,
    "modeller_units": 4,
    "matching_units": 4,
    "self_matching_units": 4,
    "head_units": 8,
    "character_filters": 4,
    "cnn_filters": 8,
    "cnn_depth": 2,
    "attention_heads": 2,
    "modeller_blocks": 1,
    "num_layers": 1,
    "num_heads": 2,
    "hidden_dim": 8,
    "intermediate_dim": 8,
    "cls_id": 1,
    "sep_id": 2,
}
TABLE = np.random.default_rng(0).normal(size=(20, 8)).astype("float32")
CONTEXTS = [[3, 4, 5, 6, 7, 4], [8, 9, 10, 11], []]  # The last row is all padding.
QUESTIONS = [[12, 4, 13], [14, 9], []]

every_preset = pytest.mark.parametrize("preset", models.PRESETS)


def tiny(preset, dtype="float32", **changes):
    config = models.PRESETS[preset]
    sizes = {name: value for name, value in TINY.items() if hasattr(config, name)}
    keras.utils.set_random_seed(0)
    return models.build(dataclasses.replace(config, **sizes | changes), TABLE, dtype=dtype)


shared = functools.cache(tiny)


def words(texts, padding):
    width = max(map(len, texts)) + padding
    ids = np.array([text + [0] * (width - len(text)) for text in texts], "int32")
    word_ids = np.where(ids > 0, np.arange(width, dtype="int32"), -1)
    keys, characters = (ids[..., None] * np.arange(1, n + 1, dtype="int32") % 251 for n in (3, 16))
    return models.Words(ids, word_ids, keys, ids, characters, ids > 0)


def batch(rows=slice(None), padding=2):
    return models.Batch(words(CONTEXTS[rows], padding), words(QUESTIONS[rows], padding))


def targets():
    start, end = np.zeros((2, 3, 8), "float32")
    start[[0, 1], [2, 0]] = end[[0, 1], [3, 2]] = 1
    return models.Targets(start, end, batch().context.mask, np.array([0, 1, -1], "int32"))


def assert_ignores_padding(model, tolerance=1e-4):
    together, alone = model(batch()), model(batch(slice(1, 2), padding=0))
    for many, one in zip(together, alone, strict=True):
        assert many.dtype == "float32"
        assert np.isfinite(many).all()
        many = many[1, :4] if many.ndim == 2 else many[1]
        np.testing.assert_allclose(many, one[0], atol=tolerance)


@every_preset
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-4), ("mixed_bfloat16", 0.05), ("mixed_float16", 0.01)]
)
def test_padding_and_companions_change_nothing(preset, dtype, tolerance):
    assert_ignores_padding(shared(preset) if dtype == "float32" else tiny(preset, dtype), tolerance)


@pytest.mark.parametrize(
    "preset", [pytest.param(p, marks=[pytest.mark.slow] * (p == "qanet")) for p in models.PRESETS]
)
def test_one_step_moves_every_weight_and_fit_lowers_the_loss(preset):
    model = tiny(preset)
    before = [weight.numpy() for weight in model.trainable_weights]
    first_loss = models.span_loss(targets(), model(batch()))
    model.compile(keras.optimizers.Adam(0.01), jit_compile=False)
    model.fit(batch(), targets(), shuffle=False, verbose=0)
    for weight, old in zip(model.trainable_weights, before, strict=True):
        # A softmax over keys ignores their bias, which keras-nlp's attention has all the same.
        assert (weight.numpy() != old).any() or weight.path.endswith("key/bias"), weight.path
    model.fit(batch(), targets(), epochs=12, shuffle=False, verbose=0)
    assert models.span_loss(targets(), model(batch())) < 0.9 * first_loss


@every_preset
def test_keras_file_round_trip(preset, tmp_path):
    shared(preset).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.config == shared(preset).config
    for got, wanted in zip(loaded(batch()), shared(preset)(batch()), strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("preset", sorted(set(models.PRESETS) - {"transformer"}))
def test_attention_map_spreads_each_word_over_the_question(preset):
    weights = shared(preset).attention_map(batch()).numpy()
    assert weights.shape == (3, 8, 5)
    np.testing.assert_allclose(weights[0, :6, :3].sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(weights[1, :4, :2].sum(axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("preset", "changes", "parts"),
    [
        (
            "baseline",
            {"encoder": "qanet", "head": "pointer", "match_features": True},
            {layers.QANetEncoder, layers.AnswerPointer, layers.MatchFeatures},
        ),
        (
            "bidaf",
            {"modeller": "cnn", "batch_norm": True, "characters": True},
            {layers.CNNEncoder, keras.layers.BatchNormalization, layers.CharacterCNN},
        ),
        ("baseline", {"attention": "qanet"}, {layers.ContextQueryAttention}),
        ("bidaf", {"attention": "rnet"}, {layers.GatedMatching}),
        ("rnet", {"attention": "bidaf"}, {layers.BidafAttention}),
        ("qanet", {"attention": "dot_product"}, {layers.DotProductAttention}),
        ("compact", {"recurrence": "gru", "lean": False}, {layers.ResidualBiGRU}),
        ("rnet", {"encoder": "cnn", "head": "softmax"}, {layers.CNNEncoder, layers.SoftmaxHead}),
        ("qanet", {"modeller": "gru", "head": "pointer"}, {layers.BiGRU, layers.AnswerPointer}),
        ("qanet", {"modeller": "cnn", "head": "softmax"}, {layers.CNNEncoder, layers.SoftmaxHead}),
    ],
)
def test_parts_swap(preset, changes, parts):
    def kinds(model):
        return {type(layer) for _, layer in walk(model)}

    model = tiny(preset, **changes)
    assert parts <= kinds(model) - kinds(shared(preset))
    assert_ignores_padding(model)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder": "lstm"}, "encoder must be one of gru, cnn, qanet. Received: encoder='lstm'"),
        ({"modeller": "none"}, "modeller must be one of"),
        ({"head": "qanet"}, "head must be one of softmax, pointer. "),
        ({"modeller_units": 0}, "modeller_units must be at least 1"),
        ({"layer_dropout": 1.0}, "layer_dropout must be at least 0 and below 1"),
        ({"character_kernel_sizes": (3, 17)}, "sizes from 1 to 16"),
        ({"attention_heads": 7}, "a divisor of width, 128"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        models.BidafConfig(**changes)


def test_rnet_on_its_cells_equals_the_fused_form_until_a_cell_is_edited(monkeypatch):
    fused, cells = shared("rnet"), tiny("rnet", implementation="cell", dropout=0.0)
    set_weights(cells, get_weights(fused))

    def outputs(model):
        with tf.GradientTape() as tape:
            loss = models.span_loss(targets(), model(batch()))
        return [loss, *tape.gradient(loss, model.trainable_weights)]

    wanted, found = outputs(fused), tf.function(outputs, autograph=False)(cells)
    for one, other in zip(wanted, found, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)

    call = layers.MatchingCell.call
    for kind in (layers.MatchingCell, layers.SelfMatchingCell):

        def edited(cell, inputs, states, kind=kind):
            return call(cell, inputs * (type(cell) is not kind), states)

        monkeypatch.setattr(layers.MatchingCell, "call", edited)
        assert abs(outputs(cells)[0] - wanted[0]) > 1e-4
        assert outputs(fused)[0] == wanted[0]


def test_a_second_architecture_of_one_name_is_refused():
    with pytest.raises(ValueError, match="an architecture named Bidaf already"):
        type("Bidaf", (models.SpanModel,), {"config_class": models.ModelConfig})
    assert models.SpanModel.architectures["Bidaf"] is models.Bidaf
