"""`tf.data` turns the steps of a plan into padded batches."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qa_models.errors import InputError
from qa_models.storage.run_folder import Run
from qa_models.text.batch import Batch, Targets, Words
from qa_models.text.encoder import Encoder
from qa_models.text.windows import Windows
from qa_models.training.data import sources
from qa_models.training.data.augmentation import draw_rows
from qa_models.training.data.batching import Buckets, Plan, make_plan
from qa_models.training.data.corpus import build_corpus
from qa_models.training.settings import UNVARIED, Settings


class Microbatch(NamedTuple):
    """The part of a step that one replica or thread works on. It holds no strings.

    Attributes:
        batch: The model's input.
        targets: The labels.
        share: Its share of the step's groups, which weights its loss.
        part: Its number within the step.
    """

    batch: Batch
    targets: Targets
    share: tf.Tensor
    part: tf.Tensor


def gather(plan: Plan, step: tf.Tensor, part: int, parts: int, static: bool) -> Microbatch:
    """One part of one step. If `static`, it is padded to its bucket's shape, as XLA needs."""
    splits, number = plan.part_splits, step * parts + part
    count, width, question_width = tf.unstack(plan.shapes[step], 3) if static else (1, None, None)
    rows = tf.range(splits[number], splits[number + 1])
    filler = tf.size(plan.groups) - 1  # Also for a part that the step has no questions left for.
    rows = tf.pad(rows, [[0, tf.maximum(count - tf.size(rows), 0)]], constant_values=filler)

    def read(ids: tf.Tensor, row_splits: tf.Tensor, width: tf.Tensor | None) -> Words:
        begin, end = tf.gather(row_splits, rows), tf.gather(row_splits, rows + 1)
        positions, mask, _ = Windows(rows, begin, end, begin, end).grid(width)
        return plan.lexicon.words(tf.where(mask, tf.gather(ids, positions), -1), width)

    context = read(plan.contexts, plan.context_splits, width)
    question = read(plan.questions, plan.question_splits, question_width)
    scored, answers, probabilities, groups = (
        tf.gather(field, rows)
        for field in (plan.scored, plan.answers, plan.probabilities, plan.groups)
    )
    shape, size = tf.shape(context.mask), tf.size(context.mask)
    cells = tf.where(answers >= 0, answers + tf.range(0, size, shape[1])[:, None, None], -1)
    start, end = (  # A sum over segments leaves out the negative ones.
        tf.reshape(tf.math.unsorted_segment_sum(probabilities, side, size), shape)
        for side in tf.unstack(cells, 2, axis=-1)
    )
    is_scored = (tf.range(shape[1]) >= scored[:, :1]) & (tf.range(shape[1]) < scored[:, 1:])
    own = tf.reduce_max(groups) - groups[0] + tf.cast(groups[0] >= 0, tf.int32)
    share = tf.cast(own / (plan.groups[splits[(step + 1) * parts] - 1] + 1), tf.float32)
    targets = Targets(start, end, is_scored, groups)
    return Microbatch(Batch(context, question), targets, share, tf.constant(part))


class Pipeline:
    """Makes a dataset of each plan, with the parts in `own` of every step."""

    def __init__(self, parts: int, own: range, static: bool) -> None:
        self._gathers = [functools.partial(gather, part=p, parts=parts, static=static) for p in own]
        self._traced: Callable | None = None

    def __call__(self, plan: Plan, first_step: int = 0) -> tf.data.Dataset:
        if self._traced is None:  # Once for all plans.
            signature = tf.nest.map_structure(_any_length, (plan, np.int64(0)))
            self._traced = tf.function(self._dataset, signature, autograph=False)
        with tf.device("CPU"):
            return self._traced(plan, np.int64(first_step)).with_options(_one_thread())

    def _dataset(self, plan: Plan, first_step: tf.Tensor) -> tf.data.Dataset:
        steps = tf.data.Dataset.range(
            first_step, tf.shape(plan.shapes, tf.int64)[0], output_type=tf.int32
        )
        return _mapped(steps, lambda step: tuple(one(plan, step) for one in self._gathers))


def make_dataset(
    data: sources.Data, run: Run, batch_size: int = 32, seed: int = 0
) -> tf.data.Dataset:
    """One epoch of `(Batch, Targets)` pairs for `run.model.fit`, shuffled anew for each epoch.

    Args:
        data: A labelled file, prepared records or examples. They are held in memory.
        run: Gives the vocabulary and the size of a window.
        batch_size: The windows in a batch, on average.
        seed: For the order.
    """
    examples, config = list(sources.iterate(data)), run.model.config
    if not examples:
        raise InputError("There are no questions to train on.")
    for example in examples:
        sources.check(example)
        if not example.labelled:
            raise sources.refusal(example, "it has no labelled answer")
    corpus = build_corpus(examples, Encoder(run.vocabulary), config, np.ones(len(examples)))
    settings, random = Settings(batch_size=batch_size, **UNVARIED), np.random.default_rng(seed)
    buckets = Buckets.fit(corpus, draw_rows(corpus, settings, random), settings, config)
    plan = make_plan(corpus, buckets, settings, 1, random)
    steps = tf.data.Dataset.range(plan.steps, output_type=tf.int32).shuffle(plan.steps, seed)
    plan = tf.nest.map_structure(tf.constant, plan)
    dataset = _mapped(steps, lambda step: gather(plan, step, 0, 1, static=False)[:2])
    return dataset.with_options(_one_thread())


def _mapped(steps: tf.data.Dataset, function: Callable) -> tf.data.Dataset:
    return steps.map(tf.autograph.experimental.do_not_convert(function), 2).prefetch(4)


def _one_thread() -> tf.data.Options:
    """The ops are too short to split over cores."""
    options = tf.data.Options()
    options.threading.max_intra_op_parallelism = 1
    options.autotune.enabled = False
    return options


def _any_length(array: np.ndarray) -> tf.TensorSpec:
    """The number of answers differs between plans, too; the lexicon's widths do not."""
    is_table = array.ndim == 2 and array.dtype == np.int32
    return tf.TensorSpec([None, array.shape[1]] if is_table else [None] * array.ndim, array.dtype)
