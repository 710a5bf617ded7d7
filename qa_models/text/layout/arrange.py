"""Splits a text into words, and arranges those of several lines as running prose."""

from qa_models.backends import Tensor, ops
from qa_models.text.layout.edits import Edits
from qa_models.text.layout.lines import Lines, find_lines, line_ends
from qa_models.text.layout.tables import spell_out_tables
from qa_models.text.words import (
    ATTACHED,
    BLOCK,
    ITEM,
    SPACED,
    FlatWords,
    Tokens,
    changes,
    count_up,
    find_words,
)

_SHORT_ITEM = 8  # In words, with its marker. A longer item keeps its number.
_LONGEST_LIST = 400  # In words. The items of a longer list are blocks.


def split_texts(texts: Tensor) -> Tokens:
    """The words of contexts or documents. A text of one line has those of `split_words`."""
    points, text_splits = ops.decode_utf8(texts)
    spellings, words = find_words(points, text_splits)
    ends = line_ends(points)

    def arrange() -> tuple[Tensor, FlatWords]:
        lines = find_lines(points, text_splits, ends, words)
        edits = Edits(spellings, words)
        _close_blocks(words, lines, edits)
        _mend_broken_words(words, lines, edits)
        spell_out_tables(points, words, lines, edits)
        return edits.result()

    has_lines = (ops.size(ends) > 0) & (ops.size(words.ids) > 0)
    spellings, arranged = ops.cond(has_lines, arrange, lambda: (spellings, words))
    return arranged.as_tokens(spellings, text_splits)


def _close_blocks(words: FlatWords, lines: Lines, edits: Edits) -> None:
    """Ends each block with a full stop, and makes a list "one, two, and three"."""
    edits.drop(ops.gather(lines.is_rule, lines.of_word))
    heads = ops.find_nonzero(lines.is_hard)  # The first line of each block or item.
    first, marker, text = (ops.gather(x, heads) for x in (lines.first, lines.marker, lines.text))
    last = ops.shift_left(first, ops.size(words.ids)) - 1
    opens_text, is_item, size = changes(text), marker > 0, last - first + 1

    continues = is_item & ops.shift_right(is_item, False) & ~opens_text
    whole = count_up(~continues)
    continues &= ops.gather(ops.segment_sum(size, whole), whole) <= _LONGEST_LIST
    is_continued = ops.shift_left(continues, False)

    is_short = size <= _SHORT_ITEM
    dropped = ops.where(is_short | (marker == 1), marker, 0)
    begin = ops.searchsorted(words.starts, ops.gather(words.starts, first) + dropped)
    edits.drop(ops.arange(ops.size(words.ids)) < ops.gather(begin, _block_of_word(lines)))
    edits.lead(begin, ops.where(continues, ITEM, ops.where(opens_text, ATTACHED, BLOCK)))

    is_stop, is_closer = edits.are("[.?!:;,…。！？]"), edits.are("[\"')”’]")
    is_open = ~ops.gather(is_stop | (is_closer & ops.shift_right(is_stop, False)), last)
    is_open &= ~(is_continued & ops.gather(edits.are("and|or"), last))
    is_open &= ~ops.gather(lines.is_row | lines.is_rule, heads)
    is_open &= ~(opens_text & ops.shift_left(opens_text, True))  # A lone block is left as it is.
    comma = ops.where(is_short, edits.mark(","), edits.mark(";"))
    introduces = ops.shift_left(is_item & ~opens_text, False) & ~is_item
    marks = ops.where(is_continued, comma, ops.where(introduces, edits.mark(":"), edits.mark(".")))
    edits.append(*(ops.gather(x, ops.find_nonzero(is_open)) for x in (last, marks)))
    before_last = is_open & is_continued & ~ops.shift_left(is_continued, False)
    edits.append(ops.gather(last, ops.find_nonzero(before_last)), edits.mark("and"), SPACED)


def _block_of_word(lines: Lines) -> Tensor:
    return ops.gather(count_up(lines.is_hard), lines.of_word)


def _mend_broken_words(words: FlatWords, lines: Lines, edits: Edits) -> None:
    """Closes a soft wrap after a hyphen. Between small letters the hyphen goes too."""
    opens_line = changes(lines.of_word)
    is_hyphen = edits.are("[-‐]") & (words.leads == ATTACHED) & ~opens_line
    wrapped = ops.gather(lines.first, ops.find_nonzero(~lines.is_hard))
    broken = ops.gather(
        wrapped, ops.find_nonzero(ops.gather(ops.shift_right(is_hyphen, False), wrapped))
    )
    edits.lead(broken, ATTACHED)
    is_word = ops.shift_right(edits.are(r".*\p{Ll}"), False, 2) & edits.are(r"\p{Ll}.*")
    in_compound = ops.shift_right(
        ops.shift_right(is_hyphen, False) & ~opens_line, False, 2
    )  # "state-of-the-art"
    is_word &= ~in_compound & ~ops.shift_left(is_hyphen, False)
    tails = ops.gather(broken, ops.find_nonzero(ops.gather(is_word, broken)))
    edits.join(tails - 2, tails)
    gone = ops.bincount(ops.concat([tails - 1, tails], axis=0), minlength=ops.size(words.ids))
    edits.drop(gone > 0)
