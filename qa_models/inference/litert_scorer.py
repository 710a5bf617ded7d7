"""Runs a LiteRT network over windows, on the NumPy backend."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from qa_models.inference.scorer import WindowedPassages, WindowScorer, select_scored_words
from qa_models.litert.compact import CompactNetwork
from qa_models.litert.transformer import TransformerNetwork
from qa_models.storage.model_files import StoredModel, make_config_error
from qa_models.text.batch import MASKED, Batch, SpanLogits

_WINDOWS_PER_BATCH = 64  # Bounds the memory of the padded inputs.

Network = Callable[[Batch], tuple[SpanLogits, np.ndarray | None]]


class LiteRtScorer(WindowScorer):
    """Scores each window separately, in parallel. Construct and call it on the NumPy backend.

    Args:
        network: Maps a batch to its span logits and, optionally, its relevance logits.
        *args: The arguments of `WindowScorer`.
    """

    def __init__(self, network: Network, *args: Any) -> None:
        super().__init__(*args)
        self._network = network

    def _score_windows(self, passages: WindowedPassages) -> tuple[np.ndarray, np.ndarray]:
        log_odds = np.zeros((len(passages.word_ids), 2), np.float32)
        relevance = np.full(passages.questions.nrows(), MASKED, np.float32)
        order = np.argsort(passages.windows.begin - passages.windows.end, kind="stable")
        for start in range(0, len(order), _WINDOWS_PER_BATCH):
            windows = passages.windows.take(order[start : start + _WINDOWS_PER_BATCH])
            logits, window_relevance = self._network(passages.build_batch(windows))
            word_indices, word_log_odds = select_scored_words(windows, logits)
            log_odds[word_indices] = word_log_odds
            if window_relevance is not None:
                np.maximum.at(relevance, windows.text, window_relevance)
        return log_odds, relevance


def build_litert_scorer(model: StoredModel, quantize: bool) -> LiteRtScorer:
    """Builds the network of a model for which `has_litert_network` is true.

    Args:
        model: The contents of a model directory.
        quantize: Whether a transformer multiplies in int8. Other models ignore it.
    """
    config = model.config
    try:
        window_size, overlap = config["window"], config["overlap"]
        if model.word_table is not None:
            compact = CompactNetwork(config, model.weights, model.word_table)
            return LiteRtScorer(compact, model.vocabulary, lambda _: window_size, overlap, None)
        transformer = TransformerNetwork(config, model.weights, quantize)
    except (KeyError, TypeError) as error:
        raise make_config_error(model.directory, error) from error
    return LiteRtScorer(
        transformer,
        model.vocabulary,
        functools.partial(transformer.sequence_format.get_window_size, window_size),
        overlap,
        transformer.sequence_format.get_max_question_pieces(overlap),
    )


def has_litert_network(model: StoredModel) -> bool:
    """Returns whether `build_litert_scorer` supports the model's architecture and vocabulary."""
    if model.vocabulary.buckets:  # The ids of unknown words depend on TensorFlow's hash function.
        return False
    if model.architecture == "Compact":
        return model.config.get("recurrence") == "parallel_gru"
    return model.architecture == "Transformer"
