"""Runs the manual's shell examples, a page's in order, on small stand-ins for the user's files.

Every reader is `compact`. Training, exporting and serving take too long to repeat for each example:
their flags, settings and files are checked, and the `curl` lines go to one running server.
"""

import pathlib
import re
import shlex
import shutil

import httpx2
import pytest

import qa_models
from launch.main import main
from qa_models import models
from qa_models.storage.metadata import has_transformer
from qa_models.training import settings as training
from qa_models.training.data.sources import weighted
from tests.test_docs import PAGES, ROOT, parse

_NEEDS_THE_NETWORK = "tfds:"
_LABELS = "Who signed it?,Ada signed it.,Ada\n"
_TABLES = {
    "mine.csv": f"question,context,answer\n{_LABELS}",
    "fragen.csv": f"Frage,Absatz,Antwort\n{_LABELS}",
    "questions.jsonl": '{"question": "Who signed it?", "context": "Ada signed it."}\n',
    "predictions.json": "{}",
}


def commands(page):
    """The words of each command. One that goes on over several lines is indented."""
    blocks = [t.content for t in parse(page) if t.type == "fence" and t.info == "sh"]
    lines = [line for block in blocks for line in re.split(r"\n+(?=\S)", block)]
    each = [shlex.split(line.replace("\\\n", ""), comments=True) for line in lines]
    return [[word for word in words if not re.match(r"[A-Z_]+=", word)] for words in each]


def called(program, page):
    return [words[1:] for words in commands(page) if words[:1] == [program]]


def check_training(train, output, preset, init, dev, settings, config, **_):
    for path in [*(path for path, _ in weighted(train)), *filter(None, [dev])]:
        assert str(path).startswith("gs://") or qa_models.read_examples(path)
    is_transformer = not preset and has_transformer(init)
    architecture = models.PRESETS["transformer" if is_transformer else preset or init]
    overrides = (training.read_settings(config) if config else {}) | settings
    defaults = training.default_settings(architecture, bool(init), accelerated=False)
    training.resolve(architecture, overrides, defaults, bool(init))
    if "://" not in output:
        shutil.copytree(ROOT / "qa_models/pretrained/compact", output, dirs_exist_ok=True)


@pytest.fixture
def users_folder(tmp_path, monkeypatch, desk):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "recipes"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("handbook", "invoices"):
        shutil.copytree(desk, name)
    for name in ("train-v1.1.json", "dev-v1.1.json", "xquad.de.json"):
        shutil.copy("examples/manuals.json", name)
    for name, text in _TABLES.items():
        pathlib.Path(name).write_text(text)
    shutil.copy(desk / "pump.pdf", "terms.pdf")
    shutil.copy("examples/orders.csv", ".")
    shutil.copytree(ROOT / "qa_models/pretrained/compact", "run")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if called("qa-models", page)], ids=lambda page: page.name
)
def test_commands_succeed(page, users_folder, compact, monkeypatch, capsys):
    monkeypatch.setattr(qa_models, "load", lambda *_, **__: compact)
    monkeypatch.setattr(qa_models, "train", check_training)
    monkeypatch.setattr(compact, "export", str)
    monkeypatch.setattr("launch.server.running.serve", lambda *_: None)
    monkeypatch.setattr("launch.mcp_server.strict_server.StrictServer.run", lambda *_: None)
    if page.name == "scaling.md":
        assert main(["prepare", "--input=mine.csv", "--output=records"]) == 0
    for words in called("qa-models", page):
        words = [re.sub(f"{_NEEDS_THE_NETWORK}.*", "mine.csv", word) for word in words]
        assert main(words) == 0, f"{shlex.join(words)}\n{capsys.readouterr().err}"


def test_requests_succeed(desk_url):
    requests = [words for page in PAGES for words in called("curl", page)]
    assert requests
    for url, flag, body in requests:
        reply = httpx2.post(desk_url + httpx2.URL(url).path, content=body, trust_env=False)
        assert (flag, reply.status_code) == ("-d", 200), reply.text
        assert "1932" in reply.text or "answers" in reply.json()
