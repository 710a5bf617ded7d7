"""Holds each attention, cell and pointer to a NumPy version of its equations, on one text."""

import keras
import numpy as np
import pytest

from qa_models import layers
from qa_models.layers.kernels.linear_scan import REACH

RANDOM = np.random.default_rng(0)
C, Q = (RANDOM.normal(size=(length, 6)).astype("float32") for length in (5, 3))


def padded(text):
    """A batch of one, with two words of padding that must not count, and its mask."""
    junk = np.full((2, text.shape[1]), 7, "float32")
    return np.concatenate([text, junk])[None], (np.arange(len(text) + 2) < len(text))[None]


(CONTEXT, CONTEXT_MASK), (QUESTION, QUESTION_MASK) = padded(C), padded(Q)
BOTH = CONTEXT, QUESTION, CONTEXT_MASK, QUESTION_MASK


def randomise(layer):
    random = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, 0.5, weight.shape))


def run(layer, *arguments):
    """The layer's output for the one text, under random weights."""
    layer(*arguments)
    randomise(layer)
    return keras.tree.map_structure(lambda output: output.numpy()[0], layer(*arguments))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual[: len(expected)], expected, rtol=1e-4, atol=1e-4)


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def dense(layer, x):
    return x @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def convolve(x, kernel):
    """`kernel` is `[size, in, out]`; the length is kept."""
    size = len(kernel)
    wide = np.pad(x, [((size - 1) // 2, size // 2), (0, 0)])
    return np.array([np.einsum("ki,kio->o", wide[t : t + size], kernel) for t in range(len(x))])


def gru(cell, x, h):
    kernel, recurrent_kernel, bias = cell.get_weights()
    x_z, x_r, x_n = np.split(x @ kernel + bias[0], 3)
    h_z, h_r, h_n = np.split(h @ recurrent_kernel + bias[1], 3)
    z = sigmoid(x_z + h_z)
    return z * h + (1 - z) * np.tanh(x_n + sigmoid(x_r + h_r) * h_n)


def trilinear(layer):
    w = np.concatenate(layer.get_weights())
    return np.array([[w @ np.concatenate([c, q, c * q]) for q in Q] for c in C])


def additive(layer, x, memory, extra=0):
    w_q, w_m, b, v = layer.get_weights()
    return np.array([v @ np.tanh((x @ w_q + m @ w_m + extra) * layer.gain + b) for m in memory])


def matching(cell, words, memory):
    """The states, and the attention weights."""
    h, states, weights = np.zeros(cell.units), [], []
    for u in words:
        recalled = h @ cell.state_kernel.numpy() if type(cell) is layers.MatchingCell else 0
        weights.append(softmax(additive(cell.attention, u, memory, recalled)))
        joined = np.concatenate([u, weights[-1] @ memory])
        h = gru(cell.gru, sigmoid(dense(cell.gate, joined)) * joined, h)
        states.append(h)
    return np.array(states), np.array(weights)


def in_rnn(cell, memory, memory_mask, **options):
    rnn = keras.layers.RNN(cell, return_sequences=True, **options)
    state = cell.initial_state(memory, memory_mask)
    return rnn(CONTEXT, initial_state=state, mask=CONTEXT_MASK).numpy()[0]


def self_attention(layer, x):
    parts = (np.split(part, layer.heads, 1) for part in np.split(dense(layer.project, x), 3, 1))
    heads = [softmax(q @ k.T / np.sqrt(q.shape[1])) @ v for q, k, v in zip(*parts, strict=True)]
    return dense(layer.combine, np.hstack(heads))


def separable(layer, x):
    filtered = convolve(x, np.array([np.diag(taps) for taps in layer.depthwise.numpy()]))
    return relu(dense(layer.pointwise, filtered))


def test_dot_product_attention():
    layer = layers.DotProductAttention(sharpness=2.0)
    a = softmax(C @ Q.T * 2 / np.sqrt(6)) @ Q
    assert_close(run(layer, CONTEXT, QUESTION, QUESTION_MASK), np.hstack([C, a]))


def test_bidaf_attention():
    layer = layers.BidafAttention()
    output, s = run(layer, *BOTH), trilinear(layer.similarity)
    a, summary = softmax(s) @ Q, softmax(s.max(axis=1)) @ C
    assert_close(output, np.hstack([C, a, C * a, C * summary]))
    assert_close(layer.attention_map(CONTEXT, QUESTION, QUESTION_MASK)[0, :, :3], softmax(s))


def test_blend_bigru_equals_a_bigru_of_the_joined_blend():
    blend = layers.BidafAttention(joined=False)(*BOTH)
    layer, plain = layers.BlendBiGRU(4), layers.BiGRU(4)
    output = run(layer, blend, CONTEXT_MASK)
    plain.build(blend.joined().shape)
    plain.set_weights(layer.get_weights())
    assert_close(output, plain(blend.joined(), CONTEXT_MASK)[0])


def test_context_query_attention():
    layer = layers.ContextQueryAttention()
    output, s = run(layer, *BOTH), trilinear(layer.similarity)
    a, b = softmax(s) @ Q, softmax(s) @ softmax(s, axis=0).T @ C
    assert_close(output, np.hstack([C, a, C * a, C * b]))


def test_additive_attention():
    layer = layers.AdditiveAttention(4)
    output = run(layer, CONTEXT, QUESTION, QUESTION_MASK)
    assert_close(output, [softmax(additive(layer, c, Q)) @ Q for c in C])


def test_new_additive_attention_can_favour_equal_words():
    keras.utils.set_random_seed(0)
    words = np.random.default_rng(0).normal(0, 0.5, (1, 8, 64)).astype("float32")
    attended = layers.AdditiveAttention(64, favour_alike=True)(words, words, np.ones((1, 8), bool))
    np.testing.assert_allclose(attended, words, atol=0.15)


def test_matching_cell_and_its_sequence_form():
    layer = layers.GatedMatching(4)
    output = run(layer, *BOTH)
    states, weights = matching(layer.cell, C, Q)
    assert_close(output, states)
    assert_close(in_rnn(layer.cell, QUESTION, QUESTION_MASK), states)
    assert_close(layer.attention_map(CONTEXT, QUESTION, QUESTION_MASK)[0, :, :3], weights)


def test_self_matching_cell_and_its_sequence_form():
    layer = layers.SelfMatching(4)
    output = run(layer, CONTEXT, CONTEXT_MASK)
    directions = layer.recurrence.forward_gru, layer.recurrence.backward_gru
    for half, direction in zip(np.split(output, 2, axis=1), directions, strict=True):
        cell = layers.SelfMatchingCell(4)
        cell.build((None, 6))
        cell.attention.set_weights(layer.attention.get_weights())
        cell.gate.set_weights(layer.gate.get_weights())
        cell.gru.set_weights(direction.get_weights())
        order = slice(None, None, -1 if direction.go_backwards else 1)
        states = matching(cell, C[order], C)[0][order]
        assert_close(half, states)
        assert_close(
            in_rnn(cell, CONTEXT, CONTEXT_MASK, go_backwards=direction.go_backwards)[order], states
        )


def test_a_cell_without_its_memory_says_what_to_pass():
    with pytest.raises(ValueError, match=r"initial_state=cell\.initial_state"):
        keras.layers.RNN(layers.MatchingCell(4))(CONTEXT)


def test_answer_pointer():
    layer = layers.AnswerPointer(4)
    output = run(layer, *BOTH)
    h = softmax(dense(layer.pooling.score, np.tanh(dense(layer.pooling.hidden, Q)))[:, 0]) @ Q
    start = additive(layer.attention, h, C)
    end = additive(layer.attention, gru(layer.gru, softmax(start) @ C, h), C)
    assert_close(output.start, start)
    assert_close(output.end, end)
    span = np.concatenate([softmax(start) @ C, softmax(end) @ C])
    assert_close([output.no_answer], dense(layer.no_answer.judge, span))


def test_softmax_head():
    layer = layers.SoftmaxHead(4)
    output = run(layer, *BOTH)
    assert_close(np.stack(output[:2], axis=1), dense(layer.ends, relu(dense(layer.hidden, C))))


def test_qanet_head():
    layer = layers.QANetHead()
    output = run(layer, *BOTH)
    assert_close(output.start, dense(layer.start, C[:, [0, 1, 2, 3]])[:, 0])
    assert_close(output.end, dense(layer.end, C[:, [0, 1, 4, 5]])[:, 0])


def test_qanet_block():
    layer = layers.QANetBlock(convolutions=2, kernel_size=3, heads=2, scale=0.5)
    output = run(layer, CONTEXT, CONTEXT_MASK)
    angles = np.arange(5)[:, None] / 10000 ** (np.arange(0, 6, 2) / 6)
    x = C + 0.5 * np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(5, 6)
    sublayers = [
        lambda x: separable(layer.convolutions[0], x),
        lambda x: separable(layer.convolutions[1], x),
        lambda x: self_attention(layer.attention, x),
        lambda x: dense(layer.contract, relu(dense(layer.expand, x))),
    ]
    for norm, sublayer in zip(layer.norms, sublayers, strict=True):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-4)
        x = x + 0.5 * sublayer(standard * norm.gamma.numpy() + norm.beta.numpy())
    assert_close(output, x)


def test_stochastic_depth_skips_whole_texts_and_keeps_the_mean():
    keras.utils.set_random_seed(0)
    layer = layers.QANetBlock(convolutions=0, heads=2, skip_rates=(0.0, 0.25))
    context, mask = np.tile(CONTEXT, (400, 1, 1)), np.tile(CONTEXT_MASK, (400, 1))
    trained = layer(context, mask, training=True).numpy()
    kinds, counts = np.unique(trained.round(2), axis=0, return_counts=True)
    assert sorted(counts / 400) == pytest.approx([0.25, 0.75], abs=0.06)
    mean = np.average(kinds[np.argsort(counts)], axis=0, weights=[0.25, 0.75])
    np.testing.assert_allclose(mean, layer(CONTEXT, CONTEXT_MASK)[0], atol=0.01)


def test_channel_dropout_draws_once_for_a_text():
    keras.utils.set_random_seed(0)
    dropped = layers.ChannelDropout(0.2)(np.ones((20, 3, 50), "float32"), training=True).numpy()
    assert (dropped == dropped[:, :1]).all()
    assert np.unique(dropped) == pytest.approx([0, 1.25])
    assert dropped.mean() == pytest.approx(1, abs=0.05)


def test_cnn_encoder():
    layer = layers.CNNEncoder(filters=4)
    output, states = run(layer, CONTEXT, CONTEXT_MASK), [C]
    for convolution in layer.convolutions:
        kernel, bias = convolution.get_weights()
        states.append(relu(convolve(states[-1], kernel) + bias))
    assert [len(convolution.kernel.numpy()) for convolution in layer.convolutions] == [*range(2, 8)]
    assert_close(output, np.hstack(states[1:]))


def test_batch_normalisation_ignores_padding_in_training():
    layer = layers.CNNEncoder(filters=4, depth=2, batch_norm=True)
    unpadded = layer(C[None], np.ones((1, 5), bool), training=True)
    assert_close(layer(CONTEXT, CONTEXT_MASK, training=True)[0], unpadded[0])


def test_character_cnn():
    characters = np.frombuffer("Zoë".encode().ljust(16, b"\0"), np.uint8).astype("int32")
    layer = layers.CharacterCNN(filters=4, kernel_sizes=(2, 5))
    output, e, pooled = run(layer, characters[None, None]), layer.embeddings.numpy()[characters], []
    for kernel, bias in (convolution.get_weights() for convolution in layer.convolutions):
        size = len(kernel)
        windows = [np.einsum("ki,kio->o", e[t : t + size], kernel) for t in range(17 - size)]
        pooled.append(relu(np.array(windows) + bias).max(axis=0))
    assert_close(output[0], np.concatenate(pooled))


def test_highway():
    layer = layers.Highway()
    output, x = run(layer, CONTEXT), C
    for gate, transform in zip(layer.gates, layer.transforms, strict=True):
        t = sigmoid(dense(gate, x))
        x = t * relu(dense(transform, x)) + (1 - t) * x
    assert_close(output, x)


def rms_norm(layer, x):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + layer.epsilon) * layer.scale.numpy()


def test_fused_attention():
    layer = layers.FusedAttention(heads=2, hidden=4)
    output = run(layer, CONTEXT, QUESTION, QUESTION_MASK)
    x, m = rms_norm(layer.norm, C), rms_norm(layer.norm, Q)
    parts = (np.split(part, 2, 1) for part in (dense(layer.query, x), dense(layer.key, m), m))
    a = np.hstack([softmax(q @ k.T / np.sqrt(3)) @ v for q, k, v in zip(*parts, strict=True)])
    fused = relu(dense(layer.compare, np.hstack([x, a, x * a])))
    assert_close(output, C + dense(layer.project, fused))


def test_parallel_gru_drafts_each_state_from_the_words_within_reach():
    text = np.random.default_rng(2).normal(size=(REACH + 9, 6)).astype("float32")
    layer = layers.ResidualParallelGRU()
    layer(*padded(text))
    randomise(layer)
    layer.gates.bias.assign_add(np.repeat([3.0, 0.0], 6))  # Long memories, so that the reach shows.
    update, candidate = np.split(dense(layer.gates, rms_norm(layer.norm, text)), 2, axis=1)
    z, drafts = sigmoid(update), np.zeros_like(text)
    for t, draft in enumerate(drafts):
        before, after = range(t)[-REACH:], range(t + 1, len(text))[:REACH][::-1]
        for half, steps in ((slice(3), before), (slice(3, 6), after)):
            for j in steps:
                draft[half] = (z[j] * draft + (1 - z[j]) * np.tanh(candidate[j]))[half]
    states = z * drafts + (1 - z) * np.tanh(candidate + dense(layer.recur, drafts))

    # No padding parts these rows, and still no state may pass from one to the next.
    rows = np.stack([text[::-1], text, -text])
    assert_close(layer(rows, np.ones(rows.shape[:2], bool))[1], text + layer.gain.numpy() * states)


def test_bilinear_head():
    layer = layers.BilinearHead()
    output = run(layer, *BOTH)
    c, question = rms_norm(layer.context_norm, C), rms_norm(layer.question_norm, Q)
    q = softmax(dense(layer.pool, question)[:, 0]) @ question
    start = c @ dense(layer.start, q) / np.sqrt(6)
    s = softmax(start) @ c
    assert_close(output.start, start)
    assert_close(output.end, c @ dense(layer.end, np.concatenate([q, s])) / np.sqrt(6))
    assert_close([output.no_answer], dense(layer.no_answer, np.concatenate([q, s, q * s])))
