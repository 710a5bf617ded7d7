"""Finds an answer in its context when the offset is missing or has drifted."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tfrecords.example import Span

# Characters that a word processor, or Haystack's annotation tool, swaps for one another.
_LOOKALIKES = {
    character: f"[{re.escape(group)}]"
    for group in ("'‘’ʼ", '"“”„', "-‐‑‒–—−", "<‹", ">›")
    for character in group
}
# Two characters of one word, or a position beside the point or comma of one number.
_INSIDE_WORD = re.compile(
    r"(?<=[^\W_])(?=[^\W_]|[\u0300-\u036f])|(?<=[\u0300-\u036f])(?=[^\W_])"
    r"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"
)


class Match(NamedTuple):
    """Where an answer was found, and among how many equally good `occurrences`."""

    span: Span
    whole_word: bool
    occurrences: int


def locate(context: str, text: str, near: int | None = None) -> Match | None:
    """The occurrence of `text` nearest to `near` or, without one, the first that is whole words.

    Where the exact text does not do, one that differs only in case, spacing, the style of quotes
    and dashes, or the encoding of accents is taken. The span always has the context's spelling.
    """
    text = text.strip()
    spans = list(_exact(context, text))
    if near is not None:
        spans += [span for span in _loose(context, text) if not spans or span.start == near]
        if not spans:
            return None
        best = min(spans, key=lambda span: (abs(span.start - near), not _whole(context, span)))
        return Match(best, _whole(context, best), 1)
    whole = [span for span in spans if _whole(context, span)]
    if not whole:
        loose = list(_loose(context, text))
        whole = [span for span in loose if _whole(context, span)]
        spans = spans or loose
    candidates = whole or spans
    return Match(candidates[0], bool(whole), len(candidates)) if candidates else None


def _exact(context: str, text: str) -> Iterator[Span]:
    start = context.find(text)
    while start >= 0:
        yield Span(text, start)
        start = context.find(text, start + 1)


def _loose(context: str, text: str) -> Iterator[Span]:
    spellings = dict.fromkeys(
        [text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
    )
    if unescaped := re.sub(r"\\n", " ", text).strip():  # Label Studio writes a line break so.
        spellings[unescaped] = None
    # Early versions of Haystack's annotation tool drop each "<" from an answer.
    pattern = "|".join(
        r"[\s<]+".join(
            "<?".join(_LOOKALIKES.get(character) or re.escape(character) for character in word)
            for word in spelling.split()
        )
        for spelling in spellings
    )
    for found in re.finditer(pattern, context, re.IGNORECASE):
        yield Span(found.group(), found.start())


def _whole(context: str, span: Span) -> bool:
    return not (_INSIDE_WORD.match(context, span.start) or _INSIDE_WORD.match(context, span.end))
