"""The string operations of `numpy_backend`, on object arrays of UTF-8 `bytes` and RE2.

`tensorflow_backend` documents each function.
"""

import functools
import itertools
import re
import zlib
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import re2

_MAX_CACHE_ENTRIES = 1 << 15  # A cache that reaches this size is cleared.
_MAX_CACHED_BYTES = 64  # Longer strings are lines or whole texts, which rarely repeat.


def make_strings(strings: Collection[bytes]) -> np.ndarray:
    return np.fromiter(strings, object, len(strings))


def _map_strings(function: Callable[[bytes], Any], strings: np.ndarray, dtype: Any) -> np.ndarray:
    results = map(function, strings.ravel().tolist())
    return np.fromiter(results, dtype, strings.size).reshape(strings.shape)


def count_bytes(strings: np.ndarray) -> np.ndarray:
    return _map_strings(len, strings, np.int64)


def count_characters(strings: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, map(bytes.decode, strings.tolist())), np.int64, len(strings))


def strip_strings(strings: np.ndarray) -> np.ndarray:
    return _map_strings(bytes.strip, strings, object)


def lower_strings(strings: np.ndarray) -> np.ndarray:
    return _map_strings(bytes.lower, strings, object)


def slice_bytes(strings: np.ndarray, starts: Any, lengths: Any) -> np.ndarray:
    operands = np.broadcast_arrays(strings, starts, starts + lengths)
    rows = zip(*(operand.ravel().tolist() for operand in operands), strict=True)
    slices = [string[start:end] for string, start, end in rows]
    return make_strings(slices).reshape(operands[0].shape)


def truncate_strings(strings: np.ndarray, max_characters: int) -> np.ndarray:
    return make_strings(
        [
            string if len(string) <= max_characters else string.decode()[:max_characters].encode()
            for string in strings.tolist()
        ]
    )


def join_strings(strings: np.ndarray) -> bytes:
    return b"".join(strings.tolist())


def join_segments(strings: np.ndarray, segment_ids: np.ndarray, segment_count: int) -> np.ndarray:
    segments: list[list[bytes]] = [[] for _ in range(segment_count)]
    for string, segment_id in zip(strings.tolist(), segment_ids.tolist(), strict=True):
        segments[segment_id].append(string)
    return make_strings([b"".join(segment) for segment in segments])


def hash_strings(strings: np.ndarray, bucket_count: int) -> np.ndarray:
    return _map_strings(zlib.crc32, strings, np.int64) % bucket_count


def farmhash_strings(strings: np.ndarray, bucket_count: int) -> np.ndarray:
    raise NotImplementedError("A vocabulary with hash buckets requires the tensorflow backend.")


def decode_utf8(strings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    texts = [string.decode() for string in strings.tolist()]
    row_splits = np.fromiter(itertools.accumulate(map(len, texts), initial=0), np.int64)
    return np.frombuffer("".join(texts).encode("utf-32-le"), "<i4"), row_splits


def encode_utf8(code_points: np.ndarray, row_splits: np.ndarray) -> np.ndarray:
    text = code_points.astype("<i4", copy=False).tobytes().decode("utf-32-le")
    ranges = itertools.pairwise(row_splits.tolist())
    return make_strings([text[start:end].encode() for start, end in ranges])


def unpack_bytes(strings: np.ndarray) -> np.ndarray:
    return np.frombuffer(join_strings(strings), np.uint8).astype(np.int64)


def unpack_prefixes(strings: np.ndarray, byte_count: int) -> np.ndarray:
    prefixes = np.array(strings.tolist(), f"S{byte_count}")
    return prefixes.view(np.uint8).reshape(-1, byte_count).astype(np.int64)


def match_regex(strings: np.ndarray, pattern: str) -> np.ndarray:
    return _map_strings(_compile_matcher(pattern), strings, np.bool_)


def replace_regex(strings: np.ndarray, pattern: str, replacement: str) -> np.ndarray:
    return _map_strings(_compile_replacer(pattern, replacement), strings, object)


def find_regex_spans(text: bytes, pattern: str) -> tuple[np.ndarray, np.ndarray]:
    spans = [match.span() for match in _compile_finder(pattern).finditer(text)]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return starts, ends


class _StringCache(dict[bytes, Any]):
    """Memoises a function of one string. A cache hit runs no Python code."""

    def __init__(self, function: Callable[[bytes], Any]) -> None:
        self._function = function

    def __missing__(self, string: bytes) -> Any:
        value = self._function(string)
        if len(string) <= _MAX_CACHED_BYTES:
            if len(self) >= _MAX_CACHE_ENTRIES:
                self.clear()
            self[string] = value
        return value


def _compile_set(pattern_set: re2.Set, pattern: str) -> Callable[[bytes], list[int] | None]:
    """Returns `Set.Match`, which is one native call; `fullmatch` adds several Python frames."""
    pattern_set.Add(pattern.encode())
    pattern_set.Compile()
    return pattern_set.Match


@functools.cache
def _compile_matcher(pattern: str) -> Callable[[bytes], bool]:
    match = _compile_set(re2.Set.FullMatchSet(), pattern)
    return _StringCache(lambda string: match(string) is not None).__getitem__


@functools.cache
def _compile_replacer(pattern: str, replacement: str) -> Callable[[bytes], bytes]:
    search = _compile_set(re2.Set.SearchSet(), pattern)
    regex = re2.compile(pattern.encode())
    # Literal text is at even indices, and group numbers are at odd indices.
    template = re.split(rb"\\(\d)", replacement.encode())

    def expand_template(match: Any) -> bytes:
        parts = template.copy()
        parts[1::2] = [match[int(group)] or b"" for group in template[1::2]]
        return b"".join(parts)

    def replace_matches(string: bytes) -> bytes:
        return regex.sub(expand_template, string) if search(string) else string

    return _StringCache(replace_matches).__getitem__


@functools.cache
def _compile_finder(pattern: str) -> Any:
    options = re2.Options()
    options.never_capture = True
    return re2.compile(pattern.encode(), options)


class RowCache:
    """Caches, for each string, its row of every array that a function returns. Thread-safe."""

    def __init__(self) -> None:
        self._rows: dict[bytes, bytes] = {}
        self._row_shapes: list[tuple[int, ...]] = []

    def __call__(self, function: Callable, strings: np.ndarray) -> list[np.ndarray]:
        keys = strings.tolist()
        if not keys:
            return function(strings)
        rows: list[Any] = list(map(self._rows.get, keys))
        if missing := [index for index, row in enumerate(rows) if row is None]:
            arrays = function(strings[missing])
            self._row_shapes = [array.shape[1:] for array in arrays]
            if len(self._rows) >= _MAX_CACHE_ENTRIES:
                self._rows.clear()
            for index, row in zip(missing, np.column_stack(arrays).astype(np.int32), strict=True):
                rows[index] = row.tobytes()
                if len(keys[index]) <= _MAX_CACHED_BYTES and len(self._rows) < _MAX_CACHE_ENTRIES:
                    self._rows[keys[index]] = rows[index]
        matrix = np.frombuffer(b"".join(rows), np.int32).reshape(len(keys), -1)
        results = []
        start = 0
        for row_shape in self._row_shapes:
            end = start + (row_shape[0] if row_shape else 1)
            results.append(np.ascontiguousarray(matrix[:, start:end]).reshape(-1, *row_shape))
            start = end
        return results
