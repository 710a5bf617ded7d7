"""A bidirectional GRU."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from qa_models.layers.kernels import compiled_gru, device
from qa_models.layers.kernels.gru_loop import gru_loop, training_gru_loop
from qa_models.layers.masking import zero_padding
from qa_models.text.batch import Tensor

_SHUT = 1e4  # Added to the update gate's logit at padding, so that the state passes unchanged.


@keras.saving.register_keras_serializable(package="qa_models")
class BiGRU(keras.Layer):
    """Reads a sequence in both directions with a GRU (Cho et al., 2014).

        z = sigmoid(W_z x + U_z h)            the update gate
        r = sigmoid(W_r x + U_r h)            the reset gate
        n = tanh(W_n x + r * (U_n h))         the candidate
        h' = z * h + (1 - z) * n

    The weights are those of two `keras.layers.GRU`. Where `kernels.device` chooses cuDNN, it calls
    them. Everything else runs the same weights through `gru_loop`, which is faster on a CPU and
    leaves no GPU-only op in an export.

    Args:
        units: The width of each direction.

    Call arguments:
        sequence: `[batch, steps, width]`.
        mask: `[batch, steps]`, false at padding.

    Returns:
        `[batch, steps, 2 * units]`, zero at padding.

    Example:
        >>> BiGRU(4)(ops.ones((1, 5, 3)), ops.ones((1, 5), "bool")).shape
        TensorShape([1, 5, 8])
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.supports_masking = True
        options = {"return_sequences": True, "dtype": self.dtype_policy}
        self.forward_gru = keras.layers.GRU(units, **options)
        self.backward_gru = keras.layers.GRU(units, go_backwards=True, **options)
        # They do apply a mask, but Keras 3.16 would warn that they do not.
        self.forward_gru.supports_masking = self.backward_gru.supports_masking = True

    def build(self, sequence_shape: tuple[int | None, ...]) -> None:
        self.forward_gru.build(sequence_shape)
        self.backward_gru.build(sequence_shape)

    def call(self, sequence: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        if device.on_cudnn(training, self.compute_dtype):
            return zero_padding(self.call_keras(sequence, mask), mask)
        return zero_padding(self.call_tuned(sequence, mask, training), mask)

    def call_keras(self, sequence: Tensor, mask: Tensor) -> Tensor:
        """The states from Keras's own layers."""
        first = ops.arange(ops.shape(mask)[1]) == 0
        mask = ops.logical_or(mask, first)  # cuDNN refuses a row that is all padding.
        backward = ops.flip(self.backward_gru(sequence, mask=mask), axis=1)
        return ops.concatenate([self.forward_gru(sequence, mask=mask), backward], axis=-1)

    def call_tuned(self, sequence: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        """The same states from `gru_loop`."""
        padding = ops.cast(ops.logical_not(mask), sequence.dtype)[..., None]
        inputs = ops.swapaxes(ops.concatenate([sequence, padding], axis=-1), 0, 1)  # Time-major.
        return self._recur(lambda *weights: self._project(inputs, *weights), training)

    def _recur(self, project: Callable[[Tensor, Tensor, Tensor], Tensor], training: bool) -> Tensor:
        """Runs both directions over `project(kernel, bias, shut)`: `[steps, batch, 3 * units]`.

        `shut` is what to add at padding.
        """
        dtype = self.compute_dtype
        shut = ops.convert_to_tensor([_SHUT] * self.units + [0.0] * 2 * self.units, dtype)

        def arguments(cell: Any) -> tuple[Tensor, Tensor, Tensor]:
            weights = (cell.kernel, cell.recurrent_kernel, cell.bias)
            kernel, recurrent_kernel, bias = (ops.cast(weight, dtype) for weight in weights)
            return project(kernel, bias[0], shut), recurrent_kernel, bias[1:]

        ahead, behind = arguments(self.forward_gru.cell), arguments(self.backward_gru.cell)
        loop = training_gru_loop if training else gru_loop
        if device.under_xla():  # An accelerator pays for each step, so the directions share a loop.
            both = loop(
                ops.stack([ahead[0], ops.flip(behind[0], axis=0)], axis=1),
                ops.stack([ahead[1], behind[1]]),
                ops.stack([ahead[2], behind[2]]),
            )
            forward, backward = both[:, 0], ops.flip(both[:, 1], axis=0)
        elif compiled_gru.is_allowed():
            forward, backward = compiled_gru.both_directions(ahead, behind)
        else:
            forward, backward = loop(*ahead), loop(*behind, reverse=True)
        return ops.swapaxes(ops.concatenate([forward, backward], axis=-1), 0, 1)

    def _project(self, inputs: Tensor, kernel: Tensor, bias: Tensor, shut: Tensor) -> Tensor:
        steps, batch, width = ops.shape(inputs)
        projected = ops.reshape(inputs, (-1, width)) @ ops.concatenate([kernel, shut[None]])
        return ops.reshape(ops.add(projected, bias), (steps, batch, 3 * self.units))

    def compute_output_shape(self, sequence_shape: tuple[int | None, ...]) -> tuple:
        return (*sequence_shape[:-1], 2 * self.units)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        """Masks are passed explicitly, never attached to tensors."""

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
