"""The pipeline's operations as core TensorFlow ops, which a SavedModel can hold.

This module defines the interface: `numpy_backend` has the same public names and results.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

int32 = tf.int32
int64 = tf.int64
float32 = tf.float32
float64 = tf.float64
boolean = tf.bool

# Construction and shapes.

arange = tf.range
bitcast = tf.bitcast
broadcast_to = tf.broadcast_to
cast = tf.cast
concat = tf.concat
constant = tf.constant
ensure_shape = tf.ensure_shape
fill = tf.fill
ones_like = tf.ones_like
pad = tf.pad
repeat = tf.repeat
reshape = tf.reshape
shape = tf.shape
size = tf.size
stack = tf.stack
tile = tf.tile
zeros = tf.zeros
zeros_like = tf.zeros_like
to_numpy = np.asarray

# Elementwise arithmetic.

add_n = tf.add_n
clip = tf.clip_by_value
exp = tf.exp
expm1 = tf.math.expm1
log = tf.math.log
maximum = tf.maximum
minimum = tf.minimum
sigmoid = tf.sigmoid
sign = tf.sign
softplus = tf.nn.softplus
where = tf.where

# Reductions.

argmax = tf.argmax
bincount = tf.math.bincount
cumsum = tf.cumsum
reduce_any = tf.reduce_any
reduce_logsumexp = tf.reduce_logsumexp
reduce_max = tf.reduce_max
reduce_min = tf.reduce_min
reduce_sum = tf.reduce_sum
segment_max = tf.math.segment_max
segment_min = tf.math.segment_min
segment_sum = tf.math.segment_sum
unsorted_segment_max = tf.math.unsorted_segment_max
unsorted_segment_min = tf.math.unsorted_segment_min
unsorted_segment_sum = tf.math.unsorted_segment_sum

# Indexing and sorting. Only for strings does `unique` guarantee the order of first occurrence.

dynamic_stitch = tf.dynamic_stitch
gather = tf.gather
invert_permutation = tf.math.invert_permutation
scatter_nd = tf.scatter_nd
scatter_nd_update = tf.tensor_scatter_nd_update
searchsorted = tf.searchsorted
sort = tf.sort
unique = tf.unique
unique_with_counts = tf.unique_with_counts


def argsort(values: tf.Tensor, descending: bool = False) -> tf.Tensor:
    """Returns the indices of a stable sort of a vector."""
    return tf.argsort(values, direction="DESCENDING" if descending else "ASCENDING", stable=True)


def find_nonzero(mask: tf.Tensor) -> tf.Tensor:
    """Returns the int32 indices at which a boolean vector is true."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def shift_right(values: tf.Tensor, default: object = 0, steps: int = 1) -> tf.Tensor:
    """Returns `values[i - steps]` for each index `i` of a vector, or `default` if out of range."""
    return tf.pad(values, [[steps, 0]], constant_values=default)[:-steps]


def shift_left(values: tf.Tensor, default: object = 0, steps: int = 1) -> tf.Tensor:
    """Returns `values[i + steps]` for each index `i` of a vector, or `default` if out of range."""
    return tf.pad(values, [[0, steps]], constant_values=default)[steps:]


# Ragged arrays.


def make_ragged(values: tf.Tensor, row_splits: tf.Tensor) -> tf.RaggedTensor:
    """Returns the ragged array whose row `i` is `values[row_splits[i] : row_splits[i + 1]]`."""
    return tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)


def make_ragged_range(lengths: tf.Tensor) -> tf.RaggedTensor:
    """Returns the ragged array whose row `i` is `range(lengths[i])`."""
    return tf.ragged.range(lengths, row_splits_dtype=tf.int32)


# Strings. Patterns have RE2's syntax. `strip_strings` and `lower_strings` affect only ASCII.

count_bytes = tf.strings.length
join_segments = tf.strings.unsorted_segment_join
join_strings = tf.strings.reduce_join
lower_strings = tf.strings.lower
match_regex = tf.strings.regex_full_match
replace_regex = tf.strings.regex_replace
slice_bytes = tf.strings.substr
strip_strings = tf.strings.strip
# `hash_strings` is for equality tests, and differs between backends. A trained model may depend
# on the values of `farmhash_strings`.
hash_strings = tf.strings.to_hash_bucket_fast
farmhash_strings = tf.strings.to_hash_bucket_fast


