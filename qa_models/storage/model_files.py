"""Reads a model directory without TensorFlow or Keras. `run_folder` describes its files."""

import dataclasses
import gzip
import json
import zlib
from typing import Any, NamedTuple

from etils import epath

from qa_models.errors import InputError
from qa_models.storage.arrays import StoredArray, read_stored
from qa_models.storage.metadata import CONFIG, PRETRAINED, read_config
from qa_models.text.vocabulary import Vocabulary

VOCABULARY = "vocabulary.json.gz"
TABLE = "word_table.npz"
WEIGHTS = "weights.npz"


class Calibration(NamedTuple):
    """Maps a span's probability p to its score: sigmoid(slope * logit(p) + bias)."""

    slope: float = 1.0
    bias: float = 0.0


@dataclasses.dataclass(frozen=True, repr=False)
class StoredModel:
    """The contents of a model directory. It can be pickled.

    Attributes:
        directory: Where it was read from, for error messages.
        architecture: The name of the model's class.
        config: The fields of that class's config.
        weights: The trained weights by name.
        word_table: The frozen word vectors, or None for a transformer.

    The other attributes are those of `Run`.
    """

    directory: epath.Path
    architecture: str
    config: dict[str, Any]
    weights: dict[str, StoredArray]
    word_table: StoredArray | None
    vocabulary: Vocabulary
    calibration: Calibration
    abstains: bool
    threshold: float | None


def read_model(directory: epath.PathLike) -> StoredModel:
    """Returns the contents of a model directory, or raises `InputError` if a file is damaged."""
    directory = epath.Path(directory)
    fields = read_config(directory)
    try:
        architecture, config = fields["architecture"], {**fields["model"]}
        calibration, abstains = Calibration(**fields["calibration"]), fields["abstains"]
        table_kind = fields["word_table"]
    except (KeyError, TypeError) as error:
        raise make_config_error(directory, error) from error
    table_directory = PRETRAINED if table_kind == "bundled" else directory
    return StoredModel(
        directory=directory,
        architecture=architecture,
        config=config,
        weights=read_stored(directory / WEIGHTS),
        word_table=None if table_kind == "none" else read_stored(table_directory / TABLE)["table"],
        vocabulary=read_vocabulary(table_directory),
        calibration=calibration,
        abstains=abstains,
        threshold=fields.get("threshold"),
    )


def read_vocabulary(directory: epath.Path) -> Vocabulary:
    """Returns the vocabulary in `directory`, or raises `InputError` if its file is damaged."""
    try:
        return Vocabulary(**json.loads(gzip.decompress((directory / VOCABULARY).read_bytes())))
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, TypeError) as error:
        raise InputError(f"{directory / VOCABULARY} is damaged: {error}.") from error


def make_config_error(directory: epath.Path, cause: Exception) -> InputError:
    """Returns the error for a config file with a missing or mistyped field."""
    return InputError(f"{directory / CONFIG} is damaged: {cause!r}.")
