import pathlib

import pytest

import qa_models


@pytest.fixture(scope="session")
def index_directory(tmp_path_factory):
    """An index of kettle.md and leave.md."""
    directory = tmp_path_factory.mktemp("index")
    qa_models.Index.build(pathlib.Path(__file__).parents[2] / "examples" / "desk", directory)
    return directory


@pytest.fixture(autouse=True)
def load_calls(compact, monkeypatch):
    """Makes `qa_models.load` return the shared reader, and records its arguments."""
    calls = []

    def load_reader(*arguments):
        calls.append(arguments)
        return compact

    monkeypatch.setattr(qa_models, "load", load_reader)
    return calls
