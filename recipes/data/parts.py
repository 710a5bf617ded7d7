"""Slow steps write their output in parts, so that they resume and can share the work."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from absl import flags

Row = dict[str, Any]

WORKER = flags.DEFINE_string("worker", "0/1", 'This process\'s share of the parts, as in "1/2".')


def missing(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    """This worker's parts that `folder` lacks."""
    worker, workers = map(int, WORKER.value.split("/"))
    folder.mkdir(parents=True, exist_ok=True)
    return (path for name in list(names)[worker::workers] if not (path := folder / name).exists())


def write(path: Path, rows: Iterable[Row]) -> None:
    """Writes JSON Lines, whole or not at all."""
    partial = path.with_suffix(".partial")
    partial.write_text("".join(json.dumps(row) + "\n" for row in rows))
    partial.replace(path)


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()]
