"""The tuned GRU recurrence behind `BiGRU`.

Only what depends on the previous state runs inside a loop. The input projection comes before the
forward loop, and the backward loop carries nothing but the state's gradient: the gates and the
weights' gradients are computed for all steps at once, in a few large products.
"""

from collections.abc import Callable

from keras import ops

from qa_models.layers.kernels.scan import scan
from qa_models.text.batch import Tensor


def gru_step(state: Tensor, projected: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """The next state, given one step of `gru_loop`'s arguments."""
    update, _, candidate, _ = _gates(projected, ops.add(state @ kernel, bias))
    return candidate + update * (state - candidate)


def gru_loop(projected: Tensor, kernel: Tensor, bias: Tensor, reverse: bool = False) -> Tensor:
    """Returns the states `[steps, batch, units]` of a GRU that starts at zero.

    Several GRUs run as one if each argument has a further axis just before its last two.

    Args:
        projected: `[steps, batch, 3 * units]` the input's share of the gates z, r and n.
        kernel: `[units, 3 * units]` the recurrent weights.
        bias: `[1, 3 * units]` the recurrent bias.
        reverse: Whether to read from the last step to the first.
    """
    bias = bias[0] if len(bias.shape) == 2 else bias  # A vector is added faster.

    def step(state: Tensor, inputs: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor]]:
        state = gru_step(state, inputs[0], kernel, bias)
        return state, (state,)

    zero = ops.zeros_like(projected[0, ..., : kernel.shape[-2]])
    _, (states,) = scan(step, zero, (projected,), reverse)
    return states


def training_gru_loop(
    projected: Tensor, kernel: Tensor, bias: Tensor, reverse: bool = False
) -> Tensor:
    """`gru_loop` with a hand-written gradient, which is faster but cannot go into an export."""

    @ops.custom_gradient
    def recur(projected: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable]:
        states = gru_loop(projected, kernel, bias, reverse)

        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            zero = ops.zeros_like(states[:1])
            previous = ops.concatenate([states[1:], zero] if reverse else [zero, states[:-1]])
            return _backward(upstream, projected, previous, kernel, bias, reverse)

        return states, gradients

    return recur(projected, kernel, bias)


def _gates(projected: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gates z, r and n, and the state's share of n before the reset."""
    input_update, input_reset, input_candidate = ops.split(projected, 3, axis=-1)
    state_update, state_reset, state_candidate = ops.split(recurrent, 3, axis=-1)
    update = ops.sigmoid(input_update + state_update)
    reset = ops.sigmoid(input_reset + state_reset)
    return update, reset, ops.tanh(input_candidate + reset * state_candidate), state_candidate


def _backward(
    upstream: Tensor,
    projected: Tensor,
    previous: Tensor,
    kernel: Tensor,
    bias: Tensor,
    reverse: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `projected`, `kernel` and `bias`, given each step's `previous` state."""
    if len(kernel.shape) == 2:  # As one flat product, which TensorFlow fuses with the bias.
        recurrent = ops.add(ops.reshape(previous, (-1, kernel.shape[0])) @ kernel, bias[0])
        recurrent = ops.reshape(recurrent, ops.shape(projected))
    else:
        recurrent = previous @ kernel + bias
    update, reset, candidate, held = _gates(projected, recurrent)

    # How the new state changes with each gate's value before its non-linearity.
    opening = 1 - update
    by_candidate = opening * (1 - candidate * candidate)
    by_update = (previous - candidate) * update * opening
    by_held = by_candidate * reset
    by_reset = by_held * held * (1 - reset)
    transposed = ops.swapaxes(kernel, -1, -2)

    def step(carried: Tensor, inputs: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        from_output, kept, *slopes = inputs
        d_state = carried + from_output
        d_update, d_reset, d_held, d_candidate = (d_state * slope for slope in slopes)
        d_recurrent = ops.concatenate([d_update, d_reset, d_held], axis=-1)
        d_projected = ops.concatenate([d_update, d_reset, d_candidate], axis=-1)
        return d_state * kept + d_recurrent @ transposed, (d_projected, d_recurrent)

    sequences = (upstream, update, by_update, by_reset, by_held, by_candidate)
    _, (d_projected, d_recurrent) = scan(step, ops.zeros_like(previous[0]), sequences, not reverse)
    equation = "tbu,tbg->ug" if len(kernel.shape) == 2 else "tdbu,tdbg->dug"
    d_bias = ops.sum(ops.sum(d_recurrent, axis=0), axis=-2, keepdims=True)
    return d_projected, ops.einsum(equation, previous, d_recurrent), d_bias
