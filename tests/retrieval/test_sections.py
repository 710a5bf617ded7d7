import io
import itertools
import random

import pytest

from qa_models import Document, Index, InputError
from qa_models.documents.document import Part, assemble
from qa_models.documents.reading import parse_document
from qa_models.retrieval import sections
from qa_models.retrieval.search_result import TextBlock
from tests.documents.samples import pdf

MARKDOWN = """Preface.

# Leave

Overview.

## Sick

Call in.

### Notes

First note.

### Notes

Second note.

## Annual

| Years | Days |
|---|---|
| 1 | 25 |

# Pay

Monthly.
"""


@pytest.mark.parametrize(
    "target, title, first_text, last_text",
    [
        ("Preface", None, "Preface", "Preface."),
        ("Overview", "Leave", "Leave", "25"),
        ("Sick", "Leave > Sick", "Sick", "Second note."),
        ("First note", "Leave > Sick > Notes", "Notes\n\nFirst", "First note."),
        ("Notes\n\nSecond", "Leave > Sick > Notes", "Notes\n\nSecond", "Second note."),
        ("Second note", "Leave > Sick > Notes", "Notes\n\nSecond", "Second note."),
        ("25", "Leave > Annual", "Annual", "25"),
        ("\nPay", "Pay", "Pay", "Monthly."),
    ],
)
def test_section_spans_its_heading_and_subsections(target, title, first_text, last_text):
    document = parse_document(io.BytesIO(MARKDOWN.encode()), "leave.md")
    text = document.text
    start, end = text.index(first_text), text.index(last_text) + len(last_text)
    section = Index.in_memory([document]).read_section("leave.md", text.index(target))
    blocks = tuple(
        TextBlock(block.start - start, block.end - start, block.kind)
        for block in document.blocks
        if start <= block.start < end
    )
    fields = text[start:end], "leave.md", None, title, start, end, False, blocks
    assert section == sections.Section(*fields)


def test_section_across_pages_has_its_first_page():
    parts = [
        Part("Safety", "heading", 1, page=1),
        Part("Unplug it.", page=1),
        Part("Care", "heading", 1, page=2),
        Part("Rinse it.", page=2),
        Part("Dry it.", page=3),
    ]
    document = Document("manual.pdf", *assemble(parts))
    section = Index.in_memory([document]).read_section(0, document.text.index("Dry"))
    assert (section.page, section.text) == (2, "Care\n\nRinse it.\n\nDry it.")


def test_pdf_without_headings_is_one_section():
    data = pdf(["Unplug the kettle before you clean it."], ["Descale it every three months."])
    document = parse_document(io.BytesIO(data), "manual.pdf")
    section = Index.in_memory([document]).read_section(0, document.text.index("Descale"))
    assert (section.page, section.section, section.text) == (1, None, document.text)


@pytest.mark.parametrize("separator", [" ", "\n\n"])
def test_long_text_without_headings_is_truncated_around_the_offset(separator):
    text = separator.join(f"This is sentence {number} of the text." for number in range(1500))
    index = Index.in_memory([text])
    for offset in (0, len(text) // 2, len(text) - 1):
        section = index.read_section(0, offset)
        assert section.is_truncated and section.file is None
        assert section.start <= offset < section.end
        assert section.text == text[section.start : section.end]
        assert 0.8 < len(section.text) / sections.MAX_CHARACTERS < 2.3


def generate_parts(generator):
    """Yields blocks whose lists and tables span passages, and whose headings repeat."""
    numbers = itertools.count()

    def generate_text(max_word_count):
        return " ".join(f"w{next(numbers)}" for _ in range(generator.randint(1, max_word_count)))

    for _ in range(12):
        kind = generator.choice(["heading", "heading", "paragraph", "list", "table"])
        if kind == "heading":
            yield Part(generator.choice(["Notes", "Rules"]), "heading", generator.randint(1, 3))
        elif kind == "paragraph":
            yield Part(generate_text(400) + ".")
        elif kind == "list":
            yield Part(generate_text(80) + ":")
            yield from (Part("- " + generate_text(40), "list", lead="\n") for _ in range(15))
        else:
            yield Part(generate_text(10) + ":")
            yield Part(generate_text(5), "header")
            yield from (Part(generate_text(30), "row", lead="\n") for _ in range(20))


@pytest.mark.parametrize("seed", range(8))
def test_section_equals_the_documents_text_between_headings(seed, monkeypatch):
    monkeypatch.setattr(sections, "MAX_CHARACTERS", 1 << 30)
    generator = random.Random(seed)
    text, blocks = assemble(generate_parts(generator))
    index = Index.in_memory(["Another document.", Document("random.md", text, blocks)])
    headings = [block for block in blocks if block.kind == "heading"]
    for block in headings + generator.choices(blocks, k=10):
        offset = generator.randrange(block.start, block.end)
        own_starts = (h.start for h in headings if h.start <= offset)
        later_starts = (
            heading.start
            for heading in headings
            if heading.start > offset
            and (not block.section or len(heading.section) <= len(block.section))
        )
        expected = text[max(own_starts, default=0) : min(later_starts, default=len(text))].rstrip()
        section = index.read_section(1, offset)
        assert section.text == text[section.start : section.end] == expected


@pytest.mark.parametrize(
    "document, offset, error, message",
    [
        (0, -1, InputError, "non-negative"),
        (0, 1.0, InputError, "non-negative"),
        (0, 5, InputError, "past the end"),
        (1, 0, InputError, "past the end"),
        (2, 0, InputError, "no document 2"),
        (True, 0, TypeError, "path or an integer"),
        (None, 0, TypeError, "path or an integer"),
    ],
)
def test_invalid_arguments_are_rejected(document, offset, error, message):
    with pytest.raises(error, match=message):
        Index.in_memory(["Text.", ""]).read_section(document, offset)
