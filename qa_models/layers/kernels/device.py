"""The one place that chooses the form in which a layer computes.

| Where | Form |
|---|---|
| Under XLA, as a step on a GPU or TPU is | The plain equations, which XLA fuses |
| Training on a GPU without XLA | cuDNN for a GRU, and else as on a CPU |
| Anywhere else, and in every export | The form tuned for a CPU |
"""

import tensorflow as tf


def under_xla() -> bool:
    """Whether the graph that is being traced will be compiled."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def on_cudnn(training: bool, dtype: str) -> bool:
    """Whether a GRU goes to cuDNN. In bfloat16 that gives NaN, and XLA cannot compile it."""
    is_fit = training and dtype != "bfloat16" and not under_xla()
    return is_fit and bool(tf.config.get_visible_devices("GPU"))
