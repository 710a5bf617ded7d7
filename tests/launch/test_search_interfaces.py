"""Passage search over a directory, from the command line and over HTTP."""

import gzip
import json
import pathlib
import subprocess
import sys

import httpx2
import pytest
import uvicorn
from starlette.testclient import TestClient

import qa_models
from launch.main import main

client = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})
QUESTION = "How long is the warranty of the pump?"
NO_THRESHOLDS = {"question": QUESTION, "min_relevance": 0, "min_score": 0}


def approximate_floats(value):
    """Returns a JSON value whose floats, at any depth, compare with a tolerance."""
    if isinstance(value, dict):
        return {key: approximate_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximate_floats, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def list_file_names(response):
    return sorted({pathlib.Path(passage["file"]).name for passage in response.json()["passages"]})


def slice_blocks(excerpt):
    text = excerpt["text"]
    return [(block["kind"], text[block["start"] : block["end"]]) for block in excerpt["blocks"]]


def test_index_files_and_the_server_give_the_same_answers(desk, desk_url, tmp_path, capsys):
    command = [sys.executable, "-X", "importtime", "-m", "launch.index", f"--file={desk}"]
    done = subprocess.run([*command, f"--output={tmp_path}"], capture_output=True, text=True)
    assert "holds 2 documents: 2 read now, 0 removed" in done.stderr
    assert "tensorflow" not in done.stderr
    served = client.post(f"{desk_url}/v1/search", json={"question": QUESTION, "top_k": 2}).json()
    assert [answer["page"] for answer in served["answers"]][:1] == [2]
    expected = [answer | {"passages": served["passages"]} for answer in served["answers"]]
    for source in (f"--index={tmp_path}", f"--file={desk}"):
        arguments = ["answer", source, "--question", QUESTION, "--top_k=2"]
        assert main([*arguments, "--json"]) == 0
        assert json.loads(capsys.readouterr().out) == approximate_floats(expected)
        assert main(arguments) == 0
        output = capsys.readouterr().out.replace("[[", "").replace("]]", "")
        assert f"{desk / 'pump.pdf'}, page " in output
        assert "    The warranty of the pump lasts two years.\n" in output


def test_no_answer_is_a_normal_result(desk_url):
    body = {"question": "Who is the president of France?", "min_score": 1, "min_relevance": 1}
    assert client.post(f"{desk_url}/v1/search", json=body).json() == {"answers": [], "passages": []}


@pytest.mark.parametrize(
    ("include", "expected_names"),
    [("*.md", ["kettle.md"]), (["*.md", "*.pdf"], ["kettle.md", "pump.pdf"])],
)
def test_include_selects_files(include, expected_names, desk_url):
    response = client.post(f"{desk_url}/v1/search", json=NO_THRESHOLDS | {"include": include})
    assert list_file_names(response) == expected_names


def test_serve_include_restricts_search_and_section(desk, compact, monkeypatch):
    apps = []
    monkeypatch.setattr(qa_models, "load", lambda *_, **__: compact)
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, _: apps.append(server.config.app))
    assert main(["serve", f"--file={desk}", "--include=*.md", "--port=0"]) == 0
    with TestClient(apps[0], "http://localhost") as app_client:
        for fields in ({}, {"include": ["*.md", "*.pdf"]}):
            response = app_client.post("/v1/search", json=NO_THRESHOLDS | fields)
            assert list_file_names(response) == ["kettle.md"]
        included, excluded = (
            app_client.post("/v1/section", json={"file": str(desk / name), "offset": 0})
            for name in ("kettle.md", "pump.pdf")
        )
    assert "Descale the kettle" in included.json()["text"]
    assert excluded.status_code == 400 and "warranty" not in excluded.text


def test_section_contains_passage_and_its_heading(desk_url):
    response = client.post(f"{desk_url}/v1/search", json=NO_THRESHOLDS | {"include": "*.md"})
    [passage] = response.json()["passages"]
    body = {"file": passage["file"], "offset": passage["start"]}
    section = client.post(f"{desk_url}/v1/section", json=body).json()
    paragraph = "paragraph", "🫖 <b> Descale the kettle every three months."
    assert slice_blocks(passage)[-1] == paragraph
    assert slice_blocks(section) == [("heading", "Care"), paragraph]
    assert (section["section"], section["is_truncated"]) == ("Brisa kettle > Care", False)


def test_blocks_slice_text_by_code_points(desk_url):
    text = "# 🌉 Pump\n\n🫖 Warranty:\n\n\n\n  - Keep it.\n  - Call.\n\nPart | Years\nPump 🌉 | 2"
    expected_blocks = [
        ("heading", "# 🌉 Pump"),
        ("paragraph", "🫖 Warranty:"),
        ("list", "- Keep it.\n  - Call."),
        ("header", "Part | Years"),
        ("row", "Pump 🌉 | 2"),
    ]
    body = NO_THRESHOLDS | {"text": text, "min_score": 1}
    [passage] = client.post(f"{desk_url}/v1/search", json=body).json()["passages"]
    assert slice_blocks(passage) == expected_blocks[1:]
    body = {"text": text, "offset": passage["start"]}
    assert slice_blocks(client.post(f"{desk_url}/v1/section", json=body).json()) == expected_blocks


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "JSON"),
        ('{"q": "a"}', "with 'question'"),
        ('{"question": "a", "filter": "*.md"}', "Unknown keys ['filter']"),
        ('{"question": "a", "include": []}', "include"),
        ('{"question": " "}', "blank"),
        ('{"question": 3}', "must be a string"),
        ('{"question": "a", "top_k": 0}', "top_k"),
        ('{"question": "a", "text": []}', "must be a string"),
    ],
)
def test_a_bad_search_is_refused(body, cause, desk_url):
    response = client.post(f"{desk_url}/v1/search", content=body)
    assert response.status_code == 400 and cause in response.json()["error"]


def test_a_server_without_documents_says_so(tiny_url):
    assert client.get(f"{tiny_url}/v1/search").json() == {"documents": 0}
    assert "--index" in client.post(f"{tiny_url}/v1/search", json={"question": "a"}).text


def test_read_takes_the_body_and_never_the_file_that_is_named(desk, desk_url):
    asked = {"name": str(desk / "kettle.md"), "encoding": "cp1251"}
    body = gzip.compress("# Цена".encode("cp1251"))
    read = client.post(f"{desk_url}/v1/read", params=asked, content=body).json()
    block = {"start": 0, "end": 4, "kind": "heading", "section": "Цена", "page": None}
    assert read == {"text": "Цена", "blocks": [block], "warnings": []}
