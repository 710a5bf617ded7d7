import keras
import numpy as np
import pytest
import tensorflow as tf

from qa_models.layers.common.bigru import BiGRU
from qa_models.layers.kernels import device


@pytest.fixture(autouse=True)
def full_precision():
    """A GPU would round the factors of a float32 product to ten bits."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("jit_compile", [False, True])
def test_outputs_and_gradients_equal_those_of_keras(training, jit_compile):
    random = np.random.default_rng(0)
    sequence = tf.constant(random.normal(size=(3, 6, 5)), tf.float32)
    upstream = tf.constant(random.normal(size=(3, 6, 8)), tf.float32)
    mask = tf.sequence_mask([6, 2, 1])
    layer = BiGRU(4)
    layer.build(sequence.shape)
    layer.set_weights([random.normal(0, 0.5, weight.shape) for weight in layer.weights])
    stock = keras.layers.Bidirectional(keras.layers.GRU(4, return_sequences=True))
    stock.build(sequence.shape)
    stock.set_weights(layer.get_weights())

    def run(call, weights):
        with tf.GradientTape() as tape:
            tape.watch(sequence)
            output = call() * tf.cast(mask, tf.float32)[..., None]
        return [output, *tape.gradient(output, [sequence, *weights], upstream)]

    expected = run(lambda: stock(sequence, mask=mask), stock.trainable_weights)
    tuned = tf.function(
        lambda: run(lambda: layer(sequence, mask, training=training), layer.trainable_weights),
        jit_compile=jit_compile,
        autograph=False,
    )()
    for_cudnn = run(lambda: layer.call_keras(sequence, mask), layer.trainable_weights)
    for results in (tuned, for_cudnn):
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=2e-5)


def test_cudnn_is_asked_only_where_it_works(monkeypatch):
    assert not device.on_cudnn(True, "float32") or tf.config.get_visible_devices("GPU")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["GPU"])
    assert device.on_cudnn(True, "float32") and device.on_cudnn(True, "float16")
    assert not device.on_cudnn(True, "bfloat16") and not device.on_cudnn(False, "float32")
    assert not tf.function(lambda: device.on_cudnn(True, "float32"), jit_compile=True)()
