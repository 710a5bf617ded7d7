"""Run folders that release 0.1.0 wrote, with `golden/write.py`."""

import json
import pathlib
import shutil

import numpy as np
import pytest

import qa_models
from qa_models.inference.graph import without_tracing
from qa_models.storage.run_folder import load_run
from qa_models.storage.weights import get_weights
from qa_models.training.step import Trainer
from tests.golden.write import CONTEXT, EXAMPLES, QUESTION, SETTINGS

GOLDEN = pathlib.Path(__file__).parent.parent / "golden"
LOGITS = json.loads((GOLDEN / "logits.json").read_text())


def train(folder, examples=EXAMPLES, **settings):
    return qa_models.train(examples, folder, init=GOLDEN / "baseline", settings=SETTINGS | settings)


@pytest.mark.parametrize("name", LOGITS)
def test_each_architecture_gives_the_logits_that_it_gave(name):
    reader = qa_models.load(GOLDEN / name, precision="float32")
    with without_tracing():
        [found] = reader.word_logits([QUESTION], [CONTEXT])
    np.testing.assert_allclose([found.start, found.end], LOGITS[name], atol=2e-3)


def test_a_finished_run_is_known_again_and_told_from_another(tmp_path, capsys):
    folder = shutil.copytree(GOLDEN / "finished", tmp_path / "run")
    train(folder)
    assert "already trained" in capsys.readouterr().err
    with pytest.raises(ValueError, match="training data is not the same"):
        train(folder, EXAMPLES[::-1])
    with pytest.raises(ValueError, match="seed is 0 there and 1 here"):
        train(folder, seed=1)


def test_a_stopped_run_goes_on_from_its_weights(tmp_path, capsys, monkeypatch):
    folder = shutil.copytree(GOLDEN / "stopped", tmp_path / "run")
    first = np.load(folder / "checkpoint.npz")["state/0"]

    def stop(trainer, *_):
        assert np.array_equal(trainer.state[0], first)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "take", stop)
        train(folder)
    train(folder)
    assert "Resuming from step 3." in capsys.readouterr().err
    points = [json.loads(line) for line in (folder / "curve.jsonl").read_text().splitlines()]
    assert [point["epoch"] for point in points] == [1, 2]
    ours, theirs = (get_weights(load_run(f).model) for f in (folder, GOLDEN / "finished"))
    assert all(np.allclose(ours[name], theirs[name], atol=3e-3) for name in theirs)
