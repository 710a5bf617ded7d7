"""The report shows the right figures, and users' text only as text."""

import json
import shutil

import bs4
import numpy as np
import pytest

from qa_models.evaluation import breakdowns
from qa_models.evaluation.attention import SHOWN_WORDS, attention_map
from qa_models.evaluation.excerpts import Piece, excerpt
from qa_models.evaluation.report import write_report
from qa_models.inference.answer import Answer
from tfrecords import Example, Span

MARKUP = '<img src="x" onerror="document.title=1">{{ 7 * 7 }}'
CONTEXT = f"😀 red mill, old barn {MARKUP} \ud83d"
EXAMPLES = [
    Example(MARKUP, f"What is {MARKUP}?", CONTEXT, (Span("red mill", 2),)),
    Example("b", "In whose barn?", CONTEXT, (Span("barn", 16),)),
    Example("c", "Name the tower.", CONTEXT),
]


class Scripted:
    """A reader that gives set answers."""

    def __init__(self, *answers):
        self.answers = [
            [Answer(text, CONTEXT.index(text), CONTEXT.index(text) + len(text), score)][: len(text)]
            for text, score in answers
        ]

    def warm_up(self):
        pass

    def answer_batch(self, questions, contexts):
        return self.answers


READERS = {
    MARKUP: Scripted(("red mill", 0.5), ("barn", 0.9), ("", 0)),
    "weak": Scripted(("mill, old", 0.4), ("red", 0.1), ("", 0)),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("report")
    shutil.copytree(tiny_folder, folder / "run")
    curve = [{"epoch": 0, "loss": None, "f1": 9}, {"epoch": 1, "loss": 2.5, "f1": 30}]
    (folder / "run" / "curve.jsonl").write_text("\n".join(map(json.dumps, curve)))
    write_report(EXAMPLES, READERS, folder / "new" / "report.html", {MARKUP: folder / "run"})
    return folder / "new" / "report.html"


@pytest.fixture(scope="module")
def page(path):
    return bs4.BeautifulSoup(path.read_text("utf-8"), "html.parser")


def rows(page, section):
    return [
        [cell.get_text() for cell in row.select("th, td")]
        for row in page.select(f"{section} tbody tr")
    ]


def test_figures(page):
    verdict = " ".join(page.select_one("#verdict").get_text().split())
    assert (
        verdict == f"On the 3 questions, {MARKUP} does best, with 100.0 F1, against 50.0 for weak."
    )
    assert [row[:3] for row in rows(page, "#scores")] == [
        [MARKUP, "100.00", "100.00"],
        ["weak", "33.33", "50.00"],
    ]
    assert rows(page, "#breakdowns") == [
        ["what", "1", "100.0", "0.0"],
        ["who", "1", "100.0", "0.0"],
        ["other", "1", "100.0", "100.0"],
        ["1", "1", "100.0", "0.0"],
        ["2", "1", "100.0", "0.0"],
        ["none", "1", "100.0", "100.0"],
    ]
    assert [len(page.select(f"#{name} img")) for name in ("lengths", "curves")] == [3, 2]


def test_cases_come_in_order_with_their_answers_marked(page):
    assert [item.get_text() for item in page.select("#disagreements h4 small")] == ["b", MARKUP]
    miss, overlap = page.select("#mistakes .context")
    assert miss.get_text() == CONTEXT.replace("\ud83d", "?")
    assert [(mark.get_text(), mark["class"]) for mark in overlap.select("mark")] == [
        ("red ", ["right"]),
        ("mill", ["right", "given"]),
        (", old", ["given"]),
    ]


def test_further_cases_open_on_a_click(tmp_path, monkeypatch):
    monkeypatch.setattr("qa_models.evaluation.report.SHOWN_CASES", 1)
    write_report(EXAMPLES, READERS, tmp_path / "report.html")
    page = bs4.BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    more = page.select_one("#disagreements details")
    assert more.summary.get_text() == "Those are 1 of 2. Show 1 more"
    assert len({mark["style"] for mark in more.select("mark.given")}) == 3  # One, other and both.


def test_only_a_run_has_an_attention_map(page):
    assert len(page.select("table.map")) == 1
    assert [mark.get_text() for mark in page.select(".map mark")] == ["red", "mill"]
    assert "No attention map" in page.select_one("#attention").get_text()


def test_attention_follows_the_answer_into_a_long_context(tiny_run):
    context = "the " * 500 + "bridge was built" + " in" * 500
    found = attention_map(tiny_run, Example("a", "What was?", context, (Span("bridge", 2000),)))
    assert found.question == ["What", "was", "?"]
    assert np.array(found.context)[found.in_answer].tolist() == ["bridge"]
    np.testing.assert_allclose(found.weights.sum(axis=1), np.ones(SHOWN_WORDS), rtol=1e-5)


def test_a_long_context_is_shortened_around_its_answers():
    before, answer, after = excerpt("a " * 5000 + "mill" + " z" * 5000, [(10_000, 10_004)], {})
    assert answer == Piece("mill", right=True, given=())
    assert before.text.startswith(" … a") and after.text.endswith("z … ")
    assert len(before.text + after.text) < 700


def test_answer_lengths():
    lengths = [Example("a", "Q?", "", unlocated=("w " * count,)) for count in (5, 6, 10, 11)]
    assert list(map(breakdowns.answer_length, lengths)) == ["5", "6–10", "6–10", "11+"]


def test_unlabelled_questions_are_refused_before_any_reader_is_asked(tmp_path):
    with pytest.raises(ValueError, match="no labelled answer"):
        write_report([Example("a", "Q?", "Text", labelled=False)], {"a": None}, tmp_path / "r.html")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_every_chart_and_fetches_nothing(path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 360, "height": 700})
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 7 and all(widths)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.title() == "Question answering report"
        assert MARKUP in tab.inner_text("#mistakes")
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
