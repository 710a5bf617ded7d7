"""What a run keeps on disk while it trains: its resolved config and its checkpoint."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import filelock
import numpy as np
import tensorflow as tf
from etils import epath

from qa_models.errors import InputError
from qa_models.storage import arrays
from qa_models.training.fingerprints import fingerprint
from qa_models.training.settings import EXECUTION_SETTINGS
from tfrecords.files import write_atomically

FORMAT_VERSION = 2  # Of the record and the checkpoint. `migration.py` reads version 1.
RECORD, CHECKPOINT, CURVE = "training.json", "checkpoint.npz", "curve.jsonl"
_LOCK = "training.lock"


@dataclasses.dataclass
class Progress:
    """How far a run has come.

    Attributes:
        step: The steps taken.
        position: Where the data goes on, as `Stream.steps` takes it.
        seconds: The time that they took.
        losses: Those of the steps since the last point of the curve.
        curve: The learning curve.
        kept: The point of the curve whose weights are to be handed back.
        kept_weights: Those weights.
    """

    step: int = 0
    position: tuple[int, int] = (0, 0)
    seconds: float = 0.0
    losses: list[float] = dataclasses.field(default_factory=list)
    curve: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    kept: dict[str, Any] = dataclasses.field(default_factory=dict)
    kept_weights: list[np.ndarray] = dataclasses.field(default_factory=list)


def identify(record: Mapping[str, Any]) -> str:
    """A hash of all that makes a run this run."""
    return fingerprint([json.dumps(_comparable(record))])


def read_record(folder: epath.Path) -> dict[str, Any]:
    """What an earlier start of a run wrote in this folder, if anything."""
    if not (folder / RECORD).exists():
        return {}
    try:
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
        _comparable(record)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / RECORD} is damaged: {error!r}.") from error
    if record["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{folder} is from a later release: upgrade qa-models.")
    return record


@contextlib.contextmanager
def locked(folder: epath.Path) -> Iterator[None]:
    """Keeps other runs out of a local folder. The lock goes with its process, however that ends."""
    if "://" in str(folder):
        yield
        return
    lock = filelock.FileLock(str(folder / _LOCK))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=False)
    if not lock.is_locked:
        raise FileExistsError(f"Another run is training into {folder}. Wait, or choose another.")
    try:
        yield
    finally:
        lock.release()


def check_folder(folder: epath.Path, record: Mapping[str, Any], upgrade: Callable) -> None:
    """Refuses a folder that is neither empty nor this same run's, once its record is upgraded."""
    if not (folder / RECORD).exists():
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file. The output must be a folder.")
        if folder.exists() and any(
            not p.name.endswith((".partial", _LOCK)) for p in folder.iterdir()
        ):
            raise FileExistsError(f"{folder} holds other files. Choose a new or empty folder.")
        return
    old = _comparable(upgrade(read_record(folder)))
    new = _comparable(json.loads(json.dumps(record)))
    for name in {**new, **old}:
        if old.get(name) != new.get(name):
            change = f"{name} is {old.get(name)} there and {new.get(name)} here"
            if name in record["fingerprints"]:
                change = f"its {name.replace('_', ' ')} is not the same"
            raise InputError(
                f"{folder} holds a different run: {change}. Choose another output folder, or "
                "repeat the first command to resume."
            )


def write_record(folder: epath.Path, record: Mapping[str, Any]) -> None:
    """Claims the folder for this run."""
    text = json.dumps(record, indent=2)
    write_file(folder / RECORD, (text + "\n").encode())


def save_checkpoint(folder: epath.Path, state: Sequence[tf.Variable], progress: Progress) -> None:
    """Replaces the checkpoint, whole or not at all."""
    stored = {f"state/{index}": variable.numpy() for index, variable in enumerate(state)}
    stored |= {f"kept/{index}": weight for index, weight in enumerate(progress.kept_weights)}
    fields = {"format_version": FORMAT_VERSION, **vars(progress), "kept_weights": None}
    stored["progress"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    write_file(folder / CHECKPOINT, arrays.pack(stored))


def restore_checkpoint(
    folder: epath.Path, state: Sequence[tf.Variable], upgrade: Callable
) -> Progress:
    """Sets `state` from the checkpoint, if there is one, once it is upgraded."""
    path = folder / CHECKPOINT
    if not path.exists():
        return Progress()
    stored = arrays.read(path)
    fields = json.loads(stored["progress"].tobytes()) if "progress" in stored else {}
    values = [value for name, value in stored.items() if name.startswith("state/")]
    fields, values = upgrade(fields, values)
    fits = [value.shape for value in values] == [tuple(variable.shape) for variable in state]
    if fields.pop("format_version", None) != FORMAT_VERSION or not fits:
        raise InputError(f"{path} is not a checkpoint of this run, or of this release.")
    for variable, value in zip(state, values, strict=True):
        variable.assign(value)
    fields["kept_weights"] = [value for name, value in stored.items() if name.startswith("kept/")]
    return Progress(**fields)


def write_curve(folder: epath.Path, curve: Sequence[Mapping[str, Any]]) -> None:
    """Rewrites the whole curve, so that a resumed run leaves no point twice."""
    write_file(folder / CURVE, "".join(json.dumps(point) + "\n" for point in curve).encode())


def write_file(path: epath.Path, data: bytes) -> None:
    """Writes atomically, and makes the folder if need be."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)


@contextlib.contextmanager
def writing(path: epath.Path) -> Iterator[None]:
    """Turns a failure to write, such as a full disk, into an error that says what to do."""
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "message", None) or str(error)
        raise OSError(
            f"Cannot write {path}: {' '.join(cause.split())}. Nothing saved so far is lost: once "
            "that is put right, the same command resumes."
        ) from error


def _comparable(record: Mapping[str, Any]) -> dict[str, Any]:
    """What must not change when a run resumes. Paths and devices may."""
    fields = {name: record[name] for name in ("format_version", "architecture", "precision")}
    settings = {k: v for k, v in record["settings"].items() if k not in EXECUTION_SETTINGS}
    return {**fields, **settings, **record["fingerprints"], **record["model"]}
