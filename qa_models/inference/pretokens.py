"""Joins the words that a checkpoint's tokeniser keeps together, such as `'s`, `).` and `北京`."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.text.batch import MASKED
from qa_models.text.own_pieces import OwnPieces
from qa_models.text.words import Tokens, changes, count_up


class Joined(NamedTuple):
    """Flat, for the words before joining.

    Attributes:
        groups: The joined word that each is part of.
        sides: `[words, 2]` whether an answer that starts, or ends, at that one does so at this.
    """

    groups: Tensor
    sides: Tensor

    def spread(self, odds: Tensor) -> Tensor:
        """`[words, 2]` from the joined words' log-odds."""
        return ops.where(self.sides, ops.gather(odds, self.groups), MASKED)


def join_pretokens(passages: Passages, own: OwnPieces | None = None) -> tuple[Passages, Joined]:
    """Joins as `own` does, or else as RoBERTa does.

    Of several marks, an answer starts at the last and ends at the first: the nearest to it.
    """
    both = passages._replace(ids=ops.concat([passages.ids, passages.questions], axis=0))
    words, is_first = ops.gather(both.distinct, both.ids.values), changes(both.ids.value_rowids())
    is_mark, is_bare = both.are(r"\s?[^\s\pL\pN]+"), both.are(r"\S+")
    may_join = is_bare & ~is_first
    if own:  # SentencePiece takes a text to open with a space.
        words = ops.where(is_first & is_bare, b" " + words, words)
        may_join = own.joins(words, may_join)
    is_run = may_join & is_mark & ops.shift_right(is_mark, False)
    is_suffix = may_join & ~is_run
    if not own:
        is_suffix &= both.are("s|t|re|ve|m|ll|d") & ops.shift_right(both.are("'") & ~is_run, False)
    groups = count_up(~(is_run | is_suffix))
    borders = ops.gather(ops.pad(groups + 1, [[1, 0]]), both.ids.row_splits)
    distinct, ids = ops.unique(ops.join_segments(words, groups, borders[-1]))
    ids = ops.make_ragged(ids, borders)
    count, size = passages.ids.nrows(), ops.size(passages.ids.values)
    may_start = ~ops.shift_left(is_run, False) & ~is_suffix
    may_end = ~is_run & ~ops.shift_left(is_suffix, False)
    joined = Joined(groups[:size], ops.stack([may_start, may_end], axis=1)[:size])
    return Passages(distinct, ids[count:], ids[:count], passages.question_index), joined


def join_tokens(tokens: Tokens, own: OwnPieces | None) -> Tokens:
    """The same for words with offsets, as training has them."""
    passages = Passages(tokens.distinct, tokens.ids[:0], tokens.ids, ops.zeros([0], ops.int32))
    passages, (groups, _) = join_pretokens(passages, own)
    starts, ends = (ops.gather(x.values, ops.find_nonzero(changes(groups))) for x in tokens[2:])
    ends = ops.where(starts == ends, ends, ops.segment_max(tokens.ends.values, groups))
    return Tokens(passages.distinct, passages.ids, *map(passages.ids.with_values, (starts, ends)))
