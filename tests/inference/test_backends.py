"""The NumPy backend and LiteRT give what TensorFlow gives, without importing it."""

import concurrent.futures
import json
import pathlib
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

import qa_models
from qa_models.backends import numpy_backend, tensorflow_backend, use_backend
from qa_models.inference.runtime import NumpyRuntime, skip_tracing
from qa_models.inference.tensorflow_runtime import TensorFlowRuntime
from qa_models.text.layout import split_texts
from qa_models.text.words import to_tensor

ROOT = pathlib.Path(__file__).parents[2]
FRAGMENTS = [
    *("bridge", "Built", "1932", "naïve", "ﬁne", "図書", "🎉", "e\u0301", "\u200b", "\ud83d", "\0"),
    *(" ", " ", " ", "\xa0", "\n", "\n", "\r\n", "\n\n", "\u2029", "-\n", "\n- ", "\n1. ", "---"),
    *(" | ", "|", "\t", ": ", ". ", ",", "(", ")", '"', "$4,000.50", "a@b.org", "/etc/a.d"),
]


def load_on_litert(model):
    with skip_tracing():
        reader = qa_models.load(model)
    assert isinstance(reader._runtime, NumpyRuntime)
    return reader


def generate_texts(count, seed):
    rng = random.Random(seed)

    def generate_fragment():
        return chr(rng.randrange(0x20000)) if rng.random() < 0.1 else rng.choice(FRAGMENTS)

    return ["".join(generate_fragment() for _ in range(rng.randrange(150))) for _ in range(count)]


def test_backends_define_same_operations():
    def list_operations(module):
        imports = {"np", "tf", "functools", "itertools", "numpy_strings"}
        names = {name for name in vars(module) if name[0].islower()}
        return names - imports

    assert list_operations(numpy_backend) == list_operations(tensorflow_backend)


def test_backends_split_random_texts_equally():
    texts, results = generate_texts(300, seed=0), []
    for name in ("numpy", "tensorflow"):
        with use_backend(name):
            tokens = split_texts(to_tensor(texts))
        words = np.asarray(tokens.distinct)[np.asarray(tokens.ids.values)]
        fields = (words, tokens.ids.row_splits, tokens.starts.values, tokens.ends.values)
        results.append([np.asarray(field).tolist() for field in fields])
    assert results[0] == results[1]


def test_runtimes_answer_random_texts_equally(tiny_folder, tiny_reader, monkeypatch):
    reader = load_on_litert(tiny_folder)
    contexts = generate_texts(24, seed=1)
    contexts.append(" ".join(contexts))  # Long enough for retrieval.
    questions = [f"When was the bridge {text[:20]}?" for text in generate_texts(25, seed=2)]
    results = []
    for candidate in (reader, tiny_reader):
        monkeypatch.setattr(candidate, "read_words", 300)
        with skip_tracing():
            batches = candidate.answer_batch(questions, contexts, top_k=2)
        results.append([(a.start, a.end, a.score) for answers in batches for a in answers])
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_prepared_documents_work_on_other_runtime(tiny_folder, tiny_reader):
    reader, texts = load_on_litert(tiny_folder), ["The bridge was built in 1932.", "A mill"]
    with skip_tracing():
        [actual] = reader.search("When?", tiny_reader.prepare(texts))
        [expected] = tiny_reader.search("When?", reader.prepare(texts))
    assert (actual.text, actual.score) == (expected.text, pytest.approx(expected.score, rel=1e-3))


def test_litert_reader_exports_its_tensorflow_graph(tiny_folder, tmp_path, monkeypatch):
    reader = load_on_litert(tiny_folder)
    exported = []
    monkeypatch.setattr(TensorFlowRuntime, "export", lambda runtime, *_: exported.append(runtime))
    reader.export(tmp_path)
    with skip_tracing():
        [actual] = qa_models.Reader(exported[0]).answer("Who?", "The bridge of the mill")
    [expected] = reader.answer("Who?", "The bridge of the mill")
    assert (actual.text, actual.score) == (expected.text, pytest.approx(expected.score, rel=1e-3))


def test_concurrent_calls_equal_sequential_calls(tiny_folder):
    reader, contexts = load_on_litert(tiny_folder), generate_texts(16, seed=3)
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(reader.answer, ["Who?"] * 16, contexts))
    assert actual == [reader.answer("Who?", context) for context in contexts]


@pytest.mark.parametrize("change", [{"hidden": 16}, {"rounds": 1}, {"match_features": False}])
def test_config_that_disagrees_with_weights_is_rejected(tiny_folder, tmp_path, change):
    path = shutil.copytree(tiny_folder, tmp_path / "run") / "config.json"
    config = json.loads(path.read_text())
    config["model"] |= change
    path.write_text(json.dumps(config))
    with pytest.raises(ValueError, match="do not fit"):
        load_on_litert(path.parent)


def test_runtimes_answer_the_layout_cases_equally(compact):
    lines = (ROOT / "tests" / "cases" / "layout.jsonl").read_bytes().splitlines()
    cases = list(map(json.loads, lines))
    questions, contexts = ([case[key] for case in cases] for key in ("question", "context"))
    results = []
    for reader in (load_on_litert("compact"), compact):
        batches = reader.answer_batch(questions, contexts, top_k=2)
        results.append([(a.start, a.end, a.score) for answers in batches for a in answers])
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "source"),
    [
        ("compact", "--context=Descale the kettle every three months."),
        ("minilm", "--context=Descale the kettle every three months."),
        ("compact", "--file=examples/desk"),
    ],
)
def test_launcher_answers_without_tensorflow_or_stderr_output(model, source, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = (
        "import sys; sys.modules.update(tensorflow=None, keras=None)\n"
        "from launch.main import main; sys.exit(main())"
    )
    flags = [f"--model={model}", "--question=How often do I descale the kettle?", source]
    result = subprocess.run(
        [sys.executable, "-c", script, "answer", "--json", *flags],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "three months" in result.stdout
