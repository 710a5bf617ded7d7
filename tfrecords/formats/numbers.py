"""Finds a number in a text by its value, however the text spells it."""

import re
from collections.abc import Iterator

_NUMBER = re.compile(
    r"""(?<![\w.,])(?P<bracket>\((?=[$€£¥]?[\d.,]+%?\)))?(?P<sign>[-−–]?[$€£¥]?[-−]?)
    (?P<digits>(?:\d{1,9}\ )?\d{1,9}/\d{1,9}|\d{1,20}(?:[.,]\d{1,20}){0,6})(?!\d)
    (?P<unit>[\ \xa0]?[%€£]|\$)?(?(bracket)\))""",
    re.VERBOSE,
)


def find(value: float, text: str, is_formatted: bool) -> str | None:
    """The first spelling of `value`. A formatted one has its unit, and may have been rounded."""
    rounded = None
    for match in _NUMBER.finditer(text):
        is_negative = bool(set(match["sign"]) & set("-−–") or (match["bracket"] and value < 0))
        scale = (-1 if is_negative else 1) * (0.01 if is_formatted and "%" in match[0] else 1)
        spelt = match[0] if is_formatted or is_negative else match["digits"]
        spelt = spelt[1:-1] if spelt[0] == "(" and value >= 0 else spelt
        for number, step in _readings(match["digits"]):
            gap = abs(value / scale - number)
            if gap <= 1e-12 * number:
                return spelt
            if is_formatted and gap <= step / 2 + 1e-9:
                rounded = rounded or spelt
    return rounded


def _readings(digits: str) -> Iterator[tuple[float, float]]:
    """What they may mean, with the worth of the last one: "1,250" has two meanings."""
    if "/" in digits:
        *whole, above, below = map(int, re.split("[ /]", digits))
        yield from [(sum(whole) + above / below, 1e-6)] if below else []
        return
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"\d+(?:[{group}]\d{{2,3}})*(?<![{group}]\d\d)(?:[{point}]\d+)?", digits):
            plain = digits.replace(group, "").replace(point, ".")
            yield float(plain), 10.0 ** -len(plain.partition(".")[2])
