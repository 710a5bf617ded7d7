"""Runs every public layer through what users do with Keras layers."""

import functools
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from qa_models import layers
from qa_models.layers.bidaf.bidaf_attention import Blend
from qa_models.layers.masking import masked_softmax
from qa_models.text.batch import Words

WIDTH = 6
CONTEXT, QUESTION = (5, 3, 0), (3, 2, 0)  # The rows' lengths. The last row is all padding.

SEQUENCE = ("context", "context_mask")
MEMORY = ("context", "question", "question_mask")
BOTH = ("context", "question", "context_mask", "question_mask")

# A layer's constructor arguments, and the names of its inputs.
TABLE = {
    "AdditiveAttention": ({"units": 4}, MEMORY),
    "AnswerPointer": ({"units": 4}, BOTH),
    "AttentionPooling": ({"units": 4}, SEQUENCE),
    "BiGRU": ({"units": 4}, SEQUENCE),
    "BidafAttention": ({"sharpness": 2.0}, BOTH),
    "BilinearHead": ({}, BOTH),
    "BlendBiGRU": ({"units": 4}, ("blend", "context_mask")),
    "CNNEncoder": ({"filters": 4, "depth": 2, "dropout": 0.1, "batch_norm": True}, SEQUENCE),
    "ChannelDropout": ({"rate": 0.3}, ("context",)),
    "CharacterCNN": ({"filters": 4, "kernel_sizes": (2, 5), "embedding_width": 3}, ("characters",)),
    "ContextQueryAttention": ({"sharpness": 2.0}, BOTH),
    "DotProductAttention": ({"sharpness": 2.0}, MEMORY),
    "Embedder": (
        {
            "size": 9,
            "width": 4,
            "characters": True,
            "character_filters": 3,
            "character_kernel_sizes": (3,),
            "match_features": True,
            "dropout": 0.1,
        },
        ("context_words", "question_words"),
    ),
    "FusedAttention": ({"heads": 2, "hidden": 8, "dropout": 0.1}, MEMORY),
    "GatedMatching": ({"units": 4}, BOTH),
    "Highway": ({"depth": 1}, ("context",)),
    "LayerNorm": ({}, ("context",)),
    "MatchFeatures": ({}, ("context_words", "question_words")),
    "MatchingCell": ({"units": 4}, BOTH),
    "MultiHeadSelfAttention": ({"heads": 2}, SEQUENCE),
    "NoAnswer": ({}, ("context", "start", "end", "context_mask")),
    "PositionEncoding": ({"scale": 0.5}, ("context",)),
    "QANetBlock": (
        {
            "convolutions": 1,
            "kernel_size": 3,
            "heads": 2,
            "dropout": 0.1,
            "skip_rates": (0.0, 0.05, 0.1),
            "scale": 0.5,
        },
        SEQUENCE,
    ),
    "QANetEncoder": (
        {
            "width": 8,
            "blocks": 1,
            "convolutions": 1,
            "kernel_size": 3,
            "heads": 2,
            "dropout": 0.1,
            "layer_dropout": 0.1,
        },
        SEQUENCE,
    ),
    "QANetHead": ({}, BOTH),
    "ResidualBiGRU": ({"dropout": 0.1}, SEQUENCE),
    "ResidualParallelGRU": ({"dropout": 0.1}, SEQUENCE),
    "SelfMatching": ({"units": 4}, SEQUENCE),
    "SelfMatchingCell": ({"units": 4}, ("context", "context", "context_mask", "context_mask")),
    "SeparableConvolution": ({"kernel_size": 4}, SEQUENCE),
    "SoftmaxHead": ({"units": 8}, BOTH),
    "TrilinearSimilarity": ({"sharpness": 2.0}, ("context", "question")),
    "WordEmbedding": ({"size": 9, "width": 4}, ("context_words",)),
}

every_layer = pytest.mark.parametrize("name", TABLE)


