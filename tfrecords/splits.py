"""Reproducible ways to hold examples out of training."""

import hashlib
import zlib
from collections.abc import Sequence
from itertools import compress

import numpy as np

from tfrecords.errors import InputError
from tfrecords.example import Example

_ONE_ARTICLE_IN = 40


def is_held_out(title: str) -> bool:
    """Whether a SQuAD training article is one of those kept for choosing thresholds."""
    return zlib.crc32(title.encode(errors="replace")) % _ONE_ARTICLE_IN == 0


def split_by_context(
    examples: Sequence[Example], share: float
) -> tuple[list[Example], list[Example]]:
    """Returns `(rest, held)`, with about `share` of the examples held and no context in both.

    Contexts are taken in the order of their hash, so the split does not depend on the order of
    the file. Neither side is empty, and each keeps the order given.
    """
    if not 0 < share < 1:
        raise InputError(f"The share to hold out must be between 0 and 1. Received: {share}")
    keys = np.array([context_key(example.context) for example in examples], np.uint64)
    if (count := len(np.unique(keys))) < 2:
        raise InputError(
            f"Holding examples out takes at least 2 different contexts. Received: {count}"
        )
    is_held = np.isin(keys, choose_groups(keys, share * len(examples)))
    return list(compress(examples, ~is_held)), list(compress(examples, is_held))


def choose_groups(keys: np.ndarray, wanted: float) -> np.ndarray:
    """Some of the distinct `keys`, never none or all, that occur about `wanted` times in all."""
    distinct, sizes = np.unique(keys, return_counts=True)
    chosen: list[int] = []
    count = 0
    for index, size in enumerate(sizes.tolist()):
        if count + size / 2 <= wanted and len(chosen) < len(sizes) - 1:
            chosen.append(index)
            count += size
    return distinct[chosen or [int(sizes.argmin())]]


def context_key(context: str) -> int:
    """A hash on which copies of a context agree even if their spacing differs."""
    text = "".join(context.split())
    return int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8])
