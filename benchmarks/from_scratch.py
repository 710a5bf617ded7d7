"""Runs `qa-models train` with the quick recipe, from raw files to the dev score, for each seed."""

import json
import pathlib
import tempfile
import time

from absl import app, flags

from benchmarks.interfaces import run_verb
from benchmarks.readers import show

TRAIN = flags.DEFINE_string("train", None, "SQuAD 1.1's training file.", required=True)
DEV = flags.DEFINE_string("dev", None, "Its dev file.", required=True)
SEEDS = flags.DEFINE_list("seeds", ["0", "1"], "A run for each.")

RECIPE = pathlib.Path(__file__).parent.parent / "recipes" / "quick.toml"


def main(_: list[str]) -> None:
    for seed in SEEDS.value:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            run_verb(
                "train",
                *("--preset=compact", f"--config={RECIPE}", "--precision=auto"),
                *(f"--train={TRAIN.value}", f"--dev={DEV.value}"),
                *(f"--set=seed={seed}", f"--output={folder}"),
            )
            seconds = time.perf_counter() - began
            last = pathlib.Path(folder, "curve.jsonl").read_text().splitlines()[-1]
        show(seed=seed, seconds=seconds, **json.loads(last))


if __name__ == "__main__":
    app.run(main)
