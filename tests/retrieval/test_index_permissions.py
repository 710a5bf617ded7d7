import errno
import json
import os
import pathlib
import shutil
import stat
import struct
import tempfile

import pytest

from qa_models import Index
from tests.retrieval.index_helpers import (
    GOLDEN,
    build_with_callback,
    create_desk,
    run_python,
    write_files,
)

OTHER_ID = 65534
requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes user and group ids")


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    umask = os.umask(0o022)
    yield create_desk(tmp_path, monkeypatch)
    os.umask(umask)


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def list_paths():
    paths = [pathlib.Path("index"), *pathlib.Path("index").rglob("*")]
    return [path for path in paths if path.name != "write.lock"]


def assert_modes(directory_mode):
    modes = {(path.is_dir(), get_mode(path)) for path in list_paths()}
    assert modes == {(True, directory_mode), (False, directory_mode & 0o644)}


@pytest.mark.parametrize(
    "path, mode, expected_mode",
    [
        ("desk/pump.md", 0o644, 0o755),
        ("desk/pump.md", 0o640, 0o750),
        ("desk/pump.md", 0o600, 0o700),
        ("desk/pump.md", 0o604, 0o700),
        ("desk", 0o750, 0o750),
        ("desk", 0o744, 0o700),
    ],
)
def test_mode_follows_the_least_readable_source(path, mode, expected_mode):
    os.chmod(path, mode)
    Index.build("desk", "index")
    assert_modes(expected_mode)


def test_private_ancestor_of_a_linked_source_restricts_the_index():
    write_files({"home/documents/a.md": "Text."})
    os.chmod("home", 0o700)
    os.symlink("home/documents", "link")
    Index.build("link", "index")
    assert_modes(0o700)


def test_umask_applies_at_creation_and_chmod_applies_afterwards():
    os.umask(0o077)
    Index.build("desk", "index")
    assert_modes(0o700)
    os.chmod("index", 0o755)
    Index.build("desk", "index")
    assert_modes(0o755)
    os.utime("desk/pump.md")
    manifest_modes = set()
    build_with_callback("desk", "index", lambda: manifest_modes.add(get_mode("index/index.json")))
    assert manifest_modes == {0o644}
    assert_modes(0o755)


def test_index_is_restricted_before_private_text_is_written(caplog):
    Index.build("desk", "index")
    write_files({"desk/pay.md": "Pay."})
    os.chmod("desk/pay.md", 0o600)
    modes = set()
    build_with_callback("desk", "index", lambda: modes.add(get_mode("index")))
    assert modes == {0o700}
    assert_modes(0o700)
    assert "from 755 to 700, because not all of its users can read desk/pay.md" in caplog.text


def test_update_restricts_unchanged_shards_and_never_adds_access():
    Index.build("desk", "index")
    for mode in (0o700, 0o755):
        os.chmod("desk", mode)
        Index.build("desk", "index")
        assert_modes(0o700)


def test_file_that_is_not_indexed_does_not_restrict_the_index():
    write_files({"desk/blank.txt": " "})
    os.chmod("desk/blank.txt", 0o600)
    Index.build("desk", "index")
    assert_modes(0o755)


@pytest.mark.parametrize("path", ["desk/pump.md", "index"])
def test_group_bits_of_an_acl_are_not_treated_as_the_groups(path):
    os.mkdir("index")
    os.chmod("desk/pump.md", 0o640)
    # Tag, permissions and id of: the owner, one more user, the group, the mask and others.
    entries = [(1, 7, -1), (2, 5, OTHER_ID), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("needs POSIX ACLs")
    Index.build("desk", "index")
    assert_modes(0o700)


def test_file_system_without_extended_attributes_does_not_restrict_the_index(monkeypatch):
    def raise_unsupported(path):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "listxattr", raise_unsupported, raising=False)
    Index.build("desk", "index")
    assert_modes(0o755)


@requires_root
def test_group_has_access_only_if_the_index_has_the_sources_group():
    os.chown("desk/pump.md", -1, OTHER_ID)
    os.chmod("desk/pump.md", 0o640)
    Index.build("desk", "index")
    assert_modes(0o700)
    os.chown("index", -1, OTHER_ID)
    os.chmod("index", 0o755)
    Index.build("desk", "index")
    assert_modes(0o750)
    assert {path.stat().st_gid for path in list_paths()} == {OTHER_ID}


READ_AS_OTHER_USER = f"""
import json, os, sys
from qa_models import Index
from tests.retrieval.index_helpers import search_files

search_files(Index.in_memory(["Loads the modules and the embedder."]), "pump")
if os.geteuid() == 0:
    os.setgroups([])
    os.setgid({OTHER_ID})
    os.setuid({OTHER_ID})
results = []
for directory in sys.argv[1:]:
    try:
        results.append(os.path.basename(search_files(Index.open(directory), "pump")[0]))
    except PermissionError as error:
        results.append(str(error))
print(json.dumps(results))
"""


def test_read_only_index_opens_for_a_user_who_may_read_it(monkeypatch):
    # Other users cannot traverse the ancestors of `tmp_path`.
    with tempfile.TemporaryDirectory() as directory, monkeypatch.context() as patch:
        os.chmod(directory, 0o755)
        create_desk(directory, patch)
        Index.build("desk", "index")
        shutil.copytree("index", "private")
        for name in ("old", "old_private"):
            shutil.copytree(GOLDEN / "index_format_1", name)
        for path in pathlib.Path().rglob("*"):
            path.chmod(0o555 if path.is_dir() else 0o444)
        os.chmod("private", 0)
        os.chmod("old_private/meta.json", 0)
        process = run_python(READ_AS_OTHER_USER, "index", "old", "private", "old_private")
    assert process.returncode == 0, process.stderr
    current, old, private, old_private = json.loads(process.stdout)
    assert (current, old) == ("pump.md", "pump.txt")
    assert "permission denied. An index is no more readable" in private
    assert "meta.json: permission denied" in old_private and "upgrade" in old_private


def test_read_only_index_without_a_temporary_directory_is_not_reported_as_damaged(monkeypatch):
    Index.build("desk", "index")
    shutil.copytree(GOLDEN / "index_format_1", "old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    monkeypatch.setattr(tempfile, "tempdir", "missing")
    for directory in ("index", "old"):
        with pytest.raises(OSError, match="^Opening a read-only index needs.*TMPDIR"):
            Index.open(directory)
