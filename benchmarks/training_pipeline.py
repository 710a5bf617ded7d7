"""The input pipeline's rate, training's rate on one core and on two, and a step's XLA shapes.

Each measurement gets a new process, pinned to its cores (so this needs Linux), with the default
settings. An example is a window, whether a question's own or a negative.
"""

import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from absl import app, flags
from etils import epath

from benchmarks.readers import show
from qa_models.inference import cpu

INPUT = flags.DEFINE_string("input", None, "A labelled file, such as SQuAD's.", required=True)
PRESET = flags.DEFINE_string("preset", "compact", "The architecture.")
PRECISION = flags.DEFINE_string("precision", "float32", "As for train.")
STEPS = flags.DEFINE_integer("steps", 40, "The steps timed, after a third as many. 0 times none.")


def prepare(source: str, preset: str, accelerated: bool, work: str) -> tuple[Any, Any, Any]:
    from qa_models.training.data.shards import Shards
    from qa_models.training.data.stream import Stream
    from qa_models.training.start import make_start

    run, settings, _ = make_start(preset, None, None, {"epochs": 3}, accelerated, {})
    shards = Shards([(source, 1)], None, 0, False, epath.Path(work))
    return run, settings, Stream(shards, run, settings, None, epath.Path(work))


def rate(steps: Iterable, take: Callable = lambda step: None) -> int:
    """Examples a second."""
    began, rows = time.perf_counter(), 0
    for step in steps:
        take(step)
        rows += sum(int((part.targets.groups.numpy() >= 0).sum()) for part in step.microbatches)
    return round(rows / (time.perf_counter() - began))


def pipeline(source: str, preset: str, work: str) -> dict[str, int]:
    """In an accelerator's batches and shapes. Only the first epoch tokenises."""
    *_, stream = prepare(source, preset, True, work)
    steps, shapes = stream.steps((0, 0), 1, range(1)), set()

    def note(step: Any) -> None:
        shapes.add(tuple(words.pieces.shape for words in step.microbatches[0].batch))

    first = rate(itertools.takewhile(lambda step: step.epochs < 1, steps), note)
    return {"first_epoch": first, "later_epochs": rate(steps, note), "xla_shapes": len(shapes)}


def training(source: str, preset: str, work: str, precision: str, count: int) -> dict[str, int]:
    cpu.tune_process(preset == "transformer", needs_onednn=True)
    from qa_models.training import strategies
    from qa_models.training.start import copy_model
    from qa_models.training.step import Trainer

    run, settings, stream = prepare(source, preset, False, work)
    with strategies.scope(None, precision):
        trainer = Trainer(copy_model(run), settings)
    steps = stream.steps(
        (0, 0), *strategies.share_out(strategies.make_strategy("default"), settings)
    )

    def take(step: Any) -> None:
        trainer.take(step, 0)[0].numpy()

    rate(itertools.islice(steps, count // 3), take)
    return {"examples_per_second": rate(itertools.islice(steps, count), take)}


def on_cores(cores: int, measure: Callable, *arguments: Any) -> None:
    own = sorted(os.sched_getaffinity(0))[:cores]
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as work,
        ProcessPoolExecutor(1, context, os.sched_setaffinity, (0, own)) as pool,
    ):
        result = pool.submit(measure, INPUT.value, PRESET.value, work, *arguments).result()
    show(measure=measure.__name__, cores=cores, **result)


def main(_: list[str]) -> None:
    on_cores(2, pipeline)
    for cores in (1, 2) if STEPS.value else ():
        on_cores(cores, training, PRECISION.value, STEPS.value)


if __name__ == "__main__":
    app.run(main)
