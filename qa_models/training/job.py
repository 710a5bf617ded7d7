"""One process's part in a run, from shards to the saved reader."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from etils import epath

from qa_models.errors import InputError
from qa_models.progress import say
from qa_models.storage.metadata import CONFIG
from qa_models.storage.run_folder import Run, save_run
from qa_models.training import migration, run_state, strategies
from qa_models.training.changes import Changes
from qa_models.training.data.shards import Shards
from qa_models.training.data.stream import Stream
from qa_models.training.dev_set import DevSet
from qa_models.training.loop import Loop
from qa_models.training.settings import Settings
from qa_models.training.start import copy_model
from qa_models.training.step import Trainer
from qa_models.training.teacher import Teacher


@dataclasses.dataclass(frozen=True)
class Job:
    """A run whose arguments are resolved. Every worker takes the steps; only the chief writes."""

    run: Run
    settings: Settings
    shards: Shards
    teacher: Teacher | None
    strategy: tf.distribute.Strategy
    precision: str
    folder: epath.Path
    work: epath.Path
    record: Mapping[str, Any]
    fine_tuning: bool

    def complete(self) -> None:
        """Brings the run that `record` describes from wherever it stands to its end."""
        chief = strategies.is_chief(self.strategy)
        self._check_folder()
        finished = (self.folder / CONFIG).exists()
        self._agree(int(run_state.identify(self.record)[:15], 16))
        self._agree(finished)
        if finished:
            say(f"{self.folder} is already trained to its last step.")
        else:
            # The last checks of the input come first, so that a mistake leaves the folder free.
            stream = Stream(self.shards, self.run, self.settings, self.teacher, self.work)
            dev = DevSet(self.shards.dev, self.run, self._learns_to_abstain, self.fine_tuning)
            with run_state.locked(self.folder) if chief else contextlib.nullcontext():
                self._claim_folder()
                self._train(stream, dev)
        self._agree(0)  # The others wait here for the chief's files.
        if chief:
            (self.folder / run_state.CHECKPOINT).unlink(missing_ok=True)

    @property
    def _learns_to_abstain(self) -> bool:
        return bool(np.any(self.shards.own["labelled"] & ~self.shards.own["has_answer"]))

    def _train(self, stream: Stream, dev: DevSet) -> None:
        settings, facts = self.settings, self.shards.own
        with strategies.scope(self.strategy, self.precision):
            # `self.run` still has the initial weights here, also when the run resumes.
            initial_model = copy_model(self.run) if settings.relevance_weight else None
            trainer = Trainer(copy_model(self.run), settings, initial_model)
        upgrade = functools.partial(
            migration.upgrade_checkpoint,
            trainer=trainer,
            steps=settings.epochs * -(-len(facts) // settings.batch_size),
            visits=settings.epochs * len(self.shards),
        )
        progress = run_state.restore_checkpoint(self.folder, trainer.state, upgrade)
        self._agree(progress.step)
        devices = strategies.describe_devices(self.strategy, settings)
        say(f"Training on {len(facts)} questions in {self.precision}, on {devices}.")
        if progress.step:
            say(f"Resuming from step {progress.step}.")
        steps = stream.steps(progress.position, *strategies.share_out(self.strategy, settings))
        if not strategies.is_chief(self.strategy):
            for number, step in enumerate(steps, progress.step):
                trainer.take(step, number)[0].numpy()  # Raises here if a worker is lost.
            return

        changes = Changes(dev, self.run, settings.general_questions) if self.fine_tuning else None
        with contextlib.closing(steps):
            Loop(self.run, trainer, settings, dev, self.folder, progress).train(steps)
        run = dev.finish(is_trained=progress.kept["step"] > 0)
        record = {
            **self.record,
            "before": progress.curve[0] if progress.curve[0]["step"] == 0 else None,
            "after": progress.kept,
            "changes": changes.measure() if changes and progress.kept["step"] else {},
        }
        self._check_folder()  # A bucket has no locks.
        with run_state.writing(self.folder):
            save_run(run, self.folder, record)

    def _check_folder(self) -> None:
        upgrade = functools.partial(migration.upgrade_record, new=self.record, shards=self.shards)
        run_state.check_folder(self.folder, self.record, upgrade)

    def _claim_folder(self) -> None:
        if strategies.is_chief(self.strategy):
            self._check_folder()  # Another run may have come and gone since the first look.
            run_state.write_record(self.folder, self.record)
            if self.teacher and isinstance(
                self.strategy, tf.distribute.MultiWorkerMirroredStrategy
            ):
                for index in range(len(self.shards)):  # So that all workers have the same labels.
                    self.teacher.label(self.shards.read(index)[0])
        self._agree(0)
        self._agree((self.folder / run_state.RECORD).exists())

    def _agree(self, value: int) -> None:
        if len(strategies.from_every_worker(self.strategy, int(value))) > 1:
            raise InputError(
                "The workers disagree about the run. Give all the same command and data, and an "
                f"output folder that they share: {self.folder}."
            )
