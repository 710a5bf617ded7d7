"""Refuses bad input inside the graph, so that an export refuses it too."""

import contextlib
import re
from collections.abc import Iterator

from qa_models.backends import Tensor, ops
from qa_models.errors import InputError

_MESSAGE = re.compile(r"Refused: (?P<name>\w+) (?P<row>\d+) (?P<reason>[^\]\n]*\.)")


def refuse_outside(
    values: Tensor, low: int, high: int, name: str, unit: str, result: Tensor | None = None
) -> Tensor:
    """Returns `result` or else `values`, but fails the call if a value is out of range."""
    bad = (values < low) | (values > high)
    row = ops.argmax(ops.pad(ops.cast(bad, ops.int32), [[0, 1]]))
    allowed = f"from {low:,} to {high:,}" if low else f"at most {high:,}"
    return ops.check(
        ~ops.reduce_any(bad),
        f"Refused: {name} {{}} has {{}} {unit}, and {allowed} are allowed.",
        (row, ops.pad(values, [[0, 1]])[row]),
        values if result is None else result,
    )


@contextlib.contextmanager
def as_input_errors(first_row: int = 0) -> Iterator[None]:
    """Turns a refusal into a one-line `InputError`, counting rows from `first_row`."""
    try:
        yield
    except ops.CheckError as error:
        if not (found := _MESSAGE.search(error.message)):
            raise
        row = first_row + int(found["row"])
        raise InputError.in_row(found["name"], row, found["reason"]) from None
