import os

import pytest

from qa_models import Document, Index, InputError
from qa_models.retrieval.path_filter import PathFilter, compute_relative_paths, parse_include
from tests.retrieval.index_helpers import record_reads, search_files, write_files

PATHS = [
    "hr.md",
    "leave.md",
    "hr/leave.md",
    "hr/pay/2026.pdf",
    "hr-private/pay.md",
    "it/hr/accounts.txt",
    "it/site.md/key.txt",
]


@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("hr/**", ["hr/leave.md", "hr/pay/2026.pdf"]),
        ("hr", ["hr/leave.md", "hr/pay/2026.pdf"]),
        ("hr/", ["hr/leave.md", "hr/pay/2026.pdf"]),
        ("./hr//**", ["hr/leave.md", "hr/pay/2026.pdf"]),
        ("handbook/hr/**", ["hr/leave.md", "hr/pay/2026.pdf"]),
        ("hr/*", ["hr/leave.md"]),
        ("hr/*/", ["hr/pay/2026.pdf"]),
        ("hr/**/*.md", ["hr/leave.md"]),
        ("hr*", ["hr.md"]),
        ("hr*/**", ["hr/leave.md", "hr/pay/2026.pdf", "hr-private/pay.md"]),
        ("**/hr/**", ["hr/leave.md", "hr/pay/2026.pdf", "it/hr/accounts.txt"]),
        ("*.md", ["hr.md", "leave.md", "hr/leave.md", "hr-private/pay.md"]),
        ("./*.md", ["hr.md", "leave.md"]),
        ("*/*.md", ["hr/leave.md", "hr-private/pay.md"]),
        ("leave.md", ["leave.md", "hr/leave.md"]),
        ("./leave.md", ["leave.md"]),
        ("handbook/leave.md", ["leave.md"]),
        ("202?.[op]df", ["hr/pay/2026.pdf"]),
        ("[^h]*/**", ["it/hr/accounts.txt", "it/site.md/key.txt"]),
        ("**", PATHS),
        ("handbook", PATHS),
        ("hand*/**", []),
        ("leave.md/**", []),
        ("HR/**", []),
        ("/hr/**", []),
        ("hr/../it/**", []),
        ("pay", []),
    ],
)
def test_glob_matches_exactly_these_paths(pattern, expected):
    path_filter = PathFilter([pattern])
    assert [path for path in PATHS if path_filter.matches(f"handbook/{path}", path)] == expected


@pytest.mark.parametrize(
    "pattern, path",
    [("[draft]/plan [1].md", "[draft]/plan [1].md"), ("caf\xe9/*", "cafe\u0301/menu.md")],
)
def test_glob_matches_literal_brackets_and_decomposed_accents(pattern, path):
    assert PathFilter([pattern]).matches(path, path)


def test_repeated_wildcards_do_not_backtrack():
    path = "/".join(["a" * 50] * 50)
    assert not PathFilter(["**/" * 300 + "b", "*a" * 40 + "b"]).matches(path, path)


@pytest.mark.parametrize(
    "include, error",
    [
        ([], InputError),
        ("", InputError),
        (["**", "!hr/**"], InputError),
        (["a"] * 101, InputError),
        ("a" * 1001, InputError),
        (None, TypeError),
        ([1], TypeError),
        ({"hr": True}, TypeError),
    ],
)
def test_invalid_include_is_rejected(include, error):
    with pytest.raises(error, match="include"):
        parse_include(include)


@pytest.mark.parametrize(
    "paths, roots, expected",
    [
        (["book/hr/a.md"], ["./book/"], ["hr/a.md"]),
        (["hr/a.md"], ["."], ["hr/a.md"]),
        (["book/hr/a.md", "/x/terms.pdf"], ["book", "/x/terms.pdf"], ["hr/a.md", "terms.pdf"]),
        (["/srv/hr/a.md"], ["/srv/hr", "/srv/it"], ["hr/a.md"]),
        (["book/hr/a.md"], ["book/hr", "book"], ["hr/a.md"]),
        (["book/hr/a.md", "book/it/a.md", ""], [], ["hr/a.md", "it/a.md", ""]),
        (["hr/a.md", "it/a.md"], ["hr/a.md", "it/a.md"], ["hr/a.md", "it/a.md"]),
        (["gs://bucket/book/hr/a.md"], ["gs://bucket/book"], ["hr/a.md"]),
        ([], [], []),
    ],
)
def test_relative_paths_share_one_base_directory(paths, roots, expected):
    assert compute_relative_paths(paths, roots) == expected


def test_glob_for_one_root_does_not_match_a_subdirectory_of_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files({"public/a.md": "Released.", "private/public/b.md": "Embargoed."})
    index = Index.build("private", "index")
    assert index.restrict("public/**").files == ["private/public/b.md"]
    reads = record_reads(monkeypatch)
    Index.build(["public", "private"], "index")
    assert index.restrict("public/**").files == ["public/a.md"] and reads == ["a.md"]


def test_view_follows_updates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files({"book/hr/leave.md": "Leave.", "book/board/merger.md": "Merger."})
    view = Index.build("book", "index").restrict("hr/**")
    write_files({"book/hr/pay.md": "Pay.", "book/board/pay.md": "Bonus."})
    Index.build("book", "index")
    assert view.files == ["book/hr/leave.md", "book/hr/pay.md"]
    for path in view.files:
        os.remove(path)
    Index.build("book", "index")
    assert view.files == [] and search_files(view, "merger", "**") == []


def test_view_hides_other_documents_from_results_sections_and_errors():
    texts = {"board/merger.md": "Merger plan.", "hr/leave.md": "Leave plan.", "it/vpn.md": "VPN."}
    index = Index.in_memory(Document(path, text) for path, text in texts.items())
    assert sorted(search_files(index, "plan", ["hr/**", "it"])) == ["hr/leave.md", "it/vpn.md"]
    view = index.restrict("hr/**")
    assert search_files(view, "merger") == view.restrict("**").files == ["hr/leave.md"]
    assert view.read_section(0, 0).text == "Leave plan."
    for document in ("board/merger.md", "hr/../board/merger.md", "missing.md", 1, -1):
        with pytest.raises(InputError) as caught:
            view.read_section(document, 0)
        assert str(caught.value) == f"The index has no document {document!r}."
    for pattern in ("board/**", "missing/**"):
        with pytest.raises(InputError) as caught:
            view.restrict(pattern)
        assert str(caught.value) == (
            f"include=[{pattern!r}] matches no document. Paths are like 'hr/leave.md'."
        )


def test_include_on_strings_reports_that_they_have_no_paths():
    with pytest.raises(InputError, match="have no paths"):
        Index.in_memory(["Text."]).restrict("*.md")
