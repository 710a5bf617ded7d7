import dataclasses
import json
import signal
import socket

import keras
import numpy as np
import pytest
import toy_task
from toy_task import ToyConfig, corpus_of, make_examples, plan_of, steps_of, weights

from qa_models import models
from qa_models.storage.run_folder import load_run
from qa_models.training import Settings, new_run
from qa_models.training.data.pipeline import Pipeline
from qa_models.training.data.stream import Step
from qa_models.training.start import copy_model
from qa_models.training.step import Schedule, Trainer

# So low a norm clips every step, and brings gradients near Adam's epsilon. The weights then show
# clipping before the sum over replicas, and also a sum taken twice.
EXACT = {"dropout": 0, "clip_norm": 1e-6}
SMALL = {
    **dict.fromkeys(["width", "hidden", "character_filters", "cnn_filters"], 8),
    **dict.fromkeys(["encoder_units", "head_units", "modeller_units"], 4),
    **dict.fromkeys(["matching_units", "self_matching_units"], 4),
    **dict.fromkeys(["heads", "attention_heads", "cnn_depth"], 2),
    **dict.fromkeys(["rounds", "modeller_blocks"], 1),
    **dict.fromkeys(["dropout", "layer_dropout"], 0.0),
    "overlap": 32,
}


@pytest.fixture(scope="module")
def one_device(vectors, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    toy_task.train(folder, vectors, settings={**EXACT, "threads": 1})
    return weights(folder)


def finish(*processes):
    try:
        return [(process.communicate(timeout=180)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def start_workers(*arguments):
    with socket.socket() as first, socket.socket() as second:
        for reserved in (first, second):
            reserved.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (first, second)]}
    return [
        toy_task.start(
            {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": i}}
                ),
                "no_grpc_proxy": "127.0.0.1",
            },
            strategy="multi_worker",
            **own,
        )
        for i, own in enumerate(arguments)
    ]


@pytest.mark.parametrize("change", [{"threads": 3}, {"xla": True}])
def test_threads_and_xla_give_one_devices_weights(one_device, vectors, tmp_path, change):
    toy_task.train(tmp_path, vectors, settings=EXACT | change)
    np.testing.assert_allclose(weights(tmp_path), one_device, atol=1e-4)


def test_two_devices_give_one_devices_weights(one_device, toy_folder, vectors, tmp_path):
    muon = {"optimizer": "muon", "hidden": 32, "learning_rate": 0.01, "dropout": 0}
    toy_task.train(tmp_path / "one_muon", vectors, settings={**muon, "threads": 1})
    runs = [
        {"output": tmp_path / "muon", "settings": muon},
        {"output": tmp_path / "exact", "settings": EXACT},
        {"output": tmp_path / "xla", "settings": EXACT | {"xla": True}},
        {"output": tmp_path / "dropout"},
        {"output": tmp_path / "half", "precision": "mixed_float16"},
    ]
    [(log, status)] = finish(
        toy_task.start(vectors=vectors, strategy="mirrored", devices=2, runs=runs)
    )
    assert status == 0 and "finds no GPU" in log and "on 2 CPUs" in log, log
    for name in ("exact", "xla"):
        np.testing.assert_allclose(weights(tmp_path / name), one_device, atol=1e-4)
    np.testing.assert_allclose(
        weights(tmp_path / "muon"), weights(tmp_path / "one_muon"), atol=1e-3
    )
    # Two replicas draw the masks of two threads, which another test shows to differ.
    np.testing.assert_allclose(weights(tmp_path / "dropout"), weights(toy_folder), atol=1e-4)
    assert toy_task.curve(tmp_path / "half")[-1]["loss"] < 1


@pytest.mark.slow
def test_two_workers_lose_one_resume_and_give_one_devices_weights(one_device, vectors, tmp_path):
    run = {"output": tmp_path, "vectors": vectors, "settings": EXACT}
    (log, status), (_, killed) = finish(*start_workers(run, {**run, "die_at_step": 9}))
    assert killed == -signal.SIGKILL
    assert status and "Another worker has stopped" in log, log
    for log, status in finish(*start_workers(run, run)):
        assert status == 0 and "Resuming from step" in log, log
    np.testing.assert_allclose(weights(tmp_path), one_device, atol=1e-4)


def test_a_run_killed_while_writing_a_checkpoint_resumes_bit_for_bit(toy_folder, vectors, tmp_path):
    run = {"output": tmp_path, "vectors": vectors, "settings": {"checkpoint_minutes": 0}}
    [(log, status)] = finish(toy_task.start(die_in_checkpoint=11, **run))
    assert status == -signal.SIGKILL, log
    assert (tmp_path / "checkpoint.npz.partial").exists()
    toy_task.train(**run)
    assert np.array_equal(weights(tmp_path), weights(toy_folder))
    assert not list(tmp_path.glob("checkpoint*"))


def test_each_part_of_each_step_draws_its_own_dropout_masks(vectors):
    run = new_run(ToyConfig(dropout=0.5), vectors)
    [(first,)] = steps_of(plan_of(corpus_of(make_examples(4), vocabulary=run.vocabulary)))
    trainer = Trainer(run.model, Settings())
    losses = [
        float(trainer.gradients(first._replace(part=part), Schedule(step, 0.0, 1.0)).loss)
        for step, part in ((0, 0), (0, 1), (1, 0), (0, 0))
    ]
    assert len(set(losses)) == 3 and losses[0] == losses[3]


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_learns_and_saves_float32(vectors, tmp_path, precision):
    toy_task.train(tmp_path, vectors, precision=precision)
    assert toy_task.curve(tmp_path)[-1]["loss"] < 1
    assert weights(tmp_path).dtype == np.float32
    assert load_run(tmp_path).model.compute_dtype == keras.config.dtype_policy().name == "float32"


SLOW = ("qanet", "bidaf_cnn", "baseline")


@pytest.mark.parametrize(
    "preset", [pytest.param(p, marks=[pytest.mark.slow] * (p in SLOW)) for p in models.PRESETS]
)
def test_each_presets_whole_xla_step_matches_its_plain_step(preset, vectors, request):
    config = models.PRESETS[preset]
    config = dataclasses.replace(config, **{k: v for k, v in SMALL.items() if hasattr(config, k)})
    if preset == "transformer":
        backbone = request.getfixturevalue("tiny_backbone")
        config, vectors = dataclasses.replace(config, backbone=backbone), None
    run = new_run(config, vectors)
    examples = make_examples(5, words=(1, 5), unanswerable=0.3)
    plan = plan_of(corpus_of(examples, run.model.config, run.vocabulary), batch_size=6)
    results = []
    for xla in (False, True):
        # So low a norm makes Adam's first step proportional to the gradient.
        settings = Settings(
            xla=xla, optimizer="adamw", clip_norm=1e-8, learning_rate=100.0, weight_decay=0
        )
        trainer = Trainer(copy_model(run), settings)
        [parts] = Pipeline(1, range(1), xla)(plan)
        assert (parts[0].targets.groups[-1] == -1) == xla  # A row of padding.
        before = np.concatenate([variable.numpy().ravel() for variable in trainer.ema.variables])
        loss, _ = trainer.take(Step(parts, 5, 0.5, (0, 1), 1.0, 0), 0)
        after = np.concatenate([variable.numpy().ravel() for variable in trainer.ema.variables])
        results.append(np.append(after - before, loss))
    assert results[0][-1] > 0 and np.abs(results[0][:-1]).max() > 1e-3
    np.testing.assert_allclose(*results, rtol=2e-3, atol=5e-5)
