"""The one class of error for which a user, and not a bug, is the cause."""

from collections.abc import Callable
from typing import Self


class InputError(ValueError):
    """An argument, a setting or a file that cannot be used. The message names the cause.

    Attributes:
        row: If the fault is in one item of a list, that item's index.
    """

    row: int | None = None
    _subject = _reason = ""

    @classmethod
    def in_row(cls, subject: str, row: int, reason: str, label: str | None = None) -> Self:
        """Gives "The `subject` at index `row` `reason`", with any `label` for the index."""
        label = f"at index {row}" if label is None else label
        error = cls(" ".join(filter(None, ["The", subject, label, reason])))
        error.row, error._subject, error._reason = row, subject, reason
        return error

    def relabel(self, label: Callable[[int], str]) -> Self:
        """The same fault for a user who never saw the list, with `label(row)` for the index."""
        if self.row is None:
            return self
        return self.in_row(self._subject, self.row, self._reason, label(self.row))
