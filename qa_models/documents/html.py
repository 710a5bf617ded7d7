"""The parts of a page that a browser shows as its content."""

import collections
import itertools
import re
from collections.abc import Iterator

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from qa_models.documents.document import Kind, Part
from qa_models.documents.hidden import hidden_names, is_unseen, names
from qa_models.documents.raised import superscript
from qa_models.documents.tables import Cell, table
from qa_models.errors import InputError

_BLOCK_TAGS = """address article aside blockquote body caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section
    summary table tbody td tfoot th thead title tr ul"""
BLOCKS = frozenset(_BLOCK_TAGS.split())
_LEVELS = {"title": 1, **{f"h{level}": level for level in range(1, 7)}}
_DECLARATION = re.compile(
    rb"""(?is)<!--.*?(?:-->|$)|<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=[\s"']*+([\w:.-]+)"""
)
_DECLARED_WITHIN = 16_384
_NESTING = re.compile(r"(?i)<(/?)(?:div|[uod]l|section|article|blockquote|center|table)\b")
_DEEPEST = 20_000  # The Standard's rules take time in proportion to the depth, for each tag.
_MENU = re.compile(r"(?i)nav|menu|breadcrumb|sidebar|\btoc")
_SPACE = re.compile(r"\s+")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LONGEST_CELL = 2000  # A table with a longer one only lays the page out.
_FEWEST_LINKS, _LINKED_SHARE = 3, 0.8  # Of a menu or a table of contents.


def declared_encoding(data: bytes) -> str | None:
    """The codec that a page names, by the Encoding Standard: "iso-8859-1" is Windows-1252."""
    labels = filter(None, _DECLARATION.findall(data[:_DECLARED_WITHIN]))
    found = webencodings.lookup(next(labels, b"").decode())
    return (
        found.codec_info.name if found and not found.name.startswith(("utf", "x-", "re")) else None
    )


def read_html(page: str) -> list[Part]:
    """Parses by the HTML Standard. Nothing is run or fetched."""
    depths = itertools.accumulate(-1 if slash else 1 for slash in _NESTING.findall(page))
    if max(depths, default=0) > _DEEPEST:
        raise InputError(f"its blocks nest over {_DEEPEST:,} deep")
    tree = LexborHTMLParser(page)
    walker = _Walker(hidden_names(tree))
    pending = [walker.visit(tree.root)] if tree.root else []  # Tags nest too deep for recursion.
    while pending:
        if (child := next(pending[-1], None)) is None:
            pending.pop()
        elif child.is_text_node:
            walker.write(child.text_content or "")
        elif child.is_element_node:
            pending.append(walker.visit(child))
    return walker.parts


