"""The recurrence of `GatedMatching`, with a hand-written gradient.

Automatic differentiation would add to every weight's gradient at every step. Here the backward
loop carries little more than the state's gradient, and each kernel's is one product after it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from qa_models.layers.kernels.scan import scan
from qa_models.layers.masking import MASKED
from qa_models.text.batch import Tensor


class Operands(NamedTuple):
    """In the terms of `MatchingCell`, for n context words and m question words of width d."""

    words: Tensor  # [n, batch, d] u
    queries: Tensor  # [n, batch, units] W_q u
    word_gates: Tensor  # [n, batch, 2d] the part of W_g [u; c] that comes from u
    keys: Tensor  # [batch, m, units] W_m m + b
    values: Tensor  # [batch, m, d] m
    value_gates: Tensor  # [batch, m, 2d] averaged as m is, the rest of W_g [u; c] + b_g
    vector: Tensor  # [units] v
    state_kernel: Tensor  # [units, units] W_h
    kernel: Tensor  # The weights of a `keras.layers.GRUCell`.
    recurrent_kernel: Tensor
    bias: Tensor


class _Trace(NamedTuple):
    """What the gradient needs of each step."""

    previous: Tensor
    query: Tensor
    weights: Tensor
    gate: Tensor
    gated: Tensor
    update: Tensor
    reset: Tensor
    recalled: Tensor
    candidate: Tensor


def matching_loop(operands: Operands, question_mask: Tensor, training: bool) -> Tensor:
    """Returns the states `[n, batch, units]`.

    Only training gets the hand-written gradient, because it cannot go into an export.
    """

    @ops.custom_gradient
    def with_gradient(penalty: Tensor, *arguments: Tensor) -> tuple[Tensor, Callable]:
        given = Operands(*arguments)
        states, *trace = _forward(given, penalty, _Trace._fields)

        def gradients(upstream: Tensor) -> tuple[Tensor, ...]:
            return ops.zeros_like(penalty), *_backward(given, _Trace(*trace), upstream)

        return states, gradients

    penalty = _penalty(question_mask)
    return with_gradient(penalty, *operands) if training else _forward(operands, penalty, ())[0]


def matching_weights(operands: Operands, question_mask: Tensor) -> Tensor:
    """Returns each step's attention over the question, `[n, batch, m]`."""
    return _forward(operands, _penalty(question_mask), ("weights",))[1]


def _penalty(mask: Tensor) -> Tensor:
    return ops.cast(ops.logical_not(mask), "float32") * MASKED


