import concurrent.futures
import gc
import json
import os
import pathlib
import shutil
import signal
import threading
import weakref

import pytest

from launch.main import main
from qa_models import Document, Index, InputError
from qa_models.retrieval import index_directory, indexer, shard_set_builder, shard_storage
from tests.retrieval.index_helpers import (
    DESK_FILES,
    build_with_callback,
    copy_intermediate_states,
    create_desk,
    decode_files,
    list_shards,
    read_texts,
    record_reads,
    run_python,
    search,
    search_files,
    write_files,
    write_one_shard_per_document,
)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    return create_desk(tmp_path, monkeypatch)


def list_embedded(index):
    return [shard.vectors is not None for shard in index.get_snapshot().shards]


def test_best_passage_is_first_for_any_query_syntax():
    index = Index.build("desk", "index")
    for question in ("Pumps?", 'pump" OR (words:* \ud83d', "pump " * 999):
        assert search_files(index, question)[0] == "desk/pump.md"
    assert len(search(index, "???", result_count=None)) == 3


def test_index_opens_after_a_move_and_without_its_sources(desk):
    expected = read_texts(Index.build(paths=["desk"], folder="index", encoding=None))
    shutil.rmtree(desk)
    os.rename("index", "moved")
    index = Index.open(folder="moved")
    assert read_texts(index) == expected and index.files == DESK_FILES


def test_update_reads_only_changed_files_and_reaches_an_open_index(desk, monkeypatch):
    index = Index.build([desk], desk / "index")
    status = (desk / "pump.md").stat()
    (desk / "pump.md").write_text("# Care\n\nRinse the pump yearly.")
    os.utime(desk / "pump.md", ns=(status.st_atime_ns, status.st_mtime_ns))
    (desk / "toaster.md").unlink()
    (desk / os.fsdecode(b"caf\xe9.txt")).write_text("Espresso.")
    reads = record_reads(monkeypatch)
    Index.build([desk], desk / "index")
    assert reads == ["caf\udce9.txt", "pump.md"]
    assert index.files == ["desk/caf\udce9.txt", "desk/kettle.md", "desk/pump.md"]
    assert "yearly" in read_texts(index)["desk/pump.md"]
    assert search_files(index, "espresso", "caf*") == ["desk/caf\udce9.txt"]
    # The first index is now inside the source directory, and none of its files is a document.
    assert read_texts(index) == read_texts(Index.build(desk, "new"))


def test_update_without_changes_writes_nothing():
    write_files({"desk/blank.txt": " "})  # It is read by every update, and never indexed.
    Index.build("desk", "index")
    shards, inode = list_shards(), os.stat("index/index.json").st_ino
    Index.build("desk", "index")
    assert (list_shards(), os.stat("index/index.json").st_ino) == (shards, inode)


def test_changed_encoding_reads_the_files_again(desk):
    (desk / "pump.md").write_bytes("Насос".encode("cp1251"))
    assert read_texts(Index.build(desk, "index"))["desk/pump.md"] != "Насос"
    assert read_texts(Index.build(desk, "index", "cp1251"))["desk/pump.md"] == "Насос"


def test_file_that_loses_its_text_is_removed(desk, caplog):
    Index.build(desk, "index")
    (desk / "pump.md").write_text("")
    assert "desk/pump.md" not in Index.build(desk, "index").files
    assert "pump.md: it has no text" in caplog.text


@pytest.mark.parametrize("paths", [["desk", "missing"], ["empty"], ["desk", "blank.txt"], []])
def test_failed_update_changes_nothing(paths):
    expected, shards = read_texts(Index.build("desk", "index")), list_shards()
    os.mkdir("empty")
    write_files({"blank.txt": " ", "desk/pump.md": "Changed."})
    with pytest.raises((InputError, FileNotFoundError)):
        Index.build(paths, "index")
    assert read_texts(Index.open("index")) == expected
    assert list_shards() == shards


@pytest.mark.parametrize("has_blank_file", [False, True])
def test_emptying_one_directory_needs_allow_empty(has_blank_file):
    write_files({"mount/hr/leave.md": "Leave is 25 days."})
    index = Index.build(["desk", "mount"], "index")
    shutil.rmtree("mount/hr")
    if has_blank_file:
        write_files({"mount/blank.txt": " "})
    for root in ("mount", "./mount/", os.path.abspath("mount")):
        with pytest.raises(InputError, match=r"mount/?, as after.* allow_empty=True"):
            Index.build(["desk", root], "index")
    assert len(index.files) == 4
    Index.build(["desk", "mount"], "index", allow_empty=True)
    assert index.files == DESK_FILES
    assert Index.build(["desk", "mount"], "index").files == DESK_FILES


