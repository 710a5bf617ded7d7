"""A document, its blocks, and how the parts that a format's reader finds become one."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

Kind = Literal["paragraph", "heading", "list", "header", "row", "code", "contents"]

_LONGEST_HEADING = 200
_HEADING_MARKS = re.compile(r"^[-=~^*#+_ ]{3,}$|^#+ ", re.MULTILINE)


class Block(NamedTuple):
    """A stretch of a document's text.

    Attributes:
        start: Its offset in the text.
        end: The offset just past it.
        kind: "paragraph", "heading", "list", a table's "header" or "row", "code", or "contents",
            which is never searched.
        section: The headings that it stands under, outermost first. A heading's ends with itself.
        page: Counted from 1, or None where the format has no pages.
    """

    start: int
    end: int
    kind: Kind = "paragraph"
    section: tuple[str, ...] = ()
    page: int | None = None


@dataclasses.dataclass(frozen=True)
class Document:
    """A file's text. An answer's offsets count in `text`, not in the file.

    Attributes:
        path: What an answer gives as its `file`.
        text: What a person would read in it.
        blocks: In order. If there are none, a search finds them as in a text file.
    """

    path: str
    text: str = dataclasses.field(repr=False)
    blocks: tuple[Block, ...] = dataclasses.field(default=(), repr=False)


class Part(NamedTuple):
    """A block before it has its place.

    Attributes:
        text: Its words.
        kind: As a `Block`'s.
        level: A heading's depth. It closes the sections of its own level and deeper.
        page: As a `Block`'s.
        lead: The white space before it. After a mere line end, a list goes on.
    """

    text: str
    kind: Kind = "paragraph"
    level: int = 0
    page: int | None = None
    lead: str = "\n\n"


def assemble(parts: Iterable[Part]) -> tuple[str, tuple[Block, ...]]:
    """The text of `parts`, less the first one's lead, and its blocks."""
    pieces: list[str] = []
    blocks: list[Block] = []
    levels: list[int] = []
    section: tuple[str, ...] = ()
    end = 0
    for text, kind, level, page, lead in parts:
        pieces += [lead, text] if pieces else [text]
        start = end + len(lead) * bool(blocks)
        end = start + len(text)
        if kind == "heading" and len(text) > _LONGEST_HEADING:
            kind = "paragraph"
        if kind == "heading":
            levels = [above for above in levels if above < level] + [level]
            title = " ".join(_HEADING_MARKS.sub("", text.replace("\r", "")).split())
            section = (*section[: len(levels) - 1], title)
        if kind == "list" and lead == "\n" and blocks and blocks[-1].kind == "list":
            start = blocks.pop().start
        blocks.append(Block(start, end, kind, section, page))
    return "".join(pieces), tuple(blocks)
