"""Browser tests. Responses are mocked wherever an assertion would depend on a model's scores."""

import dataclasses
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from qa_models.inference.answer import Answer
from qa_models.retrieval.search_result import SearchResult

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH or in $CHROMIUM")

QUESTION = "When was the bridge built?"
TEXT = "🌉👩‍👩‍👧 <img src=x> The bridge was built in 1932."
WARRANTY_QUESTION = "How long is the warranty of the pump?"
INDEX_LABEL = "The server's 2 documents"
TEXT_LABEL = "A text or file of my own"
SEARCH_URL = "**/v1/search"
SECTION_URL = "**/v1/section"
PHONE_VIEWPORT = {"width": 375, "height": 553}


@pytest.fixture(scope="module")
def browser_context():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        context = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_context()
        context.clock.install()
        yield context


@pytest.fixture
def page(browser_context, desk_url):
    """A new tab, which has its own sessionStorage."""
    page = browser_context.new_page()
    request_urls, script_errors = [], []
    page.on("request", lambda request: request_urls.append(request.url))
    page.on("pageerror", lambda error: script_errors.append(error))
    page.goto(desk_url)
    expect(page.get_by_label(INDEX_LABEL)).to_be_checked()
    yield page
    page.close()
    assert not script_errors
    assert all(url.startswith(desk_url) for url in request_urls)


def submit_question(page, question=QUESTION, text=None):
    if text is not None:
        page.get_by_label(TEXT_LABEL).check()
        page.get_by_label("Text", exact=True).fill(text)
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def upload_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})
    expect(page.locator("#file-notice")).to_contain_text("opened", ignore_case=True)


def build_passage(text, answer_text=None, relevance=0.9, start=0, **fields):
    """Returns a serialized `SearchResult` for `text` at offset `start` of its document."""
    if answer_text:
        answer_start = text.index(answer_text)
        answer_end = answer_start + len(answer_text)
        fields["highlight"] = answer_start, answer_end
        fields["answer"] = Answer(
            answer_text,
            start + answer_start,
            start + answer_end,
            score=0.9,
            passage=text,
            passage_start=start,
        )
    result = SearchResult(text, relevance, start=start, end=start + len(text), **fields)
    return dataclasses.asdict(result)


def route_search(page, handler):
    """Intercepts searches, but not the GET of the document count."""
    page.route(
        SEARCH_URL,
        lambda route: handler(route) if route.request.method == "POST" else route.fallback(),
    )


def mock_passages(page, *passages):
    route_search(page, lambda route: route.fulfill(json={"answers": [], "passages": passages}))


def fail_with_bad_gateway(route):
    route.fulfill(status=502, body="<h1>Bad Gateway")


def test_real_search_cites_and_expands_passages(page, desk):
    request_bodies = []

    def disable_relevance_threshold(route):
        request_bodies.append(route.request.post_data_json)
        route.continue_(post_data={**request_bodies[-1], "min_relevance": 0})

    route_search(page, disable_relevance_threshold)
    first_result = page.locator(".result").first
    submit_question(page, WARRANTY_QUESTION)
    expect(first_result).to_contain_text("lasts two years", timeout=30_000)  # Loads the models.
    expect(first_result.locator(".source")).to_contain_text(f"{desk / 'pump.pdf'} · page ")
    assert request_bodies == [{"question": WARRANTY_QUESTION}]

    submit_question(page, "How often do I descale the kettle?")
    expect(first_result.locator(".source")).to_contain_text("kettle.md · Brisa kettle > Care")
    expect(first_result.locator(".passage")).to_contain_text("🫖 <b> Descale the kettle")
    first_result.get_by_role("button", name="Show whole section").click()
    expect(first_result.locator(".subheading")).to_have_text("Care")

    submit_question(page, QUESTION, TEXT)
    first_result.get_by_role("button", name="Show whole section").click()
    expect(first_result.locator(".expanded")).to_have_text(TEXT)