def text(lengths, rows, width, seed):
    """Vectors, two logits and `Words`. Real words keep their values at any padded width."""
    mask = np.arange(width) < np.array(lengths)[rows, None]
    random = np.random.default_rng(seed)

    def draw(values):
        return values[rows, :width]

    vectors = draw(random.normal(size=(3, 9, WIDTH + 2))).astype("float32")
    vectors[~mask] = np.random.default_rng(width).normal(size=vectors[~mask].shape) * 3
    numbers = draw(random.integers(1, 9, (3, 9, 21))).astype("int32")
    word_ids = np.where(mask, np.arange(width, dtype="int32"), -1)
    words = Words(
        numbers[..., 0], word_ids, numbers[..., 1:4], numbers[..., 4], numbers[..., 5:], mask
    )
    return vectors[..., :WIDTH], vectors[..., -2], vectors[..., -1], words


def inputs(name, rows=slice(None), context_width=7, question_width=4):
    context, start, end, context_words = text(CONTEXT, rows, context_width, seed=0)
    question, _, _, question_words = text(QUESTION, rows, question_width, seed=1)
    weights = masked_softmax(context @ question.swapaxes(1, 2), question_words.mask[:, None])
    named = {
        "blend": Blend(context, question, weights, question[:, :1]),
        "context": context,
        "question": question,
        "start": start,
        "end": end,
        "characters": context_words.characters,
        "context_words": context_words,
        "question_words": question_words,
        "context_mask": context_words.mask,
        "question_mask": question_words.mask,
    }
    return tf.nest.map_structure(tf.constant, [named[key] for key in TABLE[name][1]])


def runner(layer):
    """A function from the layer's inputs to a list of its outputs. A cell runs in an RNN."""
    if isinstance(layer, layers.MatchingCell):
        rnn = keras.layers.RNN(layer, return_sequences=True, dtype=layer.dtype_policy)

        def run_cell(context, memory, context_mask, memory_mask, training=False):
            state = layer.initial_state(memory, memory_mask)
            return [rnn(context, initial_state=state, mask=context_mask, training=training)]

        return run_cell
    return lambda *args, training=False: tf.nest.flatten(layer(*args, training=training))


def copy_of(name, **changes):
    """A layer made from the JSON of the shared one's config, with its weights."""
    original = shared(name)
    stored = json.loads(json.dumps(keras.saving.serialize_keras_object(original)))
    stored["config"].update(changes)
    layer = keras.saving.deserialize_keras_object(stored)
    layer.set_weights(original.get_weights())
    return layer


@functools.cache
def shared(name):
    keras.utils.set_random_seed(0)
    layer = getattr(layers, name)(**TABLE[name][0])
    runner(layer)(*inputs(name))
    random = np.random.default_rng(0)
    for weight in layer.weights:  # Zero biases would hide a leak from padding.
        weight.assign_add(random.uniform(-0.3, 0.3, weight.shape).astype("float32"))
    return layer


@functools.cache
def expected(name):
    return runner(shared(name))(*inputs(name))


def assert_same_at_words(name, actual, wanted, tolerance=1e-4, rows=(0, 1)):
    """Compares `actual`, which holds `rows` of the batch, with `wanted`, away from padding."""
    for got, want in zip(actual, wanted, strict=True):
        got, want = (tf.cast(tensor, "float32").numpy() for tensor in (got, want))
        assert np.isfinite(got).all()
        for place, row in enumerate(rows):
            words = () if want.ndim == 1 or name == "AttentionPooling" else (slice(CONTEXT[row]),)
            words += (slice(QUESTION[row]),) if name == "TrilinearSimilarity" else ()
            np.testing.assert_allclose(
                got[(place, *words)], want[(row, *words)], rtol=tolerance, atol=tolerance
            )


def gradients(layer, name, training):
    """Of a random sum of the outputs of the real words."""
    arguments = inputs(name)
    floats = [x for x in tf.nest.flatten(arguments) if x.dtype.is_floating][:1]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        loss = 0.0
        for output in runner(layer)(*arguments, training=training):
            factors = np.random.default_rng(0).normal(size=output.shape)
            for row, length in enumerate(CONTEXT):
                if length == 0:
                    factors[row] = 0
                elif factors.ndim > 1 and name != "AttentionPooling":
                    factors[row, length:] = 0
            loss += tf.reduce_sum(tf.cast(output, "float32") * factors)
    return tape.gradient(loss, [weight.value for weight in layer.trainable_weights] + floats)


