import dataclasses
import json
import pathlib
import shutil
import subprocess
import sys

import pytest
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields

import qa_models
from qa_models.inference import cpu
from qa_models.inference.tensorflow_runtime import TensorFlowRuntime

QUESTIONS = ["When was the bridge built?", " ", "Who?", "What?"]
CONTEXTS = ["🎉 Le pont — the bridge — was built in 1932.", "Text.", "", "A mill was here. " * 80]
READ_WORDS = 500  # More than any of those has.

PLAIN_TENSORFLOW = """
import json, sys
import tensorflow as tf
questions, contexts = json.load(sys.stdin)
model = tf.saved_model.load(sys.argv[1])
serve = model.signatures["serving_default"]
out = serve(question=tf.constant(questions), context=tf.constant(contexts))
assert not {"qa_models", "keras_hub", "tensorflow_text"} & set(sys.modules)
print(json.dumps({k: v.numpy().tolist() for k, v in out.items()}, default=bytes.decode))
"""


@pytest.fixture(scope="module")
def version(tiny_reader, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny_reader, "read_words", READ_WORDS)
        return pathlib.Path(tiny_reader.export(tmp_path_factory.mktemp("export")))


@pytest.fixture(scope="module")
def signatures(version):
    model = tf.saved_model.load(str(version))
    yield model.signatures


def test_plain_tensorflow_gives_the_readers_answers(tiny_reader, version):
    done = subprocess.run(
        [sys.executable, "-c", PLAIN_TENSORFLOW, version],
        input=json.dumps([QUESTIONS, CONTEXTS]),
        capture_output=True,
        text=True,
        check=True,
    )
    out = json.loads(done.stdout)
    rows = list(zip(out["answer"], out["start"], out["end"], out["score"], strict=True))
    assert rows[1] == rows[2] == ("", 0, 0, 0)
    for row in (0, 3):
        [answer] = tiny_reader.answer(QUESTIONS[row], CONTEXTS[row])
        assert rows[row] == (
            answer.text,
            answer.start,
            answer.end,
            pytest.approx(answer.score, 1e-3),
        )


def test_top_k_takes_options_for_each_row(tiny_reader, signatures):
    out = signatures["top_k"](
        question=tf.constant(["Who?"] * 2),
        context=tf.constant([CONTEXTS[0]] * 2),
        top_k=tf.constant([3, 1]),
        max_answer_words=tf.constant(2),
    )
    texts = [
        a.text.encode() for a in tiny_reader.answer("Who?", CONTEXTS[0], 3, max_answer_words=2)
    ]
    assert out["answer"].numpy().tolist() == [texts, [texts[0], b"", b""]]


def test_invalid_utf8_does_not_shift_the_answer(signatures):
    context = tf.constant([b"\xff\x80\x80 \xe2\x82 mill"])
    out = signatures["serving_default"](question=tf.constant(["Who?"]), context=context)
    assert out["answer"].numpy().tolist() == [b"mill"]


@pytest.mark.parametrize(
    "questions, contexts, message",
    [
        (["a", "a"], ["b", "b" * 10_000_001], "context 1 has 10000001 characters"),
        (["a " * 2001], ["b"], "question 0 has 2001 words"),
        (["a", "b"], ["c"], "one context for each question"),
    ],
    ids=["context", "question", "count"],
)
def test_limits_hold_in_the_export(signatures, questions, contexts, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        signatures["serving_default"](
            question=tf.constant(questions), context=tf.constant(contexts)
        )


def test_an_export_keeps_read_words(tiny_reader, version, signatures, monkeypatch):
    context = "A mill was here. " * 900 + "Who is Ada?"
    [everywhere] = tiny_reader.answer("Ada", context)
    monkeypatch.setattr(tiny_reader, "read_words", qa_models.load(version).read_words)
    [near] = tiny_reader.answer("Ada", context)
    assert tiny_reader.read_words == READ_WORDS and near != everywhere
    out = signatures["serving_default"](
        question=tf.constant(["Ada"]), context=tf.constant([context])
    )
    assert out["start"][0] == near.start
    assert float(out["score"][0]) == pytest.approx(near.score, 1e-3)


def test_an_export_does_not_depend_on_its_makers_cores_or_gpus(tiny_run, monkeypatch):
    def facts(cores, gpus):
        monkeypatch.setattr(cpu, "cores", lambda: cores)
        monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: gpus)
        graph = TensorFlowRuntime.from_run(tiny_run).graph.read.get_concrete_function().graph
        whole = graph.as_graph_def()
        nodes = [*whole.node, *(n for body in whole.library.function for n in body.node_def)]
        [keeper] = [node for node in nodes if node.op == "MapDefun"]
        # That op runs only on a CPU, and could not reach a variable that is restored on a GPU.
        assert tf.resource.as_datatype_enum not in keeper.attr["Tcaptured"].list.type
        return [(n.op, n.attr["parallel_iterations"].i) for n in nodes if "While" in n.op]

    assert sorted(facts(1, [])) == sorted(facts(64, ["GPU"]))


def test_loading_changes_no_setting_of_the_process():
    script = "import os, qa_models, tensorflow as tf; qa_models.load(%r); "
    script += "assert not tf.config.threading.get_intra_op_parallelism_threads(); "
    script += "assert 'TF_NUM_INTRAOP_THREADS' not in os.environ"
    golden = str(pathlib.Path(__file__).parent.parent / "golden" / "bidaf")
    assert subprocess.run([sys.executable, "-c", script % golden], env={}).returncode == 0


def test_weights_are_stored_once(tiny_run, version):
    stored = tf.train.list_variables(str(version / "variables" / "variables"))
    table = [name for name, shape in stored if tuple(shape) == tiny_run.table.shape]
    assert len(table) == 1


def test_load_opens_the_newest_version_and_export_keeps_the_older(
    tiny_reader, version, tmp_path, monkeypatch
):
    monkeypatch.setattr(tf.saved_model, "save", lambda _, path, *__: shutil.copytree(version, path))
    shutil.copytree(version, tmp_path / "9")
    assert tiny_reader.export(tmp_path) == str(tmp_path / "10")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]
    (tmp_path / "9" / "assets.extra" / "qa_models.json").write_text('{"format_version": 99}')
    loaded = qa_models.load(tmp_path)
    assert loaded.search("Who?", CONTEXTS, 3) == tiny_reader.search("Who?", CONTEXTS, 3)
    with pytest.raises(ValueError, match="export format 99"):
        qa_models.load(tmp_path / "9")


def test_an_export_of_format_1_opens_and_splits_documents_itself(tiny_reader, version, tmp_path):
    about = shutil.copytree(version, tmp_path / "1") / "assets.extra" / "qa_models.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 1}))
    foreign = dataclasses.replace(tiny_reader.prepare(CONTEXTS), words={})
    assert qa_models.load(tmp_path).search("Who?", foreign) == tiny_reader.search("Who?", CONTEXTS)


def test_the_warm_up_file_has_each_signature_that_runs_anywhere(version):
    names = []
    for record in tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests")):
        message = record.numpy()
        for field in (6, 1, 1):  # predict_log, request, model_spec
            message = read_field(message, field)
        names.append(read_field(message, 3))
    assert names == [b"serving_default", b"top_k"]


def read_field(message, number):
    """One length-delimited field of a protocol buffer."""
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return next(field.data for field in fields if field.field_number == number)
