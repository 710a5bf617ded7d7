"""The paragraphs, headings and tables of a PDF, from where its lines stand."""

import collections
import itertools
import re
import statistics
from collections.abc import Callable, Iterator, Sequence

from qa_models.documents.document import Part
from qa_models.documents.hyphens import make_mender
from qa_models.documents.pdf_lines import HYPHEN, Bookmark, Line, read_lines
from qa_models.documents.plain import BULLET
from qa_models.documents.running_lines import without_running_lines
from qa_models.documents.tables import Cell, table
from qa_models.errors import InputError

_BREAK = re.compile(rf"{HYPHEN}\n|(?<=\w)-\n(?=\w)")  # PDFium marks none after a digit.
_LABEL = re.compile(rf"{BULLET}|[\d.]+\.\d*")
_NUMBERING = re.compile(r"(?i)^(?:chapter|appendix|section)?\W*(?:[A-Z]?[\d.]+|[A-Z]\b)?|\W+")
_HEADING_SIZE, _PARAGRAPH_GAP = 1.17, 1.25  # Against the usual size and spacing of lines.
_LONGEST_HEADING = 120


def read_pdf(data: bytes, warn: Callable[[str], None]) -> list[Part]:
    """Headings are the outline's if there is one, and else the lines in larger type."""
    pages, outline = read_lines(data)
    blank = [str(number) for number, lines in enumerate(pages, 1) if not lines]
    if len(blank) == len(pages):
        raise InputError("it has no text. If it is a scan, run it through OCR first")
    if blank:
        warn(f"these pages are blank or scanned: {', '.join(blank)}")
    pages = without_running_lines(pages)
    lines = [line for page in pages for line in page]
    size = statistics.median(line.size for line in lines for _ in range(len(line.text) // 20 + 1))
    steps = [a.baseline - b.baseline for a, b in itertools.pairwise(lines)]
    spacing = statistics.mode([round(s) for s in steps if size / 2 < s < 3 * size] or [size])
    marks = collections.defaultdict(list)
    for mark in outline:
        marks[mark.page].append(mark)

    parts: list[Part] = []
    for number, page in enumerate(pages):
        levels = _bookmarked(page, marks[number]) if outline else _larger(page, size)
        for level, group in _paragraphs(page, levels, _PARAGRAPH_GAP * spacing / (size or 1)):
            first, *rest = _parts(group, level, number + 1)
            runs_on = parts and _runs_on(parts[-1], first)
            parts += [first._replace(lead="\n") if runs_on else first, *rest]
    mend = make_mender(" ".join(part.text for part in parts))
    return [part._replace(text=mend(part.text)) for part in parts]


def _runs_on(last: Part, first: Part) -> bool:
    """Whether a sentence goes on in the next column or on the next page."""
    is_open = last.text[-1].isalnum() or last.text[-1] in "," + HYPHEN
    is_prose = first.kind == last.kind == "paragraph"
    return is_prose and is_open and (first.text[0].islower() or first.page != last.page)


def _bookmarked(page: Sequence[Line], marks: Sequence[Bookmark]) -> dict[int, int]:
    """The level of each line that a bookmark names, by index."""
    levels = {_NUMBERING.sub("", mark.title).lower(): mark.level for mark in marks}
    found: dict[int, int] = {}
    for index in sorted(range(len(page)), key=lambda index: -round(page[index].size)):
        for count in (1, 2) if levels else ():
            text = "".join(line.text for line in page[index : index + count])
            if level := levels.pop(_NUMBERING.sub("", text).lower() or "?", 0):
                found |= dict.fromkeys(range(index, index + count), level)
    return found


def _larger(page: Sequence[Line], size: float) -> dict[int, int]:
    """The same for lines in large type: the larger, the further out."""
    return {
        index: -round(line.size)
        for index, line in enumerate(page)
        if line.size > _HEADING_SIZE * size and re.search(r"[^\W\d]{3}", line.text)
    }


def _paragraphs(
    page: Sequence[Line], levels: dict[int, int], widest: float
) -> Iterator[tuple[int | None, list[Line]]]:
    """Runs of lines, with a heading's level. `widest` is a paragraph's spacing, in lines' sizes."""
    group: list[Line] = []
    for index, line in enumerate(page):
        if group:
            above = group[-1]
            step = (above.baseline - line.baseline) / (min(above.size, line.size) or 1)
            rows = _is_row(above), _is_row(line)
            is_near = 0 < step < widest * (3 if all(rows) else 1)
            is_like = levels.get(index) == levels.get(index - 1)
            if not (above.text.endswith(HYPHEN) or (is_near and is_like)):
                yield levels.get(index - len(group)), group
                group = []
        group.append(line)
    if group:
        yield levels.get(len(page) - len(group)), group


def _parts(lines: Sequence[Line], level: int | None, page: int) -> Iterator[Part]:
    if level is not None and len(title := _join(lines).replace("\n", " ")) <= _LONGEST_HEADING:
        yield Part(title, "heading", level, page)
        return
    prose: list[Line] = []
    for columns, run in itertools.groupby(lines, lambda line: _is_row(line) * len(line.cells)):
        rows = list(run)
        if columns and len(rows) > 1:
            cells = [row.cells for row in rows]
            if prose and len(prose[-1].text.split()) == columns:  # Names that fill their columns.
                cells.insert(0, prose.pop().text.split())
            yield from [Part(_join(prose), page=page)] if prose else []
            yield from table([list(map(Cell, row)) for row in cells], page)
            prose = []
        else:
            prose += rows
    if prose:
        text = _join(prose)
        yield Part(text, "list" if re.match(BULLET + " ", text) else "paragraph", page=page)


def _is_row(line: Line) -> bool:
    is_item = len(line.cells) == 2 and _LABEL.fullmatch(line.cells[0])
    return len(line.cells) > 1 and not is_item and not line.text.endswith(HYPHEN)


def _join(lines: Sequence[Line]) -> str:
    return _BREAK.sub(HYPHEN, "\n".join(line.text for line in lines))
