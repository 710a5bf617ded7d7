"""Finds a text's lines, what each one is, and which line ends are only a soft wrap."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.text.words import (
    FlatWords,
    changes,
    count_up,
)

LINE_ENDS = "\n\v\f\r\x85\u2028\u2029"

_MARKER = r"(?:[-*+•◦▪▫‣·–—●○■□►➢✓\x{F0A7}\x{F0B7}]|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)])"
_FIELD = r"[^\s:|]+(?: [^\s:]+){0,4} ?[:=]\s+\S.*"
_RULE = r"[-|:=+*_~─━═ \t]{3,}|[|\s]+"
_NON_ASCII_SPACE = r"[^\PZ ]|\x{85}"  # Replacing every ASCII space too is slow on NumPy.
_NARROWEST, _WIDEST = 36, 100  # In characters: the columns to which people wrap prose.
_UNWRAPPED = 160  # A longer line is a paragraph.
_LONG_FIELD = 60  # A longer line with a colon may be prose that runs on.
_NEAR_ITEM = 8  # In lines. A dash with no other so near may have been wrapped to the line's start.


class Lines(NamedTuple):
    """The lines that have words. Every field but `of_word` is `[lines]`.

    Attributes:
        of_word: `[words]` the line of each word.
        strings: A line's characters, without the white space around them.
        starts: Its offset, counted as `FlatWords.starts` are.
        ends: The offset just past its line end.
        first: Its first word.
        last: Its last word.
        text: The text that it is in.
        after_gap: Whether it opens its text or follows a blank line.
        is_hard: Whether its writer began a new line here, rather than a word wrap.
        is_rule: Whether it is only a drawn line, which says nothing.
        is_row: Whether it is a row of a table, with "|" or tabs between its cells.
        marker: The characters of its bullet or number, or 0 if it opens no item of a list.
    """

    of_word: Tensor
    strings: Tensor
    starts: Tensor
    ends: Tensor
    first: Tensor
    last: Tensor
    text: Tensor
    after_gap: Tensor
    is_hard: Tensor
    is_rule: Tensor
    is_row: Tensor
    marker: Tensor


def line_ends(points: Tensor) -> Tensor:
    """The offsets just past each line end. A carriage return before a line feed is none."""
    rare = ops.find_nonzero((points < ord(" ")) | (points == 0x85) | (points // 2 == 0x2028 // 2))
    found, after = ops.gather(points, rare), ops.gather(ops.shift_left(points), rare)
    is_end = ops.reduce_any(found[:, None] == list(map(ord, LINE_ENDS)), axis=1)
    return (
        ops.gather(rare, ops.find_nonzero(is_end & ((found != ord("\r")) | (after != ord("\n")))))
        + 1
    )


def find_lines(points: Tensor, text_splits: Tensor, ends: Tensor, words: FlatWords) -> Lines:
    """`ends` are from `line_ends`."""
    splits = ops.sort(ops.concat([ends, text_splits], axis=0))
    numbers = ops.searchsorted(splits, words.starts, side="right") - 1  # Blank lines count here.
    opens = changes(numbers)
    first = ops.find_nonzero(opens)
    last = ops.shift_left(first, ops.size(numbers)) - 1
    numbers = ops.gather(numbers, first)
    strings = ops.gather(ops.encode_utf8(points, splits), numbers)
    strings = ops.strip_strings(ops.replace_regex(strings, _NON_ASCII_SPACE, " "))
    strings = ops.replace_regex(strings, r"^[\p{Cf} ]+", "")
    starts, limits = ops.gather(splits, numbers), ops.gather(splits, numbers + 1)
    text = ops.searchsorted(text_splits, starts, side="right") - 1
    opens_text = changes(text)
    ends_text = ops.shift_left(opens_text, True)
    after_gap = opens_text | (numbers > ops.shift_right(numbers) + 1)
    after_gap |= ops.shift_right(ops.gather(points, limits - 1)) == ord("\N{PARAGRAPH SEPARATOR}")

    def are(pattern: str) -> Tensor:
        return ops.match_regex(strings, pattern)

    def characters_of(prefix: str) -> Tensor:
        openings = ops.truncate_strings(strings, _WIDEST)
        found = ops.replace_regex(openings, f"^({prefix})?.*", r"\1")
        return ops.count_characters(found)

    is_rule = are(_RULE)
    is_rule &= ops.gather(ops.segment_min(ops.cast(is_rule, ops.int32), text), text) == 0
    is_marked = are(_MARKER + r"\s+[^\s|].*") & ~is_rule & ~(opens_text & ends_text)
    has_cells = are(r".*[|\t].*") & ~is_marked
    joins = has_cells & ops.shift_right(has_cells, False) & ~after_gap
    is_row = joins | ops.shift_left(joins, False)
    has_name, is_lower = are(_FIELD), are(r"\p{Ll}.*")
    is_field = has_name & ~are(".*[.!?]")
    is_capital, is_closed = are(r"[^\pL\pN]*\p{Lu}.*"), are(r".*[.!?:]")

    # A wrap comes only where the next word would not have fitted.
    lengths = ops.gather(words.ends, last) - ops.gather(words.starts, first)
    above = ops.shift_right(lengths)
    two_above = ops.where(ops.shift_right(after_gap, True), 0, ops.shift_right(above))
    width = ops.reduce_max([two_above, above, lengths], axis=0)
    filled = (above + 1 + characters_of(r"\S+")) / ops.clip(width, _NARROWEST, _WIDEST)
    is_sure = is_capital | (~is_lower & (width < _WIDEST))
    had_room = ((filled < 0.4) | (is_sure & (filled < 0.8))) & ~ops.shift_right(
        are(r".*\pL-"), False
    )

    runs_on = is_lower & ~ops.shift_right(is_closed, True) & (filled >= 0.8) & (above <= _UNWRAPPED)
    is_hard = opens_text | (after_gap & ~runs_on) | had_room | (is_capital & (above > _UNWRAPPED))
    is_hard |= is_field & ops.shift_right(has_name | are(".*:"), False)
    is_hard |= is_field & ops.shift_left(is_field, False) & ~ends_text
    is_hard |= is_field & is_capital & (above < _NARROWEST) & ~ops.shift_right(is_closed, True)
    is_hard |= is_capital & ops.shift_right(is_field & (lengths < _LONG_FIELD), False)
    stands_alone = is_row | is_rule | are(r"#+ .*")
    is_hard |= stands_alone | ops.shift_right(stands_alone, False)
    is_item = is_marked & (is_hard | _has_another_near(is_marked, text))
    marker = ops.where(is_item, characters_of(_MARKER), 0)
    is_hard |= is_item
    return Lines(
        *(count_up(opens), strings, starts, limits, first, last, text, after_gap, is_hard),
        *(is_rule, is_row, marker),
    )


def _has_another_near(flags: Tensor, text: Tensor) -> Tensor:
    """For the lines that are flagged."""
    flagged = ops.find_nonzero(flags)
    is_near = (flagged - ops.shift_right(flagged) <= _NEAR_ITEM) & ~changes(
        ops.gather(text, flagged)
    )
    is_near |= ops.shift_left(is_near, False)
    return ops.scatter_nd_update(flags, flagged[:, None], is_near)
