"""The lines of a PDF's text layer, with where each stands and how large it is."""

import ctypes
import re
import threading
from collections.abc import Iterator
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from qa_models.documents.raised import superscript
from qa_models.errors import InputError

HYPHEN = "\x02"  # PDFium's mark for a hyphen at a line's end, whether or not it is a real one.
_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.
_CHUNK = re.compile(rf"(?P<digit>[-−]?\d)|[^\s\d{HYPHEN}]+?(?=[-−]?\d|[\s{HYPHEN}]|$)|{HYPHEN}")
# In heights of a line.
_COLUMN_GAP, _TOUCH, _RAISE, _SAME_LINE = 1.2, 0.15, 0.15, 0.6


class Line(NamedTuple):
    """`cells` are its stretches between wide gaps. `baseline` counts upwards, in points."""

    cells: list[str]
    baseline: float
    size: float

    @property
    def text(self) -> str:
        return " ".join(self.cells)


class Bookmark(NamedTuple):
    """An entry of the outline. `page` counts from 0."""

    title: str
    level: int
    page: int


class _Glyph(NamedTuple):
    left: float
    right: float
    baseline: float
    size: float


def read_lines(data: bytes) -> tuple[list[list[Line]], list[Bookmark]]:
    """Each page's lines, in the order in which they are drawn, and the outline."""
    try:
        with _PDFIUM, pypdfium2.PdfDocument(data) as document:
            pages = []
            for page in document:
                pages.append(list(_lines(page.get_textpage())))
                page.close()
            outline = [
                Bookmark(mark.get_title(), mark.level + 1, number)
                for mark in document.get_toc()
                if (place := mark.get_dest()) and (number := place.get_index()) is not None
            ]
    except pypdfium2.PdfiumError as error:
        raise InputError(f"it cannot be read as a PDF ({error})") from error
    return pages, outline


def _lines(page: pypdfium2.PdfTextPage) -> Iterator[Line]:
    # PDFium's own strings leave characters out, and so lose step with their places.
    points = (raw.FPDFText_GetUnicode(page.raw, index) for index in range(page.count_chars()))
    text = "".join(chr(point) if 0 < point < 0x110000 else "\ufffd" for point in points)
    cells, raised, end = [""], "", 0
    glyphs: list[_Glyph] = []  # The last of each chunk that stands on the line.
    for chunk in _CHUNK.finditer(text):
        between, end = text[end : chunk.start()], chunk.end()
        first = _glyph(page, chunk.start())
        last = _glyph(page, end - 1) if len(chunk[0]) > 1 else first
        if glyphs:
            size = glyphs[-1].size or 1
            gap = (first.left - glyphs[-1].right) / size
            rise = (first.baseline - glyphs[-1].baseline) / size
            # A raised digit may be a glyph of its own on the same baseline, so its ink is measured.
            touches = chunk["digit"] and abs(gap) < _TOUCH and abs(rise) < _SAME_LINE
            if touches and page.get_charbox(end - 1)[1] - glyphs[-1].baseline > _RAISE * size:
                raised += chunk[0]
                glyphs[-1] = glyphs[-1]._replace(right=last.right)
                continue
            cells[-1] += superscript(cells[-1], raised)
            is_broken = "\n" in between and (abs(rise) > _SAME_LINE or gap < -1)
            if is_broken or cells[-1].endswith(HYPHEN):
                yield _line(cells, glyphs)
                cells, glyphs = [""], []
            elif between and gap > _COLUMN_GAP:
                cells.append("")
            elif between.strip("\r\n") or (between and gap > _TOUCH):
                cells[-1] += " "
        cells[-1], raised = cells[-1] + chunk[0], ""
        glyphs.append(last)
    if glyphs:
        yield _line([*cells[:-1], cells[-1] + superscript(cells[-1], raised)], glyphs)


def _glyph(page: pypdfium2.PdfTextPage, index: int) -> _Glyph:
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetLooseCharBox(page.raw, index, box)
    raw.FPDFText_GetCharOrigin(page.raw, index, x, y)
    return _Glyph(box.left, box.right, y.value, box.top - box.bottom)


def _line(cells: list[str], glyphs: list[_Glyph]) -> Line:
    usual = sorted(glyphs, key=lambda glyph: glyph.size)[len(glyphs) // 2]
    # PDFium gives an emoji as two halves.
    whole = [cell.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for cell in cells]
    return Line(whole, usual.baseline, usual.size)
