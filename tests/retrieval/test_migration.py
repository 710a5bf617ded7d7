import pathlib
import shutil

import pytest

from qa_models import Index, InputError, read_documents
from qa_models.retrieval.manifest import read_manifest
from tests.retrieval.index_helpers import (
    GOLDEN,
    ROOT,
    copy_intermediate_states,
    decode_files,
    list_shards,
    search_files,
    write_files,
)

LEAVE = "handbook/hr/leave.md"
KETTLE = "handbook/manuals/kettle.md"
PUMP = "handbook/manuals/pump.txt"


@pytest.fixture(autouse=True)
def handbook(tmp_path, monkeypatch):
    """Changes to a directory with the sources of the golden indexes."""
    monkeypatch.chdir(tmp_path)
    write_files({PUMP: "The warranty of the pump lasts two years."})
    for name in (LEAVE, KETTLE):
        [example] = (ROOT / "examples" / "desk").rglob(pathlib.Path(name).name)
        write_files({name: example.read_text()})


def copy_golden(format_version):
    return shutil.copytree(GOLDEN / f"index_format_{format_version}", "index")


@pytest.mark.parametrize("format_version", [1, 2])
def test_golden_index_searches_filters_and_reads_sections(format_version):
    index = Index.open(copy_golden(format_version))
    assert index.files == [LEAVE, KETTLE, PUMP]
    for document in read_documents("handbook"):
        assert index.read_section(document.path, 0).text == document.text
    assert search_files(index, "paid holiday")[0] == LEAVE
    assert search_files(index, "pump warranty")[0] == PUMP
    assert set(search_files(index, "pump warranty", "hr/**")) == {LEAVE}
    assert index.restrict("handbook/manuals").files == [KETTLE, PUMP]
    whole = index.read_section(KETTLE, 0)
    section = index.read_section(KETTLE, whole.text.index("Descale"))
    assert section.section == "Brisa kettle > Care"
    assert section.text == whole.text[section.start : section.end]
    assert section.text.startswith("Care\n\nDescale") and section.text.endswith("dishwasher.")


def test_upgrade_reaches_an_open_index_and_erases_deleted_text():
    index = Index.open(copy_golden(1))
    view = index.restrict("manuals/**")
    assert all(text in decode_files("index") for text in ("obsolet", "pump"))
    pathlib.Path(PUMP).unlink()
    Index.build("handbook", "index")
    assert read_manifest(pathlib.Path("index")).format_version == 2
    assert index.files == [LEAVE, KETTLE] and view.files == [KETTLE]
    assert index.get_snapshot().shards[0].vectors is not None
    assert not any(text in decode_files("index") for text in ("obsolet", "pump"))
    other_paths = set(pathlib.Path("index").iterdir()) - set(list_shards())
    assert {path.name for path in other_paths} <= {"index.json", "write.lock"}


def test_upgrade_recovers_from_a_crash_after_any_step():
    copy_golden(1)
    pathlib.Path(PUMP).unlink()
    copies = copy_intermediate_states("handbook", "index")
    states = {tuple(Index.open(copy).files) for copy in copies}
    assert states == {(LEAVE, KETTLE, PUMP), (LEAVE, KETTLE)}
    for copy in copies:
        assert Index.build("handbook", copy).files == [LEAVE, KETTLE]
        assert not any(text in decode_files(copy) for text in ("obsolet", "pump"))


def test_upgrade_that_would_empty_the_index_needs_allow_empty():
    index = Index.open(copy_golden(1))
    shutil.rmtree("handbook")
    pathlib.Path("handbook").mkdir()
    with pytest.raises(InputError, match="allow_empty"):
        Index.build("handbook", "index")
    assert Index.open("index").files == [LEAVE, KETTLE, PUMP]
    Index.build("handbook", "index", allow_empty=True)
    assert index.files == [] and "kettl" not in decode_files("index")


def test_unfinished_index_of_format_1_is_completed():
    copy_golden(1)
    write_files({"index/index.json": '{"format_version": 1, "finished": false}'})
    with pytest.raises(InputError, match="not finished"):
        Index.open("index")
    assert Index.build("handbook", "index").files == [LEAVE, KETTLE, PUMP]