def _forward(given: Operands, penalty: Tensor, kept: tuple[str, ...]) -> tuple[Tensor, ...]:
    """The states, and then the fields of `_Trace` named in `kept`, for all steps."""
    units, width = given.keys.shape[-1], given.values.shape[-1]
    from_state = ops.concatenate([given.recurrent_kernel, given.state_kernel], axis=1)
    input_bias, recurrent_bias = given.bias[0], given.bias[1]
    vector = ops.cast(given.vector, "float32")  # Scores are large, and only differences count.
    state_bias = ops.pad(recurrent_bias, [[0, units]])
    values = ops.concatenate([given.values, given.value_gates], axis=-1)

    def step(state: Tensor, inputs: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        word, query, word_gate = inputs
        h_update, h_reset, recalled, h_query = ops.split(state @ from_state + state_bias, 4, -1)
        query += h_query
        hidden = ops.cast(ops.tanh(given.keys + query[:, None, :]), "float32")
        weights = ops.cast(ops.softmax(ops.sum(hidden * vector, axis=-1) + penalty), state.dtype)
        attended = (weights[:, None, :] @ values)[:, 0]
        gate = ops.sigmoid(word_gate + attended[:, width:])
        gated = gate * ops.concatenate([word, attended[:, :width]], axis=-1)
        x_update, x_reset, x_candidate = ops.split(gated @ given.kernel + input_bias, 3, -1)
        update, reset = ops.sigmoid(x_update + h_update), ops.sigmoid(x_reset + h_reset)
        candidate = ops.tanh(x_candidate + reset * recalled)
        after = candidate + update * (state - candidate)
        trace = _Trace(state, query, weights, gate, gated, update, reset, recalled, candidate)
        return after, (after, *(getattr(trace, name) for name in kept))

    sequences = (given.words, given.queries, given.word_gates)
    return scan(step, ops.zeros_like(given.queries[0]), sequences)[1]


def _backward(given: Operands, trace: _Trace, d_states: Tensor) -> Operands:
    units, width = given.keys.shape[-1], given.values.shape[-1]
    to_state = ops.transpose(ops.concatenate([given.recurrent_kernel, given.state_kernel], axis=1))
    to_gated = ops.transpose(given.kernel)
    values = ops.concatenate([given.values, given.value_gates], axis=-1)

    def step(carried: Any, inputs: tuple[Tensor, ...]) -> tuple[Any, tuple[Tensor, ...]]:
        d_state, d_keys, d_vector = carried
        d_state, at = d_state + inputs[0], _Trace(*inputs[1:])
        d_kept = d_state * at.update
        d_candidate = (d_state - d_kept) * (1 - at.candidate * at.candidate)
        d_update = d_kept * (at.previous - at.candidate) * (1 - at.update)
        d_recalled = d_candidate * at.reset
        d_reset = d_recalled * at.recalled * (1 - at.reset)
        d_input = ops.concatenate([d_update, d_reset, d_candidate], axis=-1)
        d_gated = d_input @ to_gated
        d_joined = d_gated * at.gate
        d_gate = (d_gated - d_joined) * at.gated
        d_attended = ops.concatenate([d_joined[:, width:], d_gate], axis=-1)
        d_weights = (values @ d_attended[:, :, None])[:, :, 0] * at.weights
        d_scores = (d_weights - at.weights * ops.sum(d_weights, -1, keepdims=True))[:, :, None]
        hidden = ops.tanh(given.keys + at.query[:, None, :])
        scaled = d_scores * hidden
        d_hidden = d_scores - scaled * hidden  # Still to be multiplied by v.
        d_query = ops.sum(d_hidden, axis=1) * given.vector
        d_recurrent = ops.concatenate([d_update, d_reset, d_recalled, d_query], axis=-1)
        carried = (
            d_kept + d_recurrent @ to_state,
            d_keys + ops.cast(d_hidden, "float32"),
            d_vector + ops.cast(ops.sum(scaled, axis=1), "float32"),
        )
        return carried, (d_joined[:, :width], d_attended, d_input, d_recurrent)

    zero = ops.zeros_like(d_states[0])
    start = (zero, ops.zeros_like(given.keys, "float32"), ops.zeros_like(zero, "float32"))
    (_, d_keys, d_vector), outputs = scan(step, start, (d_states, *trace), reverse=True)
    d_words, d_attended, d_input, d_recurrent = outputs
    d_values = ops.einsum("nbm,nbd->bmd", trace.weights, d_attended)
    d_from_state = ops.einsum("nbi,nbo->io", trace.previous, d_recurrent)
    d_biases = [ops.sum(d_input, axis=(0, 1)), ops.sum(d_recurrent, axis=(0, 1))[: 3 * units]]
    return Operands(
        words=d_words,
        queries=d_recurrent[:, :, 3 * units :],
        word_gates=d_attended[:, :, width:],
        keys=ops.cast(d_keys, zero.dtype) * given.vector,
        values=d_values[:, :, :width],
        value_gates=d_values[:, :, width:],
        vector=ops.cast(ops.sum(d_vector, axis=0), zero.dtype),
        state_kernel=d_from_state[:, 3 * units :],
        kernel=ops.einsum("nbi,nbo->io", trace.gated, d_input),
        recurrent_kernel=d_from_state[:, : 3 * units],
        bias=ops.stack(d_biases),
    )
