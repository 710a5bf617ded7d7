"""`AnswerPipeline` as TensorFlow functions, which can use a GPU and be exported."""

import contextlib
from collections.abc import Iterator

import tensorflow as tf

from qa_models.inference.pipeline import AnswerPipeline, Tensors
from qa_models.inference.scorer import Scorer
from qa_models.layers.kernels.compiled_gru import allow_xla
from qa_models.storage.model_files import Calibration

_MAX_XLA_QUESTIONS = 64  # A larger call has few small batches, which do not repay compilation.

STRINGS = tf.TensorSpec([None], tf.string)
_INTEGERS = tf.TensorSpec([None], tf.int32)
_INTEGER = tf.TensorSpec([], tf.int32)
_WORDS = {"distinct": STRINGS} | dict.fromkeys(["ids", "splits", "starts", "ends"], _INTEGERS)
_READ_SIGNATURE = [
    STRINGS,
    _WORDS,
    _INTEGERS,
    _INTEGER,
    _INTEGERS,
    _INTEGER,
    tf.TensorSpec([], tf.bool),
]


class AnswerGraph(tf.Module):
    """Traces an `AnswerPipeline`, and takes its arguments. An export has the same attributes.

    Attributes:
        abstains: A variable that says whether "no answer" may win by default.
        split: `AnswerPipeline.split`.
        read: `AnswerPipeline.read`, which may compile recurrent layers with XLA.
        read_without_xla: The same function, for hosts without XLA.
    """

    def __init__(
        self,
        scorer: Scorer,
        calibration: Calibration,
        abstains: bool,
        margin: float = 0.0,
        threshold: float | None = None,
    ) -> None:
        super().__init__()
        pipeline = AnswerPipeline(scorer, calibration, abstains, margin, threshold)

        def read_with_xla(questions: tf.Tensor, *arguments: tf.Tensor) -> Tensors:
            with allow_xla(tf.size(questions) <= _MAX_XLA_QUESTIONS):
                return pipeline.read(questions, *arguments)

        self._resources = scorer.get_resources()
        self.abstains = tf.Variable(abstains, trainable=False)
        # Each graph has its own functions, so that their traces are freed with it.
        self.split = tf.function(pipeline.split, [STRINGS], autograph=False)
        self.read = tf.function(read_with_xla, _READ_SIGNATURE, autograph=False)
        self.read_without_xla = tf.function(pipeline.read, _READ_SIGNATURE, autograph=False)


@contextlib.contextmanager
def without_tracing() -> Iterator[None]:
    """Runs functions eagerly, in every thread. For one question that is faster than tracing."""
    was_eager = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(was_eager)
