"""Runs the pipeline as a TensorFlow graph."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import tensorflow as tf
from etils import epath

from qa_models.inference import cpu
from qa_models.inference.export import export
from qa_models.inference.graph import STRINGS, AnswerGraph, without_tracing
from qa_models.inference.keras_scorer import KerasScorer
from qa_models.inference.pipeline import Tensors
from qa_models.inference.refusals import as_input_errors
from qa_models.inference.runtime import (
    ANSWER_COLUMNS,
    Arrays,
    ReadOptions,
    Runtime,
    is_tracing_skipped,
)
from qa_models.layers.kernels.compiled_gru import MOST_ROWS
from qa_models.models import Transformer
from qa_models.storage.run_folder import Run
from qa_models.text.words import to_tensor


class TensorFlowRuntime(Runtime):
    """The runtime of exports, GPUs, models in training, and networks that have no LiteRT form.

    Args:
        graph: An `AnswerGraph`, or a loaded export.
        has_transformer: Whether the graph holds a transformer, which may use a GPU.
    """

    max_warm_up_rows = MOST_ROWS

    def __init__(self, graph: AnswerGraph, has_transformer: bool) -> None:
        self.graph = graph
        self._has_transformer = has_transformer
        with cpu.device_for(has_transformer):
            self.abstains = bool(graph.abstains)
        # Each argument of a call costs about 0.1 ms in Python, so the options are one vector.
        signature = [STRINGS, STRINGS, tf.TensorSpec([len(ReadOptions._fields)], tf.int32)]
        self._read_pairs = tf.function(
            functools.partial(_read_pairs, graph), signature, autograph=False
        )

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Returns a runtime that shares the variables of `run.model`."""
        has_transformer = isinstance(run.model, Transformer)
        with cpu.device_for(has_transformer):
            graph = AnswerGraph(
                KerasScorer(run), run.calibration, run.abstains, threshold=run.threshold
            )
        return cls(graph, has_transformer)

    def split(self, texts: Sequence[str]) -> Arrays:
        with self._enter_call():
            words = _to_arrays(self.graph.split(to_tensor(texts)))
        # The NumPy backend's indices are int64.
        return {
            name: array if array.dtype == object else array.astype(np.int64)
            for name, array in words.items()
        }

    def read(
        self,
        questions: Sequence[str],
        words: Arrays,
        question_index: np.ndarray,
        options: ReadOptions,
        first_row: int = 0,
    ) -> Arrays:
        with self._enter_call(first_row):
            tensors = {name: _to_tensor(array) for name, array in words.items()}
            arguments = to_tensor(questions), tensors, _to_tensor(question_index)
            return _to_arrays(_read(self.graph, *arguments, np.array(options, np.int32)))

    def read_pairs(
        self, questions: Sequence[str], texts: Sequence[str], options: ReadOptions, first_row: int
    ) -> Arrays:
        with self._enter_call(first_row):
            arguments = to_tensor(questions), to_tensor(texts), np.array(options, np.int32)
            return _to_arrays(self._read_pairs(*arguments))

    def export(self, directory: epath.PathLike, format_version: int, read_words: int) -> str:
        """Saves the graph as the next numbered version in `directory`, and returns that path."""
        with cpu.device_for(self._has_transformer):
            return export(self.graph, directory, format_version, read_words, self._has_transformer)

    @contextlib.contextmanager
    def _enter_call(self, first_row: int = 0) -> Iterator[None]:
        """Selects the device and the execution mode, and translates input errors."""
        mode = without_tracing() if is_tracing_skipped.get() else contextlib.nullcontext()
        with cpu.device_for(self._has_transformer), mode, as_input_errors(first_row):
            yield


def _read_pairs(
    graph: AnswerGraph, questions: tf.Tensor, texts: tf.Tensor, options: tf.Tensor
) -> Tensors:
    results = _read(graph, questions, graph.split(texts), tf.range(tf.size(texts)), options)
    return {name: results[name] for name in ANSWER_COLUMNS}


def _read(
    graph: AnswerGraph,
    questions: tf.Tensor,
    words: Tensors,
    question_index: tf.Tensor,
    options: tf.Tensor,
) -> Tensors:
    top_k, max_words, read_words, abstain = tf.unstack(options)
    max_words = tf.fill(tf.shape(questions), max_words)
    return graph.read(questions, words, question_index, top_k, max_words, read_words, abstain > 0)


def _to_tensor(array: np.ndarray) -> tf.Tensor:
    if array.dtype == object:
        return tf.constant(array, tf.string)
    return tf.constant(array.astype(np.int32))


def _to_arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.numpy() for name, tensor in tensors.items()}
