"""Reads `--set key=value` pairs and `--train=FILE@WEIGHT`."""

import os
import re
from collections.abc import Iterable

from qa_models.errors import InputError


def parse_settings(pairs: Iterable[str], flag: str = "--set") -> dict[str, str]:
    """Values stay strings: the library reads each by the type of its setting."""
    settings: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"{flag} takes key=value. Received: {pair!r}.")
        if settings.setdefault(key, value) != value:
            raise InputError(f"{key} is set twice: to {settings[key]} and to {value}.")
    return settings


def parse_weights(sources: Iterable[str]) -> dict[str | os.PathLike[str], float]:
    """A file whose own name ends like a weight is taken as it is. A repeated one adds up."""
    weights: dict[str | os.PathLike[str], float] = {}
    for source in sources:
        found = None if os.path.exists(source) else re.fullmatch(r"(.+)@(-?\d*\.?\d+)", source)
        path, weight = (found[1], float(found[2])) if found else (source, 1.0)
        weights[path] = weights.get(path, 0) + weight
    return weights
