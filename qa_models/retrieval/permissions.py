"""Keeps an index's files no more readable than the files that it was built from.

The mode and group of the index's directory are authoritative, and its contents follow them.
"""

import errno
import logging
import os
import pathlib
import stat

logger = logging.getLogger(__name__)

PARTIAL_SUFFIX = ".partial"

_ACL_ATTRIBUTE = "system.posix_acl_access"
_OWNER = stat.S_IRWXU
_GROUP = stat.S_IRWXG
_OTHERS = stat.S_IRWXO
_ALL_CLASSES = _OWNER | _GROUP | _OTHERS
_READ_BITS = stat.S_IRGRP | stat.S_IROTH
_TRAVERSE_BITS = stat.S_IXGRP | stat.S_IXOTH
_FILE_BITS = 0o644  # Files are replaced, never modified.
_GROUP_SHIFT = 3  # From the bits of others to those of the group.


class AccessLimiter:
    """Removes from an index's `directory` each class of users that cannot read a source file.

    Access is never added, so the umask of its creation and a later `chmod` stay in effect.
    """

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        # With an ACL, the group bits also apply to users outside the group.
        self._group_id = None if _has_acl(directory) else directory.stat().st_gid
        # Whoever reaches the index can already traverse its ancestors.
        self._directory_masks = dict.fromkeys(directory.resolve().parents, _ALL_CLASSES)

    def restrict_to_source(self, source_path: str) -> None:
        """Must be called before the text of `source_path` is written to the index."""
        if "://" in source_path:  # The access rules of remote storage are unknown.
            mask = _OWNER
        else:
            path = pathlib.Path(os.path.realpath(source_path))
            mask = self._compute_mask(path, _READ_BITS) & self._get_directory_mask(path.parent)
        mode = stat.S_IMODE(self._directory.stat().st_mode)
        restricted_mode = mode & ~(_ALL_CLASSES & ~mask)
        if restricted_mode == mode:
            return
        try:
            self._directory.chmod(restricted_mode)
        except OSError as error:
            raise PermissionError(
                f"{self._directory} is more readable than {source_path}, and its mode cannot be "
                f"changed to {restricted_mode:o} ({error.strerror}). Use a directory that you own."
            ) from error
        logger.warning(
            "Changed the mode of %s from %o to %o, because not all of its users can read %s.",
            self._directory,
            mode,
            restricted_mode,
            source_path,
        )

    def _get_directory_mask(self, path: pathlib.Path) -> int:
        """Returns the permission classes that can traverse `path` and all of its ancestors."""
        if path not in self._directory_masks:
            mask = self._compute_mask(path, _TRAVERSE_BITS)
            if path != path.parent:
                mask &= self._get_directory_mask(path.parent)
            self._directory_masks[path] = mask
        return self._directory_masks[path]

    def _compute_mask(self, path: pathlib.Path, required_bits: int) -> int:
        """Returns the permission classes of the index whose users all have access to `path`."""
        try:
            status = path.stat()
            if _has_acl(path):  # The group bits are the ACL's mask, and an entry may deny a user.
                return _OWNER
        except OSError:
            return _OWNER
        granted_bits = status.st_mode & required_bits
        if granted_bits == required_bits:
            return _ALL_CLASSES
        if granted_bits & _GROUP and status.st_gid == self._group_id:
            return _OWNER | _GROUP
        return _OWNER


def propagate_permissions(directory: pathlib.Path, path: pathlib.Path) -> None:
    """Gives `path` and its contents the mode and group of the index's `directory`."""
    directory_status = directory.stat()
    for child in [*path.rglob("*"), path]:
        _copy_permissions(directory_status, child)


def write_file(directory: pathlib.Path, path: pathlib.Path, data: bytes) -> None:
    """Atomically replaces `path`, which has the permissions of `directory` once it is visible."""
    partial_path = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial_path.open("wb") as file:
            _copy_permissions(directory.stat(), partial_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _copy_permissions(directory_status: os.stat_result, path: pathlib.Path) -> None:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return
    mode = stat.S_IMODE(directory_status.st_mode)
    if not stat.S_ISDIR(status.st_mode):
        mode &= _FILE_BITS
    if status.st_gid != directory_status.st_gid:
        try:
            os.chown(path, -1, directory_status.st_gid)
        except OSError:  # The file keeps a different group, which gets only what others get.
            mode = mode & ~_GROUP | (mode & _OTHERS) << _GROUP_SHIFT
    if stat.S_IMODE(status.st_mode) != mode:
        try:
            path.chmod(mode)
        except OSError:  # Some file systems have fixed modes.
            if status.st_mode & ~mode & _READ_BITS:
                raise


def _has_acl(path: pathlib.Path) -> bool:
    try:
        return hasattr(os, "listxattr") and _ACL_ATTRIBUTE in os.listxattr(path)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return False
        raise