def test_confidence_determines_headline_and_style(page):
    mock_passages(
        page,
        build_passage(TEXT, "1932", file="<b>.pdf", page=3, section="<i> > History"),
        build_passage("The bridge is old.", relevance=0.5),
        build_passage("The tower was built in 1890.", "1890", relevance=0.499),
    )
    submit_question(page)
    expect(page.get_by_role("status")).to_have_text("Found 3 passages.")
    expect(page.locator(".headline")).to_have_text(["1932"])
    expect(page.locator("mark")).to_have_text(["1932", "1890"])
    expect(page.locator(".source").first).to_have_text("<b>.pdf · page 3 · <i> > History")
    assert page.locator(".passage").first.text_content() == TEXT
    assert page.locator("main b, main i, main img").count() == 0
    expect(page.locator(".uncertain .relevance")).to_have_text(["Uncertain · 49% relevance"])
    expect(page.locator(".uncertain")).to_have_css("border-top-style", "dashed")
    expect(page.locator(".uncertain mark")).to_have_css("background-color", "rgba(0, 0, 0, 0)")

    mock_passages(page, build_passage(TEXT, relevance=0.1))
    submit_question(page)
    expect(page.get_by_role("status")).to_contain_text("No confident match.")
    expect(page.locator(".passage")).to_be_visible()

    mock_passages(page)
    submit_question(page)
    expect(page.get_by_role("status")).to_contain_text("Nothing found.")
    expect(page.locator(".result")).to_have_count(0)


def test_long_answer_is_shown_once(page):
    long_answer = "Unplug the kettle, " + "rinse it, " * 20 + "and dry it"
    mock_passages(
        page, build_passage(f"First: {long_answer}.", long_answer), build_passage("Yes", "Yes")
    )
    submit_question(page)
    expect(page.locator("mark")).to_have_text([long_answer, "Yes"])
    assert page.inner_text("#results").count(long_answer) == 1
    assert page.locator(".headline").count() == 0


def test_lists_commands_tables_and_line_breaks_are_rendered(page):
    wrapped = "This paragraph was wrapped by its author at a fixed\ncolumn, and reflows."
    address = "Acme Ltd\n1 High Street"
    pipelines = "ls | wc -l\nps aux | grep pump"
    blocks = [
        "Then:",
        "3. Open the lid.\r\n4. Pour in\r\n   vinegar.",
        "Use this command:",
        "pumpctl reset",
        pipelines,
        "Check it with\n$ pumpctl status\nand wait.",
        "Plan | Days | Notes\nFull 🫖 | 25 days |\nPart | 12 | a | b",
        "| Size | Price |\n|---|---|\n| S | 9 |",
        wrapped,
        address,
    ]
    mock_passages(page, build_passage("\n\n".join(blocks), "25 days"))
    submit_question(page)
    passage = page.locator(".passage")
    expect(passage.locator("li")).to_have_text(["3.Open the lid.", "4.Pour in vinegar."])
    expected_commands = ["pumpctl reset", pipelines, "$ pumpctl status"]
    assert passage.locator("pre").all_inner_texts() == expected_commands
    expect(passage.locator("th")).to_have_text(["Plan", "Days", "Notes", "Size", "Price"])
    expected_cells = ["Full 🫖", "25 days", "", "Part", "12", "a | b", "S", "9"]
    expect(passage.locator("td")).to_have_text(expected_cells)
    assert passage.locator("td mark").all_text_contents() == ["25 days"]
    assert passage.locator("p").all_inner_texts()[-2:] == [wrapped.replace("\n", " "), address]


