from concurrent.futures import ThreadPoolExecutor

import pytest

from qa_models import read_documents
from tests.documents.samples import pdf

SMALL, USUAL, LARGE = b"/F 8 Tf 4 Ts", b"/F 12 Tf 0 Ts", b"/F 20 Tf"


def test_pages_are_counted_and_textless_ones_named(document_of, caplog):
    document = document_of("a.pdf", pdf(["The café is guaranteed for", "ten"], [], ["years."]))
    assert document.text == "The café is guaranteed for\nten\nyears."
    assert [block.page for block in document.blocks] == [1, 3]
    assert "a.pdf: these pages are blank or scanned: 2" in caplog.text


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("guar-", "anteed.", "guaranteed."),
        ("GOVERN-", "MENT", "GOVERNMENT"),
        ("pre-", "and post-war", "pre- and post-war"),
        ("5-", "10 mg", "5-10 mg"),
        ("twenty-", "five", "twenty-five"),
        ("e-", "mailed", "e-mailed"),
        ("Lloyd-", "Jones", "Lloyd-Jones"),
        ("help-", "desk@example.com", "help-desk@example.com"),
        ("re-sign, or re-", "sign", "re-sign, or re-sign"),
    ],
)
def test_a_hyphen_goes_only_from_a_broken_word(first, second, joined, text_of):
    assert text_of("a.pdf", pdf([f"It says {first}", second])) == f"It says {joined}"


@pytest.mark.parametrize(("before", "read"), [("$500", "$500¹²"), ("monthly.", "monthly. [12]")])
def test_a_raised_mark_does_not_join_what_is_before_it(before, read, text_of):
    lines = [f"Pay {before}", SMALL, b"(12) Tj", USUAL, b"( Then go.) Tj"]
    assert text_of("a.pdf", pdf(lines)) == f"Pay {read} Then go."


def test_running_lines_go_and_what_only_resembles_them_stays(text_of):
    def page(number):
        body = [f"Invoice {7001 + number}", f"Total: ${number * number}0"]
        return ["Acme Limited", *body, b"0 -500 Td", f"Page {number} of 4"]

    text = text_of("a.pdf", pdf(*map(page, range(1, 5))))
    assert (text.count("Acme"), text.count("Invoice"), text.count("Total")) == (1, 4, 4)
    assert "Page" not in text


def test_large_type_is_a_heading_and_wide_gaps_a_table(document_of):
    rows = [f"[({a}) -5000 ({b})] TJ T*".encode() for a, b in (("Part", "Price"), ("Lid", "$4"))]
    prose = "These are the prices of all the parts that we sell."
    document = document_of("a.pdf", pdf([LARGE, "Parts", USUAL, b"T*", prose, b"T* T*", *rows]))
    assert document.text == f"Parts\n\n{prose}\n\nPart | Price\nLid | $4"
    assert {block.section for block in document.blocks} == {("Parts",)}


def test_threads_may_read_at_once(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(*([f"{word} is here."] * 9 for word in ("A", "B", "C"))))
    with ThreadPoolExecutor(8) as threads:
        documents = {document for [document] in threads.map(read_documents, [tmp_path] * 200)}
    assert len(documents) == 1
