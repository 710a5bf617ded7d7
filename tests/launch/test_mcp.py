"""`qa-models mcp`, through the SDK's own client."""

import asyncio
import json
import os
import pathlib
import shutil
import sys
from unittest import mock

import pytest
from mcp import Client, StdioServerParameters

from launch.main import main
from launch.mcp_server.server import create_server
from qa_models import Document, Index

ROOT = pathlib.Path(__file__).parents[2]
DOCUMENT_DIRECTORY = ROOT / "examples" / "desk"
KETTLE_PATH = str(DOCUMENT_DIRECTORY / "kettle.md")
LEAVE_PATH = str(DOCUMENT_DIRECTORY / "leave.md")
QUERY = {"query": "How often should I descale the kettle?", "min_relevance": 0}


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("index")
    Index.build(DOCUMENT_DIRECTORY, directory)
    return directory


@pytest.fixture(scope="module")
def server(compact, index_directory):
    return create_server(compact, Index.open(index_directory))


def call_tool(server, name, arguments):
    async def run_client():
        async with Client(server) as client:
            return await client.call_tool(name, arguments)

    return asyncio.run(run_client())


def test_tools_are_read_only_and_described(server):
    async def list_tools():
        async with Client(server) as client:
            return (await client.list_tools()).tools

    tools = asyncio.run(list_tools())
    assert [tool.name for tool in tools] == ["search_passages", "read_section"]
    for tool in tools:
        assert tool.description
        assert (tool.annotations.read_only_hint, tool.annotations.open_world_hint) == (True, False)
        assert tool.input_schema["additionalProperties"] is False
        for schema in (tool.input_schema, tool.output_schema):
            assert all(field["description"] for field in schema["properties"].values())


def test_search_matches_library_and_leads_to_section(server, compact, index_directory):
    result = call_tool(server, "search_passages", QUERY | {"top_k": 2})
    assert json.loads(result.content[0].text) == result.structured_content
    passage, _ = result.structured_content["passages"]
    index = Index.open(index_directory)
    expected, _ = compact.search_passages(QUERY["query"], index, 2, min_relevance=0)
    assert (passage["file"], passage["section"]) == (KETTLE_PATH, "Brisa kettle > Care")
    assert (passage["text"], passage["offset"]) == (expected.text, expected.start)
    assert passage["relevance"] == pytest.approx(expected.relevance, abs=1e-3)
    assert passage["answer"] == (expected.answer and expected.answer.text)

    location = {name: passage[name] for name in ("file", "offset")}
    section = call_tool(server, "read_section", location).structured_content
    assert section["text"] == f"Care\n\n{passage['text']}"
    assert section["is_truncated"] is False


@pytest.mark.parametrize("include", ["leave.md", ["leave.*"]])
def test_include_selects_files(server, include):
    result = call_tool(server, "search_passages", QUERY | {"include": include})
    assert {passage["file"] for passage in result.structured_content["passages"]} == {LEAVE_PATH}


def test_empty_search_is_not_an_error(server):
    result = call_tool(server, "search_passages", {"query": "volcano", "min_relevance": 1})
    assert (result.is_error, result.structured_content) == (False, {"passages": []})


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("search_passages", {}, "query"),
        ("search_passages", {"query": " "}, "is blank"),
        ("search_passages", QUERY | {"top_k": 51}, "less than or equal to 50"),
        ("search_passages", QUERY | {"include": "hr/**"}, "matches no document"),
        ("search_passages", QUERY | {"filter": "hr/**"}, "Unknown arguments ['filter']"),
        ("read_section", {"file": KETTLE_PATH, "offset": -1}, "offset"),
        ("read_section", {"file": KETTLE_PATH, "offset": 10**6}, "past the end"),
        ("read_section", {"file": str(ROOT / "README.md"), "offset": 0}, "has no document"),
    ],
)
def test_bad_input_is_a_tool_error(server, name, arguments, message):
    result = call_tool(server, name, arguments)
    assert result.is_error and message in result.content[0].text


def test_deleted_index_is_a_tool_error(compact, index_directory, tmp_path):
    directory = shutil.copytree(index_directory, tmp_path / "deleted.index")
    server = create_server(compact, Index.open(directory))
    shutil.rmtree(directory)
    result = call_tool(server, "search_passages", QUERY)
    assert result.is_error and "deleted.index" in result.content[0].text


def test_internal_error_is_logged_and_not_returned(caplog):
    reader = mock.Mock(**{"search_passages.side_effect": RuntimeError("internal detail")})
    result = call_tool(create_server(reader, None), "search_passages", QUERY)
    assert result.is_error and "internal detail" not in result.content[0].text
    assert "internal detail" in caplog.text


def test_non_utf8_file_name_round_trips(compact):
    index = Index.in_memory([Document("caf\udce9.txt", "Descale the kettle monthly.")])
    server = create_server(compact, index)
    [passage] = call_tool(server, "search_passages", QUERY).structured_content["passages"]
    result = call_tool(server, "read_section", {"file": passage["file"], "offset": 0})
    assert result.structured_content["text"] == "Descale the kettle monthly."


def test_subprocess_serves_only_included_files_over_stdio(index_directory):
    parameters = StdioServerParameters(
        command=sys.executable,
        args=["-m", "launch.main", "mcp", f"--index={index_directory}", "--include=kettle.md"],
        env=dict(os.environ),
        cwd=ROOT,
    )
    message_handler = mock.AsyncMock()  # Receives an exception for each non-protocol line.

    async def run_client():
        async with Client(parameters, mode="legacy", message_handler=message_handler) as client:
            return (
                await client.call_tool("search_passages", QUERY | {"top_k": 10}),
                await client.call_tool("read_section", {"file": LEAVE_PATH, "offset": 0}),
            )

    search, section = asyncio.run(asyncio.wait_for(run_client(), timeout=300))
    assert {passage["file"] for passage in search.structured_content["passages"]} == {KETTLE_PATH}
    assert section.is_error and "has no document" in section.content[0].text
    assert message_handler.call_args_list == []


def test_startup_output_goes_to_stderr(monkeypatch, capsys):
    monkeypatch.setattr("qa_models.load", lambda *_, **__: print("Loading."))
    monkeypatch.setattr("launch.mcp_server.strict_server.StrictServer.run", lambda *_: print("{}"))
    assert main(["mcp", f"--file={KETTLE_PATH}"]) == 0
    output = capsys.readouterr()
    assert output.out == "{}\n" and "Loading." in output.err


def test_startup_errors_are_reported_on_stderr(monkeypatch, capsys):
    assert main(["mcp"]) == 2
    assert "either --file or --index" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp", f"--file={KETTLE_PATH}"]) == 1
    output = capsys.readouterr()
    assert output.out == "" and "pip install '.[mcp]'" in output.err
