import dataclasses
import errno
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
import toy_task
from etils import epath
from etils.epath import backend
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_task import curve, make_examples, weights

import qa_models
from qa_models.inference.answer import WordLogits
from qa_models.storage.metadata import read_config
from qa_models.storage.run_folder import Calibration, load_run, save_run
from qa_models.training import loop, run_state
from qa_models.training import teacher as teacher_module
from qa_models.training.changes import report
from qa_models.training.data import shards as shards_module
from qa_models.training.data.general import general_questions
from qa_models.training.dev_set import margin_of_error
from qa_models.training.step import Trainer
from tfrecords import records

DEV = make_examples(20, seed=9)


def answers(reader, examples):
    found = reader.answer_batch([e.question for e in examples], [e.context for e in examples])
    return [tuple(answer.text for answer in best) for best in found]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_learns_and_leaves_its_config_curve_and_scalars(toy_folder):
    assert answers(qa_models.load(toy_folder), DEV) == [e.references for e in DEV]
    record = json.loads((toy_folder / "training.json").read_text())
    assert (record["settings"]["batch_size"], record["model"]["window"]) == (8, 64)
    points = curve(toy_folder)
    assert [point["epoch"] for point in points] == [1, 2, 3]
    assert points[-1]["loss"] < points[0]["loss"] / 3
    events = EventAccumulator(str(toy_folder / "tensorboard")).Reload()
    assert set(events.Tags()["tensors"]) == {"train/loss", "train/learning_rate"}
    assert not (toy_folder / "checkpoint.npz").exists()


def test_a_run_that_is_out_of_time_brings_its_rate_down_and_ends(vectors, tmp_path, monkeypatch):
    rates, take = [], Trainer.take

    def take_a_minute(*arguments):
        loss, rate = take(*arguments)
        rates.append(rate)
        return loss, rate

    monkeypatch.setattr(Trainer, "take", take_a_minute)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 60.0 * len(rates)))
    settings = {"epochs": 1000, "max_minutes": 20, "warmup_steps": 1}
    reader = toy_task.train(tmp_path, vectors, settings=settings)
    assert len(rates) == curve(tmp_path)[-1]["step"] == 20
    assert rates[-1] < max(rates) / 100
    assert answers(reader, DEV) == [e.references for e in DEV]


def test_the_same_call_on_a_finished_run_changes_nothing(toy_folder, vectors, capsys):
    before = snapshot(toy_folder)
    toy_task.train(toy_folder, vectors, settings={"threads": 1})
    assert "already trained" in capsys.readouterr().err
    assert snapshot(toy_folder) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"epochs": 4}}, "epochs is 3 there and 4 here"),
        ({"settings": {"dropout": 0}}, "dropout is 0.1 there and 0.0 here"),
        ({"examples": make_examples(41, seed=1)}, "its training data is not the same"),
        ({"dev": DEV}, "its dev data is not the same"),
        ({"precision": "mixed_bfloat16"}, "precision is float32 there"),
    ],
)
def test_a_different_run_is_refused(toy_folder, vectors, change, message):
    before = snapshot(toy_folder)
    with pytest.raises(ValueError, match=message):
        toy_task.train(toy_folder, vectors, **change)
    assert snapshot(toy_folder) == before


