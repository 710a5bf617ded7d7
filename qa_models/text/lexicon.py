"""Facts about each distinct word, from which batches are gathered."""

from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.text.batch import MAX_PIECES, Words


class Lexicon(NamedTuple):
    """One row for each distinct word, so that a text is only a sequence of row numbers.

    Attributes:
        pieces: `[distinct, MAX_PIECES]` vocabulary ids, padded with 0.
        counts: `[distinct]` the number of pieces, at least 1.
        keys: `[distinct, 3]`, as in `Words`.
        shapes: `[distinct]`, as in `Words`.
        characters: `[distinct, 16]`, as in `Words`.
    """

    pieces: Tensor
    counts: Tensor
    keys: Tensor
    shapes: Tensor
    characters: Tensor

    def words(self, ids: Tensor, pieces: Tensor | None = None) -> Words:
        """Gathers the texts `ids`: `[batch, words]` row numbers, padded on the right with -1.

        Args:
            ids: The texts.
            pieces: A width for the piece axis, which must hold the longest text's pieces.
                By default it is just wide enough.
        """
        mask = ids >= 0
        present = ops.cast(mask, ops.int32)
        ids = ids * present
        counts = ops.gather(self.counts, ids) * present
        ends = ops.cumsum(counts, axis=1)  # [batch, words]

        width = ops.maximum(ops.reduce_max(ends), 1) if pieces is None else pieces
        slots = ops.arange(width)[None, :]
        used = slots < ends[:, -1:]  # [batch, pieces]
        finished = ops.searchsorted(ends, ops.broadcast_to(slots, ops.shape(used)), side="right")
        word_ids = ops.where(used, finished, 0)
        first = ops.gather(ids * MAX_PIECES - (ends - counts), word_ids, batch_dims=1)
        piece_ids = ops.gather(ops.reshape(self.pieces, [-1]), ops.where(used, first + slots, 0))

        return Words(
            pieces=ops.where(used, piece_ids, 0),
            word_ids=ops.where(used, word_ids, -1),
            keys=ops.gather(self.keys, ids) * present[..., None],
            shapes=ops.gather(self.shapes, ids) * present,
            characters=ops.gather(self.characters, ids) * present[..., None],
            mask=mask,
        )
