"""The blocks of plain text, which is itself kept as it is."""

import re
from collections.abc import Iterator

from qa_models.documents.contents import mark_contents
from qa_models.documents.document import Block, Kind, Part, assemble

BULLET = r"(?:[-*+•◦▪‣–●○■\uf0a7\uf0b7]|\(?(?:\d{1,2}|[a-z])[.)])"

_GAP = re.compile(r"\n(?:[^\S\n]*+\n)++|\r(?:[ \t]*+\r)++")
_UNDERLINED = re.compile(r"(?:[-=~^*#+]{3,}\s*\n)?[^\n]*\w[^\n]*\n\s*([-=~^*#+])\1{2,}")
_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.?\s+[A-Z].*[^.,;:!]|(#+) .*")
_ITEM = re.compile(BULLET + r"\s")
_CELLS = re.compile(r"\S *+\t")
_LONGEST_TITLE = 80
_CAPITALS_LEVEL = 0


def find_blocks(text: str) -> tuple[Block, ...]:
    """Paragraphs, lists, tables with `|` or tabs, and headings that are marked in a usual way."""
    indent = len(text) - len(text.lstrip())
    _, blocks = assemble(mark_contents(list(_parts(text, indent))))
    if not indent:
        return blocks
    return tuple(b._replace(start=b.start + indent, end=b.end + indent) for b in blocks)


def _parts(text: str, start: int) -> Iterator[Part]:
    underlines: dict[str, int] = {}  # As in reStructuredText, the first kind is the outermost.
    end = start
    for limit in [*(gap.start() for gap in _GAP.finditer(text, start)), len(text)]:
        paragraph = text[end:limit].rstrip()
        if not (own := paragraph.lstrip()):
            continue
        lead, end = paragraph[: -len(own)], end + len(paragraph)
        if len(own) < 3 * _LONGEST_TITLE and (level := _level(own, underlines)) is not None:
            yield Part(own, "heading", level, lead=lead)
        elif ("|" in own or "\t" in own) and _is_table(lines := own.split("\n")):
            yield Part(lines[0], "header", lead=lead)
            yield from (Part(line, "row", lead="\n") for line in lines[1:])
        else:
            kind: Kind = "list" if _ITEM.match(own) else "paragraph"
            yield Part(own, kind, lead=lead)


def _level(paragraph: str, underlines: dict[str, int]) -> int | None:
    if "\n" in paragraph:
        found = _UNDERLINED.fullmatch(paragraph)
        return underlines.setdefault(found[1], len(underlines) + 1) if found else None
    if len(paragraph) > _LONGEST_TITLE:
        return None
    if found := _NUMBERED.fullmatch(paragraph):
        return len(found[2]) if found[2] else found[1].count(".") + 1
    is_words = paragraph.replace(" ", "").isalpha() and len(paragraph) > 3
    return _CAPITALS_LEVEL if is_words and paragraph.isupper() else None


def _is_table(lines: list[str]) -> bool:
    return len(lines) > 1 and all("|" in line or _CELLS.search(line) for line in lines)
