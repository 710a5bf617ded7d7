"""What the benchmarks of answering share."""

import json
import resource
from collections.abc import Sequence
from typing import Any

import qa_models
from benchmarks.baseline import Baseline
from qa_models.evaluation.metrics import score_each
from tfrecords import Example, read_examples

BASELINE = "onnx"


def open_reader(name: str) -> Any:
    """Opens the baseline ("onnx", or "torch" in float32), or what `load` takes.

    Options and members go in the name, as in "accurate:effort=3", "one+other" or "torch:a/b".
    """
    if name in (BASELINE, "torch"):
        return Baseline(name)
    if name.startswith("torch:"):
        return Baseline("torch", repository=name.removeprefix("torch:"))
    name, *options = name.split(":")
    pairs = (option.split("=") for option in options)
    settings = {key: int(value) if value.isdigit() else value for key, value in pairs}
    return qa_models.load(name.split("+"), **settings)


def read_sample(name: str) -> list[Example]:
    """The examples of "FILE", or every fourth of "FILE@4"."""
    path, _, every = name.rpartition("@")
    return read_examples(path)[:: int(every)] if every.isdigit() else read_examples(name)


def marks(
    reader: Any,
    examples: Sequence[Example],
    contexts: Sequence[str] | None = None,
    abstain: bool = False,
) -> list[tuple[bool, float, float]]:
    """Exact match, F1 and score of the best answer to each example, in `contexts` if given."""
    questions = [example.question for example in examples]
    contexts = contexts or [example.context for example in examples]
    answers = reader.answer_batch(questions, contexts, abstain=abstain)
    best = [(found[0].text, found[0].score) if found else ("", 0.0) for found in answers]
    scores = score_each(examples, [text for text, _ in best])
    return [(*pair, score) for pair, (_, score) in zip(scores, best, strict=True)]


def summary(rows: Sequence[tuple[bool, float, float]]) -> dict[str, float]:
    """Percentages over `marks`."""
    exact, f1, _ = (100 * sum(column) / len(rows) for column in zip(*rows, strict=True))
    return {"questions": len(rows), "exact_match": round(exact, 2), "f1": round(f1, 2)}


def articles(examples: Sequence[Example]) -> dict[str, str]:
    """Each title's paragraphs, joined."""
    paragraphs: dict[str, dict[str, None]] = {}
    for example in examples:
        paragraphs.setdefault(example.title, {})[example.context] = None
    return {title: "\n\n".join(contexts) for title, contexts in paragraphs.items()}


def show(**row: Any) -> None:
    """Prints one line of JSON."""
    rounded = {key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in row.items()}
    print(json.dumps(rounded), flush=True)


def peak_megabytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
