"""Runs the Python examples of the manual. A page's examples run in order and share their names."""

import pathlib
import re
import shutil
import sys
import types

import pytest
from markdown_it import MarkdownIt

import qa_models

ROOT = pathlib.Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    """Each example, compiled so that a traceback gives its line in the page."""
    return [
        compile("\n" * (token.map[0] + 1) + token.content, page, "exec")
        for token in parse(page)
        if token.type == "fence" and re.match(r"py(thon)?\b", token.info)
    ]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name == "training.md"))
        for page in filter(examples, PAGES)
    ],
)
def test_examples_run(page, tmp_path, monkeypatch, compact):
    # The default reader's graph takes seconds to build, so all examples share one.
    load = qa_models.load
    monkeypatch.setattr(qa_models, "load", lambda *a, **k: load(*a, **k) if a or k else compact)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # Dataclasses look their module up.
    for example in examples(page):
        exec(example, vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    inline = [child for token in parse(page) for child in token.children or []]
    links = [child.attrs.get("href") or child.attrs.get("src") or "" for child in inline]
    files = [link.partition("#")[0] for link in links if "://" not in link]
    assert [file for file in files if not (page.parent / file).exists()] == []


def test_the_readme_prints_what_its_comments_say(compact, monkeypatch, capsys):
    monkeypatch.setattr(qa_models, "load", lambda: compact)
    monkeypatch.chdir(ROOT)
    readme = ROOT / "README.md"
    exec(examples(readme)[0], {})
    said = re.findall(r"^print.*  # (.*)", readme.read_text(encoding="utf-8"), re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == said


def test_the_api_page_has_every_public_name():
    names = set(re.findall(r"`(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert set(qa_models.__all__) <= names
