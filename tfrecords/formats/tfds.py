"""SQuAD from TensorFlow Datasets, named `tfds:squad/v1.1[:SPLIT]` or likewise for v2.0."""

from collections.abc import Iterator
from typing import Any

from tfrecords.entry import Entry
from tfrecords.errors import InputError
from tfrecords.formats import flat

PREFIX = "tfds:"

_DATASETS = ("squad", "squad/v1.1", "squad/v2.0")
_BATCH_ROWS = 1024


def read(name: str) -> Iterator[Entry]:
    """Yields the entries of a split, `train` unless one is named. Downloads it on first use."""
    dataset, _, split = name.removeprefix(PREFIX).partition(":")
    if dataset not in _DATASETS:
        raise InputError(f"Expected tfds:squad/v1.1 or tfds:squad/v2.0. Received: {name}")

    import tensorflow as tf
    import tensorflow_datasets as tfds

    try:
        rows = tfds.load(
            dataset,
            split={"": "train", "dev": "validation"}.get(split, split),
            download_and_prepare_kwargs={
                "download_config": tfds.download.DownloadConfig(try_download_gcs=False)
            },
        )
    except (OSError, tfds.download.DownloadError) as error:
        raise OSError(f"{name} could not be downloaded or stored: {_first_line(error)}") from error
    except (ValueError, AssertionError) as error:
        raise InputError(f"{name} could not be loaded: {_first_line(error)}") from error

    def to_lists(tensor: Any) -> list[Any]:
        return tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()

    number = 0
    for batch in rows.ragged_batch(_BATCH_ROWS):
        columns = [to_lists(tensor) for tensor in tf.nest.flatten(batch)]
        for values in zip(*columns, strict=True):
            number += 1
            row = tf.nest.pack_sequence_as(batch, [_decoded(value) for value in values])
            yield flat.from_row(row, f"{name}, row {number}")


def _decoded(value: object) -> object:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
