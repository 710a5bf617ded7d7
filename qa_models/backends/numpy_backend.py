"""The pipeline's operations on NumPy and RE2, for answering on a CPU without TensorFlow.

`tensorflow_backend` defines the interface. Each function here accepts only the arguments that the
pipeline passes. Most calls have small operands, so the functions prefer array methods to NumPy's
slower Python wrappers.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qa_models.backends import numpy_strings
from qa_models.backends.ragged_array import RaggedArray

int32 = np.int64  # NumPy's index type, so that indexing needs no conversion.
int64 = np.int64
float32 = np.float32
float64 = np.float64
boolean = np.bool_

# Construction and shapes.

arange = np.arange
broadcast_to = np.broadcast_to
constant = np.asarray
fill = np.full
repeat = np.repeat
stack = np.stack
tile = np.tile
to_numpy = np.asarray


def bitcast(values: np.ndarray, dtype: Any) -> np.ndarray:
    return values.view(dtype)


def cast(values: Any, dtype: Any) -> np.ndarray:
    return np.asarray(values, dtype)


def concat(parts: Sequence[Any], axis: int) -> Any:
    if isinstance(parts[0], RaggedArray):
        lengths = np.concatenate([part.row_lengths() for part in parts])
        values = np.concatenate([part.values for part in parts])
        return RaggedArray(values, pad(lengths.cumsum(), [[1, 0]]))
    return np.concatenate(parts, axis)


def ensure_shape(values: np.ndarray, static_shape: Sequence[int | None]) -> np.ndarray:
    return values


def ones_like(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    return np.ones(values.shape, dtype or values.dtype)


def pad(
    values: np.ndarray, widths: Sequence[Sequence[int]], constant_values: Any = 0
) -> np.ndarray:
    padded_shape, interior = [], []
    for length, (before, after) in zip(values.shape, widths, strict=True):
        padded_shape.append(before + length + after)
        interior.append(slice(before, before + length))
    padded = np.empty(padded_shape, values.dtype)
    padded.fill(constant_values)
    padded[tuple(interior)] = values
    return padded


def reshape(values: np.ndarray, new_shape: Sequence[int]) -> np.ndarray:
    return values.reshape(new_shape)


def shape(values: np.ndarray) -> tuple[int, ...]:
    return values.shape


def size(values: np.ndarray) -> int:
    return values.size


def zeros(dimensions: Sequence[int], dtype: Any = np.float32) -> np.ndarray:
    return np.zeros(dimensions, dtype)


def zeros_like(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    return np.zeros(values.shape, dtype or values.dtype)


# Elementwise arithmetic.

exp = np.exp
expm1 = np.expm1
log = np.log
maximum = np.maximum
minimum = np.minimum
sign = np.sign
where = np.where


def add_n(terms: Sequence[np.ndarray]) -> np.ndarray:
    return sum(terms[1:], terms[0])


def clip(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    return np.minimum(np.maximum(values, low), high)


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def softplus(values: np.ndarray) -> np.ndarray:
    return np.logaddexp(values, 0)


# Reductions. As in TensorFlow, an empty reduction returns its identity element.

bincount = np.bincount
reduce_logsumexp = np.logaddexp.reduce


def argmax(values: Any, axis: int = 0) -> np.ndarray:
    return np.asarray(values).argmax(axis)


def cumsum(values: np.ndarray, axis: int = 0, exclusive: bool = False) -> np.ndarray:
    totals = values.cumsum(axis)
    return totals - values if exclusive else totals


def reduce_any(values: Any, axis: int | None = None, keepdims: Any = False) -> Any:
    return np.asarray(values).any(axis, keepdims=keepdims)


def reduce_max(values: Any, axis: int | None = None) -> np.ndarray:
    values = np.asarray(values)
    initial = -np.inf if values.dtype.kind == "f" else _get_range(values.dtype).min
    return np.maximum.reduce(values, axis, initial=initial)


def reduce_min(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    initial = np.inf if values.dtype.kind == "f" else _get_range(values.dtype).max
    return np.minimum.reduce(values, axis, initial=initial)


def reduce_sum(values: np.ndarray, axis: int | None = None, keepdims: Any = False) -> Any:
    return values.sum(axis, keepdims=keepdims)


def unsorted_segment_max(values: np.ndarray, segment_ids: np.ndarray, count: int) -> np.ndarray:
    maxima = np.full(count, _get_range(values.dtype).min, values.dtype)
    np.maximum.at(maxima, segment_ids, values)
    return maxima


def unsorted_segment_min(values: np.ndarray, segment_ids: np.ndarray, count: int) -> np.ndarray:
    minima = np.full(count, _get_range(values.dtype).max, values.dtype)
    np.minimum.at(minima, segment_ids, values)
    return minima


def unsorted_segment_sum(values: np.ndarray, segment_ids: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(segment_ids, values, count).astype(values.dtype, copy=False)


def segment_max(values: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
    return unsorted_segment_max(values, segment_ids, _count_segments(segment_ids))


def segment_min(values: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
    return unsorted_segment_min(values, segment_ids, _count_segments(segment_ids))


def segment_sum(values: np.ndarray, segment_ids: np.ndarray) -> np.ndarray:
    return unsorted_segment_sum(values, segment_ids, _count_segments(segment_ids))


def _count_segments(sorted_ids: np.ndarray) -> int:
    return sorted_ids[-1] + 1 if sorted_ids.size else 0


@functools.cache
def _get_range(dtype: np.dtype) -> Any:
    """Integers get int32's range, as on TensorFlow, so that adding to a limit cannot overflow."""
    return np.finfo(dtype) if dtype.kind == "f" else np.iinfo(np.int32)


