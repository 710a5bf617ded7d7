"""HTML, Markdown and Word."""

import pytest

from tests.documents.samples import run, word


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<style>p {}</style><script>go()</script><!-- no -->un<b>broken</b>", "unbroken"),
        ("<p>a</html>Footer<p>b<br>c", "aFooter\n\nb\nc"),
        ("<p style='DISPLAY: none'>old</p><p role=navigation>Home</p>new", "new"),
        ("a <span style='text-decoration: line-through'>$4</span><s>$5</s>$6", "a $6"),
        ("<style>.old, #x {display:none}</style><p class='a old'>a<p id=x>b<p>c", "c"),
        ("<style>@media print {.a {display:none}}</style><p class=a>kept", "kept"),
        ("<style>.tab {display:none} .tab.on {display:block}</style><p class=tab>kept", "kept"),
        ("<body hidden><details><summary>Q</summary>A</details>", "Q\n\nA"),
        ("5 m<sup>2</sup>, 10<sup>-3</sup>, 2<sup>n</sup>, 4<sup>th</sup>", "5 m², 10⁻³, 2^n, 4th"),
        ("$500<sup><a href=#n>1</a></sup> a year<sup>2</sup>", "$500 [1] a year [2]"),
        ("H<sub>2</sub>O, 101<sub>2</sub>", "H2O, 101₂"),
        ("<ol start=3><li><p>a<li>b<ul><li>c</ul></ol><ul><li>d", "3. a\n4. b\n- c\n\n- d"),
        ("<h1>Care<a href=#care>¶</a></h1><pre>a\n  b</pre>", "Care\n\na\n  b"),
    ],
)
def test_html_gives_the_text_that_a_browser_shows(page, text, text_of):
    assert text_of("a.html", page) == text


@pytest.mark.parametrize(
    ("opening", "text", "codec"),
    [
        ("<meta charset=iso-8859-7>", "Ω", "iso-8859-7"),
        ("<!-- <meta charset=koi8-r> --><meta charset='latin1'>", "“€5”", "cp1252"),
        ('<?xml version="1.0" encoding="windows-1251"?>', "Цена", "cp1251"),
        ("<meta charset=utf-16>", "Ω", "utf-8"),
        ("<meta charset=latin1>", "Ω", "utf-16"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_names(opening, text, codec, text_of, caplog):
    assert text_of("a.html", f"{opening}<p>{text}".encode(codec)) == text
    assert not caplog.records


def test_tags_may_stay_open_or_nest_deeply(text_of):
    assert text_of("a.htm", "<p>a" * 3000).split() == ["a"] * 3000
    assert text_of("b.htm", "<div><b>a" * 3000).split() == ["a"] * 3000
    with pytest.raises(ValueError, match="c.htm: its blocks nest over 20,000 deep"):
        text_of("c.htm", "<div>a" * 500_000)


def test_a_cell_stays_under_its_column(blocks_of):
    page = """<table><caption>Fees</caption><tr><th>Plan<th>Term<th>Price
        <tr><td rowspan=2>Home<td><p>one<p>year<td>$4<tr><td><td>$5<tr><td colspan=2>All<td>$9"""
    assert blocks_of("a.html", page) == [
        ("paragraph", "Fees"),
        ("header", "Plan | Term | Price"),
        ("row", "Home | one year | $4"),
        ("row", "Home |  | $5"),
        ("row", "All |  | $9"),
    ]


def test_a_table_that_lays_a_page_out_is_not_one(blocks_of):
    page = "<table><tr><td>Logo<td><h1>Care</h1>Rinse it."
    assert [kind for kind, _ in blocks_of("a.html", page)] == ["paragraph", "heading", "paragraph"]


@pytest.mark.parametrize(
    ("attributes", "address", "kind"),
    [("", "#", "contents"), ("class=main-menu", "/", "contents"), ("", "/", "list")],
)
def test_links_are_content_unless_they_are_a_menu(attributes, address, kind, blocks_of):
    items = "".join(f"<li><a href={address}{name}>{name}</a>" for name in ("Acme", "Bolt", "Cog"))
    *links, prose = blocks_of("a.html", f"<div><ul {attributes}>{items}</ul>Hi.</div>")
    assert {kind for kind, _ in links} == {kind} and prose == ("paragraph", "Hi.")


def test_a_block_has_its_heading_path(document_of):
    document = document_of("a.md", "a\n\n# One\n\n### Two\n\nb\n\n## Three\n\nc\n\n# Four\n\nd")
    sections = [block.section for block in document.blocks if block.kind == "paragraph"]
    assert sections == [(), ("One", "Two"), ("One", "Three"), ("Four",)]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Use **warm**\n[water](http://example.org), ~~not hot~~.", "Use warm water, ."),
        ("| A | B |\n|-|-|\n| 1 | `<x>` |", "A | B\n1 | <x>"),
        ("<script> runs code.\n\nEnd", "<script> runs code.\n\nEnd"),
        ("Use <del> or <textarea>.\n\nEnd", "Use <del> or <textarea>.\n\nEnd"),
        ("<!-- opens a comment\n\nEnd", "<!-- opens a comment\n\nEnd"),
        ("<div>A Map<K> <title></div>\n\nEnd", "A Map<K> <title>\n\nEnd"),
        ("<!-- a\n\nnote -->\n<script>\n\ngo()\n</script>\n\n10<sup>6</sup><br>b", "10⁶\nb"),
        ("+++\r\ntitle = 'Pay'\r\ndraft = true\r\n+++\r\nEnd", "Pay\n\nEnd"),
        ("---\nNot front matter.\n\n---\nEnd", "Not front matter.\n\nEnd"),
    ],
)
def test_markdown_loses_its_markup_and_nothing_else(source, text, text_of):
    assert text_of("a.MD", source) == text


def test_a_deep_list_is_read_whole_or_refused(text_of):
    def nested(depth):
        return "".join(f"{'  ' * level}- item\n" for level in range(depth)) + "\nEnd"

    assert text_of("a.md", nested(30)) == "- item\n" * 30 + "\nEnd"
    with pytest.raises(ValueError, match="a.md.*nest over 49 deep"):
        text_of("a.md", nested(60))


def test_word_gives_the_text_that_stands(blocks_of):
    def row(*cells):
        return f"<w:tr>{''.join(f'<w:tc><w:p>{run(cell)}</w:p></w:tc>' for cell in cells)}</w:tr>"

    runs = [
        run("It is ", '<w:vanish w:val="0"/>'),
        run("secret ", '<w:strike w:val="0"/><w:vanish/>'),
        run("$4", "<w:dstrike/>"),
        "<w:del><w:r><w:delText>$5</w:delText></w:r></w:del>",
        f"<w:ins>{run('10')}</w:ins>",
        run("6", '<w:vertAlign w:val="superscript"/>'),
    ]
    heading = f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr>{run("Pay")}</w:p>'
    body = f"{heading}<w:p>{''.join(runs)}</w:p><w:tbl>{row('A', 'B')}{row('1', '2')}</w:tbl>"
    expected = [
        ("heading", "Pay"),
        ("paragraph", "It is 10⁶"),
        ("header", "A | B"),
        ("row", "1 | 2"),
    ]
    assert blocks_of("a.docx", word(body)) == blocks_of("unnamed", word(body)) == expected
