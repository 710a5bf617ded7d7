"""A keras-nlp backbone's forward pass, arranged for TensorFlow on a CPU.

It computes what the backbone computes outside training, from the same weights. The rows of a batch
are packed end to end, so that only attention sees padding. Every dense layer is a product of flat
matrices followed by a bias, and GELU has a form that TensorFlow recognises, so that oneDNN does
product, bias and activation in one pass. oneDNN keeps over a megabyte for each shape that it meets,
so sizes are rounded up to a few.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from qa_models.backends.tensorflow_backend import find_nonzero
from qa_models.layers.kernels.quantised import QuantisedDense
from qa_models.layers.masking import masked_softmax
from qa_models.layers.walk import children

Product = Callable[..., list[tf.Tensor]]  # Of a flat matrix, with each dense layer given after it.


def encode(backbone: Any, inputs: dict[str, tf.Tensor], dense: Product | None = None) -> tf.Tensor:
    """The last block's states, `[batch, pieces, hidden]`. Those of padding mean nothing."""
    dense = dense or _dense
    if "segment_ids" in inputs:
        tokens = backbone.token_embedding(inputs["token_ids"])
        segments = backbone.segment_embedding(inputs["segment_ids"])
        embedded = tokens + backbone.position_embedding(tokens) + segments
    else:
        embedded = backbone.embeddings(inputs["token_ids"])
    packing = _Packing(inputs["padding_mask"], backbone.num_heads)
    states = tf.gather(tf.reshape(embedded, [-1, backbone.hidden_dim]), packing.sources)
    states = _normalise(backbone.embeddings_layer_norm, states)
    for block in map(children, backbone.transformer_layers):
        attended = _attend(block["self_attention_layer"], states, packing, dense)
        states = _normalise(block["self_attention_layer_norm"], states + attended)
        wide = block["feedforward_intermediate_dense"]
        hidden = _gelu(dense(states, wide)[0], exact=wide.activation is keras.activations.gelu)
        [fed] = dense(hidden, block["feedforward_output_dense"])
        states = _normalise(block["feedforward_layer_norm"], states + fed)
    return tf.gather(states, packing.indices)


def quantise(backbone: Any, sample: dict[str, tf.Tensor]) -> Product:
    """The `dense` that has `encode` multiply in 8 bits. `sample` is any input."""
    quantised: dict[int, QuantisedDense] = {}

    def observe(inputs: tf.Tensor, *layers: Any) -> list[tf.Tensor]:
        weights = [[part.numpy() for part in _flat_weights(layer, inputs)] for layer in layers]
        quantised[id(layers[0])] = QuantisedDense(weights, inputs.numpy())
        return _dense(inputs, *layers)

    encode(backbone, sample, observe)
    return lambda inputs, *layers: quantised[id(layers[0])](inputs)


class _Packing:
    """Indices between a padded batch and its real pieces laid end to end.

    Attributes:
        sources: `[packed]` where each packed piece is in the flattened batch.
        indices: `[batch, pieces]` where each piece of the batch is packed.
        mask: `[batch, width]` the keys of attention that are real.
        to_heads: `[batch, heads, width]` rows of a `[packed * heads, head width]` matrix.
        from_heads: `[packed, heads]` rows of a `[batch * heads * width, head width]` matrix.
    """

    def __init__(self, padding_mask: tf.Tensor, heads: int) -> None:
        flat, pieces = tf.reshape(padding_mask, [-1]), tf.shape(padding_mask)[1]
        real = find_nonzero(flat > 0)
        self.sources = tf.pad(real, [[0, _shortfall(tf.size(real), 8)]])
        self.indices = tf.reshape(tf.cumsum(flat, exclusive=True) * flat, tf.shape(padding_mask))
        widen, head = [[0, 0], [0, _shortfall(pieces, 16)]], tf.range(heads)
        self.mask = tf.pad(padding_mask, widen) > 0
        self.to_heads = tf.pad(self.indices, widen)[:, None, :] * heads + head[:, None]
        row, column = self.sources[:, None] // pieces, self.sources[:, None] % pieces
        self.from_heads = (row * heads + head) * tf.shape(self.mask)[1] + column


def _shortfall(size: tf.Tensor, least_step: int) -> tf.Tensor:
    """What a size lacks of the next of a few, which lie further apart as they grow."""
    steps = tf.constant([least_step, 16, 32, 64, 128])
    return -size % tf.gather(steps, tf.searchsorted([64, 128, 384, 1024], [size])[0])


def _attend(attention: Any, states: tf.Tensor, packing: _Packing, dense: Product) -> tf.Tensor:
    queries, keys, values = (  # [batch, heads, width, head width]
        tf.gather(tf.reshape(flat, [-1, attention.key_dim]), packing.to_heads)
        for flat in dense(states, attention.query_dense, attention.key_dense, attention.value_dense)
    )
    scores = tf.matmul(queries, keys, transpose_b=True) * attention.key_dim**-0.5
    mixed = masked_softmax(scores, packing.mask[:, None, None, :]) @ values
    mixed = tf.gather(tf.reshape(mixed, [-1, attention.key_dim]), packing.from_heads)
    return dense(tf.reshape(mixed, [-1, states.shape[1]]), attention.output_dense)[0]


def _dense(inputs: tf.Tensor, *layers: Any) -> list[tf.Tensor]:
    weights = (_flat_weights(layer, inputs) for layer in layers)
    return [tf.nn.bias_add(inputs @ kernel, bias) for kernel, bias in weights]


def _flat_weights(layer: Any, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    kernel, bias = (tf.cast(weight, inputs.dtype) for weight in (layer.kernel, layer.bias))
    return tf.reshape(kernel, [inputs.shape[1], -1]), tf.reshape(bias, [-1])


def _gelu(inputs: tf.Tensor, exact: bool) -> tf.Tensor:
    """TensorFlow's own takes erfc, which keeps more digits, and three times as long as erf."""
    if exact and inputs.dtype == tf.float32:
        return 0.5 * inputs * (1.0 + tf.math.erf(inputs * 0.5**0.5))
    return tf.nn.gelu(inputs, approximate=not exact)


def _normalise(layer: Any, inputs: tf.Tensor) -> tf.Tensor:
    """Layer normalisation. In bfloat16 it is one op: batch normalisation with a channel a row."""
    if inputs.dtype == tf.float32:  # Without oneDNN that op transposes twice.
        centred = inputs - tf.reduce_mean(inputs, 1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), 1, keepdims=True)
        return centred * tf.math.rsqrt(variance + layer.epsilon) * layer.gamma + layer.beta
    rows, width = tf.shape(inputs)[:1], inputs.shape[1]
    normalised, *_ = tf.raw_ops.FusedBatchNormV3(
        x=tf.reshape(inputs, [1, -1, width, 1]),
        scale=tf.ones(rows),
        offset=tf.zeros(rows),
        mean=tf.zeros([0]),
        variance=tf.zeros([0]),
        epsilon=layer.epsilon,
        data_format="NCHW",
    )
    gamma, beta = (tf.cast(weight, inputs.dtype) for weight in (layer.gamma, layer.beta))
    return tf.reshape(normalised, [-1, width]) * gamma + beta
