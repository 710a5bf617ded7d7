"""One training step: the gradients of each part of a batch, their sum, and the update."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from qa_models.models.span_model import SpanModel
from qa_models.storage.weights import named_weights
from qa_models.text.batch import Batch, Targets
from qa_models.training.data.pipeline import Microbatch
from qa_models.training.data.stream import Step
from qa_models.training.ema import EMA
from qa_models.training.optimizer import Optimizer, learning_rate
from qa_models.training.relevance_loss import compute_relevance_loss
from qa_models.training.settings import Settings


class Gradients(NamedTuple):
    """What a microbatch adds to its step. Each field is summed over the microbatches.

    Attributes:
        loss: Towards the mean loss of a question.
        values: One for each trained weight.
        changes: To the weights that a layer sets itself, such as batch normalisation's, by name.
    """

    loss: tf.Tensor
    values: list[tf.Tensor]
    changes: dict[str, tf.Tensor]


class Schedule(NamedTuple):
    """The scalars of a step.

    Attributes:
        number: From 0.
        rate: The learning rate.
        size: Its questions over `batch_size`, so that a question in a full step counts no less.
    """

    number: tf.Tensor
    rate: tf.Tensor
    size: tf.Tensor


class Trainer:
    """Owns what a step changes: the model's weights, their EMA and the optimiser.

    Make it, like `model`, in the scope of the strategy that it is to run under. `initial_model` is
    a constant copy of `model` that gives the targets of the relevance loss, if there is one.
    """

    def __init__(
        self, model: SpanModel, settings: Settings, initial_model: SpanModel | None = None
    ) -> None:
        self._model, self._settings, self._initial_model = model, settings, initial_model
        self._strategy = tf.distribute.get_strategy()
        self._weights = named_weights(model)
        self._seed_states = [v for v in model.variables if v.name == "seed_generator_state"]
        self._optimizer = Optimizer(
            settings, model.trainable_variables, model.compute_dtype == "float16"
        )
        values = [weight.value for weight in self._weights.values()]
        self.ema = EMA(values, settings.average_decay)
        # All that a checkpoint needs: dropout's seeds follow from the step's number.
        self.state = values + self.ema.variables + self._optimizer.variables
        self._is_distributed = tf.distribute.has_strategy()
        self.function: Callable | None = None

    def take(self, step: Step, number: int, time_used: float = 0) -> tuple[tf.Tensor, float]:
        """Takes the step with this number, and returns its loss and its learning rate."""
        rate = learning_rate(self._settings, number, step.share_done, time_used)
        size = step.groups / self._settings.batch_size
        schedule = Schedule(
            np.array(number, np.int32), *np.array([[rate], [size]], np.float32)[:, 0]
        )
        schedule = tf.nest.map_structure(tf.constant, schedule)
        self.function = self.function or self._trace(step.microbatches, schedule)
        return self.function(step.microbatches, schedule), rate

    def gradients(self, microbatch: Microbatch, schedule: Schedule) -> Gradients:
        """Runs the model forwards and backwards, and changes no variable."""
        # Seeds come from numbers, not from variables, so that replicas draw different masks and
        # threads do not race.
        key = tf.random.fold_in([self._settings.seed, schedule.number], microbatch.part)
        seeds = tf.random.stateless_uniform([len(self._seed_states), 2], key, 0, 2**30, tf.int32)
        states = [(v, tf.cast(seeds[i], v.dtype)) for i, v in enumerate(self._seed_states)]
        # A regulariser reads its weight from the scope.
        states += [(v, v.value) for v in self._model.trainable_variables if v.regularizer]
        batch, targets, share, _ = microbatch
        initial_relevance = None
        if self._initial_model is not None:
            _, initial_relevance = self._initial_model.compute_spans_and_relevance(batch)
        with tf.GradientTape() as tape:
            with keras.StatelessScope(states, collect_losses=True) as scope:
                loss = self._compute_loss(batch, targets, initial_relevance) * share
            scaled = loss * schedule.size * self._optimizer.loss_scale
        trained = [variable.value for variable in self._model.trainable_variables]
        values = tape.gradient(scaled, trained, unconnected_gradients="zero")
        changes = {
            name: (value - weight.value) * share
            for name, weight in self._weights.items()
            if not weight.trainable and (value := scope.get_current_value(weight)) is not None
        }
        return Gradients(loss, [tf.convert_to_tensor(value) for value in values], changes)

    def _compute_loss(
        self, batch: Batch, targets: Targets, initial_relevance: tf.Tensor | None
    ) -> tf.Tensor:
        if initial_relevance is None:
            return self._model.compute_loss(batch, targets, self._model(batch, training=True))
        logits, relevance = self._model.compute_spans_and_relevance(batch, training=True)
        span_loss = self._model.compute_loss(batch, targets, logits)
        relevance_loss = compute_relevance_loss(relevance, initial_relevance, targets.groups)
        return span_loss + self._settings.relevance_weight * relevance_loss

    def _update(self, total: Gradients, schedule: Schedule) -> tf.Tensor:
        self._optimizer.apply(total.values, schedule.rate)
        for name, change in total.changes.items():
            self._weights[name].value.assign_add(change)
        moves = [w.trainable or name in total.changes for name, w in self._weights.items()]
        self.ema.update(schedule.number, frozen={i for i, moved in enumerate(moves) if not moved})
        return total.loss

    def _trace(self, *arguments: object) -> Callable:
        """Under XLA there is a program for each shape. Else one graph takes them all."""
        xla = self._settings.xla
        signature = None if xla else tf.nest.map_structure(_any_size, arguments)
        if self._is_distributed:
            return tf.function(self._on_replicas(), signature, autograph=False)
        return tf.function(self._on_threads(), signature, autograph=False, jit_compile=xla)

    def _on_threads(self) -> Callable:
        """The ops of a small model are too short to share out, so each core takes its own part."""
        gradients: Callable = self.gradients
        if not self._settings.xla:  # Without the attribute, each copy is optimised anew.
            attributes = {"_noinline": True}
            gradients = tf.function(gradients, autograph=False, experimental_attributes=attributes)

        def step(microbatches: Sequence[Microbatch], schedule: Schedule) -> tf.Tensor:
            parts = (gradients(microbatch, schedule) for microbatch in microbatches)
            # `tf.add_n` would add in an order that depends on which buffers are free.
            total = tf.nest.map_structure(lambda first, *rest: sum(rest, first), *parts)
            loss = self._update(total, schedule)
            self._optimizer.count_step()
            return loss

        return step

    def _on_replicas(self) -> Callable:
        strategy, gradients, update = self._strategy, self.gradients, self._update
        # A TPU compiles the whole step by itself. GPUs sum between two programs.
        if self._settings.xla and not isinstance(strategy, tf.distribute.TPUStrategy):
            compiled = tf.function(jit_compile=True, autograph=False)
            gradients, update = compiled(gradients), compiled(update)

        def on_replica(microbatch: Microbatch, schedule: Schedule) -> tf.Tensor:
            own = gradients(microbatch, schedule)
            return update(tf.distribute.get_replica_context().all_reduce("SUM", own), schedule)

        def step(microbatches: Sequence[Microbatch], schedule: Schedule) -> tf.Tensor:
            waiting = iter(microbatches)
            spread = strategy.experimental_distribute_values_from_function(lambda _: next(waiting))
            losses = strategy.run(on_replica, (spread, schedule))
            self._optimizer.count_step()
            return strategy.experimental_local_results(losses)[0]

        return step


def _any_size(tensor: tf.Tensor) -> tf.TensorSpec:
    """Rows and words vary. What a word has, on a third axis, does not."""
    return tf.TensorSpec([None] * len(tensor.shape[:2]) + list(tensor.shape[2:]), tensor.dtype)
