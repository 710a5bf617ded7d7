"""Files of prose in general, plain text, and text as sentences."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_models.documents import read_documents, reading, sentence_spans
from tests.documents.samples import pdf, run, word


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_kept_as_it_is(encoding, text_of):
    text = "The café – <b>€4</b>\r\n"
    assert text_of("NOTES", text.encode(encoding)) == text
    assert text_of("notes.txt.gz", gzip.compress(text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("data", "text", "guess"),
    [
        ("Renée’s".encode() + b" caf\xe9", "Renée’s café", "bytes that are not UTF-8"),
        ("„Gruß“ für Zoë".encode("cp1252"), "„Gruß“ für Zoë", "not UTF-8, and was read as Windows"),
    ],
)
def test_a_guessed_encoding_is_named(data, text, guess, text_of, caplog):
    assert text_of("a.txt", data) == text
    assert guess in caplog.text and "--encoding" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-16-le", "iso2022_jp"])
def test_a_given_encoding_is_for_the_files_that_are_not_utf_8(encoding, text_of, caplog):
    for actual in (encoding, "utf-8"):
        assert text_of("a.txt", "Цена 5".encode(actual), encoding=encoding) == "Цена 5"
    assert not caplog.records
    with pytest.raises(ValueError, match="Unknown encoding 'zip'"):
        text_of("a.txt", "a", encoding="zip")


def test_plain_text_has_blocks(blocks_of):
    text = "\r\n Care\r\n====\r\n\r\n- a\r\n- b\r\n \r\n2.1 Fees\r\n\r\nA\tB\r\n1\t2\r\n\r\n1. Go."
    kinds = ["heading", "list", "heading", "header", "row", "list"]
    texts = ["Care\r\n====", "- a\r\n- b", "2.1 Fees", "A\tB\r", "1\t2", "1. Go."]
    assert blocks_of("a.txt", text) == list(zip(kinds, texts, strict=True))


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("Contents", "", "contents"),
        ("", "1 Tea\n\n2 Coffee", "contents"),
        ("Prices", "", "paragraph"),
    ],
)
def test_contents_are_told_from_a_price_list(before, after, kind, blocks_of):
    lines = "Tea ....... 2\nCoffee .... 3\nCake ...... 5"
    assert (kind, lines) in blocks_of("a.txt", f"{before}\n\n{lines}\n\n{after}")


def test_a_size_limit_applies_before_inflating(text_of, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(reading, "MAX_MARKUP_BYTES", 1 << 19)
    with pytest.raises(ValueError, match="a.txt.gz: it has over 1 MiB"):
        text_of("a.txt.gz", gzip.compress(b"a" * (9 << 20))[:-9])  # The damage is never reached.
    with pytest.raises(ValueError, match="a.docx: it unpacks to over"):
        text_of("a.docx", word(run("a" * (1 << 20))))


BAD = {
    "scan.pdf": (pdf([]), "OCR"),
    "broken.pdf": (b"%PDF-1.4 and no more", "cannot be read as a PDF"),
    "blank.html": (b"<script>app()</script>", "has no text"),
    "empty.txt": (b"", "has no text"),
    "letter.docx": (b"PK\x03\x04\x14\x00\x06\x00x", "cannot be read as a Word file"),
    "letter.txt": (rb"{\rtf1 Dear}", "is RTF"),
    "photo.md": (b"\x89PNG\0x", "is not text"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_lone_unreadable_file_is_an_error(name, text_of):
    content, cause = BAD[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        text_of(name, content)


def test_a_folder_names_what_it_leaves_out(tmp_path, caplog):
    for name, (content, _) in BAD.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="holds no readable"):
        read_documents(tmp_path)
    caplog.clear()
    for name in ("b.txt", "a/c.md", ".git/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [document.text for document in read_documents(tmp_path)] == ["a/c.md", "b.txt"]
    assert len(caplog.records) == len(BAD)
    assert all(name in caplog.text for name in BAD)


def test_sentences():
    text = "  Care\r\n \r\nUse soap, e.g. 2.5 ml of\nit. Rinse 😀 well!  Dry it"
    sentences = [text[start:end] for start, end in sentence_spans(text)]
    assert sentences == ["Care", "Use soap, e.g. 2.5 ml of\nit.", "Rinse 😀 well!", "Dry it"]


@given(st.text('aB .?")\n', max_size=40))
def test_sentences_cover_the_text_once(text):
    covered = "".join(text[start:end] for start, end in sentence_spans(text))
    assert "".join(covered.split()) == "".join(text.split())
