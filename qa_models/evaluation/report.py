"""One self-contained HTML page that compares readers on labelled questions."""

import importlib.resources
import logging
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from etils import epath

from qa_models.errors import InputError
from qa_models.evaluation import breakdowns, charts, metrics
from qa_models.evaluation.attention import AttentionMap, attention_map
from qa_models.evaluation.breakdowns import Result
from qa_models.evaluation.excerpts import Piece, excerpt
from qa_models.loading import open_run
from qa_models.reader import Reader
from qa_models.storage.metadata import locate
from tfrecords import Example, files
from tfrecords.files import write_atomically
from tfrecords.formats import json_values

logger = logging.getLogger(__name__)

SHOWN_CASES, KEPT_CASES = 8, 500  # The others of those open on a click.

_CURVE = "curve.jsonl"


class _Case(NamedTuple):
    row: int
    example: Example
    pieces: list[Piece]


def write_report(
    examples: Sequence[Example],
    readers: Mapping[str, Reader],
    output: epath.PathLike,
    runs: Mapping[str, epath.PathLike] | None = None,
    source: str = "",
) -> None:
    """Asks every reader every question, and writes the page.

    Args:
        examples: Labelled questions.
        readers: The readers, by the names to show.
        output: The HTML file to write.
        runs: For any of those names, the run folder or the name that the reader was loaded from.
            Learning curves and attention maps come from there.
        source: What to call the questions, such as their file's name.
    """
    if not examples or not readers:
        raise InputError("A report needs at least one question and one reader.")
    metrics.require_scorable(examples)
    path = epath.Path(output)
    if path.is_dir():
        raise IsADirectoryError(f"{output} is a folder. Name a file, such as report.html.")
    path.parent.mkdir(parents=True, exist_ok=True)
    folders = [(runs or {}).get(name) for name in readers]
    curves = _curves(folders)

    results = []
    for name, reader in readers.items():
        logger.info("Asking %s %d questions", name, len(examples))
        results.append(breakdowns.measure(name, reader, examples))
    disputed = breakdowns.disagreements(results)
    attended = _clearest(examples, results)
    page = _render(
        source=source,
        shown=SHOWN_CASES,
        examples=examples,
        results=results,
        colour=charts.colour,
        lengths=_lengths(examples),
        curves=curves,
        breakdowns=_breakdowns(examples, results),
        disputed_count=len(disputed),
        disputed=_cases(disputed, examples, dict(enumerate(results))),
        mistakes=[
            _cases(breakdowns.mistakes(result), examples, {index: result})
            for index, result in enumerate(results)
        ],
        attended=attended,
        attention=[_attention(folder, attended) for folder in folders],
    )
    write_atomically(path, page.encode(errors="replace"))


def _render(**values: object) -> str:
    import jinja2

    template = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(values)


def _lengths(examples: Sequence[Example]) -> list[dict[str, Any]]:
    texts = {
        "Context": [example.context for example in examples],
        "Question": [example.question for example in examples],
        "Answer": [text for example in examples for text in example.references[:1]],
    }
    return [
        {
            "name": name,
            "chart": charts.histogram(lengths, f"{name} length (words)"),
            "median": statistics.median_low(lengths),
            "longest": max(lengths),
        }
        for name, part in texts.items()
        if (lengths := [len(text.split()) for text in part])
    ]


def _breakdowns(examples: Sequence[Example], results: Sequence[Result]) -> list[dict[str, Any]]:
    sections = []
    for name, label, order in (
        ("Question word", breakdowns.question_word, breakdowns.QUESTION_WORDS),
        ("Answer length", breakdowns.answer_length, breakdowns.ANSWER_LENGTHS),
    ):
        groups = breakdowns.by_label([label(example) for example in examples], order, results)
        sections.append({"name": name, "groups": groups, "chart": charts.bars(groups, name)})
    return sections


def _curves(sources: Sequence[epath.PathLike | None]) -> list[dict[str, Any]]:
    points = [_read_curve(source) for source in sources]
    sections = []
    for key, name in (("loss", "Training loss"), ("f1", "F1 during training")):
        lines = {
            reader: line
            for reader, curve in enumerate(points)
            if (line := [(p["epoch"], p[key]) for p in curve if p.get(key) is not None])
        }
        if lines:
            chart = charts.curves(lines, name)
            sections.append({"name": name, "chart": chart, "readers": list(lines)})
    return sections


def _read_curve(source: epath.PathLike | None) -> list[dict[str, Any]]:
    if source is None:
        return []
    path = locate(source) / _CURVE
    if not path.exists():
        return []
    with files.open_bytes(path) as stream:
        return [point for _, point in json_values.read(stream, str(path))] if stream.peek() else []


def _cases(
    rows: Sequence[int], examples: Sequence[Example], results: Mapping[int, Result]
) -> list[_Case]:
    cases = []
    for row in rows[:KEPT_CASES]:
        example = examples[row]
        right = [(answer.start, answer.end) for answer in example.answers]
        answers = {index: result.outcomes[row].answer for index, result in results.items()}
        given = {index: (answer.start, answer.end) for index, answer in answers.items() if answer}
        cases.append(_Case(row, example, excerpt(example.context, right, given)))
    return cases


def _clearest(examples: Sequence[Example], results: Sequence[Result]) -> Example:
    """The first of the questions with a located answer that the most readers get right."""
    best = max(
        range(len(examples)),
        key=lambda row: (bool(examples[row].answers), sum(r.outcomes[row].exact for r in results)),
    )
    return examples[best]


def _attention(source: epath.PathLike | None, example: Example) -> AttentionMap | str:
    """The map, or the reason why there is none."""
    if source is None:
        return "it is not the single model of a run folder."
    try:
        run = open_run(source)
    except InputError as error:
        return str(error)
    if not hasattr(run.model, "attention_map"):
        return "its model has no separate attention from context to question."
    return attention_map(run, example)
