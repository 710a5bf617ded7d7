"""The training loop: steps, dev scores and checkpoints."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import tensorflow as tf
from etils import epath

from qa_models.errors import InputError
from qa_models.progress import format_scores, progress_bar, say
from qa_models.storage.run_folder import Run
from qa_models.storage.weights import get_weights, named_weights
from qa_models.training import run_state
from qa_models.training.data.stream import Step
from qa_models.training.dev_set import DevSet, summarise
from qa_models.training.run_state import Progress
from qa_models.training.settings import Settings
from qa_models.training.step import Trainer

# Reading a loss makes the host wait for the device, so losses are read this many at a time.
_STEPS_BETWEEN_READS = 10
_BOARD = "tensorboard"


@dataclasses.dataclass
class Loop:
    """The chief's side of a run. Other workers only take the steps.

    Attributes:
        run: The run as it starts. Its float32 model, apart from the one that `trainer` trains,
            is given the averaged weights whenever they are scored.
        trainer: Takes the steps.
        settings: When to score and when to save.
        dev: What to score on. It may be empty.
        folder: The run folder.
        progress: Where the run stands.
    """

    run: Run
    trainer: Trainer
    settings: Settings
    dev: DevSet
    folder: epath.Path
    progress: Progress

    def train(self, steps: Iterator[Step]) -> None:
        """Takes the steps, and leaves the weights to keep in `run.model`."""
        progress = self.progress
        self._started = time.monotonic() - progress.seconds
        self._first = (
            list(get_weights(self.run.model).values()) if self.settings.start_weight else []
        )
        with run_state.writing(self.folder / _BOARD):
            self._board = tf.summary.create_file_writer(str(self.folder / _BOARD))
        try:
            if self.settings.keep_best and self.dev and not progress.curve:
                self._add_point(None, 0.0)
            self._take_steps(steps)
        finally:
            with contextlib.suppress(tf.errors.OpError):  # `_log` has raised it already.
                self._board.close()
        self._assign(progress.kept_weights or self._averages())

    def _take_steps(self, steps: Iterator[Step]) -> None:
        progress, settings = self.progress, self.settings
        saved = time.monotonic()
        unread: list[tf.Tensor] = []
        with progress_bar("Training", "step", progress.step, None) as bar:
            for step in steps:
                loss, rate = self.trainer.take(step, progress.step, self._time_used())
                unread.append(loss)
                progress.step, progress.position = progress.step + 1, step.position
                bar.total = progress.step + step.left
                bar.update()
                is_out_of_time = self._time_used() >= 1
                ends_epoch = step.epochs.is_integer() or is_out_of_time
                scores = ends_epoch or progress.step % settings.evaluate_steps == 0
                saves = ends_epoch or time.monotonic() - saved >= 60 * settings.checkpoint_minutes
                if scores or saves or len(unread) == _STEPS_BETWEEN_READS:
                    epoch = math.ceil(step.epochs)
                    mean = self._read(unread, rate)
                    bar.set_postfix_str(f"epoch {epoch}/{settings.epochs}, loss {mean:.3f}", False)
                    unread = []
                if scores or saves:
                    self._check_weights()
                if scores:
                    self._assign(self._averages())
                    self._add_point(fmean(progress.losses), step.epochs)
                    progress.losses = []
                if saves:
                    progress.seconds = time.monotonic() - self._started
                    run_state.save_checkpoint(self.folder, self.trainer.state, progress)
                    saved = time.monotonic()
                if is_out_of_time:
                    break

    def _time_used(self) -> float:
        """As a share of `max_minutes`."""
        limit = 60 * self.settings.max_minutes or math.inf
        return (time.monotonic() - self._started) / limit

    def _read(self, losses: Sequence[tf.Tensor], rate: float) -> float:
        values = [float(loss) for loss in losses]
        for step, value in enumerate(values, start=self.progress.step - len(values) + 1):
            if not math.isfinite(value):
                raise self._diverged(f"The loss is {value} at step {step}")
        self.progress.losses += values
        self._log({"train/loss": fmean(values), "train/learning_rate": rate})
        return fmean(values)

    def _check_weights(self) -> None:
        """The loss shows a bad update only a step later, by when it might have been saved."""
        if not all(np.isfinite(v.numpy()).all() for v in self.trainer.ema.variables):
            raise self._diverged(f"A weight is not finite after step {self.progress.step}")

    def _diverged(self, symptom: str) -> InputError:
        return InputError(
            f"{symptom}, so training stopped and left its last good checkpoint as it was. Start "
            f"again in a new folder with a learning_rate below {self.settings.learning_rate:g}, "
            "or in float32."
        )

    def _add_point(self, loss: float | None, epochs: float) -> None:
        """Scores `run.model`, and keeps its weights if they are the ones to hand back."""
        progress = self.progress
        scores = summarise(self.dev.marks(is_trained=progress.step > 0)) if self.dev else {}
        point: dict[str, Any] = {
            "step": progress.step,
            "epoch": epochs,
            "minutes": (time.monotonic() - self._started) / 60,
            "loss": loss,
            "exact_match": None,
            "f1": None,
            **scores,
        }
        progress.curve.append(point)
        run_state.write_curve(self.folder, progress.curve)
        self._log({f"dev/{name}": value for name, value in scores.items()})
        parts = [] if loss is None else [f"loss {loss:.3f}"]
        parts += [f"dev {format_scores(scores)}"] if scores else []
        say(f"Step {progress.step}, epoch {point['epoch']:.2f}: {', '.join(parts)}")

        if not (self.settings.keep_best and scores):
            progress.kept = point
        elif not progress.kept or _rank(point) > _rank(progress.kept):
            progress.kept = point
            progress.kept_weights = list(get_weights(self.run.model).values())

    def _averages(self) -> Iterator[np.ndarray]:
        """The EMA, drawn back towards the first weights (Wortsman et al., 2022)."""
        for index, variable in enumerate(self.trainer.ema.variables):
            value = variable.numpy()
            yield (
                value + self.settings.start_weight * (self._first[index] - value)
                if self._first
                else value
            )

    def _assign(self, values: Iterable[np.ndarray]) -> None:
        for variable, value in zip(named_weights(self.run.model).values(), values, strict=True):
            variable.assign(value)

    def _log(self, scalars: dict[str, float]) -> None:
        with run_state.writing(self.folder / _BOARD), self._board.as_default(self.progress.step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)


def _rank(point: dict[str, Any]) -> tuple[float, float]:
    return point["f1"], point["exact_match"]
