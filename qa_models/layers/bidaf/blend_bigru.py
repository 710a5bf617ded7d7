"""BiDAF's modelling layer, which reads the attention's output without building it."""

from typing import Any

import keras
from keras import ops

from qa_models.layers.bidaf.bidaf_attention import Blend
from qa_models.layers.common.bigru import BiGRU
from qa_models.layers.kernels import device
from qa_models.layers.masking import zero_padding
from qa_models.text.batch import Tensor


@keras.saving.register_keras_serializable(package="qa_models")
class BlendBiGRU(BiGRU):
    """`BiGRU` of `blend.joined()`, with the same weights and half the multiplications.

    Most of BiDAF's work is the product of `[c; a; c * a; c * c']` with this layer's kernel. With
    the kernel cut into four, `a = alpha Q`, and c' the same for every word, that product is

        c (W_1 + diag(c') W_4) + alpha (Q W_2) + (c * a) W_3

    Args:
        units: The width of each direction.

    Call: a `Blend` from `BidafAttention(joined=False)`, `mask [batch, n]`
    -> `[batch, n, 2 * units]`.
    """

    def build(self, blend_shape: Any) -> None:
        super().build((None, None, 4 * blend_shape[0][-1]))

    def call(self, blend: Blend, mask: Tensor, training: bool = False) -> Tensor:
        if device.under_xla() or device.on_cudnn(training, self.compute_dtype):
            return super().call(blend.joined(), mask, training)
        products = ops.swapaxes(blend.context * (blend.weights @ blend.question), 0, 1)
        padding = ops.cast(ops.logical_not(mask), products.dtype)[..., None]
        weights = ops.concatenate([blend.weights, padding], axis=-1)

        def project(kernel: Tensor, bias: Tensor, shut: Tensor) -> Tensor:
            by_context, by_attended, by_product, by_summary = ops.split(kernel, 4)
            own_kernel = by_context + ops.swapaxes(blend.summary, 1, 2) * by_summary
            # The weights sum to 1, so the bias can ride with the question. A further weight, 1 at
            # padding, shuts the update gate there.
            values = ops.matmul(blend.question, by_attended) + bias
            values = ops.concatenate([values, ops.zeros_like(values[:, :1]) + shut], axis=1)
            projected = ops.swapaxes(blend.context @ own_kernel + weights @ values, 0, 1)
            return projected + ops.matmul(products, by_product)

        return zero_padding(self._recur(project, training), mask)

    def compute_output_shape(self, blend_shape: Any) -> tuple:
        return super().compute_output_shape(blend_shape[0])
