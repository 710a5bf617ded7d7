import os

import pytest

from qa_models import Index, read_documents
from tests.retrieval.index_helpers import DESK_FILES, create_desk, decode_files, write_files


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    return create_desk(tmp_path, monkeypatch)


def test_links_out_of_the_directory_or_to_hidden_files_are_skipped(caplog):
    secret_paths = [".env", "desk/.env", "desk/.git/notes.txt", "outside/a.md", "desk2/a.md"]
    write_files(dict.fromkeys(secret_paths, "Password wuzzik."))
    os.symlink("../desk/.env", "outside/return.md")
    links = {
        "parent.txt": "../.env",
        "hidden.txt": ".env",
        "git.txt": ".git/notes.txt",
        "git": ".git",
        "absolute.md": os.path.abspath("outside/a.md"),
        "outside": "../outside",
        "sibling.md": "../desk2/a.md",
        "up": "..",
        "chain.md": "parent.txt",
        "through.md": "outside/a.md",
        "return.md": "../outside/return.md",
    }
    for name, target in links.items():
        os.symlink(target, f"desk/{name}")
    assert Index.build("desk", "index").files == DESK_FILES
    assert "wuzzik" not in decode_files("index")
    assert [name for name in links if f"desk/{name} is a link" not in caplog.text] == []
    assert [document.path for document in read_documents("desk")] == DESK_FILES


def test_file_replaced_by_an_outward_link_is_removed():
    Index.build("desk", "index")
    os.rename("desk/pump.md", "pump.md")
    os.symlink("../pump.md", "desk/pump.md")
    assert "desk/pump.md" not in Index.build("desk", "index").files


def test_inward_link_does_not_rename_its_target():
    write_files({"desk/private/pay.md": "Pay.", "desk/README": "Read this."})
    os.mkdir("desk/all")
    os.symlink("../private", "desk/all/directory")
    os.symlink("../private/pay.md", "desk/all/pay.md")
    os.symlink("../README", "desk/all/readme.txt")
    os.symlink(".", "desk/loop")
    index = Index.build("desk", "index")
    assert index.restrict("private/**").files == ["desk/private/pay.md"]
    assert index.restrict("all/**").files == ["desk/all/readme.txt"]
    assert len(index.files) == 5


def test_named_links_and_hidden_paths_are_read():
    write_files({".notes/a.md": "Notes."})
    os.symlink("desk", "current")
    os.symlink(".notes/a.md", "named.md")
    assert len(Index.build("current", "index").files) == 3
    assert Index.build("named.md", "index").files == ["named.md"]
    assert Index.build(".notes", "index").files == [".notes/a.md"]


def test_fifos_and_broken_links_are_skipped(caplog):
    os.mkfifo("desk/fifo.txt")
    os.mkfifo("desk/pipe")
    os.symlink("pipe", "desk/pipe.txt")
    os.symlink("missing.md", "desk/dangling.md")
    os.symlink("cycle.md", "desk/cycle.md")
    assert Index.build("desk", "index").files == DESK_FILES
    for name in ("fifo.txt", "pipe.txt", "dangling.md", "cycle.md"):
        assert f"Left out: desk/{name}" in caplog.text
