"""Each model's training step and forward pass against its plain stock-Keras form, on one core.

Both forms read the same batches, a short, a middling and a long one of the file's length buckets,
and take turns. Training gives each core a part of its own, so one core is the unit of its speed.
R-NET's peak memory is that of a new process that takes one step at batch 32 with 400 words.
"""

import contextlib
import json
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from absl import app, flags

from benchmarks.plain_forms import plain_layers
from qa_models import models, read_examples
from qa_models.text.batch import WORD_CHARACTERS
from qa_models.training import make_dataset, new_run

INPUT = flags.DEFINE_string("input", None, "A labelled file, such as SQuAD's.", required=True)
PRESETS = flags.DEFINE_list("presets", "compact,bidaf,bidaf_cnn,rnet,qanet", "The models.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 16, "The windows in a batch.")
REPEATS = flags.DEFINE_integer("repeats", 2, "The fastest of this many passes counts.")


def trace(model: models.SpanModel, spec: Any) -> dict[str, Callable]:
    """A whole AdamW step and a forward pass, for batches of any shape."""
    optimizer = keras.optimizers.AdamW(1e-4)
    optimizer.build(model.trainable_variables)

    @tf.function(input_signature=spec, autograph=False)
    def step(batch: models.Batch, targets: models.Targets) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = models.span_loss(targets, model(batch, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables))
        return loss

    @tf.function(input_signature=spec, autograph=False)
    def forward(batch: models.Batch, targets: models.Targets) -> tf.Tensor:
        return model(batch, training=False).start

    return {"step": step, "forward": forward}


def compare(preset: str, table: np.ndarray, batches: list, spec: Any) -> dict[str, Any]:
    forms = {}
    for form, scope in (("tuned", contextlib.nullcontext), ("plain", plain_layers)):
        with scope():
            model = models.build(models.PRESETS[preset], table)
        forms[form] = trace(model, spec)
    examples = sum(len(targets.groups) for _, targets in batches)
    results = {}
    for task in ("step", "forward"):
        # The first pass traces, and has oneDNN generate code for each shape.
        seconds = np.array(
            [
                [[_seconds(forms[form][task], batch) for form in forms] for batch in batches]
                for _ in range(1 + REPEATS.value)
            ]
        )
        tuned, plain = seconds[1:].min(axis=0).sum(axis=0) * 1000 / examples
        results[task] = {
            "ms_per_example": round(tuned, 2),
            "plain_ms_per_example": round(plain, 2),
            "speed_up": round(plain / tuned, 2),
        }
    return results


def _seconds(function: Callable, batch: tuple) -> float:
    began = time.process_time()
    function(*batch).numpy()
    return time.process_time() - began


def rnet_peak_gb(rows: int = 32, context_words: int = 400, question_words: int = 30) -> float:
    def words(count: int) -> models.Words:
        ones = tf.ones((rows, count), tf.int32)
        keys, characters = (tf.ones((rows, count, n), tf.int32) for n in (3, WORD_CHARACTERS))
        return models.Words(ones, tf.cumsum(ones, 1) - 1, keys, ones, characters, ones > 0)

    first = tf.one_hot([0] * rows, context_words)
    pair = (
        models.Batch(words(context_words), words(question_words)),
        models.Targets(first, first, first >= 0, tf.range(rows)),
    )
    spec = tf.nest.map_structure(tf.TensorSpec.from_tensor, pair)
    trace(new_run(models.PRESETS["rnet"]).model, spec)["step"](*pair)
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2)


def main(_: list[str]) -> None:
    results: dict[str, Any] = {}
    if "rnet" in PRESETS.value:  # First, because a new process inherits its parent's peak.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results["rnet_peak_gb"] = pool.submit(rnet_peak_gb).result()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    run = new_run(models.PRESETS["compact"])
    dataset = make_dataset(read_examples(INPUT.value)[::10], run, BATCH_SIZE.value)
    pairs = sorted(dataset.take(60), key=lambda pair: pair[0].context.mask.shape[1])
    batches = [pairs[len(pairs) * sixth // 6] for sixth in (1, 3, 5)]
    results["batch_shapes"] = [str(batch.context.mask.shape) for batch, _ in batches]
    for preset in PRESETS.value:
        results[preset] = compare(preset, run.table, batches, dataset.element_spec)
    if {"rnet", "bidaf"} <= set(PRESETS.value):
        rnet, bidaf = (results[name]["step"]["ms_per_example"] for name in ("rnet", "bidaf"))
        results["rnet_step_over_bidaf_step"] = round(rnet / bidaf, 2)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    app.run(main)
