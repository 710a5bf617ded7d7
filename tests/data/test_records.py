"""Prepared records: complete, checked, and never written over anything else."""

import json
import pathlib
import tracemalloc

import pytest
import tensorflow as tf

from tfrecords import Example, Span, prepare, read_examples, records

FILES = pathlib.Path(__file__).parent.parent / "cases" / "files"
SQUAD = FILES / "squad_v2.json"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "SHARD_BYTES", 600)
    assert prepare(SQUAD, tmp_path / "records") == 7
    return tmp_path / "records"


def test_every_kind_of_example_comes_back(tmp_path):
    rows = [
        {"id": "a", "title": "T", "answers": ["b", "z"]},
        {"id": "a", "answers": []},
        {"answer": "z"},
        {},
    ]
    source = tmp_path / "rows.json"
    source.write_text(json.dumps([{"question": "Q?", "context": "\ud83d😀 b"} | r for r in rows]))
    prepare(source, tmp_path / "new" / "records")
    assert read_examples(tmp_path / "new" / "records") == read_examples(source)


def test_shards_are_ordinary_tfrecords(folder):
    shards = sorted(map(str, folder.glob("*.tfrecord")))
    features = {"id": tf.io.FixedLenFeature([], tf.string)}
    rows = [tf.io.parse_single_example(row, features) for row in tf.data.TFRecordDataset(shards)]
    assert len(shards) > 2
    assert [row["id"].numpy().decode() for row in rows] == [e.id for e in read_examples(SQUAD)]
    assert read_examples(folder) == read_examples(SQUAD)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(b""), "is truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is truncated"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"e", b"a")), "is damaged"),
    ],
)
def test_a_bad_shard_is_named(folder, damage, message):
    damage(folder / "examples-00001.tfrecord")
    for action in (lambda: read_examples(folder), lambda: prepare(SQUAD, folder)):
        with pytest.raises((ValueError, OSError), match=f"examples-00001.tfrecord {message}"):
            action()


def test_another_version_or_folder_is_refused(folder):
    (folder / "records.json").write_text('{"version": 3}')
    with pytest.raises(ValueError, match="format version 3"):
        read_examples(folder)
    with pytest.raises(FileNotFoundError, match="without records.json"):
        read_examples(folder.parent)


def test_nothing_is_overwritten_but_the_same_command_succeeds_again(folder):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in folder.parent.rglob("*")}

    before = snapshot()
    assert prepare(SQUAD, folder) == 7
    for output in (folder, folder.parent, folder / "records.json"):
        with pytest.raises(FileExistsError, match="already holds other data"):
            prepare(FILES / "flat.csv", output)
    assert snapshot() == before


def test_a_failure_leaves_nothing(tmp_path):
    source = tmp_path / "rows.jsonl"
    source.write_text((FILES / "hf_datasets.jsonl").read_text() + "{broken")
    with pytest.raises(ValueError, match="line 7"):
        prepare(source, tmp_path / "records")
    assert list(tmp_path.iterdir()) == [source]


def test_an_empty_folder_is_filled_even_after_a_kill(tmp_path):
    (tmp_path / ".preparing-killed").mkdir()
    prepare(SQUAD, tmp_path)
    assert read_examples(tmp_path) == read_examples(SQUAD)


def test_json_lines_are_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "SHARD_BYTES", 100_000)
    source = tmp_path / "rows.jsonl"
    source.write_text((json.dumps({"question": "Q?", "context": "word " * 2000}) + "\n") * 1000)
    tracemalloc.start()
    try:
        assert prepare(source, tmp_path / "records") == 1000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < source.stat().st_size / 5


def test_records_go_through_the_backend_of_remote_paths(tmp_path, monkeypatch):
    from etils.epath import backend, gpath

    monkeypatch.setitem(gpath._PREFIX_TO_BACKEND, None, backend.tf_backend)
    prepare(SQUAD, tmp_path / "records")
    assert read_examples(tmp_path / "records") == read_examples(SQUAD)


def test_a_teachers_probabilities_are_kept_and_version_1_opens(tmp_path):
    spans = (Span("1932", 3), Span("In 1932", 0))
    taught = Example("a", "When?", "In 1932.", spans, probabilities=(0.5, 0.25))
    records.write([taught], tmp_path / "new")
    assert read_examples(tmp_path / "new") == [taught]
    assert taught.references == ("1932",)

    plain = Example("a", "When?", "In 1932.", spans)
    records.write([plain], tmp_path / "old")
    manifest = tmp_path / "old" / records.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    assert read_examples(tmp_path / "old") == [plain]
