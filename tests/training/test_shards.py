import dataclasses

import numpy as np
import pytest
from etils import epath
from toy_task import make_examples

from qa_models.training.data import shards as shards_module
from qa_models.training.data.shards import Shards
from tfrecords import records
from tfrecords.splits import is_held_out


@pytest.fixture
def split(tmp_path):
    def split(examples):
        shards = Shards([(examples, 1)], None, 0.1, False, epath.Path(tmp_path))
        return list(shards.where(shards.is_trained)), shards.dev

    return split


def test_every_shard_has_its_share_of_every_source(tmp_path, monkeypatch):
    monkeypatch.setattr(shards_module, "SHARD_CHARACTERS", 20_000)
    monkeypatch.setattr(records, "SHARD_BYTES", 9000)
    large = make_examples(800)
    small = [dataclasses.replace(e, id=f"small {e.id}") for e in make_examples(30, seed=1)]
    records.write(large, tmp_path / "large")
    shards = Shards([(tmp_path / "large", 1), (small, 5)], None, 0, False, epath.Path(tmp_path))
    read = [shards.read(index) for index in range(len(shards))]
    assert len(read) > 4
    assert sorted((e.id, w) for pair in read for e, w in zip(*pair, strict=True)) == sorted(
        [(e.id, 1) for e in large] + [(e.id, 5) for e in small]
    )
    for examples, weights in read:
        numbers = [int(e.id[1:]) for e in examples if e.id[0] == "q"]
        assert min(numbers) < 50 and max(numbers) > 750 and 2 < np.sum(weights == 5) < 9
        assert sum(len(e.context + e.question) for e in examples) < 21_000


def test_a_teacher_gets_small_shards_so_that_the_first_step_comes_soon(tmp_path, monkeypatch):
    monkeypatch.setattr(shards_module, "SHARD_CHARACTERS", 40_000)
    shards = Shards([(make_examples(400), 1)], None, 0, True, epath.Path(tmp_path))
    read = [shards.read(index)[0] for index in range(len(shards))]
    assert len({e.id for examples in read for e in examples}) == 400
    assert max(sum(len(e.context + e.question) for e in examples) for examples in read) < 7000


def test_ids_and_paths_do_not_change_the_fingerprint_but_weights_do(tmp_path):
    def fingerprint(name, weight):
        examples = [dataclasses.replace(e, id=name + e.id) for e in make_examples(5)]
        return Shards([(examples, weight)], None, 0, False, epath.Path(tmp_path / name)).fingerprint

    assert fingerprint("a", 1) == fingerprint("b", 1.0) != fingerprint("c", 2)


def test_contexts_are_held_out_whole(split, capsys):
    rest, held = split(
        [dataclasses.replace(e, question=q) for e in make_examples(50) for q in "abc"]
    )
    assert "by context" in capsys.readouterr().err and (len(held), len(rest)) == (15, 135)
    assert not {e.context for e in rest} & {e.context for e in held}


def test_a_large_collection_holds_out_the_fixed_articles(split):
    examples = make_examples(9000, words=(1, 2))
    examples = [dataclasses.replace(e, title=f"t{n % 300}") for n, e in enumerate(examples)]
    rest, held = split(examples)
    assert held == [e for e in examples if is_held_out(e.title)]
    assert rest == [e for e in examples if not is_held_out(e.title)]


def test_questions_about_one_document_are_split_by_question(split, capsys):
    [first] = make_examples(1)
    rest, held = split([dataclasses.replace(first, question=f"q{n % 20}") for n in range(40)])
    assert "by question" in capsys.readouterr().err and (len(held), len(rest)) == (4, 36)
    assert not {e.question for e in rest} & {e.question for e in held}
