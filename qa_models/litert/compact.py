"""`models.Compact` with the "parallel_gru" recurrence, on LiteRT.

The equations are in the docstrings of the layers in `layers/compact/`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qa_models.errors import InputError
from qa_models.litert.graph_builder import DYNAMIC, GraphBuilder
from qa_models.litert.interpreter_pool import InterpreterPool
from qa_models.parallel import run_in_threads
from qa_models.storage.arrays import StoredArray
from qa_models.text.batch import MASKED, SHAPES, Batch, SpanLogits, Words

_RMS_EPSILON = 1e-6  # The default of `keras.layers.RMSNormalization`.
_SCAN_DOUBLINGS = 5  # As in `kernels.linear_scan`.
_FEATURE_COUNT = 4 + len(SHAPES)  # As in `layers.MatchFeatures`.


class CompactNetwork:
    """Computes what `models.Compact` does in float32, one unpadded pair for each invocation.

    Word vectors and match features are computed in NumPy, so that the word table is held once and
    not by every interpreter.

    Args:
        config: The fields of a `CompactConfig`.
        weights: The arrays of `weights.npz`.
        word_table: `[vocabulary, vector width]` the frozen vectors.

    Raises:
        InputError: If the names or shapes of `weights` disagree with `config`.
    """

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, StoredArray], word_table: StoredArray
    ) -> None:
        self._word_table = word_table
        self._pool = InterpreterPool(_CompactBuilder(config, weights).build())

    def __call__(self, batch: Batch) -> tuple[SpanLogits, None]:
        """Returns the span logits, and None because the model has no relevance head."""
        context, question = batch
        word_logits = np.full((2, *context.mask.shape), MASKED, np.float32)
        no_answer = np.empty(len(context.mask), np.float32)

        def score_row(row: int) -> None:
            context_keys = context.keys[row, context.mask[row]]
            question_keys = question.keys[row, question.mask[row]]
            is_match = context_keys.T[:, :, None] == question_keys.T[:, None, :]  # [3, n, m]
            start, end, no_answer_logit = self._pool.invoke(
                [
                    self._embed_words(context, row, is_match.any(axis=2)),
                    self._embed_words(question, row, is_match.any(axis=1)),
                ]
            )
            word_logits[:, row, : len(context_keys)] = start[0], end[0]
            no_answer[row] = no_answer_logit[0, 0]

        run_in_threads(score_row, range(len(no_answer)))
        return SpanLogits(word_logits[0], word_logits[1], no_answer), None

    def _embed_words(self, words: Words, row: int, has_match: np.ndarray) -> np.ndarray:
        """Returns `[words, vector width + features]` for one row.

        Args:
            words: A batch of texts.
            row: The index of the text.
            has_match: `[3, words]` whether each key of a word occurs in the other text.
        """
        word_count = has_match.shape[1]
        word_ids = words.word_ids[row]
        piece_counts = np.bincount(word_ids[word_ids >= 0])
        first_pieces = piece_counts.cumsum() - piece_counts
        vectors = self._word_table.gather_rows(words.pieces[row, first_pieces])
        for rank in range(1, piece_counts.max()):  # Few words have several pieces.
            indices = (piece_counts > rank).nonzero()[0]
            piece_ids = words.pieces[row, first_pieces[indices] + rank]
            vectors[indices] += self._word_table.gather_rows(piece_ids)

        inputs = np.empty((word_count, vectors.shape[1] + _FEATURE_COUNT), np.float32)
        scales = (piece_counts**-0.5).astype(np.float32)
        np.multiply(vectors, scales[:, None], out=inputs[:, :-_FEATURE_COUNT])
        features = inputs[:, -_FEATURE_COUNT:]
        features[:, :3] = has_match.T
        folded_keys = words.keys[row, :word_count, 1]
        features[:, 3] = np.log((folded_keys[:, None] == folded_keys).sum(axis=1))
        features[:, 4:] = words.shapes[row, :word_count, None] >> np.arange(len(SHAPES)) & 1
        return inputs


class _CompactBuilder:
    """Builds the graph from the inputs of a context and a question to the three logits."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, StoredArray]) -> None:
        self._config = config
        self._width = config["width"]
        self._weights = weights
        self._unused_names = set(weights)
        self._graph = GraphBuilder()

    def build(self) -> bytes:
        """Returns the serialized model. The steps are those of `Compact.encode` and `read`."""
        head_count, hidden, rounds = (self._config[key] for key in ("heads", "hidden", "rounds"))
        is_lean = self._config["lean"]
        context, question = self._add_embedding(), self._add_embedding()
        context, question = (
            self._add_attention(context, question, "align", 1, hidden // 2),
            self._add_attention(question, context, "align", 1, hidden // 2),
        )
        context = self._add_recurrence(context, "encoder")
        question = self._add_recurrence(question, "encoder")
        question = self._add_recurrence(question, "question_encoder")
        for index in range(rounds):
            name = f"read_question{index}"
            context = self._add_attention(context, question, name, head_count, hidden)
            context = self._add_recurrence(context, f"read_along{index}")
            if not (is_lean and index == 0):
                name = f"read_self{index}"
                context = self._add_attention(context, context, name, head_count // 2, hidden)
            if not (is_lean and index == rounds - 1):
                name = f"read_context{index}"
                question = self._add_attention(question, context, name, head_count, hidden)
        outputs = self._add_head(context, question)
        if self._unused_names:
            raise _make_mismatch_error(min(self._unused_names))
        return self._graph.serialize(outputs)

    def _add_embedding(self) -> int:
        """Adds an input, and one dense layer for both its word vectors and its match features."""
        vector_width = self._config["vector_width"]
        kernel = np.zeros((vector_width + _FEATURE_COUNT, self._width), np.float32)
        kernel[:vector_width] = self._read("project/kernel", vector_width, self._width)
        bias = None
        if self._config["match_features"]:
            kernel[vector_width:] = self._read("describe/kernel", _FEATURE_COUNT, self._width)
            bias = self._read("describe/bias", self._width)
        return self._graph.add_dense(self._graph.add_input(len(kernel)), kernel, bias)

    def _add_attention(
        self, sequence: int, memory: int, name: str, head_count: int, hidden: int
    ) -> int:
        """Adds a `FusedAttention`."""
        graph, width = self._graph, self._width
        words = self._add_norm(sequence, f"{name}/norm")
        memory = words if memory == sequence else self._add_norm(memory, f"{name}/norm")
        queries = self._add_dense(words, f"{name}/query", width)
        key_scale = (width // head_count) ** -0.5
        keys = self._add_dense(memory, f"{name}/key", width, use_bias=False, factor=key_scale)
        attended = graph.add_attention(queries, keys, memory, head_count)
        fused = graph.add_concatenation([words, attended, graph.add_product(words, attended)])
        compared = self._add_dense(fused, f"{name}/compare", hidden, relu=True)
        return graph.add_sum(sequence, self._add_dense(compared, f"{name}/project", width))

    def _add_recurrence(self, sequence: int, name: str) -> int:
        """Adds a `ResidualParallelGRU`."""
        graph, width = self._graph, self._width
        inputs = self._add_norm(sequence, f"{name}/norm")
        kernel = self._read(f"{name}/gates/kernel", width, 2 * width)
        bias = self._read(f"{name}/gates/bias", 2 * width)
        update = graph.add_unary(
            "LOGISTIC", graph.add_dense(inputs, kernel[:, :width], bias[:width])
        )
        candidate = graph.add_dense(inputs, kernel[:, width:], bias[width:])
        activated = graph.add_unary("TANH", candidate)
        increment = graph.add_difference(activated, graph.add_product(update, activated))
        draft = graph.add_concatenation(
            [self._add_scan(update, increment, reverse) for reverse in (False, True)]
        )
        recurrent = self._add_dense(draft, f"{name}/recur", width, use_bias=False)
        candidate = graph.add_unary("TANH", graph.add_sum(candidate, recurrent))
        retained = graph.add_product(update, graph.add_difference(draft, candidate))
        states = graph.add_sum(candidate, retained)
        return graph.add_sum(sequence, graph.add_product(states, self._read(f"{name}/gain", width)))

    def _add_scan(self, decay: int, increment: int, reverse: bool) -> int:
        """Adds one direction of `linear_scan.states_before`, over its half of the columns."""
        graph, half_width = self._graph, self._width // 2
        columns = slice(half_width, None) if reverse else slice(None, half_width)
        padding = 2**_SCAN_DOUBLINGS

        def drop_earliest(matrix: int, count: int) -> int:
            return graph.add_slice(matrix, slice(None, -count) if reverse else slice(count, None))

        def drop_latest(matrix: int, count: int) -> int:
            return graph.add_slice(matrix, slice(count, None) if reverse else slice(None, -count))

        def delay_by_one(matrix: int) -> int:
            """Returns the rows that precede each step, after `padding - 1` rows of zeros."""
            matrix = graph.add_slice(matrix, slice(None), columns)
            matrix = graph.add_row_padding(matrix, *((0, padding) if reverse else (padding, 0)))
            return drop_latest(matrix, 1)

        decay, state = delay_by_one(decay), delay_by_one(increment)
        for level in range(_SCAN_DOUBLINGS):
            shift = 2**level
            current_decay = drop_earliest(decay, shift)
            carried = graph.add_product(current_decay, drop_latest(state, shift))
            state = graph.add_sum(drop_earliest(state, shift), carried)
            if level < _SCAN_DOUBLINGS - 1:
                decay = graph.add_product(current_decay, drop_latest(decay, shift))
        return state

    def _add_head(self, context: int, question: int) -> list[int]:
        """Adds a `BilinearHead`. The results are `[1, words]`, `[1, words]` and `[1, 1]`."""
        graph, width = self._graph, self._width
        context = self._add_norm(context, "head/context_norm")
        question = self._add_norm(question, "head/question_norm")
        pool_logits = self._add_dense(question, "head/pool", 1, use_bias=False)
        pool_weights = graph.add_softmax(graph.add_reshape(pool_logits, [1, DYNAMIC]))
        pooled = graph.add_matmul(pool_weights, question)
        start_query = self._add_dense(pooled, "head/start", width, factor=width**-0.5)
        start = graph.add_matmul(start_query, context, transpose_right=True)
        start_state = graph.add_matmul(graph.add_softmax(start), context)
        summary = graph.add_concatenation([pooled, start_state])
        end_query = self._add_dense(summary, "head/end", width, factor=width**-0.5)
        end = graph.add_matmul(end_query, context, transpose_right=True)
        summary = graph.add_concatenation([summary, graph.add_product(pooled, start_state)])
        return [start, end, self._add_dense(summary, "head/no_answer", 1)]

    def _add_norm(self, matrix: int, name: str) -> int:
        scale = self._read(f"{name}/scale", self._width)
        return self._graph.add_rms_norm(matrix, scale, _RMS_EPSILON)

    def _add_dense(
        self,
        inputs: int,
        name: str,
        unit_count: int,
        *,
        use_bias: bool = True,
        relu: bool = False,
        factor: float = 1.0,
    ) -> int:
        """Adds a dense layer whose weights are multiplied by `factor`."""
        kernel = self._read(f"{name}/kernel", self._graph.get_shape(inputs)[1], unit_count)
        bias = self._read(f"{name}/bias", unit_count) * factor if use_bias else None
        return self._graph.add_dense(inputs, kernel * factor, bias, relu=relu)

    def _read(self, name: str, *shape: int) -> np.ndarray:
        if name not in self._weights or self._weights[name].values.shape != shape:
            raise _make_mismatch_error(name)
        self._unused_names.discard(name)
        return self._weights[name].dequantize().astype(np.float32, copy=False)


def _make_mismatch_error(name: str) -> InputError:
    return InputError(f"The weights do not fit the model's config, first at {name}.")