def make_strings(strings: Sequence[bytes]) -> tf.Tensor:
    """Returns a string vector."""
    return tf.constant(np.array(strings, dtype=object), tf.string)


def count_characters(strings: tf.Tensor) -> tf.Tensor:
    """Returns the number of code points in each string."""
    return tf.strings.length(strings, unit="UTF8_CHAR")


def truncate_strings(strings: tf.Tensor, max_characters: int) -> tf.Tensor:
    """Returns the first `max_characters` code points of each string."""
    return tf.strings.substr(strings, 0, max_characters, unit="UTF8_CHAR")


def decode_utf8(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the concatenated code points of a string vector, and its row splits."""
    row_splits, code_points = tf.raw_ops.UnicodeDecode(
        input=strings, input_encoding="UTF-8", Tsplits=tf.int32
    )
    return code_points, row_splits


def encode_utf8(code_points: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """Returns the string vector that `decode_utf8` maps to these arguments."""
    return tf.raw_ops.UnicodeEncode(
        input_values=code_points, input_splits=row_splits, output_encoding="UTF-8"
    )


def unpack_bytes(strings: tf.Tensor) -> tf.Tensor:
    """Returns the concatenated bytes of a string vector as integers."""
    # `decode_raw` fails on an empty string.
    return tf.cast(tf.io.decode_raw(tf.strings.reduce_join(strings) + " ", tf.uint8)[:-1], tf.int32)


def unpack_prefixes(strings: tf.Tensor, byte_count: int) -> tf.Tensor:
    """Returns `[strings, byte_count]` the first bytes of each string, padded with 0."""
    # `decode_raw` fails on an empty vector.
    prefixes = tf.io.decode_raw(tf.concat([strings, [""]], 0), tf.uint8, True, byte_count)
    return tf.cast(prefixes[:-1], tf.int32)


def find_regex_spans(text: tf.Tensor, pattern: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the start and end byte offsets of the non-overlapping matches in a scalar string.

    `text` must not contain the byte 1, and `pattern` must not match the empty string.
    """
    marked = tf.strings.regex_replace(text, pattern, "\x01\\0\x01")
    markers = find_nonzero(tf.io.decode_raw(marked, tf.uint8) == 1)
    starts, ends = tf.unstack(tf.reshape(markers - tf.range(tf.size(markers)), [-1, 2]), axis=1)
    return starts, ends


def make_table(keys: tf.Tensor, values: tf.Tensor, default: object) -> tf.lookup.StaticHashTable:
    """Returns a hash table with a `lookup(keys)` method. `keys` must not be empty."""
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


# Control flow.

cond = tf.cond
CheckError = tf.errors.InvalidArgumentError


def while_loop(condition: Callable, body: Callable, state: tuple) -> tuple:
    """Repeats `state = body(*state)` while `condition(*state)`. Only ranks must stay constant."""
    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    shapes = tf.nest.map_structure(lambda tensor: tf.TensorShape([None] * tensor.shape.rank), state)
    return tf.while_loop(condition, body, state, shape_invariants=shapes)


def check(
    condition: tf.Tensor, template: str, arguments: Sequence[tf.Tensor], result: tf.Tensor
) -> tf.Tensor:
    """Returns `result` if `condition` holds, or raises `CheckError` with the formatted template."""
    message = tf.strings.format(template, arguments)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(result)


def call_python(function: Callable, arguments: Sequence[tf.Tensor], dtype: Any) -> tf.Tensor:
    """Calls a pure function of NumPy arrays. A graph that does so cannot be exported."""
    return tf.numpy_function(function, arguments, dtype, stateful=False)


def make_row_cache() -> Callable:
    """Returns `apply(function, strings)`, which equals `function(strings)`.

    `function` returns a tuple of integer arrays whose row `i` depends only on `strings[i]`, so a
    backend may cache the rows. A graph has no cache.
    """
    return lambda function, strings: function(strings)
