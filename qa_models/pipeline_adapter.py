"""The calls and results of the question-answering pipeline of `transformers` 4, over a `Reader`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from qa_models.errors import InputError
from qa_models.inference.answer import WordLogits
from qa_models.inference.limits import DEFAULT_ANSWER_WORDS
from qa_models.loading import load
from qa_models.reader import Reader

TASK = "question-answering"

Result = dict[str, Any] | list[dict[str, Any]]

_OPTIONS = ("top_k", "max_answer_len", "handle_impossible_answer")
# A reader does its own tokenising, windowing, batching and placement, and runs no model's code.
_IGNORED = """align_to_words batch_size binary_output config device device_map doc_stride
    feature_extractor framework image_processor max_question_len max_seq_len model_kwargs
    num_workers padding pipeline_class processor tokenizer trust_remote_code use_fast"""
_PRECISIONS = {"auto": None, "none": None, "float16": None, "bfloat16": "mixed_bfloat16"}
_STREAM_BATCH = 256


class Pipeline:
    """Made by `pipeline`.

    Attributes:
        reader: The `Reader` that answers.
    """

    def __init__(self, reader: Reader, defaults: Mapping[str, Any]) -> None:
        self.reader = reader
        self._defaults = defaults

    def __call__(
        self, *inputs: Any, question: Any = None, context: Any = None, **options: Any
    ) -> Any:
        """Answers `question=` and `context=` (strings or lists), two strings, or dicts of them.

        Returns:
            For one question, a dict with `score`, `start`, `end` and `answer`, or a list of them
            if `top_k` is above 1. For several questions, a list of such results; for a
            generator of dicts, a generator.
        """
        options = {**self._defaults, **_known(options)}
        samples = _samples(inputs, question, context)
        if isinstance(samples, Iterator):
            batches = iter(lambda: list(itertools.islice(samples, _STREAM_BATCH)), [])
            return (result for batch in batches for result in self._answer(batch, **options))
        results = self._answer(list(samples), **options)
        return results[0] if len(results) == 1 else results

    def _answer(
        self,
        samples: list[Any],
        top_k: int = 1,
        max_answer_len: int = DEFAULT_ANSWER_WORDS,
        handle_impossible_answer: bool = False,
    ) -> list[Result]:
        for row, sample in enumerate(samples):
            if not isinstance(sample, Mapping) or not {"question", "context"} <= sample.keys():
                raise InputError(f"The input at index {row} is no dict with question and context.")
        pairs = [s["question"] for s in samples], [s["context"] for s in samples]
        found = self.reader.answer_batch(
            *pairs, top_k, max_answer_words=max_answer_len, abstain=False
        )
        rows = [[_result(a.score, a.start, a.end, a.text) for a in answers] for answers in found]
        if handle_impossible_answer:
            for results, logits in zip(rows, self.reader.word_logits(*pairs), strict=True):
                results.append(_result(_no_answer_probability(logits)))
                results.sort(key=lambda result: -result["score"])
        rows = [results[:top_k] or [_result(0.0)] for results in rows]
        return [results[0] if top_k == 1 else results for results in rows]


def pipeline(
    task: str = TASK,
    model: Any = "compact",
    *,
    revision: str | None = None,
    dtype: Any = None,
    torch_dtype: Any = None,
    token: str | bool | None = None,
    **options: Any,
) -> Pipeline:
    """Stands in for `transformers.pipeline("question-answering")`.

    Args:
        task: Only "question-answering".
        model: A `Reader`, or whatever `qa_models.load` takes.
        revision: As in `load`.
        dtype: "float32" or "bfloat16", also as PyTorch's. With "auto" or "float16", `load` chooses.
        torch_dtype: The same.
        token: The hub's access token is taken from `HF_TOKEN` or `hf auth login`, never from here.
        **options: Defaults for every call: `top_k`, `max_answer_len` (in words) and
            `handle_impossible_answer`.
    """
    if task not in (TASK, None):
        raise InputError(
            f"The only task is {TASK!r}; name a model with model=. Received: {task!r}."
        )
    options = _known(options)
    if not isinstance(model, Reader):
        dtype = str(dtype or torch_dtype).lower().removeprefix("torch.")
        precision = _PRECISIONS.get(dtype, dtype)
        model = load("compact" if model is None else model, revision=revision, precision=precision)
    return Pipeline(model, options)


def _known(options: dict[str, Any]) -> dict[str, Any]:
    """The options that have an effect. None stands for an option's default."""
    options = {name: value for name, value in options.items() if value is not None}
    if "topk" in options:
        options.setdefault("top_k", options.pop("topk"))
    if unknown := options.keys() - {*_OPTIONS, *_IGNORED.split()}:
        raise TypeError(f"Unknown option {min(unknown)!r}. Choose from: {', '.join(_OPTIONS)}.")
    return {name: options[name] for name in _OPTIONS if name in options}


def _samples(inputs: tuple[Any, ...], question: Any, context: Any) -> Iterable[Any]:
    """Every form of call, as dicts."""
    match inputs, question, context:
        case ((str() as question, str() as context), None, None) | (
            (),
            str() as question,
            str() as context,
        ):
            return [{"question": question, "context": context}]
        case (), [*questions], str():
            return [{"question": asked, "context": context} for asked in questions]
        case (), [*questions], [*contexts] if len(questions) == len(contexts):
            return [{"question": q, "context": c} for q, c in zip(questions, contexts, strict=True)]
        case (Iterable() as samples,), None, None if not isinstance(samples, Mapping | str):
            return samples
        case (_, *_), None, None:
            return inputs
    raise InputError(
        "Expected question= and context= as two strings, as two lists of one length, or as a list "
        "of questions and one context; or dicts with those keys."
    )


def _result(score: float, start: int = 0, end: int = 0, answer: str = "") -> dict[str, Any]:
    return {"score": score, "start": start, "end": end, "answer": answer}


def _no_answer_probability(logits: WordLogits) -> float:
    start, end = (max(0.0, 1 - float(np.exp(side).sum())) for side in (logits.start, logits.end))
    return start * end