def test_command_needs_its_flag_to_remove_the_last_document(desk, capsys):
    index = Index.build(desk, "index")
    for path in desk.iterdir():
        path.unlink()
    arguments = ["index", "--file=desk", "--output=index"]
    assert main(arguments) == 1
    assert capsys.readouterr().err.endswith("pass --allow_empty.\n")
    assert index.files == DESK_FILES
    assert main([*arguments, "--allow_empty"]) == 0
    assert index.files == [] and search(index, "pump") == []
    assert "rinse" not in decode_files("index")
    write_files({"desk/new.md": "New."})
    assert Index.build(desk, "index").files == index.files == ["desk/new.md"]


def test_first_build_of_an_empty_directory_creates_nothing():
    os.mkdir("empty")
    with pytest.raises(InputError, match="empty holds no readable"):
        Index.build("empty", "index")
    assert not os.path.exists("index")


def test_deleted_and_changed_text_is_erased_from_all_files():
    write_files({"desk/zorblat.md": "# Quixop\n\nVandrop.", "desk/pump.md": "Wuzzik."})
    words = ["zorblat", "quixop", "vandrop", "wuzzik"]
    Index.build("desk", "index")
    assert all(word in decode_files("index") for word in words)
    os.remove("desk/zorblat.md")
    write_files({"desk/pump.md": "Changed."})
    Index.build("desk", "index")
    assert [word for word in words if word in decode_files("index")] == []
    assert "rinse the kettle" in decode_files("index")


def test_update_is_atomic_and_recovers_from_a_crash_after_any_step():
    before = read_texts(Index.build("desk", "index"))
    os.remove("desk/toaster.md")
    write_files({"desk/pump.md": "Wuzzik."})
    copies = copy_intermediate_states("desk", "index")
    after = read_texts(Index.open("index"))
    states = [read_texts(Index.open(copy)) for copy in copies]
    assert before in states and after in states
    assert all(state in (before, after) for state in states)
    write_files({"desk/pump.md": "Changed again."})
    for copy in copies:
        assert read_texts(Index.build("desk", copy)) == after | {"desk/pump.md": "Changed again."}
        stored_text = decode_files(copy)
        assert "toaster" not in stored_text and "wuzzik" not in stored_text


KILLED_BUILD = """
import os, signal, sys
from qa_models import Index
from qa_models.retrieval import shard_set_builder, shard_writer

Index.build("desk", "complete")
assert not {"tensorflow", "keras"} & set(sys.modules)

shard_set_builder._SHARD_CHARACTERS = 1
add_document = shard_writer.ShardWriter.add_document
def add_and_kill(self, record, passages):
    add_document(self, record, passages)
    if "pump" in record.path:
        os.kill(os.getpid(), signal.SIGKILL)
shard_writer.ShardWriter.add_document = add_and_kill
Index.build("desk", "index")
"""


def test_build_imports_no_tensorflow_and_resumes_after_sigkill(monkeypatch):
    process = run_python(KILLED_BUILD)
    assert process.returncode == -signal.SIGKILL, process.stderr
    with pytest.raises(InputError, match="not finished"):
        Index.open("index")
    reads = record_reads(monkeypatch)
    assert read_texts(Index.build("desk", "index")) == read_texts(Index.open("complete"))
    assert reads == ["pump.md", "toaster.md"]
    assert len(list_shards()) == 1


