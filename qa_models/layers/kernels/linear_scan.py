"""A linear recurrence for all steps at once, by doubling (Hillis and Steele, 1986).

A batch's texts are laid end to end as the rows of one matrix, so that a shift in time is a slice
that copies nothing. No state passes from one text into the next.
"""

import tensorflow as tf
from keras import ops

from qa_models.layers.kernels import device
from qa_models.text.batch import Tensor

_DOUBLINGS = 5
REACH = 2**_DOUBLINGS


def states_before(kept: Tensor, added: Tensor, mask: Tensor) -> Tensor:
    """`d_(t+1) = kept_t * d_t + added_t`, where each `d_t` starts from zero `REACH` steps back.

    Args:
        kept: `[REACH + batch * steps + REACH, width]`. The rows at each end may hold any numbers.
        added: The same. In the second half of the width, time runs backwards.
        mask: `[batch, steps]`, false at padding, which is on the right.

    Returns:
        `[batch * steps, width]`.
    """
    follows = ops.pad(ops.cast(mask[:, 1:], kept.dtype), [(0, 0), (1, 0)])  # Not a first word.
    follows = ops.pad(ops.reshape(follows, (-1, 1)), [(REACH - 1, REACH), (0, 0)])
    ahead, behind = zip(ops.split(kept, 2, axis=-1), ops.split(added, 2, axis=-1), strict=True)
    return ops.concatenate([_scan(*ahead, follows, 1), _scan(*behind, follows, -1)], axis=-1)


def _scan(kept: Tensor, added: Tensor, links: Tensor, direction: int) -> Tensor:
    """`links` is 1 between two rows of one text."""
    links = without(links, -direction * REACH)
    kept, state = (without(rows, -direction * (REACH + 1)) * links for rows in (kept, added))
    for turn in range(_DOUBLINGS):
        shift = direction * 2**turn
        own = without(kept, shift)
        state = without(state, shift) + own * without(state, -shift)
        kept = own * without(kept, -shift)
    return state


def without(rows: Tensor, count: int) -> Tensor:
    """Leaves out the first `count` rows, or the last if it is negative."""
    if device.under_xla():
        return rows[count:] if count > 0 else rows[:count]
    # The gradient of a split is many times faster than that of a slice.
    return tf.split(rows, [count, -1])[1] if count > 0 else tf.split(rows, [-1, -count])[0]
