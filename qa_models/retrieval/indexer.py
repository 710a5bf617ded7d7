"""Creates an index's directory, or updates it to match its source files.

Shards are immutable. An update writes new ones, commits them by replacing the manifest, and deletes
the superseded ones, so that no text of a removed document remains. Complete shards of an
interrupted run are reused. Vectors are added after the commit, while keyword search already works.
"""

import contextlib
import logging
import os
import pathlib
from collections.abc import Collection, Iterable, Mapping

from etils import epath
from tqdm import tqdm

from qa_models import progress
from qa_models.documents import reading
from qa_models.errors import InputError
from qa_models.retrieval import migration, permissions, shard_storage
from qa_models.retrieval.chunking import split_passages
from qa_models.retrieval.index_directory import open_for_update
from qa_models.retrieval.manifest import (
    MANIFEST_FILE,
    Manifest,
    list_shard_names,
    read_manifest,
    write_manifest,
)
from qa_models.retrieval.path_filter import compute_relative_paths
from qa_models.retrieval.shard import DocumentRecord, Shard
from qa_models.retrieval.shard_set_builder import ShardSetBuilder
from qa_models.retrieval.shard_writer import embed_shard, find_title
from tfrecords.files import check_encoding

logger = logging.getLogger(__name__)

# Part of each fingerprint. Increment it when parsing, chunking or term extraction changes.
_PROCESSING_VERSION = 1


class EmptyUpdateError(InputError):
    """An update would remove every document, or all those of one of its directories.

    Attributes:
        reason: The message without its remedy, so that a launcher can name its own flag.
    """

    reason = ""


def update_index(
    paths: reading.Paths, directory: pathlib.Path, encoding: str | None, allow_empty: bool
) -> None:
    """Makes the index in `directory` mirror `paths`. See `Index.build` for the arguments."""
    check_encoding(encoding)
    roots = [os.fspath(path) for path in reading.list_paths(paths)]
    files = {str(path): (path, is_named) for path, is_named in reading.find_files(roots, directory)}
    if not files and not allow_empty and not (directory / MANIFEST_FILE).exists():
        raise reading.nothing_in(roots)
    relative_paths = compute_relative_paths(list(files), roots)
    records = {
        name: DocumentRecord(name, relative_path, _get_fingerprint(files[name][0], encoding))
        for name, relative_path in zip(files, relative_paths, strict=True)
    }
    with open_for_update(directory) as manifest:
        stored_shards = _open_stored_shards(directory, manifest)
        previous_paths = _list_committed_paths(directory, manifest, stored_shards)
        if not allow_empty:  # Fails before any work. Files that have no text are found later.
            _check_not_emptied(roots, previous_paths, files)
        access_limiter = permissions.AccessLimiter(directory)
        for name in sorted(_list_paths(stored_shards.values()) | previous_paths):
            # The text of a file that cannot be read is about to be removed.
            if name in files and ("://" in name or os.access(name, os.R_OK)):
                access_limiter.restrict_to_source(name)
        _propagate_permissions(directory, stored_shards)

        builder = ShardSetBuilder(directory)
        builder.reuse_shards(stored_shards, records)
        reused_count = len(builder.paths)
        changed_paths = [name for name in files if name not in builder.paths]
        # An error in a named file discards the new shards, so those files are read first.
        changed_paths.sort(key=lambda name: not files[name][1])
        disable = None if changed_paths else True  # None shows the bar only in a terminal.
        for name in tqdm(changed_paths, "Indexing", unit="file", disable=disable):
            if document := reading.read_found(*files[name], encoding):
                access_limiter.restrict_to_source(name)
                record = records[name]._replace(title=find_title(document))
                builder.add_document(record, split_passages(document))
        if not allow_empty:
            _check_not_emptied(roots, previous_paths, builder.paths)
        shards = builder.finish()

        _propagate_permissions(directory, shards)
        _commit_shards(directory, shards)
        stored_shards.clear()  # Unmaps the superseded files, so that their space is released.
        _delete_superseded_files(directory, shards)
        logger.info(
            "%s holds %d documents: %d read now, %d removed.",
            directory,
            len(builder.paths),
            len(builder.paths) - reused_count,
            len(previous_paths - builder.paths),
        )
        _embed_shards(directory, shards)


