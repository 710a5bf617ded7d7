"""A folder of TFRecord shards, with a manifest that gives each one's size and checksum."""

import dataclasses
import itertools
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator

from etils import epath

from tfrecords import schema
from tfrecords.errors import InputError
from tfrecords.example import Example
from tfrecords.files import PathLike
from tfrecords.formats import tfds

FORMAT_VERSION = 2  # Version 1 is the same without `Example.probabilities`.
MANIFEST = "records.json"
SHARD_BYTES = 16 << 20

_STAGING = ".preparing-"
_RECORDS_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Shard:
    """One line of the manifest."""

    examples: int
    bytes: int
    crc32: int


def write(examples: Iterable[Example], output: PathLike) -> int:
    """Writes a records folder and returns the number of examples in it.

    `output` must be new, empty or hold these very records, so that a command can be run again.
    """
    import tensorflow as tf

    folder = epath.Path(output)
    existed = folder.exists()
    prepared = existed and (folder / MANIFEST).exists()
    taken = FileExistsError(f"{output} already holds other data. Choose a new or empty folder.")
    if existed and not prepared and not _is_empty(folder):
        raise taken
    staging = (folder if existed else folder.parent) / f"{_STAGING}{uuid.uuid4().hex}"
    staging.mkdir(parents=True)
    try:
        shards = _write_shards(schema.serialise(examples), staging)
        manifest = {"version": FORMAT_VERSION, "shards": list(map(dataclasses.asdict, shards))}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1))
        if prepared:
            if _read_manifest(folder) != shards:
                raise taken
            for index, shard in enumerate(shards):
                _check_shard(folder / _shard_name(index), shard)
        elif existed:
            # The folder may be a mount point, so it stays. The manifest makes it valid, last.
            for name in [*map(_shard_name, range(len(shards))), MANIFEST]:
                (staging / name).rename(folder / name)
        else:
            staging.rename(folder)
    except tf.errors.OpError as error:
        raise OSError(f"{output} could not be written: {error.message}") from error
    finally:
        staging.rmtree(missing_ok=True)
    return sum(shard.examples for shard in shards)


def is_folder(path: PathLike) -> bool:
    """Whether `path` is a folder, which can only be one of records."""
    return not os.fspath(path).startswith(tfds.PREFIX) and epath.Path(path).is_dir()


def read(path: PathLike) -> Iterator[Example]:
    """Yields the examples of a records folder, checking each shard before using any of it."""
    folder = epath.Path(path)
    for index, shard in enumerate(_read_manifest(folder)):
        _check_shard(folder / _shard_name(index), shard)
        yield from _read_shard(folder / _shard_name(index), 0, shard.examples)


def read_range(path: PathLike, start: int, stop: int) -> Iterator[Example]:
    """Yields the examples with these indices, of a folder that `read` has checked."""
    folder = epath.Path(path)
    for index, shard in enumerate(_read_manifest(folder)):
        if start < shard.examples and stop > 0:
            yield from _read_shard(folder / _shard_name(index), max(start, 0), stop)
        start, stop = start - shard.examples, stop - shard.examples


def _shard_name(index: int) -> str:
    return f"examples-{index:05d}.tfrecord"


def _is_empty(folder: epath.Path) -> bool:
    """Whether a folder holds nothing but what an interrupted `write` left behind."""
    return folder.is_dir() and all(path.name.startswith(_STAGING) for path in folder.iterdir())


def _write_shards(records: Iterator[bytes], folder: epath.Path) -> list[Shard]:
    import tensorflow as tf

    shards: list[Shard] = []
    for first in records:
        path = folder / _shard_name(len(shards))
        count = size = 0
        with tf.io.TFRecordWriter(os.fspath(path)) as writer:
            for record in itertools.chain([first], records):
                writer.write(record)
                count += 1
                size += len(record)
                if size >= SHARD_BYTES:
                    break
        data = path.read_bytes()
        shards.append(Shard(count, len(data), zlib.crc32(data)))
    return shards


def _read_manifest(folder: epath.Path) -> list[Shard]:
    path = folder / MANIFEST
    if not path.exists():
        raise FileNotFoundError(
            f"{folder} is a folder without {MANIFEST}. Give a file, or a folder that prepare wrote."
        )
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["version"]
        if version in range(1, FORMAT_VERSION + 1):
            return [Shard(**shard) for shard in manifest["shards"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a manifest of records ({error!r})") from error
    raise InputError(
        f"{path} has format version {version!r}, but this release reads up to version "
        f"{FORMAT_VERSION}. Run prepare again."
    )


def _check_shard(path: epath.Path, shard: Shard) -> None:
    remedy = "Run prepare again into a new folder."
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing. {remedy}")
    data = path.read_bytes()
    if len(data) < shard.bytes:
        raise InputError(f"{path} is truncated to {len(data)} of {shard.bytes} bytes. {remedy}")
    if zlib.crc32(data) != shard.crc32:
        raise InputError(f"{path} is damaged: its checksum is not the manifest's. {remedy}")


def _read_shard(path: epath.Path, start: int, stop: int) -> Iterator[Example]:
    import tensorflow as tf

    records = tf.data.TFRecordDataset(os.fspath(path)).skip(start).take(stop - start)
    try:
        for batch in records.batch(_RECORDS_AT_ONCE).prefetch(1):
            yield from schema.parse(batch)
    except tf.errors.OpError as error:
        raise OSError(f"{path} could not be read: {error.message}") from error
