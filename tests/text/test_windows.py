import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_models.backends import ops
from qa_models.text.batch import MAX_PIECES
from qa_models.text.windows import cut_windows

pytestmark = pytest.mark.usefixtures("backend")


@given(
    st.lists(st.integers(0, 400), max_size=4),
    st.integers(1, MAX_PIECES),
    st.integers(2 * MAX_PIECES, 70),
    st.integers(0, 100),
)
def test_each_word_is_scored_once_with_text_around_it(lengths, most_pieces, overlap, extra):
    size = 2 * overlap + extra
    counts = np.random.default_rng(extra).integers(1, most_pieces + 1, sum(lengths), "int32")
    ragged = ops.make_ragged(counts, np.cumsum([0, *lengths], dtype="int32"))
    windows = cut_windows(ragged, size, overlap)
    splits = np.asarray(ragged.row_splits)

    scored = []
    for text, begin, end, first, last in zip(
        *(np.asarray(field) for field in windows), strict=True
    ):
        assert splits[text] <= begin <= first < last <= end <= splits[text + 1]
        assert counts[begin:end].sum() <= size
        margin = overlap // 2 - 2 * most_pieces
        assert first == splits[text] or counts[begin:first].sum() > margin
        assert last == splits[text + 1] or counts[last:end].sum() > margin
        scored += range(first, last)
    assert scored == list(range(len(counts)))
    if scored:
        grid, _, is_scored = windows.grid()
        assert np.asarray(grid[is_scored]).tolist() == scored


def test_a_text_that_fits_is_one_window():
    counts = ops.make_ragged(np.ones(201, "int32"), np.array([0, 100, 201], "int32"))
    assert np.asarray(cut_windows(counts, 100, 32).text).tolist() == [0, 1, 1]
