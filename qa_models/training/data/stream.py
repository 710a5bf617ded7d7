"""The steps of a whole run, made a shard at a time."""

from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from etils import epath

from qa_models.storage import arrays
from qa_models.storage.run_folder import Run
from qa_models.text.encoder import Encoder
from qa_models.training.data.augmentation import add_question_noise, draw_rows
from qa_models.training.data.batching import Buckets, Plan, make_plan
from qa_models.training.data.corpus import Corpus, build_corpus
from qa_models.training.data.pipeline import Microbatch, Pipeline
from qa_models.training.data.shards import Shards
from qa_models.training.run_state import write_file
from qa_models.training.settings import Settings
from qa_models.training.teacher import Teacher


class Step(NamedTuple):
    """A step's input, and where it stands in the run.

    Attributes:
        microbatches: This process's parts.
        groups: The number of questions in all parts.
        share_done: The share of the run that comes before it.
        position: What `Stream.steps` takes to go on after it.
        epochs: The epochs, whole and part, that are done with it.
        left: About how many steps follow.
    """

    microbatches: tuple[Microbatch, ...]
    groups: int
    share_done: float
    position: tuple[int, int]
    epochs: float
    left: int


class Stream:
    """Visits every shard once an epoch, in a new order. The next is prepared in a thread.

    Args:
        shards: The data.
        run: Gives the vocabulary and the size of a window.
        settings: The epochs, the batches and their augmentation.
        teacher: What labels a shard before it is first tokenised, if anything.
        work: A folder in which tokenised shards wait for the next epoch.
    """

    def __init__(
        self,
        shards: Shards,
        run: Run,
        settings: Settings,
        teacher: Teacher | None,
        work: epath.Path,
    ) -> None:
        self._shards, self._settings, self._teacher, self._work = shards, settings, teacher, work
        self._config = run.model.config
        with tf.device("CPU"):
            self._encoder = Encoder(run.vocabulary)
        self._layout: Corpus | None = None
        self._order = [
            int(index)
            for epoch in range(settings.epochs)
            for index in np.random.default_rng([settings.seed, epoch]).permutation(len(shards))
        ]
        # A question that is too long for the model is refused now, and not when its shard comes.
        is_long = shards.facts["question_bytes"] > (self._config.max_question_pieces or np.inf)
        if long := list(shards.where(is_long & shards.is_trained)):
            build_corpus(long, self._encoder, self._config, np.ones(len(long)))

    def steps(self, position: tuple[int, int], parts: int, own: range) -> Generator[Step]:
        """From `position` on: so many visits to shards, and so many steps of the next."""
        settings, visits = self._settings, len(self._order)
        first_visit, first_step = position
        pipeline, buckets = Pipeline(parts, own, settings.xla), self._fit_buckets()

        def plan_for(visit: int) -> Plan:
            random = np.random.default_rng([settings.seed, visit, 1])
            return make_plan(self._load_corpus(visit), buckets, settings, parts, random)

        ahead: Future[Plan] | None = None
        with ThreadPoolExecutor(1) as thread:
            for visit in range(first_visit, visits):
                plan, ahead = ahead.result() if ahead else plan_for(visit), None
                # A teacher works in the foreground: it needs the cores, and may be interrupted.
                following = self._order[visit + 1 : visit + 2]
                if following and (not self._teacher or self._path(*following).exists()):
                    ahead = thread.submit(plan_for, visit + 1)
                for step, parts_of_step in enumerate(pipeline(plan, first_step), first_step):
                    yield Step(
                        parts_of_step,
                        groups=int(plan.groups[plan.part_splits[(step + 1) * parts] - 1]) + 1,
                        share_done=(visit + step / plan.steps) / visits,
                        position=(visit, step + 1),
                        epochs=(visit + (step + 1) / plan.steps) / len(self._shards),
                        left=(visits - visit) * plan.steps - step - 1,
                    )
                first_step = 0

    def _fit_buckets(self) -> Buckets:
        corpus, settings = self._load_corpus(0), self._settings
        rows = draw_rows(corpus, settings, np.random.default_rng(settings.seed))
        return Buckets.fit(corpus, rows, settings, self._config)

    def _load_corpus(self, visit: int) -> Corpus:
        """Returns the tokenized shard. It is cached, unless each visit draws new query noise."""
        index = self._order[visit]
        path = self._path(index)
        if path.exists():
            return tf.nest.pack_sequence_as(self._layout, list(arrays.read(path).values()))
        examples, weights = self._shards.read(index)
        if self._teacher:
            examples = self._teacher.label(examples)
        has_noise = any(self._settings.noise_rates)
        if has_noise:  # After labelling, so that the teacher reads the clean questions.
            max_pieces = self._config.max_question_pieces
            examples = add_question_noise(examples, self._settings, visit, max_pieces)
        corpus = build_corpus(examples, self._encoder, self._config, weights)
        if not has_noise and (self._settings.epochs > 1 or index == self._order[0]):
            self._layout = tf.nest.map_structure(lambda _: None, corpus)
            fields = {str(number): field for number, field in enumerate(tf.nest.flatten(corpus))}
            write_file(path, arrays.pack(fields))
        return corpus

    def _path(self, index: int) -> epath.Path:
        return self._work / f"shard-{index}.npz"