def test_a_folder_with_other_files_is_refused(tmp_path, vectors):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="holds other files"):
        toy_task.train(tmp_path, vectors)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"preset": "bidaff"}, "Unknown preset 'bidaff'"),
        ({"init": "compact", "preset": "compact"}, "leave out `preset`"),
        ({"strategy": "many"}, "Unknown strategy"),
        ({"strategy": "tpu"}, "needs TPU_NAME"),
        ({"strategy": "multi_worker"}, "needs TF_CONFIG"),
        ({"precision": "float8"}, "Unknown precision"),
        ({"epochs": 5}, "given twice"),
        ({"examples": []}, "no training questions"),
        ({"examples": [DEV[0], "text"]}, "Item 1 must be an Example"),
        ({"examples": [dataclasses.replace(DEV[0], labelled=False)]}, "None of the 1 training"),
        ({"examples": [dataclasses.replace(DEV[0], answers=())]}, "All 1 .* are unanswerable"),
        ({"dev": [dataclasses.replace(DEV[0], question=" ")]}, "dev question 'q0'"),
        ({"examples": {"a.csv": 0}}, "weight of a.csv must be above 0"),
        ({"config": __file__}, "is not a TOML file of settings"),
        ({"teacher": "nowhere"}, "no model 'nowhere'"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(tmp_path, vectors, mistake, message, monkeypatch):
    monkeypatch.delenv("TPU_NAME", raising=False)
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        toy_task.train(tmp_path / "run", vectors, **mistake)
    assert not (tmp_path / "run").exists()


def test_a_full_disk_leaves_the_last_checkpoint_and_the_run_resumes_bit_for_bit(
    toy_folder, vectors, tmp_path, monkeypatch, capsys
):
    write, written = type(epath.Path()).write_bytes, []

    def fill_up(path, data):
        written.extend([path] * path.name.startswith("checkpoint"))
        if len(written) == 9:
            write(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(type(epath.Path()), "write_bytes", fill_up)
        with pytest.raises(OSError, match=r"checkpoint.npz: No space left on device.* resumes"):
            toy_task.train(tmp_path, vectors, settings={"checkpoint_minutes": 0})
    assert not list(tmp_path.glob("*.partial"))
    toy_task.train(tmp_path, vectors)
    assert "Resuming from step 8." in capsys.readouterr().err
    assert np.array_equal(weights(tmp_path), weights(toy_folder))
    assert [p["loss"] for p in curve(tmp_path)] == [p["loss"] for p in curve(toy_folder)]


@pytest.mark.parametrize("is_last", [False, True])
def test_nan_stops_the_run_and_is_never_saved(toy_folder, vectors, tmp_path, monkeypatch, is_last):
    first, second, _ = (point["step"] for point in curve(toy_folder))
    step, gradients = second if is_last else first + 1, Trainer.gradients

    def poisoned(self, microbatch, schedule):
        found = gradients(self, microbatch, schedule)
        poison = tf.where(schedule.number == step - 1, np.nan, 0.0)
        return found._replace(values=[value + poison for value in found.values])

    monkeypatch.setattr(Trainer, "gradients", poisoned)
    with pytest.raises(ValueError, match="not finite" if is_last else f"nan at step {step + 1}"):
        toy_task.train(tmp_path, vectors)
    with np.load(tmp_path / "checkpoint.npz") as checkpoint:
        assert json.loads(checkpoint["progress"].tobytes())["step"] == first
        assert all(np.isfinite(array).all() for array in checkpoint.values())


def test_a_varied_run_over_several_files_and_shards_resumes_bit_for_bit(
    vectors, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards_module, "SHARD_CHARACTERS", 3000)
    for name, count in (("a", 60), ("b", 9)):
        records.write(make_examples(count, count), tmp_path / name)
    mixture = {tmp_path / "a": 1, tmp_path / "b": 2.5}
    (tmp_path / "run.toml").write_text("seed = 3\nepochs = 9\ncheckpoint_minutes = 0\n")
    settings = dict.fromkeys(toy_task.UNVARIED, 0.3) | {"epochs": 2}
    arguments = {"examples": mixture, "settings": settings, "config": tmp_path / "run.toml"}
    toy_task.train(tmp_path / "whole", vectors, **arguments)
    chosen, take = read_config(tmp_path / "whole")["training"]["settings"], Trainer.take
    assert (chosen["seed"], chosen["epochs"]) == (3, 2)

    def stop_in_the_second_epochs_second_shard(trainer, step, *rest):
        if step.position == (4, 2):
            raise KeyboardInterrupt
        return take(trainer, step, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "take", stop_in_the_second_epochs_second_shard)
        toy_task.train(tmp_path / "stopped", vectors, **arguments)
    toy_task.train(tmp_path / "stopped", vectors, **arguments)
    assert np.array_equal(weights(tmp_path / "stopped"), weights(tmp_path / "whole"))


def test_a_second_run_into_a_folder_is_refused_while_the_first_lasts(vectors, tmp_path):
    with run_state.locked(epath.Path(tmp_path)):
        with pytest.raises(FileExistsError, match="Another run is training"):
            toy_task.train(tmp_path, vectors)
        assert not (tmp_path / "training.json").exists()
    toy_task.train(tmp_path, vectors, settings={"epochs": 1})


@pytest.mark.parametrize("penalty", ["l2", "add_loss"])
def test_a_models_own_losses_count(toy_folder, vectors, tmp_path, penalty):
    toy_task.train(tmp_path, vectors, settings={"penalty": penalty})
    assert np.abs(weights(tmp_path)).max() < np.abs(weights(toy_folder)).max() / 1.5
    assert curve(tmp_path)[0]["loss"] > curve(toy_folder)[0]["loss"] + 3


def test_a_teachers_spans_keep_its_no_answer():
    start, end = np.log([[0.3, 0.1, 1e-9], [1e-9, 0.3, 0.1]])
    spans, probabilities = teacher_module.top_spans(
        WordLogits(np.array([0, 2, 4]), np.array([1, 3, 5]), start, end)
    )
    assert spans[0].tolist() == [0, 3] and probabilities.sum() == pytest.approx(0.4)
    assert probabilities[:4] == pytest.approx(np.array([9, 3, 3, 1]) / 16 * 0.4)


def test_fine_tuning_holds_out_reports_and_abstains_only_on_evidence(toy_folder, tmp_path, capsys):
    examples = make_examples(120, answer="name", unanswerable=0.3)
    examples.append(dataclasses.replace(DEV[0], id="bare", answers=(), labelled=False))
    options = {
        "init": toy_folder,
        "settings": {"learning_rate": 0.2, "batch_size": 8, "dropout": 0},
    }
    qa_models.train(examples, tmp_path / "few", **options)
    printed = capsys.readouterr().err
    assert "Holding out 12 questions, by context" in printed
    assert "Leaving out 1 training questions without a labelled answer: 'bare'" in printed
    assert "Before: EM 0.00" in printed and "It always gives its best answer" in printed
    assert not read_config(tmp_path / "few")["abstains"]

    dev = make_examples(60, seed=4, answer="name", unanswerable=0.5)
    reader = qa_models.train(examples, tmp_path / "enough", dev=dev, **options)
    printed = capsys.readouterr().err
    assert "After:  EM 100.00" in printed and "It gives no answer that scores under" in printed
    fresh = make_examples(20, seed=5, answer="name", unanswerable=0.5)
    assert answers(reader, fresh) == [e.references for e in fresh]
    assert {len(e.answers) for e in fresh} == {0, 1}


def test_a_gain_on_a_few_questions_is_called_uncertain(capsys):
    differences = np.array([1.0, 0, 0, 0])
    change = {"before": 50, "after": 75, "error": 100 * margin_of_error(differences)}
    point = {"exact_match": 50, "f1": 50, "step": 3}
    training = {
        "before": point,
        "after": point,
        "questions": {"dev": 4},
        "changes": {"dev": change},
    }
    report({"training": training, "abstains": False})
    assert "4 dev questions are too few to tell" in capsys.readouterr().err


def test_replay_adds_general_questions_in_proportion(tmp_path):
    shards = shards_module.Shards([(DEV, 2)], None, 0, False, epath.Path(tmp_path))
    shards.replay(general_questions("replay"), 0.5, epochs=3)
    examples, weights = shards.read(0)
    assert (len(shards.own), len(examples), weights.sum()) == (20, 80, pytest.approx(60))


def test_fine_tuning_never_hands_back_a_worse_reader(toy_folder, tmp_path, capsys):
    first = dataclasses.replace(load_run(toy_folder), calibration=Calibration(0.5, 0.25))
    save_run(first, tmp_path / "first")
    misleading = make_examples(41, answer="name", unanswerable=0.2)
    toy_task.train(tmp_path / "run", None, misleading, init=tmp_path / "first", dev=DEV)
    assert curve(tmp_path / "run")[-1]["f1"] < 90
    assert "so they are kept" in capsys.readouterr().err
    assert np.array_equal(weights(tmp_path / "run"), weights(toy_folder))
    result = load_run(tmp_path / "run")
    assert (result.calibration, result.abstains) == (first.calibration, False)


@pytest.mark.slow
def test_scores_are_calibrated_on_the_dev_questions(vectors, tmp_path):
    dev = make_examples(60, seed=3) + make_examples(40, seed=4, answer="name")
    reader = toy_task.train(tmp_path, vectors, dev=dev, settings={"evaluate_steps": 10})
    assert {point["step"]: point["f1"] for point in curve(tmp_path)}[10] == pytest.approx(60)
    found = reader.answer_batch([e.question for e in dev], [e.context for e in dev])
    assert np.mean([best[0].score for best in found]) == pytest.approx(0.6, abs=0.03)


def test_batch_normalisation_learns_its_statistics(vectors, tmp_path):
    toy_task.train(tmp_path, vectors, settings={"batch_norm": True})
    norm = load_run(tmp_path).model.norm
    assert norm.moving_mean.numpy().max() > 0.5 and norm.moving_variance.numpy().min() < 0.1


@pytest.mark.slow
def test_a_student_learns_unlabelled_questions_from_labels_stored_once(
    toy_folder, vectors, tmp_path, monkeypatch
):
    monkeypatch.setattr(teacher_module, "QUESTIONS_IN_A_FILE", 16)
    examples = make_examples(38, seed=2) + make_examples(3, words=(100, 150))
    unlabelled = [dataclasses.replace(e, answers=(), labelled=False) for e in examples]
    logits, asked = qa_models.Reader.word_logits, []

    def stop_once(reader, part, contexts):
        asked.append(len(part))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return logits(reader, part, contexts)

    monkeypatch.setattr(qa_models.Reader, "word_logits", stop_once)
    with pytest.raises(KeyboardInterrupt):
        toy_task.train(tmp_path / "a", vectors, unlabelled, {"seed": 1}, teacher=toy_folder)
    student = toy_task.train(tmp_path / "a", vectors, unlabelled, {"seed": 1}, teacher=toy_folder)
    assert answers(student, DEV) == [e.references for e in DEV]
    assert not read_config(tmp_path / "a")["abstains"]

    # Labels that contradict the teacher count for nothing at full weight.
    names = [dataclasses.replace(e, answers=(toy_task.name_in(e.context),)) for e in examples]
    settings = {"teacher_folder": tmp_path / "a" / "teacher", "teacher_weight": 1}
    student = toy_task.train(tmp_path / "b", vectors, names, settings, teacher=toy_folder)
    assert answers(student, DEV) == [e.references for e in DEV]
    assert asked == [16, 16, 16, 9]


def test_a_run_lives_in_a_bucket(toy_folder, vectors, tmp_path, monkeypatch):
    """The bucket is a local folder behind epath, so code that goes round epath finds nothing."""

    def local(path):
        return path.replace("gs:/", str(tmp_path), 1) if isinstance(path, str) else path

    class Bucket:
        def __getattr__(self, name):
            method = getattr(backend.os_backend, name)
            return lambda *arguments, **options: method(*map(local, arguments), **options)

    create_writer = tf.summary.create_file_writer
    monkeypatch.setattr(type(epath.Path()), "_backend", Bucket())
    monkeypatch.setattr(tf.summary, "create_file_writer", lambda path: create_writer(local(path)))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bucket").mkdir()
    shutil.copy(vectors, tmp_path / "bucket")
    toy_task.train("gs://bucket/run", "gs://bucket/vectors.txt")
    assert np.array_equal(weights(tmp_path / "bucket" / "run"), weights(toy_folder))
    assert [path.name for path in tmp_path.iterdir()] == ["bucket"]


def test_a_transformer_trains_from_its_backbone(tiny_backbone, tmp_path):
    settings = {
        "backbone": tiny_backbone,
        "overlap": "32",
        "learning_rate": "0.02",
        "held_out": "0",
    }
    examples = make_examples(64, words=(2, 6)) + make_examples(1, words=(150, 150))
    qa_models.train(
        examples, tmp_path, "transformer", epochs=5, precision="mixed_bfloat16", settings=settings
    )
    assert curve(tmp_path)[-1]["loss"] < 0.7 * curve(tmp_path)[0]["loss"]
