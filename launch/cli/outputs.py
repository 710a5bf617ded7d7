"""Checks, before the slow work, that its result will have somewhere to go."""

import os
import pathlib
from collections.abc import Iterable


def check_file(path: str, inputs: Iterable[str] = ()) -> None:
    """Refuses a path where a file cannot be written, or where writing would replace an input."""
    if "://" in path:
        return
    file = pathlib.Path(path)
    if path.endswith(os.sep) or file.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Name a file.")
    # The finished file is renamed into place, which would replace a link or a device itself.
    if file.is_symlink() or (file.exists() and not file.is_file()):
        raise OSError(f"Cannot write {path}: it is a link or a device. Name a plain file.")
    if file.exists() and any(os.path.exists(other) and file.samefile(other) for other in inputs):
        raise FileExistsError(f"Cannot write {path}: it is also the input.")
    _check_writable(file.parent, path)


def check_folder(path: str) -> None:
    """Refuses a path where a folder can be neither made nor written to."""
    if "://" not in path:
        _check_writable(pathlib.Path(path), path)


def _check_writable(folder: pathlib.Path, path: str) -> None:
    nearest = next(above for above in (folder, *folder.parents) if above.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"Cannot write {path}: {nearest} is not writable.")