def test_interrupted_embedding_is_searchable_and_resumes(monkeypatch, capsys):
    write_one_shard_per_document(monkeypatch)
    embedded_paths, embed_shard = [], indexer.embed_shard

    def embed_or_interrupt(shard):
        embedded_paths.append(shard.documents[0].path)
        if len(embedded_paths) == 2:
            raise KeyboardInterrupt
        return embed_shard(shard)

    monkeypatch.setattr(indexer, "embed_shard", embed_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        Index.build("desk", "index")
    index = Index.open("index")
    assert list_embedded(index) == [True, False, False]
    assert search_files(index, "toaster")[0] == "desk/toaster.md"
    reads = record_reads(monkeypatch)
    capsys.readouterr()
    Index.build("desk", "index")
    assert reads == [] and embedded_paths[2:] == DESK_FILES[1:]
    assert list_embedded(index) == [True, True, True]
    log = capsys.readouterr().err
    assert "Embedding: 100%" in log and "2/2" in log


def test_vectors_of_another_embedder_are_replaced(monkeypatch):
    Index.build("desk", "index")
    monkeypatch.setattr(shard_storage, "EMBEDDER_ID", "next")
    index = Index.open("index")
    assert list_embedded(index) == [False]
    reads = record_reads(monkeypatch)
    Index.build("desk", "index")
    assert list_embedded(Index.open("index")) == [True] and reads == []


def test_second_writer_is_rejected_and_deletes_nothing():
    step_count = 0

    def build_concurrently():
        nonlocal step_count
        step_count += 1
        with pytest.raises(FileExistsError, match="Another run"):
            Index.build("desk", "index")

    assert build_with_callback("desk", "index", build_concurrently).files == DESK_FILES
    assert step_count
    with index_directory.open_for_update(pathlib.Path("index")):
        assert Index.open("index").files == DESK_FILES


def test_searches_succeed_during_updates():
    index, is_done = Index.build("desk", "index"), threading.Event()

    def search_until_done(get_index):
        while True:
            assert search_files(get_index(), "kettle")[0] == "desk/kettle.md"
            if is_done.is_set():
                return

    with concurrent.futures.ThreadPoolExecutor() as executor:
        futures = [
            executor.submit(search_until_done, get_index)
            for get_index in (lambda: index, lambda: Index.open("index"))
        ]
        try:
            for version in range(3):
                write_files({"desk/pump.md": f"Version {version}."})
                Index.build("desk", "index")
        finally:
            is_done.set()
    assert [future.exception() for future in futures] == [None, None]


def test_open_retries_if_an_update_deletes_its_shard(monkeypatch):
    Index.build("desk", "index")

    def update_and_open(directory):
        patch.undo()
        write_files({"desk/pump.md": "Changed."})
        Index.build("desk", "index")
        return shard_storage.open_shard(directory)

    with monkeypatch.context() as patch:
        patch.setattr(shard_storage, "open_shard", update_and_open)
        assert read_texts(Index.open("index"))["desk/pump.md"] == "Changed."


def test_superseded_shard_is_released_without_garbage_collection():
    index = Index.build("desk", "index")
    index.get_snapshot().get_masks(None)
    shard = weakref.ref(index.get_snapshot().shards[0])
    write_files({"desk/pump.md": "Changed."})
    gc.disable()
    try:
        Index.build("desk", "index")
        index.get_snapshot()
        assert shard() is None
    finally:
        gc.enable()


def test_several_shards_rank_like_one(monkeypatch):
    # BM25 normalizes by each shard's mean passage length, which is equal here.
    single = Index.build("desk", "single")
    write_one_shard_per_document(monkeypatch)
    sharded = Index.build("desk", "index")
    assert len(list_shards()) == 3 and sharded.files == single.files
    for question, include in [("rinse pump", None), ("toasster", None), ("kettle", "[kp]*")]:
        actual, expected = search(sharded, question, include), search(single, question, include)
        assert [item[:3] for item in actual] == [item[:3] for item in expected]
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert actual_item.features == pytest.approx(expected_item.features, abs=1e-5)


def test_updates_keep_large_shards_and_merge_small_ones(monkeypatch):
    monkeypatch.setattr(shard_set_builder, "_MIN_SHARD_PASSAGES", 10)
    write_files({"desk/large.md": "".join(f"# Part {n}\n\nText.\n\n" for n in range(10))})
    Index.build("desk", "index")
    [large_shard] = list_shards()
    for number in range(3):
        write_files({f"desk/new{number}.md": f"New {number}."})
        index = Index.build("desk", "index")
        assert len(list_shards()) == 2 and large_shard in list_shards()
    assert len(index.files) == 7


def test_documents_without_passages_are_listed(monkeypatch):
    split_passages = indexer.split_passages
    monkeypatch.setattr(
        indexer,
        "split_passages",
        lambda item: [] if "kettle" in item.path else split_passages(item),
    )
    assert search(Index.build("desk/kettle.md", "index"), "kettle") == []
    index = Index.build("desk", "index")
    assert index.files == DESK_FILES
    assert search(index, "pump")[0].document == 1
    assert search(index, "pump", "kettle.md") == []


def test_lone_surrogates_are_stored_unchanged(monkeypatch):
    text = "PUMP\n\nRinse \ud83d the impeller \udce9."
    in_memory = Index.in_memory(["", Document("caf\udce9.txt", text), "Other."])
    assert in_memory.files == [None, "caf\udce9.txt", None]
    monkeypatch.setattr(indexer.reading, "read_found", lambda path, *_: Document(str(path), text))
    for index in (in_memory, Index.build("desk/pump.md", "index")):
        assert search(index, "impeller")[0].passage.text == text


def test_foreign_directory_is_rejected_and_unchanged(desk):
    for path in ("desk", "desk/pump.md"):
        with pytest.raises(FileExistsError, match="is not an index"):
            Index.build(desk / "kettle.md", path)
        with pytest.raises(FileNotFoundError, match="is not an index"):
            Index.open(path)
    write_files({"site/index.json": '{"pages": []}'})
    with pytest.raises(InputError, match="not the manifest of a qa-models index"):
        Index.build(desk, "site")
    assert len(os.listdir(desk)) == 3 and os.listdir("site") == ["index.json"]
    with pytest.raises(InputError, match="local disk"):
        Index.build(desk, "gs://bucket/index")


def test_newer_format_is_rejected():
    Index.build("desk", "index")
    write_files({"index/index.json": json.dumps({"format_version": 3})})
    with pytest.raises(InputError, match="format 3.*upgrade qa-models"):
        Index.open("index")
    with pytest.raises(InputError, match="format 3.*upgrade qa-models"):
        Index.build("desk", "index")
