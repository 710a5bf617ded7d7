"""Watches a run from outside."""

import json
import pathlib

import numpy as np


def saved_step(folder: pathlib.Path) -> int:
    if not (folder / "checkpoint.npz").exists():
        return 0
    with np.load(folder / "checkpoint.npz") as checkpoint:
        return int(json.loads(checkpoint["progress"].tobytes())["step"])
