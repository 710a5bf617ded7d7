"""The named readers; on inputs that have broken other readers."""

import itertools
import json
import pathlib
import shutil

import pytest
import tensorflow as tf

import qa_models
from qa_models.inference.answer import SURE
from qa_models.loading import open_run
from qa_models.storage.metadata import CLASSICS, PRETRAINED


def read_cases(name):
    lines = (pathlib.Path(__file__).parent.parent / "cases" / name).read_bytes().splitlines()
    return {case["name"]: case for case in map(json.loads, lines)}


CASES, LAYOUTS = read_cases("answers.jsonl"), read_cases("layout.jsonl")
F1 = {"compact": 83.26, "bidaf": 72.66, "rnet": 77.66}
KNOWN_MISSES = {"compact": (), "accurate": ("long_answer_stops_early",)}


@pytest.mark.parametrize("name", CASES)
def test_case(compact, name):
    case = CASES[name]
    context, expect = case["context"], case["expect"]
    if "error" in expect:
        with pytest.raises((TypeError, ValueError), match=expect["error"]):
            compact.answer(case["question"], context, **case["options"])
        return
    answers = compact.answer(case["question"], context, **case["options"])
    assert bool(answers) != ("empty" in expect)
    assert all(context[a.start : a.end] == a.text != "" and 0 <= a.score <= 1 for a in answers)
    assert all(a.score >= b.score for a, b in itertools.pairwise(answers))
    assert len({(a.start, a.end) for a in answers}) == len(answers)
    if "text" in expect:
        best = answers[0]
        assert best.start <= expect["start"] <= best.end - len(expect["text"]), best
        assert len(best.text) <= 60


@pytest.mark.parametrize(
    "question, context",
    [
        ("Which moon of Saturn has lakes?", "Rinse the filter under cold water."),
        ("Who wrote the opera?", "Store the battery in a dry place. Do not open it."),
        ("What is the capital of Peru?", "The meeting ended at noon."),
    ],
)
def test_a_short_unrelated_text_gets_a_low_score(compact, question, context):
    assert compact.answer(question, context, min_score=0.3) == []


def test_compact_has_no_op_that_onednn_would_make_code_for_at_each_shape(tiny_reader):
    graph = tiny_reader._runtime.graph.read.get_concrete_function().graph.as_graph_def()
    used = {node.op for body in graph.library.function for node in body.node_def}
    assert "BatchMatMulV3" in used
    assert not used & {"MatMul", "BatchMatMulV2", "Einsum", "Softmax", "Transpose"}


def test_compact_is_at_most_25_megabytes():
    root = pathlib.Path(PRETRAINED)
    files = [root / "word_table.npz", root / "vocabulary.json.gz", *(root / "compact").iterdir()]
    assert sum(file.stat().st_size for file in files) <= 25e6


def test_the_classic_readers_are_at_most_8_megabytes_together():
    files = [file for name in CLASSICS for file in pathlib.Path(PRETRAINED, name).iterdir()]
    assert sum(file.stat().st_size for file in files) <= 8e6


@pytest.mark.parametrize("name", F1)
def test_a_bundled_reader_keeps_its_f1(name, shared_data):
    examples = qa_models.read_examples(shared_data / "squad" / "dev-v1.1.json.gz")[::50]
    f1 = qa_models.evaluate(qa_models.load(name), examples)["f1"]
    assert f1 == pytest.approx(F1[name], abs=0.5)


def test_ones_own_run_called_bidaf_comes_before_the_bundled_one(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bidaf").mkdir()  # As a run leaves it until it has finished.
    assert type(open_run("bidaf").model).__name__ == "Bidaf"
    shutil.copytree(tiny_folder, "bidaf", dirs_exist_ok=True)
    assert type(open_run("bidaf").model).__name__ == "Compact"


@pytest.fixture(scope="module")
def accurate():
    try:
        return qa_models.load("accurate")
    except OSError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("model", ["compact", "accurate"])
def test_layout(model, name, request):
    if name in KNOWN_MISSES[model]:
        request.applymarker(pytest.mark.xfail(reason="docs/limits.md"))
    case = LAYOUTS[name]
    expect, reader = case["expect"], request.getfixturevalue(model)
    answers = reader.answer(case["question"], case["context"], **case["options"])
    assert bool(answers) != ("empty" in expect)
    for best in answers:
        assert expect["text"] in best.text and best.text in expect.get("within", best.text)
        assert "any_occurrence" in expect or best.start <= expect["start"] < best.end


@pytest.mark.parametrize("model", ["compact", "accurate"])
def test_a_near_miss_scores_low_and_a_repeated_fact_high(model, request):
    reader, text = request.getfixturevalue(model), "The default port for PostgreSQL is 5432."
    assert reader.answer("What is the default port for MySQL?", text)[0].score < SURE
    [answer] = reader.search("What is the default port for PostgreSQL?", [text] * 10)
    assert answer.text == "5432" and answer.score > 0.7


def test_accurate_leaves_a_question_too_long_for_tinyroberta_with_compact(accurate, compact):
    case = CASES["very_long_question"]
    questions = ["Who painted the bridge?", case["question"]]
    contexts = ["The bridge was built by the army. The navy painted it in 1932.", case["context"]]
    [easy], too_long = accurate.answer_batch(questions, contexts)
    assert "navy" in easy.text and "army" not in easy.text
    assert too_long[0].text == compact.answer(questions[1], contexts[1])[0].text


@pytest.mark.slow
def test_accurate_exports_with_core_ops(accurate, tmp_path):
    question, context = "What's the fee?", "Terms\n\nName: Ada's Café\nFee: €4.50 (a month).\n"
    model = tf.saved_model.load(accurate.export(tmp_path))
    out = model.signatures["serving_default"](
        question=tf.constant([question]), context=tf.constant([context])
    )
    [answer] = accurate.answer(question, context)
    assert b"_FusedQuantized" not in (tmp_path / "1" / "saved_model.pb").read_bytes()
    assert out["answer"].numpy().tolist() == [answer.text.encode()] and "€4.50" in answer.text


def test_without_a_network_distilbert_says_what_is_missing(monkeypatch):
    def unreachable(**_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda **_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(OSError, match="distilbert-base-cased-distilled-squad .* huggingface.co"):
        qa_models.load("distilbert")
