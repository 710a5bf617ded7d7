"""Functions that the tests of index storage share."""

import contextlib
import os
import pathlib
import shutil
import subprocess
import sys

import pytest
import tantivy

from qa_models import Index
from qa_models.documents import reading
from qa_models.retrieval import shard_set_builder, shard_storage, tantivy_backend
from qa_models.retrieval.candidates import retrieve_candidates
from qa_models.retrieval.path_filter import parse_include
from qa_models.retrieval.query import analyze_query
from qa_models.retrieval.shard_writer import ShardWriter

ROOT = pathlib.Path(__file__).parents[2]
GOLDEN = ROOT / "tests" / "golden"
DESK_FILES = ["desk/kettle.md", "desk/pump.md", "desk/toaster.md"]


def write_files(texts):
    for name, text in texts.items():
        path = pathlib.Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def create_desk(directory, monkeypatch):
    """Changes to `directory`, and writes `DESK_FILES` in it."""
    monkeypatch.chdir(directory)
    write_files(
        {name: f"# Care\n\nRinse the {pathlib.Path(name).stem} weekly." for name in DESK_FILES}
    )
    return pathlib.Path("desk")


def search(index, question, include=None, result_count=3):
    """Returns the first-stage candidates, which need no reranker."""
    snapshot = index.get_snapshot()
    masks = snapshot.get_masks(None if include is None else parse_include(include))
    return retrieve_candidates(snapshot, analyze_query(question, snapshot), masks, result_count)


def search_files(index, question, include=None):
    return [candidate.record.path for candidate in search(index, question, include)]


def read_texts(index):
    """Returns the passages of each document that has any, by path."""
    snapshot, texts = index.get_snapshot(), {}
    for location in snapshot.locations:
        shard = snapshot.shards[location.shard_index]
        passages = map(shard.read_passage, shard.list_passages(location.document_index))
        texts[snapshot.get_record(location).path] = "\n".join(item.text for item in passages)
    return texts


def list_shards(directory="index"):
    return sorted(pathlib.Path(directory).glob("shard-*"))


def decode_files(directory):
    """Returns the names, bytes, stored fields and terms of all files, in lower case."""
    segments = []
    for path in pathlib.Path(directory).rglob("*"):
        segments.append(path.name)
        if path.is_file():
            segments.append(path.read_bytes().decode("latin-1"))
    for store_directory in {path.parent for path in pathlib.Path(directory).rglob("*.store")}:
        _, searcher = tantivy_backend.open_searcher(store_directory)
        segments += [term for term, _ in searcher.terms_with_prefix("words", "")]
        # Addresses, unlike queries, also reach deleted entries.
        assert searcher.num_segments == len(list(store_directory.glob("*.store")))
        for segment in range(searcher.num_segments):
            with contextlib.suppress(ValueError):  # Raised after the last entry.
                for entry in range(sys.maxsize):
                    stored = searcher.doc(tantivy.DocAddress(segment, entry))
                    segments.append(bytes(stored["passage"][0]).decode("latin-1"))
    return "\n".join(segments).lower()


def record_reads(monkeypatch):
    """Returns a list that receives the name of each source file that is read."""
    names, read_found = [], reading.read_found

    def read_and_record(path, *arguments):
        names.append(path.name)
        return read_found(path, *arguments)

    monkeypatch.setattr(reading, "read_found", read_and_record)
    return names


def write_one_shard_per_document(monkeypatch):
    monkeypatch.setattr(shard_set_builder, "_SHARD_CHARACTERS", 1)
    monkeypatch.setattr(shard_set_builder, "_MIN_SHARD_PASSAGES", 1)


def build_with_callback(paths, directory, callback):
    """Builds an index, and calls `callback` after each step that changes its files."""

    def wrap(function):
        def call_and_notify(*arguments, **options):
            result = function(*arguments, **options)
            callback()
            return result

        return call_and_notify

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [
            (ShardWriter, "finish"),
            (pathlib.Path, "replace"),
            (shard_storage, "delete_shard"),
        ]:
            patch.setattr(owner, name, wrap(getattr(owner, name)))
        return Index.build(paths, directory)


def copy_intermediate_states(paths, directory):
    """Builds an index, and returns a copy of it for each step after which a crash could occur."""
    copies = []

    def copy_index():
        copies.append(shutil.copytree(directory, f"crashed-{len(copies)}"))

    build_with_callback(paths, directory, copy_index)
    return copies


def run_python(source, *arguments):
    return subprocess.run(
        [sys.executable, "-c", source, *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