def test_section_expands_after_retry_and_keeps_highlight(page):
    prefix = "History\n\n" + "🌉 A ferry ran until 1932.\n\n" * 60
    # The server removes whitespace from a section, so the passage's offset in it is inexact.
    passage = build_passage(TEXT, "1932", start=len(prefix) + 500 - 40, file="bridge.md")
    section = {"text": prefix + TEXT, "start": 500, "is_truncated": True}
    mock_passages(page, passage)
    submit_question(page)
    toggle, notice = page.locator(".section-toggle"), page.locator(".section-notice")
    page.route(SECTION_URL, fail_with_bad_gateway)
    toggle.press("Enter")
    expect(notice).to_contain_text("HTTP 502")
    expect(page.locator(".passage")).to_have_text(TEXT)

    page.route(SECTION_URL, lambda route: route.fulfill(json=section))
    with page.expect_request(SECTION_URL) as request:
        toggle.press("Enter")
    assert request.value.post_data_json == {"offset": passage["start"], "file": "bridge.md"}
    expect(toggle).to_have_attribute("aria-expanded", "true")
    expect(notice).to_contain_text("only part")
    expect(page.locator(".passage p:has(mark)")).to_have_text(TEXT)
    expect(page.locator("mark")).to_have_text("1932")
    expect(page.locator("mark")).to_be_in_viewport()

    toggle.press("Enter")
    expect(page.locator(".passage")).to_have_text(TEXT)
    expect(toggle).to_be_focused()


def test_input_clears_results_and_aborts_pending_search(page):
    mock_passages(page, build_passage(TEXT))
    submit_question(page, QUESTION, TEXT)
    expect(page.locator(".result")).to_have_count(1)
    page.locator("#question").press("s")
    expect(page.locator(".result")).to_have_count(0)
    route_search(page, lambda route: None)
    for selector in ("#question", "#context"):
        with page.expect_request(SEARCH_URL):
            submit_question(page)
        with page.expect_event("requestfailed"):
            page.locator(selector).press("s")
        expect(page.get_by_role("status")).to_have_text("Passages will appear here.")


def test_editing_opened_file_detaches_it_until_undone(page, desk):
    notice, source = page.locator("#file-notice"), page.locator(".source")
    upload_file(page, "pump.pdf", (desk / "pump.pdf").read_bytes())
    mock_passages(page, build_passage(page.input_value("#context"), "two years", section="False"))
    page.reload()
    submit_question(page)
    expect(source).to_have_text("pump.pdf · page 2")

    page.locator("#context").press("Control+End")
    page.keyboard.press("Space")
    expect(notice).to_contain_text("pump.pdf is detached")
    page.reload()
    submit_question(page)
    expect(source).to_have_text("")
    expect(notice).to_contain_text("pump.pdf is detached")

    page.locator("#context").press("Control+End")
    page.keyboard.press("Backspace")
    submit_question(page)
    expect(source).to_have_text("pump.pdf · page 2")

    submit_question(page, QUESTION, TEXT)
    expect(source).to_have_text("False")
    expect(notice).to_be_empty()


def test_opened_file_is_cited_and_expanded_by_its_own_headings(page):
    markdown = "# Kettle\n\n## Use\n\n🫖 Fill it.\n\n## Care\n\nWipe it.\n\nDescale it.\n\n## End"
    upload_file(page, "kettle.md", markdown.encode())
    text = page.input_value("#context")
    mock_passages(
        page,
        build_passage("Descale it.", start=text.index("Descale")),
        build_passage("Fill it.\n\nCare\n\nWipe it.", start=text.index("Fill")),
    )
    submit_question(page)
    expected_sources = ["kettle.md · Kettle > Care", "kettle.md · Kettle"]
    expect(page.locator(".source")).to_have_text(expected_sources)
    page.locator(".section-toggle").first.click()
    expect(page.locator(".expanded > *")).to_have_text(["Care", "Wipe it.", "Descale it."])


def test_rejected_file_keeps_text_and_error_across_reload(page):
    mock_passages(page)
    submit_question(page, QUESTION, TEXT)
    upload_file(page, "<b>.txt", rb"{\rtf1 a}")
    page.reload()
    expect(page.locator("#file-notice")).to_contain_text("<b>.txt was not opened")
    expect(page.locator("#file-notice")).to_contain_text("is RTF")
    expect(page.get_by_label(TEXT_LABEL)).to_be_checked()
    expect(page.locator("#context")).to_have_value(TEXT)
    expect(page.locator("#question")).to_have_value(QUESTION)


