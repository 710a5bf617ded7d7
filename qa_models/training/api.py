"""`qa_models.train`: from labelled files to a run folder."""

import dataclasses
import os
import tempfile
from collections.abc import Mapping

import tensorflow as tf
from etils import epath

from qa_models.errors import InputError
from qa_models.loading import load
from qa_models.models import ModelConfig
from qa_models.progress import say
from qa_models.reader import Reader
from qa_models.storage.metadata import read_config
from qa_models.training import migration, run_state, strategies
from qa_models.training.changes import report
from qa_models.training.data.general import general_questions
from qa_models.training.data.shards import Shards, describe
from qa_models.training.data.sources import Data, Mixture, Path, weighted
from qa_models.training.fingerprints import fingerprint
from qa_models.training.job import Job
from qa_models.training.settings import read_settings
from qa_models.training.start import fingerprint_start, make_start
from qa_models.training.teacher import Teacher


def train(
    train: Mixture,
    output: Path,
    preset: str | ModelConfig | None = None,
    init: Path | None = None,
    dev: Data | None = None,
    epochs: int | None = None,
    vectors: Path | None = None,
    strategy: str = "default",
    precision: str = "float32",
    teacher: Path | None = None,
    settings: Mapping[str, object] | None = None,
    config: Path | None = None,
) -> Reader:
    """Trains a reader, or fine-tunes one, and returns it. The same call resumes a stopped run.

    Args:
        train: A labelled file, prepared records or examples; a list of paths; or a mapping from
            each path to its weight, which is how often an epoch shows each of its questions.
        output: The run folder. It must be new, empty or this same run's.
        preset: The architecture to train from scratch: a name in `models.PRESETS`, or a config.
            The default is "compact".
        init: Instead of `preset`, a reader to fine-tune, as `load` takes it, or a hub model without
            a head. The result is never worse on the dev questions than that reader.
        dev: The questions to score and calibrate on. By default some of `train` are held out.
        epochs: The passes over `train`.
        vectors: A GloVe file or a keras-nlp preset, in place of the bundled word table.
        strategy: "default", "mirrored", "multi_worker" or "tpu".
        precision: "float32", "mixed_bfloat16", "mixed_float16", or "auto" for the device's
            fastest. The result is float32.
        teacher: The name or run folder of a reader to learn from, also on unlabelled questions.
        settings: Values, or strings of them, for fields of `Settings` and of the model's config.
        config: A TOML file of such values. `settings` and `epochs` overrule it.

    Raises:
        InputError: For unusable data or settings, another run in `output`, or a NaN loss.
        OSError: If a file cannot be read or written, or a worker is lost.
    """
    overrides = dict(settings or {})
    if epochs is not None and str(overrides.setdefault("epochs", epochs)) != str(epochs):
        raise InputError(f"epochs is given twice: as {epochs} and as {overrides['epochs']}.")
    if config is not None:
        overrides = read_settings(config) | overrides
    folder, devices = epath.Path(output), strategies.make_strategy(strategy)
    kind = strategies.device_kind(devices)
    precision = strategies.choose_precision(precision, kind)
    earlier = migration.stored_defaults(run_state.read_record(folder))
    with strategies.scope(None, "float32"):
        run, chosen, defaults = make_start(preset, init, vectors, overrides, kind != "CPU", earlier)
    if kind == "TPU":
        chosen = dataclasses.replace(chosen, xla=True)
    if chosen.max_minutes and isinstance(devices, tf.distribute.MultiWorkerMirroredStrategy):
        raise InputError("max_minutes cannot be used with several workers, whose clocks differ.")
    labels = epath.Path(chosen.teacher_folder or folder / "teacher")
    guide = None if teacher is None else Teacher(teacher, chosen.teacher_weight, labels)

    with tempfile.TemporaryDirectory(prefix="qa-models-") as name:
        work, mixture = epath.Path(name), weighted(train)
        shards = Shards(mixture, dev, chosen.held_out, teacher is not None, work)
        if chosen.replay:
            shards.replay(general_questions("replay"), chosen.replay, chosen.epochs)
        paths = {"dev": dev, "init": init, "vectors": vectors, "teacher": teacher}
        record = {
            "format_version": run_state.FORMAT_VERSION,
            "architecture": type(run.model).__name__,
            "model": dataclasses.asdict(run.model.config),
            "settings": dataclasses.asdict(chosen),
            "defaults": defaults,
            "strategy": strategy,
            "precision": precision,
            "sources": {
                "train": {str(data): weight for data, weight in mixture if _is_path(data)},
                **{role: str(path) for role, path in paths.items() if _is_path(path)},
            },
            "questions": {"train": len(shards.own), "dev": len(shards.dev)},
            "fingerprints": {
                "training_data": shards.fingerprint,
                "dev_data": fingerprint(map(describe, shards.dev)),
                "teacher": guide and guide.identity,
                "initial_reader": None,
                **fingerprint_start(run, fine_tuning=init is not None),
            },
        }
        with strategies.naming_lost_workers(devices):
            Job(
                run,
                chosen,
                shards,
                guide,
                devices,
                precision,
                folder,
                work,
                record,
                init is not None,
            ).complete()
    report(read_config(folder))
    say(f"The reader is in {folder}.")
    return load(folder)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
