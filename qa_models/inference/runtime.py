"""The interface through which a `Reader` calls the pipeline, and its NumPy implementation."""

import abc
import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qa_models.backends import use_backend
from qa_models.inference.pipeline import AnswerPipeline
from qa_models.inference.refusals import as_input_errors
from qa_models.text.words import to_tensor

Arrays = dict[str, np.ndarray]

ANSWER_COLUMNS = ("found", "text", "start", "end", "score")
WARM_UP_ROW = {
    "question": "When was the bridge built?",
    "context": "The footbridge was built in 1932. It crosses the river near the old mill.",
}
is_tracing_skipped = contextvars.ContextVar("qa_models_is_tracing_skipped", default=False)


class ReadOptions(NamedTuple):
    """The options of `AnswerPipeline.read`, with one `max_words` for all questions."""

    top_k: int
    max_words: int
    read_words: int
    abstain: bool


class Runtime(abc.ABC):
    """Runs the pipeline on one backend. It takes Python strings, and returns NumPy arrays.

    Attributes:
        abstains: Whether "no answer" may win by default.
        max_warm_up_rows: Batches of up to this many rows each have a one-time cost.
    """

    abstains: bool
    max_warm_up_rows = 1

    @abc.abstractmethod
    def split(self, texts: Sequence[str]) -> Arrays:
        """Returns the result of `AnswerPipeline.split`, which any runtime can read."""

    @abc.abstractmethod
    def read(
        self,
        questions: Sequence[str],
        words: Arrays,
        question_index: np.ndarray,
        options: ReadOptions,
        first_row: int = 0,
    ) -> Arrays:
        """Returns the result of `AnswerPipeline.read`.

        Raises:
            InputError: If a question is too long. Its index is counted from `first_row`.
        """

    def read_pairs(
        self, questions: Sequence[str], texts: Sequence[str], options: ReadOptions, first_row: int
    ) -> Arrays:
        """Asks each question of its own text, and returns at least the `ANSWER_COLUMNS`."""
        return self.read(questions, self.split(texts), np.arange(len(texts)), options, first_row)


class NumpyRuntime(Runtime):
    """Runs a pipeline that was constructed on the NumPy backend."""

    def __init__(self, pipeline: AnswerPipeline) -> None:
        self.abstains = pipeline.abstains
        self._pipeline = pipeline

    def split(self, texts: Sequence[str]) -> Arrays:
        with use_backend("numpy"):
            return self._pipeline.split(to_tensor(texts))

    def read(
        self,
        questions: Sequence[str],
        words: Arrays,
        question_index: np.ndarray,
        options: ReadOptions,
        first_row: int = 0,
    ) -> Arrays:
        with use_backend("numpy"), as_input_errors(first_row):
            return self._pipeline.read(
                to_tensor(questions),
                words,
                question_index,
                options.top_k,
                np.full(len(questions), options.max_words),
                options.read_words,
                options.abstain,
            )


@contextlib.contextmanager
def skip_tracing() -> Iterator[None]:
    """Makes TensorFlow runtimes run eagerly in this block, without importing TensorFlow.

    For a single question that is faster than tracing a graph. TensorFlow's switch is process-wide
    while such a call runs, so this is for launchers.
    """
    token = is_tracing_skipped.set(True)
    try:
        yield
    finally:
        is_tracing_skipped.reset(token)
