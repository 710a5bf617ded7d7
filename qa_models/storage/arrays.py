"""Named arrays in a NumPy archive, which holds no code."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from etils import epath

from qa_models.errors import InputError

_SCALE = ":scale"
_SMALLEST_TO_SHRINK = 20_000


class StoredArray(NamedTuple):
    """An array as an archive holds it.

    Attributes:
        values: The array itself, or its int8 form.
        scales: The factors of an int8 form, which broadcast to its shape, or None.
    """

    values: np.ndarray
    scales: np.ndarray | None = None

    def dequantize(self) -> np.ndarray:
        """Returns the array that was packed, up to rounding."""
        return self.values if self.scales is None else self.values * self.scales

    def gather_rows(self, indices: np.ndarray) -> np.ndarray:
        """Returns a new array equal to `dequantize()[indices]`, converting only those rows."""
        rows = self.values.take(indices, axis=0)
        if self.scales is None:
            return rows
        return rows * (self.scales if len(self.scales) == 1 else self.scales.take(indices, axis=0))


def quantize_array(name: str, array: np.ndarray, axes: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Returns the archive entries of `array` in int8. Values along `axes` share one scale."""
    peaks = np.abs(array).max(axis=axes, keepdims=True)
    scales = np.where(peaks > 0, peaks / 127, 1).astype(np.float32)
    return {name: np.rint(array / scales).astype(np.int8), name + _SCALE: scales}


def pack(arrays: Mapping[str, np.ndarray], small: bool = False) -> bytes:
    """The bytes of an archive. With `small`, a large matrix is int8 with a scale for each row."""
    stored = dict(arrays)
    for name, array in arrays.items():
        if small and array.ndim > 1 and array.size >= _SMALLEST_TO_SHRINK:
            stored |= quantize_array(name, array, tuple(range(1, array.ndim)))
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **stored)
    return buffer.getvalue()


def read(path: epath.Path) -> dict[str, np.ndarray]:
    """The arrays of a file that holds the result of `pack`."""
    return {name: array.dequantize() for name, array in read_stored(path).items()}


def read_stored(path: epath.Path) -> dict[str, StoredArray]:
    """Returns the arrays of `read` without converting those that are stored as int8."""
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
            stored = dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"{path} is damaged: it is not an archive of plain arrays.") from error
    return {
        name: StoredArray(array, stored.get(name + _SCALE))
        for name, array in stored.items()
        if not name.endswith(_SCALE)
    }
