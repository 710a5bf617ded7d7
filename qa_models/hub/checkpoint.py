"""The files of a checkpoint in Hugging Face's format, in a folder or on the hub."""

import json
import os
import pathlib
import re
from typing import Any

from qa_models.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# Each `model_type` that can be read, with the keras-nlp backbone that computes the same.
BACKBONES = {
    "bert": "BertBackbone",
    "distilbert": "DistilBertBackbone",
    "roberta": "RobertaBackbone",
    "xlm-roberta": "RobertaBackbone",
}

_PREFIX = "hf://"
# The hub's oldest models also go by a name without an owner.
_NAME = re.compile(
    r"(?P<repository>(?:\w[\w.-]*/|(?:distil|xlm-)?(?:bert|roberta)-)\w[\w.-]*)(?:@(?P<revision>.+))?"
)


def is_hub_name(source: object) -> bool:
    """Whether `source` is "owner/name", or that with "@revision", and no path on this machine."""
    if not isinstance(source, str) or not _NAME.fullmatch(source.removeprefix(_PREFIX)):
        return False
    return source.startswith(_PREFIX) or not os.path.exists(source.partition("/")[0])


def is_checkpoint(source: str | os.PathLike) -> bool:
    """Whether `source` is a hub name, or a folder that transformers saved. Downloads nothing."""
    if is_hub_name(source):
        return True
    try:
        return "model_type" in json.loads(pathlib.Path(source, CONFIG).read_bytes())
    except (OSError, ValueError, TypeError):
        return False


class Checkpoint:
    """Gives files from a folder, or from Hugging Face's cache, where it downloads what is missing.

    Attributes:
        name: `source`, for messages.
        config: The contents of its config.json.
    """

    def __init__(self, source: str | os.PathLike) -> None:
        self.name = os.fspath(source)
        parts = _NAME.fullmatch(self.name.removeprefix(_PREFIX)) if is_hub_name(source) else None
        self._repository = parts["repository"] if parts else None
        self._revision = parts["revision"] if parts else None
        path = self.require(CONFIG)
        self._revision = path.parent.name  # A commit, so that all files are of one.
        self.config = self.read_json(CONFIG)

    @property
    def backbone(self) -> str:
        """The name of the keras-nlp class for it."""
        family = self.config.get("model_type")
        if family not in BACKBONES:
            raise InputError(
                f"{self.name} is of the family {family!r}, which cannot be read. "
                f"These can: {', '.join(BACKBONES)}."
            )
        return BACKBONES[family]

    def read_json(self, name: str) -> dict[str, Any]:
        """A file's fields, or none if there is no such file."""
        path = self.find(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error}.") from error

    def require(self, name: str) -> pathlib.Path:
        if path := self.find(name):
            return path
        raise InputError(f"{self.name} has no {name}.")

    def find(self, name: str) -> pathlib.Path | None:
        if self._repository is None:
            path = pathlib.Path(self.name, name)
            return path if path.is_file() else None
        import huggingface_hub
        from huggingface_hub import errors

        arguments: dict[str, Any] = dict(
            repo_id=self._repository, filename=name, revision=self._revision
        )
        try:
            found = huggingface_hub.try_to_load_from_cache(**arguments)
            found = found or huggingface_hub.hf_hub_download(**arguments)
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The client's errors share no base class.
            if name != CONFIG and _status(error) == 404:  # A mirror may not say what is missing.
                return None
            raise self._explain(error) from error
        # The cache also remembers which files do not exist.
        return pathlib.Path(found) if isinstance(found, str) else None

    def _explain(self, error: Exception) -> OSError:
        from huggingface_hub import errors

        if isinstance(error, errors.RevisionNotFoundError):
            return FileNotFoundError(f"{self._repository} has no revision {self._revision!r}.")
        if _status(error) in (401, 403, 404):
            return FileNotFoundError(
                f"There is no model {self.name!r}: it is not a folder, and huggingface.co has none "
                "of that name that is open to you. A private or gated one needs HF_TOKEN."
            )
        return OSError(
            f"{self._repository} is not a folder, and is neither cached nor reachable at "
            f"huggingface.co ({type(error).__name__})."
        )


def _status(error: Exception) -> int | None:
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    return getattr(response, "status_code", None)
