"""Muon or AdamW, with warm-up, cosine decay and clipping of the whole batch's gradient."""

import math
from collections.abc import Sequence

import keras
import tensorflow as tf

from qa_models.training.settings import Settings

_NARROWEST_FOR_MUON = 32
_WARMUP_SHARE = 0.1
_FIRST_LOSS_SCALE, _STEPS_TO_DOUBLE_IT = 2.0**12, 1000


def learning_rate(settings: Settings, step: int, share_done: float, time_used: float = 0) -> float:
    """Rises in a line to the peak, holds, and falls on a cosine to zero.

    The warm-up takes at most a tenth of the run, and the first step's rate is above zero, so
    that a run of a few steps learns too. The share of `max_minutes` that is used hastens only the
    fall, since the first steps' time goes on compiling.
    """
    warmed = max((step + 1) / (settings.warmup_steps + 1), share_done / _WARMUP_SHARE)
    done = min(max(share_done, time_used), 1)
    fallen = max(done - settings.hold, 0) / (1 - settings.hold)
    return settings.learning_rate * min(warmed, (1 + math.cos(math.pi * fallen)) / 2)


class Optimizer:
    """Keras's update rules, on gradients that are already summed over the replicas.

    Keras's own `apply` clips each replica's gradient and sums afterwards, so its update depends on
    the number of devices. Muon (Jordan et al., 2024) takes only the hidden matrices, and leaves
    the rest to AdamW. Biases and normalisation scales are not decayed.

    Args:
        settings: The rule and its settings.
        weights: What is trained.
        scale_loss: Whether to scale the loss for float16, and skip a step that overflows.
    """

    def __init__(
        self, settings: Settings, weights: Sequence[keras.Variable], scale_loss: bool
    ) -> None:
        self._settings, self._weights, self._scales_loss = settings, weights, scale_loss
        adam = keras.optimizers.Adam(beta_2=settings.beta_2)
        muon = keras.optimizers.Muon(exclude_embeddings=False)
        uses_muon = settings.optimizer == "muon"
        self._rules = [muon if uses_muon and _is_hidden_matrix(w) else adam for w in weights]
        self._adam = adam
        self.loss_scale = tf.Variable(_FIRST_LOSS_SCALE if scale_loss else 1.0, trainable=False)
        self.variables = [self.loss_scale]
        for rule in (adam, muon):
            rule.build([w for w, own in zip(weights, self._rules, strict=True) if own is rule])
            self.variables += [variable.value for variable in rule.variables]

    def apply(self, gradients: list[tf.Tensor], rate: tf.Tensor) -> None:
        """Takes a step. `gradients` are those of the loss times `loss_scale`."""
        if self._scales_loss:
            gradients = [gradient / self.loss_scale for gradient in gradients]
            is_finite = tf.math.is_finite(tf.linalg.global_norm(gradients))
            gradients = [tf.where(is_finite, gradient, 0.0) for gradient in gradients]
            rate = tf.where(is_finite, rate, 0.0)
            growth = tf.where(is_finite, 2 ** (1 / _STEPS_TO_DOUBLE_IT), 0.5)
            self.loss_scale.assign(tf.maximum(self.loss_scale * growth, 1.0))
        gradients, _ = tf.clip_by_global_norm(gradients, self._settings.clip_norm)
        for weight, gradient, rule in zip(self._weights, gradients, self._rules, strict=True):
            if len(weight.shape) > 1 and "bias" not in weight.name:
                weight.value.assign_sub(weight.value * (rate * self._settings.weight_decay))
            rule.update_step(gradient, weight, rate)

    def count_step(self) -> None:
        """Apart from `apply`: replicas meet to set Keras's counter, which no XLA program can do."""
        self._adam.iterations.assign_add(1)


def _is_hidden_matrix(weight: keras.Variable) -> bool:
    is_wide = len(weight.shape) == 2 and min(weight.shape) >= _NARROWEST_FOR_MUON
    return is_wide and "embedding" not in weight.name