# Indexing and sorting.

invert_permutation = np.argsort
sort = np.sort


def argsort(values: np.ndarray, descending: bool = False) -> np.ndarray:
    return (-values if descending else values).argsort(kind="stable")


def dynamic_stitch(indices: Sequence[np.ndarray], parts: Sequence[np.ndarray]) -> np.ndarray:
    values = np.concatenate(parts)
    stitched = np.empty_like(values)
    stitched[np.concatenate(indices)] = values
    return stitched


def find_nonzero(mask: np.ndarray) -> np.ndarray:
    return mask.nonzero()[0]


def gather(values: Any, indices: np.ndarray, axis: int = 0, batch_dims: int = 0) -> np.ndarray:
    if batch_dims:
        rows = np.arange(len(values))
        return values[rows if indices.ndim == 1 else rows[:, None], indices]
    return np.asarray(values).take(indices, axis)


def scatter_nd(indices: np.ndarray, updates: np.ndarray, dimensions: Sequence[int]) -> np.ndarray:
    """`indices` must be distinct: TensorFlow would add the updates of a repeated index."""
    scattered = np.zeros(dimensions, updates.dtype)
    scattered[tuple(indices.T)] = updates
    return scattered


def scatter_nd_update(values: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
    updated = values.copy()
    updated[tuple(indices.T)] = updates
    return updated


def searchsorted(boundaries: np.ndarray, values: np.ndarray, side: Any = "left") -> np.ndarray:
    if boundaries.ndim == 1:
        return boundaries.searchsorted(values, side)
    indices = np.empty(values.shape, np.int64)
    for row, row_boundaries in enumerate(boundaries):
        indices[row] = row_boundaries.searchsorted(values[row], side)
    return indices


def shift_right(values: np.ndarray, default: Any = 0, steps: int = 1) -> np.ndarray:
    shifted = np.empty_like(values)
    shifted[:steps] = default
    shifted[steps:] = values[:-steps]
    return shifted


def shift_left(values: np.ndarray, default: Any = 0, steps: int = 1) -> np.ndarray:
    shifted = np.empty_like(values)
    shifted[-steps:] = default
    shifted[:-steps] = values[steps:]
    return shifted


def unique(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != object:
        return np.unique(values, return_inverse=True)
    strings = values.tolist()
    ids = dict(zip(dict.fromkeys(strings), itertools.count()))
    return make_strings(ids), np.fromiter(map(ids.get, strings), np.int64, len(strings))


def unique_with_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.unique(values, return_inverse=True, return_counts=True)


# Ragged arrays.

make_ragged = RaggedArray


def make_ragged_range(lengths: np.ndarray) -> RaggedArray:
    row_splits = pad(lengths.cumsum(), [[1, 0]])
    return RaggedArray(np.arange(row_splits[-1]) - row_splits[:-1].repeat(lengths), row_splits)


# Strings.

count_bytes = numpy_strings.count_bytes
count_characters = numpy_strings.count_characters
decode_utf8 = numpy_strings.decode_utf8
encode_utf8 = numpy_strings.encode_utf8
farmhash_strings = numpy_strings.farmhash_strings
find_regex_spans = numpy_strings.find_regex_spans
hash_strings = numpy_strings.hash_strings
join_segments = numpy_strings.join_segments
join_strings = numpy_strings.join_strings
lower_strings = numpy_strings.lower_strings
make_row_cache = numpy_strings.RowCache
make_strings = numpy_strings.make_strings
match_regex = numpy_strings.match_regex
replace_regex = numpy_strings.replace_regex
slice_bytes = numpy_strings.slice_bytes
strip_strings = numpy_strings.strip_strings
truncate_strings = numpy_strings.truncate_strings
unpack_bytes = numpy_strings.unpack_bytes
unpack_prefixes = numpy_strings.unpack_prefixes


class _HashTable:
    def __init__(self, keys: np.ndarray, values: np.ndarray, default: object) -> None:
        self._entries = dict(zip(keys.tolist(), values.tolist(), strict=True))
        self._dtype = values.dtype
        self._default = default

    def lookup(self, keys: np.ndarray) -> np.ndarray:
        values = map(self._entries.get, keys.ravel().tolist(), itertools.repeat(self._default))
        return np.fromiter(values, self._dtype, keys.size).reshape(keys.shape)


make_table = _HashTable

# Control flow.


class CheckError(Exception):
    """A failed `check`."""

    @property
    def message(self) -> str:
        return self.args[0]


def cond(predicate: Any, if_true: Callable, if_false: Callable) -> Any:
    return if_true() if predicate else if_false()


def while_loop(condition: Callable, body: Callable, state: tuple) -> tuple:
    while condition(*state):
        state = body(*state)
    return state


def check(condition: Any, template: str, arguments: Sequence[Any], result: Any) -> Any:
    if not condition:
        raise CheckError(template.format(*arguments))
    return result


def call_python(function: Callable, arguments: Sequence[np.ndarray], dtype: Any) -> np.ndarray:
    return function(*arguments).astype(dtype)
