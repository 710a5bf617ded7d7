"""Runs a Keras model over padded batches of windows, on the TensorFlow backend."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from qa_models.inference import cpu
from qa_models.inference.limits import MAX_QUESTION_WORDS
from qa_models.inference.scorer import WindowedPassages, WindowScorer, select_scored_words
from qa_models.models import Transformer
from qa_models.storage.run_folder import Run
from qa_models.text.batch import MASKED, Batch, SpanLogits
from qa_models.text.encoder import Encoder
from qa_models.text.windows import round_up
from qa_models.text.words import split_words, to_tensor

_MIN_LENGTH_RATIO = 0.78  # Of a batch's shortest window to its longest, to limit padding.
_QUANTIZATION_SAMPLE = (
    "The footbridge was built in 1932. It crosses the river near the old mill, and Anna's firm "
    "(based in Leeds) repairs it every five years, for about $4,000.",
    "When was the bridge built?",
)


class KerasScorer(WindowScorer):
    """Batches windows by length, and shares the variables of `run.model`.

    Args:
        run: The model and its vocabulary.
        int8: Whether a transformer multiplies in 8 bits. Other models ignore it.
    """

    def __init__(self, run: Run, int8: bool = False) -> None:
        config = run.model.config
        super().__init__(
            run.vocabulary, config.window_beside, config.overlap, config.max_question_pieces
        )
        # An export tracks the variables and not the Keras model, or it would store both.
        self._variables = [variable.value for variable in run.model.variables]
        self._call_model: Callable[..., SpanLogits] = functools.partial(_call_stateless, run.model)
        if int8 and isinstance(run.model, Transformer):
            quantized_model = run.model.quantised(_build_sample_batch(self.encoder))
            self._call_model = lambda _, batch: quantized_model(batch)
        self._batch_words = cpu.batch_words(config, int8)
        self._on_one_core = cpu.avoids_onednn(config) and run.model.compute_dtype == "float32"

    def get_resources(self) -> list[Any]:
        return [*super().get_resources(), *self._variables]

    def _score_windows(self, passages: WindowedPassages) -> tuple[tf.Tensor, tf.Tensor]:
        windows = passages.windows
        question_lengths = tf.gather(passages.questions.row_lengths(), windows.text)
        widths = round_up(tf.maximum(windows.end - windows.begin, question_lengths))
        # Windows of one width are sorted by question length, in alternating directions, so that
        # a batch that spans two widths still has questions of similar length.
        direction = 1 - 2 * (widths // 16 % 2)
        sort_keys = widths * MAX_QUESTION_WORDS + direction * question_lengths
        _, order = tf.math.top_k(sort_keys, tf.size(widths))
        batch_splits = _compute_batch_splits(tf.gather(widths, order), self._batch_words)
        batch_count = tf.size(batch_splits) - 1
        weights = []
        if self._on_one_core:
            weights = [variable.read_value() for variable in self._variables]

        def score_batch(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch_windows = windows.take(order[batch_splits[index] : batch_splits[index + 1]])
            logits = self._call_model(weights, passages.build_batch(batch_windows))
            return select_scored_words(batch_windows, logits)

        def collect_batch(
            index: tf.Tensor, word_indices: tf.TensorArray, log_odds: tf.TensorArray
        ) -> tuple:
            scores = (
                cpu.on_one_core(score_batch, index) if self._on_one_core else score_batch(index)
            )
            return index + 1, word_indices.write(index, scores[0]), log_odds.write(index, scores[1])

        _, word_indices, log_odds = tf.while_loop(
            lambda index, *_: index < batch_count,
            collect_batch,
            (
                0,
                _make_tensor_array(batch_count, tf.zeros([0], tf.int32)),
                _make_tensor_array(batch_count, tf.zeros([0, 2])),
            ),
            parallel_iterations=cpu.BATCHES_AT_ONCE,
        )
        shape = [tf.size(passages.word_ids), 2]
        relevance = tf.fill([passages.questions.nrows()], MASKED)
        return tf.scatter_nd(word_indices.concat()[:, None], log_odds.concat(), shape), relevance


def _build_sample_batch(encoder: Encoder) -> Batch:
    tokens = split_words(to_tensor(_QUANTIZATION_SAMPLE))
    lexicon = encoder(tokens.distinct)
    return Batch(lexicon.words(tokens.ids[0][None]), lexicon.words(tokens.ids[1][None]))


def _call_stateless(model: keras.Model, weights: list[tf.Tensor], batch: Batch) -> SpanLogits:
    """Calls `model` with `weights` in place of its variables, unless `weights` is empty."""
    with keras.StatelessScope(list(zip(model.variables, weights, strict=False))):
        return model(batch, training=False)


def _make_tensor_array(size: tf.Tensor, empty: tf.Tensor) -> tf.TensorArray:
    """Returns an array for `size` tensors, followed by `empty` so that `concat` cannot fail."""
    shape = [None, *empty.shape[1:]]
    array = tf.TensorArray(empty.dtype, size + 1, infer_shape=False, element_shape=shape)
    return array.write(size, empty)


def _compute_batch_splits(widths: tf.Tensor, batch_words: int) -> tf.Tensor:
    """Returns the row splits that group windows of these descending widths into batches."""
    min_widths = tf.cast(tf.cast(widths, tf.float32) * _MIN_LENGTH_RATIO, tf.int32)
    batch_ends = tf.minimum(
        tf.range(tf.size(widths)) + tf.maximum(batch_words // widths, 1),
        tf.searchsorted(-widths, -min_widths, side="right"),
    )
    (splits,) = tf.while_loop(
        lambda splits: splits[-1] < tf.size(widths),
        lambda splits: (tf.concat([splits, [batch_ends[splits[-1]]]], axis=0),),
        (tf.zeros([1], tf.int32),),
        shape_invariants=(tf.TensorShape([None]),),
    )
    return splits
