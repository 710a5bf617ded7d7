import errno
import os
import pathlib
import random
import shutil
import string

import pytest

from launch.main import main
from qa_models import Index, InputError
from qa_models.retrieval import index_directory, shard_set_builder
from tests.retrieval.index_helpers import (
    GOLDEN,
    create_desk,
    list_shards,
    read_texts,
    record_reads,
    run_python,
    search_files,
    write_files,
    write_one_shard_per_document,
)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    return create_desk(tmp_path, monkeypatch)


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 16] ^= 1
    path.write_bytes(data)


def list_data_files(directory):
    paths = sorted(pathlib.Path(directory).rglob("[!.]*"))
    return [path.relative_to(directory) for path in paths if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize("damage", [truncate_file, flip_bit, os.remove])
def test_damage_to_any_file_is_reported_and_repaired(damage, capfd):
    expected = read_texts(Index.build("desk", "index"))
    for number, name in enumerate(list_data_files("index")):
        copy = shutil.copytree("index", pathlib.Path(f"copy{number}"))
        damage(copy / name)
        with pytest.raises((OSError, InputError), match=f"is damaged.*{name.name}.*Build it again"):
            Index.open(copy)
        assert read_texts(Index.build("desk", copy)) == expected
        assert len(list_shards(copy)) == 1
    assert "panic" not in capfd.readouterr().err


@pytest.mark.parametrize("damage", [truncate_file, flip_bit, os.remove])
def test_damage_to_any_file_of_format_1_is_reported(damage, capfd):
    names = list_data_files(GOLDEN / "index_format_1")
    names.remove(pathlib.Path("index.json"))
    for number, name in enumerate(names):
        copy = shutil.copytree(GOLDEN / "index_format_1", pathlib.Path(f"copy{number}"))
        damage(copy / name)
        with pytest.raises(OSError, match="is damaged.*Build it again"):
            Index.open(copy)
    assert search_files(Index.build("desk", copy), "pump")[0] == "desk/pump.md"
    assert "panic" not in capfd.readouterr().err


def test_changed_document_record_is_detected():
    Index.build("desk", "index")
    path = list_shards()[0] / "shard.json"
    path.write_text(path.read_text().replace("pump.md", "lump.md"))
    with pytest.raises(OSError, match="shard.json does not match its checksum"):
        Index.open("index")


def test_repair_reads_only_the_documents_of_a_missing_shard(monkeypatch, caplog):
    write_one_shard_per_document(monkeypatch)
    expected = read_texts(Index.build("desk", "index"))
    shutil.rmtree(list_shards()[0])
    reads = record_reads(monkeypatch)
    assert read_texts(Index.build("desk", "index")) == expected
    assert len(reads) == 1 and "is damaged, so its documents are read again" in caplog.text


def test_full_disk_at_any_write_leaves_a_committed_state(monkeypatch, capsys):
    before = read_texts(Index.build("desk", "original"))
    write_files({"desk/pump.md": "Changed."})
    after = before | {"desk/pump.md": "Changed."}
    remaining_count = 0

    def sync_or_fail(descriptor):
        nonlocal remaining_count
        remaining_count -= 1
        if remaining_count == -1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", sync_or_fail)
    # The vocabulary, metadata and manifest, then the vectors, metadata and manifest.
    for write_count, expected in enumerate([before] * 3 + [after] * 3):
        copy = shutil.copytree("original", f"copy{write_count}")
        remaining_count = write_count
        assert main(["index", "--file=desk", f"--output={copy}"]) == 1
        assert f"Cannot write the index {copy}: the disk is full" in capsys.readouterr().err
        assert read_texts(Index.open(copy)) == expected
        assert len(list_shards(copy)) == 1 and not list(pathlib.Path(copy).rglob("*.partial"))
        assert read_texts(Index.build("desk", copy)) == after


def test_tantivy_error_without_a_cause_is_attributed_to_a_full_disk(monkeypatch):
    def raise_tantivy_error(directory):
        raise index_directory.TantivyError("An index writer was killed")

    monkeypatch.setattr(shard_set_builder, "ShardWriter", raise_tantivy_error)
    usage = shutil.disk_usage(".")
    for free_bytes, message in [(1 << 30, "writer was killed"), (4096, "the disk is full")]:
        monkeypatch.setattr(shutil, "disk_usage", lambda _, n=free_bytes: usage._replace(free=n))
        with pytest.raises(OSError, match=message):
            Index.build("desk", "index")
        assert list_shards() == []


BUILD_WITH_SIZE_LIMIT = """
import resource, sys
from launch.main import main
import qa_models.retrieval.index

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.exit(main(["index", "--file=desk", "--output=index"]))
"""


def test_write_error_in_tantivy_is_one_line_and_leaves_no_shard():
    expected, shards = read_texts(Index.build("desk", "index")), list_shards()
    letters = random.Random(0).choices(string.ascii_lowercase + "    ", k=100_000)
    write_files({"desk/large.txt": "".join(letters)})
    process = run_python(BUILD_WITH_SIZE_LIMIT)
    assert process.returncode == 1
    [line] = process.stderr.splitlines()
    assert line.startswith("qa-models index: Cannot write the index index: file too large")
    assert read_texts(Index.open("index")) == expected and list_shards() == shards
