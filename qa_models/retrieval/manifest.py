"""The file that names an index's current shards. Replacing it commits an update."""

import dataclasses
import json
import pathlib
import re

from qa_models.errors import InputError
from qa_models.retrieval.permissions import write_file

FORMAT_VERSION = 2
MANIFEST_FILE = "index.json"
SHARD_NAME = re.compile(r"shard-[0-9a-f]{32}")


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The contents of `MANIFEST_FILE`.

    Attributes:
        format_version: The index format. In format 1 the directory itself is the only shard.
        finished: Whether a build has committed, so that the index can be opened.
        shards: The names of the shard directories.
        embedded_shards: Those of `shards` that have vectors.
    """

    format_version: int = FORMAT_VERSION
    finished: bool = False
    shards: tuple[str, ...] = ()
    embedded_shards: tuple[str, ...] = ()


class DamagedManifestError(InputError):
    """The manifest of an index is missing or cannot be parsed."""


def read_manifest(directory: pathlib.Path) -> Manifest:
    """Reads the manifest, and rejects a directory that is not an index of a known format."""
    path = directory / MANIFEST_FILE
    try:
        fields = json.loads(path.read_bytes())
        version = fields["format_version"]
        if version == 1:
            return Manifest(version, fields["finished"])
        if version == FORMAT_VERSION:
            shards = tuple(fields["shards"])
            if not all(map(SHARD_NAME.fullmatch, shards)):
                raise ValueError("invalid shard name")
            return Manifest(version, fields["finished"], shards, tuple(fields["embedded_shards"]))
        if not version > FORMAT_VERSION:
            raise ValueError(f"invalid format_version {version}")
    except PermissionError as error:
        raise PermissionError(
            f"Cannot read the index {directory}: permission denied. An index is no more readable "
            "than the files that it was built from."
        ) from error
    except (FileNotFoundError, NotADirectoryError):
        if list_shard_names(directory):
            raise _describe_damage(directory, "is missing") from None
        raise FileNotFoundError(
            f"{directory} is not an index. Create one with qa-models index."
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        if list_shard_names(directory):
            raise _describe_damage(directory, "cannot be parsed") from error
        raise InputError(
            f"{path} is damaged, or is not the manifest of a qa-models index. "
            "Build the index in a new directory."
        ) from error
    raise InputError(
        f"{directory} has index format {version}, and this release reads up to {FORMAT_VERSION}: "
        "upgrade qa-models."
    )


def write_manifest(directory: pathlib.Path, manifest: Manifest) -> None:
    data = json.dumps(dataclasses.asdict(manifest)).encode()
    write_file(directory, directory / MANIFEST_FILE, data)


def list_shard_names(directory: pathlib.Path) -> list[str]:
    """Returns the shards that are on disk, whether or not they are complete or committed."""
    names = (path.name for path in directory.glob("shard-*"))
    return sorted(filter(SHARD_NAME.fullmatch, names))


def _describe_damage(directory: pathlib.Path, cause: str) -> DamagedManifestError:
    return DamagedManifestError(
        f"The index {directory} is damaged: {MANIFEST_FILE} {cause}. Build it again to repair it."
    )
