"""Prints answers, for a person or for a program."""

import dataclasses
import json
import os
import sys
import textwrap
from collections.abc import Sequence

from launch.cli.logs import plain, sanitize_lines
from qa_models.documents import sentence_spans
from qa_models.inference.answer import SURE, Answer
from qa_models.retrieval.search_result import SearchResult

_REACH = 300  # The most characters shown on each side of an answer.
_LIKELY_RELEVANCE = 0.5
_BRACKETS = ("[[", "]]")
_REVERSE_VIDEO = ("\x1b[1;7m", "\x1b[0m")


def print_json(answers: Sequence[Answer], passages: Sequence[SearchResult] | None = None) -> None:
    """Prints a list of each answer's fields. After a passage search, each also has `passages`."""
    extra_fields = {} if passages is None else {"passages": list(map(dataclasses.asdict, passages))}
    print(json.dumps([dataclasses.asdict(answer) | extra_fields for answer in answers], indent=2))


def print_passages(results: Sequence[SearchResult]) -> None:
    """Prints each passage under its source, and under its answer if it has one."""
    blocks = []
    for result in results:
        # A result has an answer only if the span's score reaches `min_score`.
        is_confident = result.answer is not None or result.relevance >= _LIKELY_RELEVANCE
        label = "relevance" if is_confident else "uncertain: relevance"
        source = _format_source(result).removeprefix(", ")
        lines = [f"{source}  ({label} {result.relevance:.2f})".lstrip()]
        if result.answer:
            lines.insert(0, f"{plain(result.answer.text)}  (score {result.answer.score:.2f})")
        blocks.append("\n".join([*lines, textwrap.indent(_format_passage(result), "    ")]))
    _print_blocks(blocks or ["No answer found. No passage is relevant to the question."])


def print_highlighted(answers: Sequence[Answer]) -> None:
    """Each answer with its score and source, and below it the sentence that it is part of.

    An unsure one is labelled as a guess, and is not highlighted.
    """
    blocks = [] if answers and answers[0].score >= SURE else ["No answer found."]
    for rank, answer in enumerate(answers):
        is_sure = answer.score >= SURE
        label = "" if is_sure else "Guess: " if rank else "Closest guess: "
        opening, closing = _get_highlight_markers() if is_sure else _BRACKETS
        before, after = map(plain, _rest_of_sentence(answer))
        text = plain(answer.text)
        blocks.append(
            f"{label}{text}  (score {answer.score:.2f}{_format_source(answer)})\n"
            f"    {before}{opening}{text}{closing}{after}"
        )
    _print_blocks(blocks)


def _format_source(result: Answer | SearchResult) -> str:
    parts = result.file, result.page and f"page {result.page}", result.section
    return "".join(f", {plain(part)}" for part in parts if part)


def _format_passage(result: SearchResult) -> str:
    """Returns the passage's lines, with its answer marked."""
    if result.highlight is None:
        return sanitize_lines(result.text).strip("\n")
    (start, end), (opening, closing) = result.highlight, _get_highlight_markers()
    parts = result.text[:start], result.text[start:end], result.text[end:]
    before, answer, after = map(sanitize_lines, parts)
    return f"{before}{opening}{answer}{closing}{after}".strip("\n")


def _get_highlight_markers() -> tuple[str, str]:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return _REVERSE_VIDEO
    return _BRACKETS


def _print_blocks(blocks: Sequence[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print("\n\n".join(blocks).encode(encoding, "backslashreplace").decode(encoding))


def _rest_of_sentence(answer: Answer) -> tuple[str, str]:
    """What stands before and after an answer in its sentences, with "…" where that is cut."""
    text, origin = answer.passage or "", answer.passage_start or 0
    answer = dataclasses.replace(answer, start=answer.start - origin, end=answer.end - origin)
    low, high = max(answer.start - _REACH, 0), min(answer.end + _REACH, len(text))
    start, end = answer.start, answer.end
    for first, last in sentence_spans(text[low:high]):
        if low + first < answer.end and answer.start < low + last:
            start, end = min(start, low + first), max(end, low + last)
    before, after = text[start : answer.start], text[answer.end : end]
    if low > 0 and not text[low:start].strip():
        before = "…" + before
    if high < len(text) and not text[end:high].strip():
        after += "…"
    return before, after
