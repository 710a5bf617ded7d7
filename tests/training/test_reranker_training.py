"""Query noise and the relevance loss, on a tiny BERT with a relevance head."""

import dataclasses
import types

import numpy as np
import pytest
import tensorflow as tf
from etils import epath
from safetensors.numpy import load_file

from qa_models.training import make_dataset, migration
from qa_models.training.data import stream as stream_module
from qa_models.training.data.augmentation import add_question_noise
from qa_models.training.data.pipeline import Microbatch
from qa_models.training.data.shards import Shards
from qa_models.training.relevance_loss import compute_relevance_loss
from qa_models.training.settings import RERANKER_DEFAULTS, Settings
from qa_models.training.start import copy_model, make_start
from qa_models.training.step import Schedule, Trainer
from tests.hub.checkpoints import CONTEXT, write
from tfrecords import Example, Span

QUESTION = "When was the northern watermill built?"
ANSWER = Span("1932", CONTEXT.index("1932"))
EXAMPLES = [Example(str(index), QUESTION, CONTEXT, (ANSWER,)) for index in range(8)]


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    return write(tmp_path_factory.mktemp("reranker") / "model", "bert", has_relevance_head=True)


@pytest.fixture(scope="module")
def start(checkpoint_directory):
    return make_start(None, checkpoint_directory, None, {"dropout": 0}, False, {})


@pytest.fixture(scope="module")
def microbatch(start):
    batch, targets = next(iter(make_dataset(EXAMPLES, start.run)))
    return Microbatch(batch, targets, tf.constant(1.0), tf.constant(0))


def test_relevance_head_is_loaded_from_checkpoint(checkpoint_directory, start, microbatch):
    model, tensors = start.run.model, load_file(checkpoint_directory / "model.safetensors")
    states = model.encode(model.pack(microbatch.batch)[0], training=False).numpy()[:, 0]
    pooled = states @ tensors["bert.pooler.dense.weight"].T + tensors["bert.pooler.dense.bias"]
    expected = np.tanh(pooled) @ tensors["classifier.weight"][0] + tensors["classifier.bias"]
    logits, relevance = model.compute_spans_and_relevance(microbatch.batch)
    np.testing.assert_allclose(relevance, expected, atol=1e-5)
    np.testing.assert_array_equal(logits.start, model(microbatch.batch).start)


def test_relevance_head_enables_noise_and_loss_by_default(start):
    assert start.settings.noise_rates == (0.22, 0.15, 0.07)
    assert start.settings.relevance_weight == 0.1


def test_relevance_weight_requires_relevance_head():
    with pytest.raises(ValueError, match="relevance_weight requires `init`"):
        make_start("compact", None, None, {"relevance_weight": 0.1}, False, {})


def test_relevance_loss_averages_over_questions_and_ignores_padding():
    relevance, groups = tf.constant([0.5, -3.0, 2.0, 100.0]), tf.constant([0, 0, 1, -1])
    actual = compute_relevance_loss(relevance, tf.zeros(4), groups)
    assert float(actual) == pytest.approx(((0.125 + 2.5) / 2 + 1.5) / 2)


def test_relevance_gradient_points_to_initial_model(start, microbatch):
    model = copy_model(start.run)
    model.relevance_output.bias.assign_add([3.0])
    schedule = Schedule(tf.constant(0), tf.constant(0.0), tf.constant(1.0))
    baseline = Trainer(model, start.settings).gradients(microbatch, schedule)
    actual = Trainer(model, start.settings, start.run.model).gradients(microbatch, schedule)
    assert float(actual.loss - baseline.loss) == pytest.approx(0.1 * 2.5, abs=1e-3)
    index = [id(v) for v in model.trainable_variables].index(id(model.relevance_output.bias))
    assert baseline.values[index].numpy() == [0]
    assert actual.values[index].numpy() == pytest.approx([0.1])


def test_noise_is_reproducible_differs_by_epoch_and_is_hidden_from_teacher(
    start, tmp_path, monkeypatch
):
    teacher_questions, student_questions = set(), []

    def label_examples(examples):
        teacher_questions.update(example.question for example in examples)
        return examples

    def record_questions(examples, *_):
        student_questions.append([example.question for example in examples])

    monkeypatch.setattr(stream_module, "build_corpus", record_questions)
    directory, teacher = epath.Path(tmp_path), types.SimpleNamespace(label=label_examples)
    shards = Shards([(EXAMPLES, 1.0)], None, 0.0, True, directory)
    stream = stream_module.Stream(shards, start.run, Settings(typo_rate=1), teacher, directory)
    for pass_index in (0, 1, 0):
        stream._load_corpus(pass_index)
    assert teacher_questions == {QUESTION}
    assert student_questions[0] == student_questions[2] != student_questions[1]
    assert QUESTION not in student_questions[0]


def test_noise_is_skipped_where_question_could_exceed_limit():
    assert add_question_noise(EXAMPLES, Settings(typo_rate=1), 0, max_pieces=10) == EXAMPLES


def test_record_without_reranker_fields_resumes_with_them_disabled(start):
    model = dataclasses.asdict(start.run.model.config) | {"has_relevance_head": False}
    settings = dataclasses.asdict(Settings())
    current = {"format_version": 2, "model": model, "settings": settings, "defaults": settings}
    previous = {"format_version": 2}
    for section in ("model", "settings", "defaults"):
        previous[section] = {
            name: value
            for name, value in current[section].items()
            if name not in ("has_relevance_head", *RERANKER_DEFAULTS)
        }
    upgraded = migration.upgrade_record(previous, current, shards=None)
    assert (upgraded["model"], upgraded["settings"]) == (model, settings)
    assert migration.stored_defaults(previous) == migration.stored_defaults(current)