def test_the_table_lists_every_public_layer():
    public = {name for name, value in vars(layers).items() if isinstance(value, type)}
    registered = {
        layer.__name__
        for layer in keras.saving.get_custom_objects().values()
        if layer.__module__.startswith("qa_models.layers.")
    }
    assert set(TABLE) == set(layers.__all__) == public == registered


@every_layer
def test_config_round_trip(name):
    layer = copy_of(name)
    assert layer.get_config() == shared(name).get_config()
    assert TABLE[name][0].items() <= layer.get_config().items()
    assert_same_at_words(name, runner(layer)(*inputs(name)), expected(name))


@every_layer
def test_padding_and_companions_change_nothing(name):
    alone = runner(shared(name))(*inputs(name, slice(1, 2), CONTEXT[1], QUESTION[1]))
    assert_same_at_words(name, alone, expected(name), rows=[1])


@every_layer
def test_xla(name):
    compiled = tf.function(runner(shared(name)), jit_compile=True, autograph=False)
    assert_same_at_words(name, compiled(*inputs(name)), expected(name))


@every_layer
def test_function_and_saved_model_take_any_shape(name, tmp_path):
    signature = tf.nest.map_structure(
        lambda x: tf.TensorSpec([None, None, *x.shape[2:]], x.dtype), inputs(name)
    )
    if name == "BlendBiGRU":
        signature[0] = signature[0]._replace(weights=tf.TensorSpec([None, None, None]))
    module, run = tf.Module(), runner(shared(name))
    module.values = [variable.value for variable in shared(name).variables]
    module.run = tf.function(lambda *args: run(*args), signature, autograph=False)
    assert_same_at_words(name, module.run(*inputs(name)), expected(name))
    tf.saved_model.save(module, str(tmp_path), signatures={})
    loaded = tf.saved_model.load(str(tmp_path))
    assert_same_at_words(name, loaded.run(*inputs(name, slice(2), 9, 6)), expected(name))


@every_layer
@pytest.mark.parametrize(("half", "tolerance"), [("bfloat16", 0.1), ("float16", 0.02)])
def test_mixed_precision(name, half, tolerance):
    layer = copy_of(name, dtype=f"mixed_{half}")
    outputs = runner(layer)(*inputs(name))
    is_head = len(outputs) == 3
    assert {output.dtype.name for output in outputs} == {"float32" if is_head else half}
    assert_same_at_words(name, outputs, expected(name), tolerance)
    alone = runner(layer)(*inputs(name, slice(1, 2), CONTEXT[1], QUESTION[1]))
    assert_same_at_words(name, alone, outputs, tolerance / 4, rows=[1])
    if layer.trainable_weights:
        for gradient in gradients(layer, name, training=True):
            assert np.isfinite(tf.cast(tf.convert_to_tensor(gradient), "float32")).all()


@pytest.mark.parametrize("name", sorted(set(TABLE) - {"MatchFeatures", "WordEmbedding"}))
def test_gradients_reach_every_weight_and_training_agrees_with_autodiff(name):
    """Training uses hand-written gradients. Without dropout they must change nothing."""
    random = {"dropout", "layer_dropout", "rate"} & set(TABLE[name][0])
    changes = dict.fromkeys(random, 0.0) | ({"skip_rates": None} if name == "QANetBlock" else {})
    layer = copy_of(name, **changes)
    automatic, trained = (gradients(layer, name, training) for training in (False, True))
    assert len(trained) >= max(len(layer.trainable_weights), 1)
    for got, want in zip(trained, automatic, strict=True):
        got, want = tf.convert_to_tensor(got).numpy(), tf.convert_to_tensor(want).numpy()
        assert np.abs(got).max() > 1e-5
        if name != "CNNEncoder":  # Its batch normalisation is another function in training.
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)
