"""Brings the record and the checkpoint of an earlier release's run up to date."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qa_models.training.data.shards import Shards, describe
from qa_models.training.fingerprints import fingerprint
from qa_models.training.run_state import FORMAT_VERSION
from qa_models.training.settings import EXECUTION_SETTINGS, RERANKER_DEFAULTS, RETAINING, UNVARIED
from qa_models.training.step import Trainer

_UNKNOWN_THEN = (
    UNVARIED | dict.fromkeys(RETAINING, 0.0) | {"shapes": 8, "max_minutes": 0.0, "hold": 0.0}
)
# Settings that a record of either version may lack, with the values that disable them.
_OPTIONAL_SETTINGS = dict.fromkeys(RERANKER_DEFAULTS, 0.0)


def stored_defaults(record: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults under which a run began. Version 1 noted only their outcome."""
    stored = record.get("defaults") or (record and _UNKNOWN_THEN | record["settings"])
    if record:
        stored = {**_OPTIONAL_SETTINGS, **stored}
    return {name: value for name, value in stored.items() if name not in EXECUTION_SETTINGS}


def upgrade_record(old: dict[str, Any], new: Mapping[str, Any], shards: Shards) -> dict[str, Any]:
    """Version 1 has fewer fields, and its hash of the data leaves out what was held out."""
    old = old | {"settings": _OPTIONAL_SETTINGS | old["settings"]}
    if "has_relevance_head" in new["model"]:
        old["model"] = {"has_relevance_head": False} | old["model"]
    if old["format_version"] != 1:
        return old
    prints, trained = dict(old["fingerprints"]), shards.where(shards.is_trained)
    if prints["training_data"] == fingerprint(map(describe, trained)):
        prints["training_data"] = shards.fingerprint
    return old | {
        "format_version": FORMAT_VERSION,
        "fingerprints": prints,
        "settings": _UNKNOWN_THEN | old["settings"],
        "model": new["model"] | old["model"],
    }


def upgrade_checkpoint(
    fields: dict[str, Any], values: list[np.ndarray], trainer: Trainer, steps: int, visits: int
) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Keeps the weights and their EMA. The optimiser starts afresh, at the shard that is as far on.

    The whole run was about `steps` steps long, and is now so many `visits` to shards.
    """
    if fields.get("format_version") != 1:
        return fields, values
    kept = 2 * len(trainer.ema.variables)
    position = min(fields["step"] * visits // steps, visits - 1), 0
    fresh = [variable.numpy() for variable in trainer.state[kept:]]
    return fields | {"format_version": FORMAT_VERSION, "position": position}, values[:kept] + fresh
