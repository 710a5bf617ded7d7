"""Writes raised text so that it neither joins the number before it nor falls away from it."""

import re

_SUPERSCRIPTS = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_EXPONENT = re.compile(r"[-+−–]?\d{1,3}")
_BASE = re.compile(r"(?:[\d)]|(?<![^\W\d])[^\W\d]{1,2})$")  # A number, or a unit such as cm.
_SUFFIX = re.compile(r"(?i)st|nd|rd|th|e|er|re|o|a|tm|[®™©°*†‡]+")


def superscript(before: str, raised: str, is_link: bool = False) -> str:
    """An exponent as in 10⁶ or 2^n, an ordinal's ending as it is, and a note's mark as " [3]"."""
    raised = raised.strip()
    if not raised or (_SUFFIX.fullmatch(raised) and not is_link):
        return raised
    if is_link or (before[-1:].strip() and not _BASE.search(before[-3:])):
        return f" [{raised.strip('[]')}]"
    if _EXPONENT.fullmatch(raised):
        return raised.translate(_SUPERSCRIPTS)
    return f"^{raised}" if raised.isalnum() else f"^({raised})"
