"""Index arithmetic for lists of different lengths that are laid end to end, in NumPy."""

import numpy as np


def splits_of(counts: np.ndarray) -> np.ndarray:
    """For `[2, 0, 3]`, where each list begins and the last ends: `[0, 2, 2, 5]`."""
    return np.append(0, np.cumsum(counts))


def ranks_of(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `[2, 0, 3]`, each item's list `[0, 0, 2, 2, 2]` and its rank there `[0, 1, 0, 1, 2]`."""
    lists = np.repeat(np.arange(len(counts)), counts)
    return lists, np.arange(len(lists)) - splits_of(counts)[lists]


def expand(ranges: np.ndarray) -> np.ndarray:
    """Every index in the `[..., 2]` half-open ranges, in turn."""
    begin, end = ranges.reshape(-1, 2).T
    splits = splits_of(end - begin)
    return np.repeat(begin - splits[:-1], end - begin) + np.arange(splits[-1])


def enclosing(splits: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`[..., 2]` the range between two `splits` that holds each index."""
    after = splits.searchsorted(indices, "right")
    return np.stack([splits[after - 1], splits[after]], axis=-1)
