"""Reads each cell of a table as a sentence of its own: "Basic: Storage: 10 GB." """

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.text.layout.edits import Edits
from qa_models.text.layout.lines import Lines
from qa_models.text.words import BLOCK, FlatWords, changes, count_up

_HEADER_ROWS = 3
_HEADER_WORDS, _LABEL_WORDS = 8, 14  # The most that are copied from a cell.
_COPIES_A_CHARACTER = 3  # A row that would gain more words gains none, which bounds the growth.
# A cell after the first that holds an amount, and not just a year.
_HAS_AMOUNT = r".*[^|\s].*[|\t][-−(\p{Sc} ]*(?:\d{1,3}|\d+[,.]\d[\d,.]*|\d{5,})[%) ]*(?:[|\t].*)?"


class _Cells(NamedTuple):
    """The cells that have words, `begin:end`, in the order of the text. Rows count from 0."""

    begin: Tensor
    end: Tensor
    line: Tensor
    row: Tensor
    column: Tensor


class _Rows(NamedTuple):
    """The rows that have cells.

    Attributes:
        first: A row's first cell.
        top: The first row of its table.
        left: The first column of its table that is used.
        separators: How many it has.
        characters: Its length.
        is_header: Whether it names columns.
    """

    first: Tensor
    top: Tensor
    left: Tensor
    separators: Tensor
    characters: Tensor
    is_header: Tensor


def spell_out_tables(points: Tensor, words: FlatWords, lines: Lines, edits: Edits) -> None:
    """Drops the bars, and puts its row's label and its column's headers before each cell."""
    in_table, is_bar = ops.gather(lines.is_row & ~lines.is_rule, lines.of_word), edits.are(r"\|")
    edits.drop(in_table & is_bar)
    separators = ops.find_nonzero((points == ord("|")) | (points == ord("\t")))
    cells = _find_cells(ops.find_nonzero(in_table & ~is_bar), separators, words, lines)
    rows = _find_rows(cells, separators, lines)
    own = _Rows(*(ops.gather(field, cells.row) for field in rows))  # Each cell's row.

    is_first = changes(cells.row)
    is_last = ops.shift_left(is_first, True)
    is_label = is_first & (cells.column == own.left) & ~is_last
    is_value = ~own.is_header & ~is_label
    needs_label = is_value & ops.gather(is_label, own.first) & ~ops.shift_right(is_label, False)
    copies = [_excerpt(cells, own.first, needs_label, _LABEL_WORDS)]
    for rank in range(_HEADER_ROWS):
        above, is_found = _header_cells(cells, rows, rank)
        copies.append(_excerpt(cells, above, is_value & is_found, _HEADER_WORDS))
    copied = ops.segment_sum(ops.add_n([end - begin for begin, end in copies]), cells.row)
    is_affordable = ops.gather(copied <= _COPIES_A_CHARACTER * rows.characters, cells.row)
    for begin, end in copies:
        edits.copy(cells.begin, begin, ops.where(is_affordable, end, begin))

    edits.lead(cells.begin, BLOCK)
    marks = ops.where(is_label, edits.mark(":"), edits.mark("."))
    marks = ops.where(own.is_header & ~is_last, edits.mark(","), marks)
    is_open = ops.find_nonzero(~ops.gather(edits.are("[.:?!]"), cells.end - 1))
    edits.append(ops.gather(cells.end - 1, is_open), ops.gather(marks, is_open))


def _find_cells(inside: Tensor, separators: Tensor, words: FlatWords, lines: Lines) -> _Cells:
    passed = ops.searchsorted(separators, ops.gather(words.starts, inside))
    line = ops.gather(lines.of_word, inside)
    opens = changes(passed) | changes(line)
    begin, line, passed = (ops.gather(x, ops.find_nonzero(opens)) for x in (inside, line, passed))
    column = passed - ops.searchsorted(separators, ops.gather(lines.starts, line))
    end = ops.segment_max(inside, count_up(opens)) + 1
    return _Cells(begin, end, line, count_up(changes(line)), column)


def _find_rows(cells: _Cells, separators: Tensor, lines: Lines) -> _Rows:
    """A first row is a header unless it has an amount, or the table is only names and values.

    So is the next, if it has no label or stands under headers that span several columns.
    """
    first = ops.find_nonzero(changes(cells.row))
    line, indent = ops.gather(cells.line, first), ops.gather(cells.column, first)
    is_top = changes(
        ops.gather(count_up(lines.after_gap | ~ops.shift_right(lines.is_row, False)), line)
    )
    table = count_up(is_top)
    top = ops.gather(ops.find_nonzero(is_top), table)
    left = ops.gather(ops.segment_min(indent, table), table)
    right = ops.gather(ops.segment_max(cells.column, ops.gather(table, cells.row)), table)
    has_gaps = ops.shift_left(first, ops.size(cells.row)) - first < right - left

    may_head = (is_top | (indent > left) | ops.shift_right(has_gaps, False)) & (right - left > 1)
    may_head &= ~ops.match_regex(ops.gather(lines.strings, line), _HAS_AMOUNT)
    others = ops.cumsum(ops.cast(~may_head, ops.int32))
    is_header = others == ops.gather(ops.shift_right(others), top)
    is_header &= ops.arange(ops.size(top)) - top < _HEADER_ROWS
    start, end = ops.gather(lines.starts, line), ops.gather(lines.ends, line)
    count = ops.searchsorted(separators, end) - ops.searchsorted(separators, start)
    return _Rows(first, top, left, count, end - start, is_header)


def _header_cells(cells: _Cells, rows: _Rows, rank: int) -> tuple[Tensor, Tensor]:
    """For each cell, the one above it in its table's header row of this rank, and whether it is.

    A row with more or fewer separators than the header has none: it could get the wrong column's.
    """
    header = ops.minimum(rows.top + rank, ops.size(rows.top) - 1)
    fits = ops.gather(rows.is_header, header) & (header == ops.gather(rows.top, header) + rank)
    fits &= ops.gather(rows.top, header) == rows.top
    fits &= ops.gather(rows.separators, header) == rows.separators
    keys, wanted = (
        ops.cast(row, ops.int64) * 2**31 + ops.cast(cells.column, ops.int64)
        for row in (cells.row, ops.gather(header, cells.row))
    )
    above = ops.minimum(ops.searchsorted(keys, wanted), ops.size(keys) - 1)
    return above, ops.gather(fits, cells.row) & (ops.gather(keys, above) == wanted)


def _excerpt(cells: _Cells, sources: Tensor, flags: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The range of the first words of each of these cells, empty where `flags` is false."""
    begin, end = ops.gather(cells.begin, sources), ops.gather(cells.end, sources)
    return begin, ops.where(flags, ops.minimum(end, begin + most), begin)
