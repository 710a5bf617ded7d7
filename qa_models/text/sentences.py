"""Finds sentences among words."""

from qa_models.backends import Ragged, Tensor, ops
from qa_models.text.words import changes, count_up

_LONGEST_SENTENCE = 64  # In words; text without full stops is cut this often.


def number_sentences(distinct: Tensor, ids: Ragged) -> Tensor:
    """The sentence of each of `ids.values`, counting from 0. The arguments are as in `Tokens`.

    A sentence opens after a full stop and a space, unless the stop follows an initial or a title.
    In text without capitals, the stop must follow a word too long to be an abbreviation.
    """

    def are(pattern: str) -> Tensor:
        return ops.gather(ops.match_regex(distinct, pattern), ids.values)

    is_stop = are("[.?!。]")
    stopped = ops.shift_right(is_stop, False) | (
        ops.shift_right(are(r"[\"”)\]]"), False) & ops.shift_right(is_stop, False, 2)
    )
    is_short = ops.shift_right(are(r"\s?(?:\pL|\p{Lu}\p{Ll}|Mrs)"), False, 2)
    is_long = ops.shift_right(are(r"\s?\pL{4,}"), False, 2)
    opens = are(r"\f.*") | (are(r"\s[\p{Lu}\"“].*") & ~is_short) | (are(r"\s.*") & is_long)
    sentences = count_up((opens & stopped) | changes(ids.value_rowids()))
    in_sentence = ops.arange(ops.size(sentences)) - ops.searchsorted(sentences, sentences)
    return count_up(in_sentence % _LONGEST_SENTENCE == 0)
