"""The subset of `tf.RaggedTensor` that the pipeline uses, on NumPy."""

import numpy as np


class RaggedArray:
    """Rows of different lengths. The method names are those of `tf.RaggedTensor`.

    Attributes:
        values: The concatenated rows.
        row_splits: `[rows + 1]` the index in `values` of each row's start, then the total length.
    """

    def __init__(self, values: np.ndarray, row_splits: np.ndarray) -> None:
        self.values = values
        self.row_splits = row_splits
        self._row_ids: np.ndarray | None = None

    def with_values(self, values: np.ndarray) -> "RaggedArray":
        return RaggedArray(values, self.row_splits)

    def nrows(self) -> int:
        return len(self.row_splits) - 1

    def row_starts(self) -> np.ndarray:
        return self.row_splits[:-1]

    def row_limits(self) -> np.ndarray:
        return self.row_splits[1:]

    def row_lengths(self) -> np.ndarray:
        return self.row_splits[1:] - self.row_splits[:-1]

    def value_rowids(self) -> np.ndarray:
        """Returns the row index of each value, as a cached, read-only array."""
        if self._row_ids is None:
            row_ids = np.arange(self.nrows()).repeat(self.row_lengths())
            row_ids.flags.writeable = False
            self._row_ids = row_ids
        return self._row_ids

    def __getitem__(self, rows: slice) -> "RaggedArray":
        start, stop, _ = rows.indices(self.nrows())
        row_splits = self.row_splits[start : stop + 1]
        return RaggedArray(self.values[row_splits[0] : row_splits[-1]], row_splits - row_splits[0])