class _Walker:
    """Gathers text until a block begins or ends, and then makes a part of it.

    Each method that takes `inside` yields those children, with its element's effects around them.
    """

    def __init__(self, hidden: set[str]) -> None:
        self.parts: list[Part] = []
        self._hidden = hidden
        self._words: list[str] = []
        self._kind: Kind = "paragraph"
        self._level = 0
        self._marker = ""  # The bullet or number of an item whose text is yet to come.
        self._lead = "\n\n"  # Of the next item.
        self._numbers: list[int | None] = []  # The next in each open list.
        self._tables: list[list[list[Cell]]] = []
        self._last_structure = -1  # The last part that could not stand in a cell.
        self._counts: collections.Counter[str] = collections.Counter()

    def write(self, text: str) -> None:
        self._counts["characters"] += len(text.strip())
        self._words.append(text if self._kind == "code" else _SPACE.sub(" ", text))

    def visit(self, node: LexborNode) -> Iterator[LexborNode]:
        tag, attributes = node.tag or "", {k: v or "" for k, v in node.attributes.items()}
        inside = node.iter(include_text=True)
        if is_unseen(tag, attributes, self._hidden):
            self._words.append(" " * (tag in BLOCKS))
        elif tag in BLOCKS:
            self._flush()
            first, before = len(self.parts), self._counts.copy()
            yield from self._block(tag, attributes, inside)
            self._flush()
            self._mark_menu(first, before, bool(_MENU.search(" ".join(names(attributes)))))
        elif tag == "a" and "href" in attributes:
            yield from self._link(attributes["href"], inside)
        elif tag in ("sup", "sub"):
            yield from self._script(tag, inside)
        else:
            gap = "\n" if tag == "br" else " " * (tag in ("button", "option"))
            self._words.append(gap)
            yield from inside

    def _block(
        self, tag: str, attributes: dict[str, str], inside: Iterator[LexborNode]
    ) -> Iterator[LexborNode]:
        first, style = len(self.parts), (self._kind, self._level)
        if tag in _LEVELS and not (tag == "title" and (first or self._counts["characters"])):
            self._kind, self._level = "heading", _LEVELS[tag]
        elif tag == "pre":
            self._kind = "code"
        elif tag in ("ul", "ol"):
            self._lead = self._lead if self._numbers else "\n\n"
            self._numbers.append(_number(attributes.get("start")) if tag == "ol" else None)
        elif tag == "li":
            self._marker = "- "
            if self._numbers and (number := self._numbers[-1]) is not None:
                self._marker, self._numbers[-1] = f"{number}. ", number + 1
        elif tag == "table":
            self._tables.append([])
        elif tag == "tr" and self._tables:
            self._tables[-1].append([])
        yield from inside
        self._flush()
        self._kind, self._level = style
        if tag in ("ul", "ol"):
            self._numbers.pop()
        elif tag == "li":
            self._marker = ""
        elif tag == "caption" and self._tables:
            self._tables[-1].append([self._cell(first, {})])
        elif tag in ("td", "th") and self._tables and self._tables[-1]:
            self._tables[-1][-1].append(self._cell(first, attributes))
        elif tag == "table":
            rows = self._tables.pop()
            if self._last_structure < first and any(len(row) > 1 for row in rows):
                self.parts[first:] = table(rows)
            self._last_structure = max(self._last_structure, len(self.parts) - 1)

    def _cell(self, first: int, attributes: dict[str, str]) -> Cell:
        own = self.parts[first:] if self._last_structure < first else []
        text = " ".join(" ".join(part.text for part in own).split())
        if len(text) > _LONGEST_CELL:
            self._last_structure = first
        return Cell(text, _number(attributes.get("colspan")), _number(attributes.get("rowspan")))

    def _link(self, address: str, inside: Iterator[LexborNode]) -> Iterator[LexborNode]:
        words, before = len(self._words), self._counts["characters"]
        yield from inside
        size = self._counts["characters"] - before
        if size == 1 and "".join(self._words[words:]).strip() in "¶#§↑↩":
            del self._words[words:]
        elif self._kind != "heading":
            for kind in ["all", "inward"][: 1 + address.startswith("#")]:
                self._counts.update({kind: size, f"{kind} links": 1})

    def _script(self, tag: str, inside: Iterator[LexborNode]) -> Iterator[LexborNode]:
        words, first, links = len(self._words), len(self.parts), self._counts["all links"]
        before = "".join(self._words[-4:])
        yield from inside
        if first == len(self.parts):
            text = "".join(self._words[words:])
            if tag == "sup":
                text = superscript(before, text, self._counts["all links"] > links) + (
                    " " * text.endswith(" ")
                )
            elif before[-1:].isdigit():
                text = text.translate(_SUBSCRIPTS)
            self._words[words:] = [text]

    def _mark_menu(self, first: int, before: collections.Counter[str], is_named: bool) -> None:
        """A block of little but links is no content, if they stay in the page or it says so."""
        kind, now = "all" if is_named else "inward", self._counts
        if now[f"{kind} links"] - before[f"{kind} links"] >= _FEWEST_LINKS and (
            now[kind] - before[kind] >= _LINKED_SHARE * (now["characters"] - before["characters"])
        ):
            self.parts[first:] = [
                part if part.kind == "contents" else part._replace(kind="contents")
                for part in self.parts[first:]
            ]
            self._counts = before.copy()  # So that the block around it is judged by the rest.

    def _flush(self) -> None:
        text, self._words = "".join(self._words), []
        if self._kind != "code":
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        if not (text := text.strip()):
            return
        part = Part(text, self._kind, self._level)
        if self._kind == "heading":
            part = part._replace(text=" ".join(text.split()))
            if self.parts[-1:] == [part]:  # A page's title, and the same again.
                return
            self._last_structure = len(self.parts)
        elif self._marker:
            goes_on = self.parts and self.parts[-1].kind == "list"
            part = Part(self._marker + text, "list", lead=self._lead if goes_on else "\n\n")
            self._lead = "\n"
        self._marker = ""
        self.parts.append(part)


def _number(value: str | None) -> int:
    return int(value) if value and value.isdecimal() and len(value) < 10 else 1
