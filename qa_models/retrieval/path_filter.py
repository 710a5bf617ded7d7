"""Selects documents by glob patterns over their paths."""

import fnmatch
import os
import pathlib
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qa_models.errors import InputError

Include = str | Sequence[str]

MAX_PATTERN_COUNT = 100
MAX_PATTERN_CHARACTERS = 1000
_WILDCARDS = frozenset("*?[")


def parse_include(include: Include) -> tuple[str, ...]:
    """Validates the `include` argument, and returns its patterns."""
    patterns = [include] if isinstance(include, str) else include
    if not isinstance(patterns, list | tuple) or not all(isinstance(p, str) for p in patterns):
        raise TypeError(f"include must be a glob or a list of globs. Received: {include!r:.100}.")
    if not 1 <= len(patterns) <= MAX_PATTERN_COUNT:
        raise InputError(
            f"include must have 1 to {MAX_PATTERN_COUNT} globs. Received: {len(patterns)}."
        )
    for pattern in patterns:
        if not 1 <= len(pattern) <= MAX_PATTERN_CHARACTERS:
            raise InputError(
                f"A glob in include must have 1 to {MAX_PATTERN_CHARACTERS:,} characters. "
                f"Received: {pattern!r:.100}."
            )
        if pattern.startswith("!"):
            raise InputError(
                f"A glob in include cannot be negated. Received: {pattern!r:.100}. "
                'For a name that starts with "!", prefix it with "./" or "**/".'
            )
    return tuple(patterns)


class PathFilter:
    """Matches paths against globs, in time that is polynomial in their lengths.

    `*`, `?` and `[]` match within one path component, and `**` matches any number of components.
    A glob that ends with "/", or with a directory's literal name, includes the directory's
    contents. One without a "/" also matches a file's name at any depth. Case is significant.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._globs = list(map(_parse_glob, patterns))

    def matches(self, path: str, relative_path: str) -> bool:
        """Whether a glob matches a document's path as given, or below the indexed directory."""
        parts, relative_parts = _split_path(path), _split_path(relative_path)
        return any(
            glob.matches(relative_parts)
            or (glob.is_anchored and glob.matches(parts))
            or (glob.is_name and glob.matches(parts[-1:]))
            for glob in self._globs
        )


class _Glob(NamedTuple):
    """A parsed pattern.

    Attributes:
        components: Its path components.
        matches_file: Whether the last component may match a file.
        matches_directory: Whether it may match a directory, and so the files below it.
        is_name: Whether the pattern has no separator.
        is_anchored: Whether the first component is literal. A wildcard would match the name of the
            indexed directory in a path as given, and so every file.
    """

    components: Sequence[str]
    matches_file: bool
    matches_directory: bool
    is_name: bool
    is_anchored: bool

    def matches(self, parts: Sequence[str]) -> bool:
        consumed_counts = {0}  # The numbers of leading `parts` that the components so far match.
        for component in self.components:
            if component == "**":
                consumed_counts = set(range(min(consumed_counts), len(parts) + 1))
            else:
                consumed_counts = {
                    count + 1
                    for count in consumed_counts
                    if count < len(parts) and _matches_component(component, parts[count])
                }
            if not consumed_counts:
                return False
        if self.matches_file and len(parts) in consumed_counts:
            return True
        return self.matches_directory and min(consumed_counts) < len(parts)


def _parse_glob(pattern: str) -> _Glob:
    pattern = pattern.replace(os.sep, "/")
    components = _split_path(pattern)
    is_literal = [_WILDCARDS.isdisjoint(component) for component in components]
    is_directory = not components or pattern.endswith("/") or components[-1] == "**"
    return _Glob(
        components,
        matches_file=not is_directory,
        matches_directory=is_directory or is_literal[-1],
        is_name="/" not in pattern,
        is_anchored=bool(components) and is_literal[0],
    )


def _split_path(path: str) -> tuple[str, ...]:
    # macOS stores accents decomposed, and keyboards produce them composed.
    return pathlib.PurePath(unicodedata.normalize("NFC", path)).parts


def _matches_component(component: str, name: str) -> bool:
    return component == name or fnmatch.fnmatchcase(name, component.replace("[^", "[!"))


def compute_relative_paths(paths: Sequence[str], roots: Iterable[str] = ()) -> list[str]:
    """Returns the paths that `include` globs are matched against, besides `paths` themselves.

    All are relative to one directory, so that "public/**" cannot match "private/public/plan.md":
    the deepest that contains every directory of `roots` or, if there is none, all of `paths`.
    A path outside it is reduced to its file name.

    Args:
        paths: The documents' paths, or "" for a string.
        roots: The files and directories that the user named.
    """
    split_paths = [_split_absolute_path(path) if path else () for path in paths]
    directories = set(map(_split_absolute_path, roots)).difference(split_paths)
    directories = directories or {parts[:-1] for parts in split_paths if parts}
    base = tuple(os.path.commonprefix(list(directories)))
    return [
        "/".join(parts[len(base) :] if parts[: len(base)] == base else parts[-1:])
        for parts in split_paths
    ]


def _split_absolute_path(path: str) -> tuple[str, ...]:
    return pathlib.PurePath(os.path.abspath(path)).parts
