"""A task that a model of a few weights learns in seconds: find the year, if there is one.

Run as a script, it calls `qa_models.train` with the keyword arguments in its JSON argument.
"""

import collections
import dataclasses
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from keras import ops

import qa_models
from qa_models import Example, Span, models
from qa_models.layers.common.match_features import MatchFeatures
from qa_models.layers.common.word_embedding import WordEmbedding
from qa_models.text.encoder import Encoder
from qa_models.text.vocabulary import Vocabulary
from qa_models.training.data.augmentation import draw_rows
from qa_models.training.data.batching import Buckets, make_plan
from qa_models.training.data.corpus import build_corpus
from qa_models.training.data.pipeline import Pipeline
from qa_models.training.settings import UNVARIED, Settings

WORDS = [
    "the",
    "bridge",
    "was",
    "built",
    "in",
    "when",
    "who",
    "what",
    "where",
    "is",
    "of",
    "river",
    "stone",
    "mill",
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ToyConfig(models.ModelConfig):
    window: int = 64
    overlap: int = 32
    dropout: float = 0.1
    batch_norm: bool = False
    hidden: int = 0
    penalty: str = ""


class Toy(models.SpanModel):
    config_class = ToyConfig

    def __init__(self, config, **kwargs):
        super().__init__(config, **kwargs)
        self.embedding = WordEmbedding(config.vocabulary_size, config.vector_width)
        self.features = MatchFeatures()
        self.drop = keras.layers.Dropout(config.dropout)
        self.norm = keras.layers.BatchNormalization(momentum=0.5) if config.batch_norm else None
        self.hidden = [keras.layers.Dense(config.hidden) for _ in range(2 if config.hidden else 0)]
        self.output_layer = keras.layers.Dense(
            2,
            kernel_regularizer=keras.regularizers.L2(5) if config.penalty == "l2" else None,
            dtype="float32",
        )

    def call(self, batch, training=False):
        parts = [self.embedding(batch.context), 4 * self.features(batch.context, batch.question)]
        words = ops.concatenate(parts, axis=-1)
        if self.norm:
            words = self.norm(words, training=training)
        for layer in self.hidden:
            words = layer(words)
        logits = self.output_layer(self.drop(words, training=training))
        if self.config.penalty == "add_loss":
            self.add_loss(5 * ops.sum(ops.square(self.output_layer.kernel)))
        return models.SpanLogits(logits[..., 0], logits[..., 1], ops.zeros_like(logits[:, 0, 0]))


def make_examples(count, seed=0, words=(5, 30), answer="year", unanswerable=0.0):
    """Each context has a year and a name; `answer` says which of them is asked for."""
    generator = random.Random(seed)
    examples = []
    for number in range(count):
        text = generator.choices(WORDS, k=generator.randint(*words))
        facts = {"year": str(generator.randint(1000, 1999)), "name": f"Name{chr(97 + number % 26)}"}
        if generator.random() < unanswerable:
            del facts[answer]
        for fact in facts.values():
            text.insert(generator.randint(0, len(text)), fact)
        context = " ".join(text)
        spans = (Span(facts[answer], context.index(facts[answer])),) if answer in facts else ()
        examples.append(Example(f"q{number}", f"when was mill {number} built", context, spans))
    return examples


def name_in(context):
    start = context.index("Name")
    return Span(context[start : start + 5], start)


def write_vectors(folder):
    rows = np.random.default_rng(0).normal(0, 0.1, (len(WORDS), 4))
    path = Path(folder) / "vectors.txt"
    path.write_text(
        "".join(
            f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, rows, strict=True)
        )
    )
    return path


def train(output, vectors, examples=None, settings=None, **kwargs):
    """By default 3 epochs of a few steps, without augmentation."""
    defaults = {"epochs": 3, "batch_size": 8, "learning_rate": 0.1, "held_out": 0, "threads": 2}
    defaults |= UNVARIED
    if "init" not in kwargs:
        kwargs = {"preset": ToyConfig(), "vectors": vectors, **kwargs}
    examples = make_examples(41) if examples is None else examples
    return qa_models.train(examples, output, settings=defaults | (settings or {}), **kwargs)


def corpus_of(examples, config=None, vocabulary=None):
    encoder = Encoder(vocabulary or Vocabulary(WORDS, {}, buckets=8))
    return build_corpus(examples, encoder, config or ToyConfig(), np.ones(len(examples)))


def plan_of(corpus, parts=1, **settings):
    """Without augmentation, but for what `settings` ask."""
    settings = Settings(**UNVARIED | settings)
    random, config = (
        np.random.default_rng(settings.seed),
        ToyConfig(window=corpus.window_size.max()),
    )
    buckets = Buckets.fit(corpus, draw_rows(corpus, settings, random), settings, config)
    return make_plan(corpus, buckets, settings, parts, random)


def steps_of(plan, parts=1, static=False):
    return list(Pipeline(parts, range(parts), static)(plan).as_numpy_iterator())


Row = collections.namedtuple("Row", "group question context scored start end")


def rows_of(plan, parts=1, static=False):
    """What the model is shown, spelt out. A target is a dict from word to probability."""

    def spell(words, row):
        characters = words.characters[row][words.mask[row]]
        return [bytes(word[word > 0].tolist()).decode() for word in characters]

    rows = []
    for number, step in enumerate(steps_of(plan, parts, static)):
        for (context, question), targets, *_ in step:
            for row in np.flatnonzero(targets.groups >= 0):
                words = spell(context, row)
                start, end = (
                    {words[i]: float(side[row, i]) for i in np.flatnonzero(side[row])}
                    for side in targets[:2]
                )
                scored = [words[i] for i in np.flatnonzero(targets.scored[row])]
                asked = " ".join(spell(question, row))
                rows.append(Row((number, targets.groups[row]), asked, words, scored, start, end))
    return rows


def weights(folder):
    with np.load(Path(folder) / "weights.npz") as archive:
        return np.concatenate([archive[name].ravel() for name in sorted(archive)])


def curve(folder):
    return [json.loads(line) for line in (Path(folder) / "curve.jsonl").read_text().splitlines()]


def start(environment=None, **arguments):
    """Runs `train` in a process of its own."""
    root = str(Path(__file__).parents[2])
    return subprocess.Popen(
        [sys.executable, __file__, json.dumps(arguments, default=str)],
        env={**os.environ, "PYTHONPATH": root, "TF_CPP_MIN_LOG_LEVEL": "3", **(environment or {})},
        stderr=subprocess.PIPE,
        text=True,
    )


def _die_in_checkpoint(number):
    """Is killed when half of the checkpoint with this number is on disk."""
    from etils import epath

    path_class = type(epath.Path())
    write, seen = path_class.write_bytes, []

    def write_or_die(path, data):
        seen.extend([path] * path.name.startswith("checkpoint"))
        if len(seen) == number:
            write(path, data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        return write(path, data)

    path_class.write_bytes = write_or_die


def _die_at_step(number):
    from qa_models.training.step import Trainer

    take = Trainer.take

    def take_or_die(trainer, step, taken, *rest):
        if taken == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return take(trainer, step, taken, *rest)

    Trainer.take = take_or_die


def _main(runs=({},), devices=1, die_in_checkpoint=None, die_at_step=None, **arguments):
    import tensorflow as tf

    if devices > 1:
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * devices
        )
    if die_in_checkpoint:
        _die_in_checkpoint(die_in_checkpoint)
    if die_at_step:
        _die_at_step(die_at_step)
    for run in runs:
        train(**arguments | run)


if __name__ == "__main__":
    _main(**json.loads(sys.argv[1]))
