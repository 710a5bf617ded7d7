"""Creates and locks an index's directory for an update, and cleans it up after a failure."""

import contextlib
import errno
import logging
import os
import pathlib
import shutil
from collections.abc import Iterator

import filelock

from qa_models.retrieval import shard_storage
from qa_models.retrieval.manifest import (
    MANIFEST_FILE,
    DamagedManifestError,
    Manifest,
    list_shard_names,
    read_manifest,
    write_manifest,
)
from qa_models.retrieval.permissions import PARTIAL_SUFFIX
from qa_models.retrieval.tantivy_backend import TantivyError

logger = logging.getLogger(__name__)

_LOCK_FILE = "write.lock"
_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MIN_FREE_BYTES = 1 << 20  # With less, a tantivy error without a cause is attributed to the disk.


@contextlib.contextmanager
def open_for_update(directory: pathlib.Path) -> Iterator[Manifest]:
    """Excludes other writers, and yields the manifest of the index, which is created if need be.

    After an error, the shards that were written and not committed are deleted. After an
    interruption they remain, so that the next update resumes.
    """
    _check_is_index_or_empty(directory)
    with _explain_full_disk(directory):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(directory / _LOCK_FILE, mode=0o600).acquire(timeout=0)
        except filelock.Timeout:
            raise FileExistsError(f"Another run is writing {directory}. Wait for it.") from None
    with lock, _delete_new_shards_on_error(directory), _explain_full_disk(directory):
        yield _read_or_create_manifest(directory)


def _check_is_index_or_empty(directory: pathlib.Path) -> None:
    try:
        read_manifest(directory)
    except DamagedManifestError:
        logger.warning("%s is damaged or missing, and is rebuilt.", directory / MANIFEST_FILE)
    except FileNotFoundError:
        setup_files = {_LOCK_FILE, MANIFEST_FILE + PARTIAL_SUFFIX}
        if directory.exists() and not (
            directory.is_dir() and setup_files.issuperset(os.listdir(directory))
        ):
            raise FileExistsError(
                f"{directory} exists and is not an index. Name a new or empty directory."
            ) from None


def _read_or_create_manifest(directory: pathlib.Path) -> Manifest:
    try:
        return read_manifest(directory)
    except (FileNotFoundError, DamagedManifestError):
        # The index stays unfinished until the shards on disk have been compared with the sources.
        manifest = Manifest(shards=tuple(list_shard_names(directory)))
        write_manifest(directory, manifest)
        return manifest


@contextlib.contextmanager
def _delete_new_shards_on_error(directory: pathlib.Path) -> Iterator[None]:
    previous_names = list_shard_names(directory)
    try:
        yield
    except Exception:
        with contextlib.suppress(OSError, DamagedManifestError):  # Keeps the original error.
            kept_names = {*previous_names, *read_manifest(directory).shards}
            for name in set(list_shard_names(directory)) - kept_names:
                shard_storage.delete_shard(directory / name)
        raise


@contextlib.contextmanager
def _explain_full_disk(directory: pathlib.Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        code = _find_space_errno(error, directory)
        if code is None:
            raise
        cause = "the disk is full" if code == errno.ENOSPC else os.strerror(code).lower()
        raise OSError(
            f"Cannot write the index {directory}: {cause}. Its last committed state is intact. "
            "Free some space, and build it again."
        ) from error


def _find_space_errno(error: OSError, directory: pathlib.Path) -> int | None:
    if not isinstance(error, TantivyError):
        return error.errno if error.errno in _SPACE_ERRNOS else None
    # tantivy reports the cause only as text, and not at all when its worker thread fails.
    for code in _SPACE_ERRNOS:
        if os.strerror(code) in str(error):
            return code
    return errno.ENOSPC if shutil.disk_usage(directory).free < _MIN_FREE_BYTES else None