def _open_stored_shards(directory: pathlib.Path, manifest: Manifest) -> dict[str, Shard]:
    """Opens every intact shard, committed or not, and deletes the incomplete ones."""
    shards = {}
    for name in dict.fromkeys([*manifest.shards, *list_shard_names(directory)]):
        try:
            shards[name] = shard_storage.open_shard(directory / name)
        except shard_storage.DamagedShardError:
            if name in manifest.shards:
                logger.warning("%s is damaged, so its documents are read again.", directory / name)
            else:
                shard_storage.delete_shard(directory / name)
    return shards


def _list_paths(shards: Iterable[Shard]) -> set[str]:
    return {record.path for shard in shards for record in shard.documents}


def _list_committed_paths(
    directory: pathlib.Path, manifest: Manifest, shards: Mapping[str, Shard]
) -> set[str]:
    if manifest.format_version == 1:
        with contextlib.suppress(OSError):  # A damaged index is replaced like an intact one.
            return _list_paths([migration.Version1Shard(directory)])
    return _list_paths(shard for name, shard in shards.items() if name in manifest.shards)


def _check_not_emptied(
    roots: list[str], previous_paths: Collection[str], paths: Collection[str]
) -> None:
    """Rejects an update that would remove every document, or all those of one directory."""
    if not paths and not previous_paths:
        raise reading.nothing_in(roots)
    emptied_directories = _list_ancestors(previous_paths) - _list_ancestors(paths)
    emptied_roots = [
        root for root in roots if not paths or os.path.abspath(root) in emptied_directories
    ]
    if emptied_roots or not paths:
        reason = (
            f"There is no readable document in {', '.join(emptied_roots) or 'paths=[]'}, as after "
            "a failed mount, so the index is unchanged."
        )
        error = EmptyUpdateError(f"{reason} To remove the documents, set allow_empty=True.")
        error.reason = reason
        raise error


def _list_ancestors(paths: Iterable[str]) -> set[str]:
    """Returns the absolute path of each directory that contains any of `paths`."""
    parents = {os.path.dirname(os.path.abspath(path)) for path in paths}
    return parents | {str(path) for parent in parents for path in pathlib.PurePath(parent).parents}


def _propagate_permissions(directory: pathlib.Path, shard_names: Iterable[str]) -> None:
    for name in [MANIFEST_FILE, *shard_names]:
        permissions.propagate_permissions(directory, directory / name)


def _commit_shards(directory: pathlib.Path, shards: Mapping[str, Shard]) -> None:
    embedded_names = tuple(name for name, shard in shards.items() if shard.vectors is not None)
    manifest = Manifest(finished=True, shards=tuple(shards), embedded_shards=embedded_names)
    if manifest != read_manifest(directory):
        write_manifest(directory, manifest)


def _delete_superseded_files(directory: pathlib.Path, shards: Mapping[str, Shard]) -> None:
    migration.delete_version_1_files(directory)
    for name in list_shard_names(directory):
        if name not in shards:
            shard_storage.delete_shard(directory / name)


def _embed_shards(directory: pathlib.Path, shards: dict[str, Shard]) -> None:
    """Computes and commits the missing vectors, one shard at a time."""
    names = [name for name, shard in shards.items() if shard.vectors is None]
    if not names:
        return
    passage_count = sum(shards[name].passage_count for name in names)
    with progress.progress_bar("Embedding", "passage", 0, passage_count) as progress_bar:
        for name in names:
            shard_storage.save_vectors(embed_shard(shards[name]), directory / name)
            shards[name] = shard_storage.open_shard(directory / name)
            _commit_shards(directory, shards)
            progress_bar.update(shards[name].passage_count)


def _get_fingerprint(path: epath.Path, encoding: str | None) -> str:
    """Returns a string that changes whenever the file does, even if its mtime is restored."""
    try:
        if "://" in str(path):
            remote_status = path.stat()
            state = f"{remote_status.length} {remote_status.mtime}"
        else:
            status = os.stat(path)
            state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    except OSError:  # Reading the file will report the cause.
        return ""
    return f"{state} {encoding} {_PROCESSING_VERSION}"
