"""Kills a small run again and again, and compares its weights with an uninterrupted run's.

The run writes a checkpoint after every step. Of each four kills, one falls during start-up, one
while a checkpoint is half written, and two at a random moment of training. Needs POSIX signals.
"""

import itertools
import json
import multiprocessing
import os
import pathlib
import random
import signal
import tempfile
import time
from multiprocessing.process import BaseProcess

import numpy as np
from absl import app, flags

import qa_models
from benchmarks.checkpoints import saved_step

INPUT = flags.DEFINE_string("input", "examples/manuals.json", "A small labelled file.")
KILLS = flags.DEFINE_integer("kills", 20, "How often to kill the run.")
SEED = flags.DEFINE_integer("seed", 0, "For the moments.")

SETTINGS = {"width": 16, "hidden": 16, "rounds": 1, "batch_size": 8, "held_out": 0}
MOMENTS = ("start-up", "training", "checkpoint", "training")


def start(folder: pathlib.Path) -> BaseProcess:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["qa_models.training.api"])  # Imports TensorFlow only once.
    process = context.Process(target=train, args=(INPUT.value, folder, KILLS.value))
    process.start()
    return process


def train(source: str, folder: pathlib.Path, epochs: int) -> None:
    qa_models.train(source, folder, epochs=epochs, settings={**SETTINGS, "checkpoint_minutes": 0})


def wait_for(moment: str, process: BaseProcess, folder: pathlib.Path) -> None:
    if moment == "start-up":
        time.sleep(random.uniform(0, 3))
        return
    wanted = saved_step(folder) + random.randint(1, 3)
    while process.is_alive() and saved_step(folder) < wanted:
        time.sleep(0.01)
    if moment == "training":
        time.sleep(random.uniform(0, 0.05))
        return
    partial = folder / "checkpoint.npz.partial"
    while process.is_alive():
        if partial.exists():
            os.kill(process.pid, signal.SIGSTOP)
            time.sleep(0.01)
            if partial.exists():
                return
            os.kill(process.pid, signal.SIGCONT)


def finish(folder: pathlib.Path) -> dict[str, np.ndarray]:
    start(folder).join()
    with np.load(folder / "weights.npz") as weights:
        return dict(weights)


def main(_: list[str]) -> None:
    random.seed(SEED.value)
    with tempfile.TemporaryDirectory() as root:
        wanted = finish(pathlib.Path(root) / "whole")
        folder, kills = pathlib.Path(root) / "killed", []
        for moment in itertools.islice(itertools.cycle(MOMENTS), KILLS.value):
            process = start(folder)
            wait_for(moment, process, folder)
            process.kill()
            process.join()
            if process.exitcode != -signal.SIGKILL:
                raise RuntimeError(f"The run ended by itself, with status {process.exitcode}.")
            torn = moment == "checkpoint" and (folder / "checkpoint.npz.partial").exists()
            kills.append((saved_step(folder), torn))
        found = finish(folder)
    results = {
        "kills": len(kills),
        "kills_inside_a_checkpoint_write": sum(torn for _, torn in kills),
        "resumed_from_steps": [step for step, _ in kills],
        "identical": all(np.array_equal(found[name], wanted[name]) for name in wanted),
        "largest_difference": max(float(np.abs(found[n] - wanted[n]).max()) for n in wanted),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    app.run(main)