def test_dropped_file_warning_survives_reload(page):
    data_transfer = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array([67, 97, 102, 233])], "a.txt"));
            return transfer;
        }"""
    )
    page.dispatch_event("main", "drop", {"dataTransfer": data_transfer})
    expect(page.locator("#file-notice")).to_contain_text("Windows-1252")
    page.reload()
    expect(page.locator("#context")).to_have_value("Café")
    expect(page.locator("#file-notice")).to_contain_text("Windows-1252")


def test_failed_first_request_is_retried(page):
    page.route(SEARCH_URL, fail_with_bad_gateway)
    page.reload()
    page.get_by_label("Question").fill(QUESTION)
    expect(page.locator("#connection-error")).to_contain_text("HTTP 502")
    expect(page.get_by_label(INDEX_LABEL)).to_be_hidden()
    page.unroute(SEARCH_URL)
    page.clock.fast_forward(30_000)
    expect(page.get_by_label(INDEX_LABEL)).to_be_checked()
    expect(page.locator("#connection-error")).to_be_empty()
    expect(page.locator("#question")).to_have_value(QUESTION)


def test_failed_search_shows_message_and_can_be_retried(page):
    status, retry_button = page.get_by_role("status"), page.get_by_role("button", name="Try again")
    submit_question(page, "why " * 3000)
    expect(status).to_contain_text("The question has")
    expect(retry_button).to_be_hidden()
    route_search(page, lambda route: None)
    with page.expect_request(SEARCH_URL):
        submit_question(page)
    page.clock.fast_forward(31_000)
    expect(status).to_have_text("The server did not respond within 30 seconds.")
    route_search(page, fail_with_bad_gateway)
    retry_button.click()
    expect(status).to_have_text("The server is unavailable (HTTP 502).")
    mock_passages(page, build_passage(TEXT))
    retry_button.press("Enter")
    expect(status).to_have_text("Found 1 passage.")
    expect(page.locator("#question")).to_be_focused()


def test_unauthorized_response_prompts_for_token(page):
    def require_token(route):
        if route.request.headers.get("authorization") == "Bearer correct":
            route.fallback()
        else:
            route.fulfill(status=401, headers={"WWW-Authenticate": "Bearer"}, json={"error": "No."})

    mock_passages(page, build_passage(TEXT))
    page.route("**/v1/**", require_token)
    page.reload()
    token_input = page.get_by_label("Access token")
    expect(token_input).to_be_focused()
    expect(token_input).to_have_attribute("type", "password")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Reconnect").click()
    token_input.fill("incorrect")
    token_input.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("rejected")
    token_input.fill(" correct ")
    token_input.press("Enter")
    expect(page.get_by_label(INDEX_LABEL)).to_be_checked()

    page.reload()
    expect(page.get_by_label(INDEX_LABEL)).to_be_checked()
    submit_question(page)
    expect(page.get_by_role("status")).to_have_text("Found 1 passage.")
    assert page.evaluate("localStorage.length") == 0


def test_result_and_error_scroll_into_phone_viewport(page):
    page.set_viewport_size(PHONE_VIEWPORT)
    long_word = "w" * 70
    table = f"A | B\n{long_word} | {long_word}"
    mock_passages(page, *[build_passage(f"{long_word}\n\n{table}", long_word, file=long_word)] * 3)
    page.get_by_label(TEXT_LABEL).check()
    page.get_by_label("Text", exact=True).fill(TEXT)
    page.get_by_label("Question").fill(QUESTION)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".result").first).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("button", name="Ask")).to_be_focused()
    expect(page.get_by_role("button", name="Ask")).to_have_css("outline-style", "solid")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]

    route_search(page, lambda route: route.abort())
    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("The server cannot be reached.")
    expect(page.get_by_role("status")).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("button", name="Try again")).to_be_in_viewport(ratio=0.99)
