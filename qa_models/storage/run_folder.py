"""Reads and writes run folders.

config.json         the format version, architecture, its settings and how it was trained
vocabulary.json.gz  tokens and stems
word_table.npz      the frozen word vectors; a transformer has none
weights.npz         the trained weights
"""

import dataclasses
import gzip
import json
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from etils import epath

from qa_models import models
from qa_models.errors import InputError
from qa_models.storage import arrays
from qa_models.storage.metadata import CONFIG, PRETRAINED, RUN_FORMAT
from qa_models.storage.model_files import (
    TABLE,
    VOCABULARY,
    WEIGHTS,
    Calibration,
    StoredModel,
    make_config_error,
    read_model,
    read_vocabulary,
)
from qa_models.storage.weights import get_weights, set_weights
from qa_models.text.vocabulary import Vocabulary
from tfrecords.files import write_atomically


@dataclasses.dataclass(frozen=True)
class Run:
    """A model with all that it needs to answer.

    Attributes:
        model: The network.
        vocabulary: Its tokens.
        table: The frozen word vectors that the model holds, or None for a transformer.
        calibration: What turns a probability into the chance of an exact match.
        abstains: Whether it learnt from unanswerable questions, and so may give no answer.
        threshold: If one was fitted, it abstains where its best span's probability is no higher.
    """

    model: models.SpanModel
    vocabulary: Vocabulary
    table: np.ndarray | None = None
    calibration: Calibration = Calibration()
    abstains: bool = False
    threshold: float | None = None

    def __reduce__(self) -> tuple:
        """A pickle holds a run folder's files, so it opens on a machine that lacks the folder."""
        with tempfile.TemporaryDirectory() as folder:
            save_run(self, folder)
            files = {path.name: path.read_bytes() for path in epath.Path(folder).iterdir()}
        return _from_files, (files, self.model.dtype_policy.name)


def save_run(
    run: Run,
    folder: epath.PathLike,
    training: Mapping[str, Any] | None = None,
    small: bool = False,
) -> None:
    """Writes `run` into `folder`, each file atomically and the config last.

    Args:
        run: What to save.
        folder: Where; it is made if need be.
        training: How the run was trained, for the record.
        small: Whether to round large weight matrices to 8 bits.
    """
    folder = epath.Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    bundled = folder.parent.resolve() == PRETRAINED.resolve() and run.table is not None
    if not bundled:  # The bundled readers share the word table that lies beside their folders.
        save_word_table(run.vocabulary, run.table, folder)
    write_atomically(folder / WEIGHTS, arrays.pack(get_weights(run.model), small))
    config = {
        "format_version": RUN_FORMAT,
        "architecture": type(run.model).__name__,
        "model": dataclasses.asdict(run.model.config),
        "word_table": "none" if run.table is None else "bundled" if bundled else "own",
        "calibration": run.calibration._asdict(),
        "abstains": run.abstains,
        "threshold": run.threshold,
        "training": training or {},
    }
    write_atomically(folder / CONFIG, (json.dumps(config, indent=2) + "\n").encode())


def load_run(folder: epath.PathLike, **kwargs: Any) -> Run:
    """Opens a run folder. `kwargs`, such as `dtype`, are for the `keras.Model`."""
    return build_run(read_model(folder), **kwargs)


def build_run(stored: StoredModel, **kwargs: Any) -> Run:
    """Builds the Keras model of a directory's contents. `kwargs` are for the `keras.Model`."""
    try:
        if stored.architecture not in models.SpanModel.architectures:
            raise InputError(
                f"{stored.directory} holds a {stored.architecture}: import that class before "
                "loading."
            )
        config_class = models.SpanModel.architectures[stored.architecture].config_class
        config = config_class.from_json(stored.config)
    except TypeError as error:
        raise make_config_error(stored.directory, error) from error
    table = None if stored.word_table is None else stored.word_table.dequantize()
    model = models.build(config, table, **kwargs)
    set_weights(model, {name: array.dequantize() for name, array in stored.weights.items()})
    return Run(
        model, stored.vocabulary, table, stored.calibration, stored.abstains, stored.threshold
    )


def save_word_table(vocabulary: Vocabulary, table: np.ndarray | None, folder: epath.Path) -> None:
    """Writes a vocabulary and its vectors: in 8 bits if they came from 8 bits, else in full."""
    fields = {k: v for k, v in vars(vocabulary).items() if v or k not in ("merges", "tokenizer")}
    text = json.dumps(fields, separators=(",", ":"))
    write_atomically(folder / VOCABULARY, gzip.compress(text.encode(), 6, mtime=0))
    if table is not None:
        steps = table * (127 / np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-30))
        rounded = bool(np.abs(steps - np.rint(steps)).max() < 1e-3)
        write_atomically(folder / TABLE, arrays.pack({"table": table}, small=rounded))


def load_word_table() -> tuple[Vocabulary, np.ndarray]:
    """The bundled vocabulary and its frozen vectors."""
    return read_vocabulary(PRETRAINED), arrays.read(PRETRAINED / TABLE)["table"]


def has_bundled_words(run: Run) -> bool:
    """Whether a run is on the bundled word table, or a copy of it."""
    return run.table is not None and run.vocabulary.tokens == read_vocabulary(PRETRAINED).tokens


def _from_files(files: Mapping[str, bytes], dtype: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            epath.Path(folder, name).write_bytes(data)
        return load_run(folder, dtype=dtype)
