"""Changes to a sequence of words, gathered and then made at once."""

from qa_models.backends import Tensor, ops
from qa_models.text.words import ATTACHED, BLOCK, SPACED, FlatWords, to_tensor

_MARKS = (".", ",", ";", ":", "and")
_SLOTS = 2  # What follows a word comes before what precedes the next.


class Edits:
    """Words to leave out, add or give another lead. All indices are into the first `words`."""

    def __init__(self, spellings: Tensor, words: FlatWords) -> None:
        self._first_mark = ops.size(spellings)
        self._spellings = ops.concat([spellings, to_tensor(_MARKS)], axis=0)
        self._words = words
        self._dropped = ops.zeros_like(words.ids, ops.boolean)
        self._added: list[tuple[Tensor, ...]] = []

    def are(self, pattern: str) -> Tensor:
        """Flags the words whose spelling matches."""
        return ops.gather(ops.match_regex(self._spellings, pattern), self._words.ids)

    def drop(self, flags: Tensor) -> None:
        self._dropped |= flags

    def lead(self, indices: Tensor, leads: Tensor | int) -> None:
        self._update("leads", indices, ops.broadcast_to(leads, ops.shape(indices)))

    def join(self, indices: Tensor, others: Tensor) -> None:
        """Makes each of the words `indices` run to the end of one of `others`."""
        ids = self._words.ids
        head, tail = (ops.gather(self._spellings, ops.gather(ids, i)) for i in (indices, others))
        self._update("ids", indices, ops.size(self._spellings) + ops.arange(ops.size(indices)))
        self._update("ends", indices, ops.gather(self._words.ends, others))
        self._spellings = ops.concat([self._spellings, head + tail], axis=0)

    def mark(self, text: str) -> Tensor:
        """The id of an added word."""
        return self._first_mark + _MARKS.index(text)

    def append(self, indices: Tensor, marks: Tensor, lead: int = ATTACHED) -> None:
        """Puts a word from `mark` after each of these words."""
        marks, leads = (ops.broadcast_to(value, ops.shape(indices)) for value in (marks, lead))
        self._added.append(((indices + 1) * _SLOTS, marks, leads, indices))

    def copy(self, indices: Tensor, begins: Tensor, ends: Tensor) -> None:
        """Puts the words `begins:ends`, as a block and with a colon, before each of `indices`."""
        sizes = ops.where(ends > begins, ends - begins + 1, 0)
        ranks = ops.make_ragged_range(sizes)
        indices, begins, ends = (
            ops.gather(x, ranks.value_rowids()) for x in (indices, begins, ends)
        )
        is_colon = begins + ranks.values == ends
        sources = ops.minimum(begins + ranks.values, ends - 1)
        copies = self._words.take(sources)
        leads = ops.where(ranks.values == 0, BLOCK, ops.minimum(copies.leads, SPACED))
        ids = ops.where(is_colon, self.mark(":"), copies.ids)
        self._added.append(
            (indices * _SLOTS + 1, ids, ops.where(is_colon, ATTACHED, leads), sources)
        )

    def result(self) -> tuple[Tensor, FlatWords]:
        """The spellings and the edited words."""
        indices, ids, leads, sources = (
            ops.concat(x, axis=0) for x in zip(*self._added, strict=True)
        )
        order = ops.argsort(indices)
        offsets = ops.gather(self._words.starts, sources)
        added, indices = (
            FlatWords(ids, leads, offsets, offsets).take(order),
            ops.gather(indices, order),
        )
        kept = ops.find_nonzero(~self._dropped)
        slots = (
            ops.arange(ops.size(kept)) + ops.searchsorted(indices // _SLOTS, kept, side="right"),
            ops.arange(ops.size(indices)) + ops.searchsorted(kept, indices // _SLOTS),
        )
        fields = zip(self._words.take(kept), added, strict=True)
        return self._spellings, FlatWords(*(ops.dynamic_stitch(slots, pair) for pair in fields))

    def _update(self, name: str, indices: Tensor, values: Tensor) -> None:
        field = ops.scatter_nd_update(getattr(self._words, name), indices[:, None], values)
        self._words = self._words._replace(**{name: field})
