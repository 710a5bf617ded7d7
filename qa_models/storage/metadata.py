"""What a reader's name, run folder or export says about itself. Imports no TensorFlow or Keras."""

import json
from typing import Any

from etils import epath

from qa_models.errors import InputError
from qa_models.hub.checkpoint import is_checkpoint

RUN_FORMAT = 1
EXPORT_FORMAT = 2  # In version 1, the words that `split` hands to `read` have no layout.
CONFIG, ABOUT, _GRAPH = "config.json", "assets.extra/qa_models.json", "saved_model.pb"

PRETRAINED = epath.Path(__file__).parent.parent / "pretrained"
CLASSICS = ("bidaf", "rnet")
WORD_TABLE_READERS = ("compact", *CLASSICS)  # The named readers that have no transformer.
BUNDLED = (*WORD_TABLE_READERS, "minilm")
NAMES = (*BUNDLED, "accurate", "tinyroberta", "distilbert")
_SHADOWABLE_NAMES = (*CLASSICS, "minilm")  # A local model directory of that name has precedence.


def is_name(source: epath.PathLike) -> bool:
    """Whether `source` names a reader. One's own run or export called "bidaf" comes first."""
    if source not in _SHADOWABLE_NAMES:
        return source in NAMES
    marks = (CONFIG, _GRAPH, f"*/{_GRAPH}")
    return not any(any(epath.Path(source).glob(mark)) for mark in marks)


def locate(source: epath.PathLike) -> epath.Path:
    """The folder of a bundled reader, or `source` itself."""
    return PRETRAINED / source if source in BUNDLED and is_name(source) else epath.Path(source)


def read_config(folder: epath.PathLike) -> dict[str, Any]:
    """The contents of a run folder's config, once its format version is checked."""
    path = epath.Path(folder) / CONFIG
    if not path.exists():
        raise FileNotFoundError(f"{folder} holds no trained model: it has no {CONFIG}.")
    return _read_versioned(path, folder, "run", RUN_FORMAT)


def read_about(version: epath.Path) -> dict[str, Any]:
    """What `export` noted in one version's folder, once its format version is checked."""
    if not (version / ABOUT).exists():
        raise InputError(f"{version} is a SavedModel, but not one that qa-models exported.")
    return _read_versioned(version / ABOUT, version, "export", EXPORT_FORMAT)


def export_versions(folder: epath.Path) -> list[epath.Path]:
    """The numbered folders of an export, oldest first."""
    numbered = (path for path in folder.iterdir() if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def find_export(source: epath.PathLike) -> epath.Path | None:
    """`source` if it is one version of an export, or else its newest. None for any other reader."""
    if is_name(source) or is_checkpoint(source):
        return None
    folder = epath.Path(source)
    if not folder.is_dir():
        raise FileNotFoundError(
            f"There is no model {str(source)!r}: it is not a folder, a hub name such as "
            f"owner/name, or one of {', '.join(NAMES)}."
        )
    if (folder / CONFIG).exists():
        return None
    candidates = [folder, *export_versions(folder)[-1:]]
    return next((path for path in candidates if (path / _GRAPH).exists()), None)


def has_transformer(source: epath.PathLike) -> bool:
    """Whether a reader has one. An export in bfloat16 counts as one."""
    if is_name(source) or is_checkpoint(source):
        return not is_name(source) or source not in WORD_TABLE_READERS
    if version := find_export(source):
        about = read_about(version)
        return bool(about.get("transformer") or about.get("bfloat16"))
    return read_config(source).get("architecture") == "Transformer"


def _read_versioned(
    path: epath.Path, folder: epath.PathLike, kind: str, newest: int
) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = fields["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the config of a qa-models {kind}.") from error
    if version not in range(1, newest + 1):
        raise InputError(
            f"{folder} has {kind} format {version}, and this release reads up to {newest}: "
            "upgrade qa-models."
        )
    return fields
