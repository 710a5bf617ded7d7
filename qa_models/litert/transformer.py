"""`models.Transformer` on LiteRT."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qa_models.litert.graph_builder import GraphBuilder
from qa_models.litert.interpreter_pool import InterpreterPool
from qa_models.parallel import run_in_threads
from qa_models.storage.arrays import StoredArray
from qa_models.text.batch import MASKED, Batch, SpanLogits
from qa_models.text.packing import SequenceFormat, find_piece_ranges

_MIN_SCALE = 1e-12  # Of a unit whose weights are all zero.
# The layer normalisation epsilon of each keras-nlp class, and whether its GELU is exact.
_FAMILY_DEFAULTS = {
    "BertBackbone": (1e-12, False),
    "DistilBertBackbone": (1e-12, True),
    "RobertaBackbone": (1e-5, True),
}


class TransformerNetwork:
    """Computes what `models.Transformer` does, one unpadded sequence for each invocation.

    The embedding lookups and the heads that read only the first token run in NumPy, so that the
    token table is held once and not by every interpreter. Call it on the NumPy backend.

    Args:
        config: The fields of a `TransformerConfig`.
        weights: The arrays of `weights.npz`.
        quantize: Whether the encoder's dense layers multiply in int8.

    Attributes:
        sequence_format: How a question and a context are packed.
    """

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, StoredArray], quantize: bool
    ) -> None:
        self.sequence_format = SequenceFormat(
            config["cls_id"],
            config["sep_id"],
            config.get("separators", 1),
            config["max_sequence_length"],
        )
        is_bert = config["family"] == "BertBackbone"
        prefix = "backbone/" if is_bert else "backbone/embeddings/"
        self._token_table = weights[prefix + "token_embedding/embeddings"]
        self._position_table = weights[prefix + "position_embedding/embeddings"].dequantize()
        self._segment_table = weights[prefix + "segment_embedding/embeddings"] if is_bert else None
        head_names = ["no_answer"]
        if config.get("has_relevance_head"):
            head_names += ["relevance_pooler", "relevance_output"]
        self._heads = {
            name: (weights[f"{name}/kernel"].dequantize(), weights[f"{name}/bias"].dequantize())
            for name in head_names
        }
        self._pool = InterpreterPool(_EncoderBuilder(config, weights, quantize).build())

    def __call__(self, batch: Batch) -> tuple[SpanLogits, np.ndarray | None]:
        """Returns the span logits, and `[batch]` relevance logits if the model has that head."""
        packed = self.sequence_format.pack(batch)
        lengths = packed.padding_mask.sum(axis=1)
        token_logits = np.zeros((*packed.token_ids.shape, 2), np.float32)
        first_states = np.empty((len(lengths), self._position_table.shape[1]), np.float32)

        def encode_row(row: int) -> None:
            length = lengths[row]
            embeddings = self._token_table.gather_rows(packed.token_ids[row, :length])
            embeddings += self._position_table[:length]
            if self._segment_table is not None:
                embeddings += self._segment_table.gather_rows(packed.segment_ids[row, :length])
            token_logits[row, :length], states = self._pool.invoke([embeddings])
            first_states[row] = states[0]

        run_in_threads(encode_row, np.argsort(-lengths).tolist())  # Longest first, for balance.

        start, end = (
            np.take_along_axis(token_logits[..., side], packed.context_offsets + pieces, axis=1)
            for side, pieces in enumerate(find_piece_ranges(batch.context))
        )
        logits = SpanLogits(
            start=np.where(batch.context.mask, start, MASKED),
            end=np.where(batch.context.mask, end, MASKED),
            no_answer=self._apply_head("no_answer", first_states)[:, 0],
        )
        if "relevance_output" not in self._heads:
            return logits, None
        pooled = np.tanh(self._apply_head("relevance_pooler", first_states))
        return logits, self._apply_head("relevance_output", pooled)[:, 0]

    def _apply_head(self, name: str, states: np.ndarray) -> np.ndarray:
        kernel, bias = self._heads[name]
        # `einsum` does not call BLAS, whose idle threads would spin on the interpreters' cores.
        return np.einsum("ri,iu->ru", states, kernel) + bias


class _EncoderBuilder:
    """Builds the graph from `[tokens, hidden]` embeddings to span logits and the last states."""

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, StoredArray], quantize: bool
    ) -> None:
        epsilon, is_gelu_exact = _FAMILY_DEFAULTS[config["family"]]
        self._epsilon = config.get("epsilon") or epsilon
        self._is_gelu_exact = config.get("exact_gelu")
        if self._is_gelu_exact is None:
            self._is_gelu_exact = is_gelu_exact
        self._config = config
        self._weights = weights
        self._quantize = quantize
        self._graph = GraphBuilder()

    def build(self) -> bytes:
        """Returns the serialized model."""
        states = self._graph.add_input(self._config["hidden_dim"])
        states = self._add_layer_norm(states, "backbone/embeddings_layer_norm")
        for index in range(self._config["num_layers"]):
            states = self._add_block(states, f"backbone/transformer_layers{index}/")
        logits = self._graph.add_dense(states, *self._read_dense("span"))
        return self._graph.serialize([logits, states])

    def _add_block(self, states: int, prefix: str) -> int:
        graph, head_count = self._graph, self._config["num_heads"]
        attention = prefix + "self_attention_layer"
        query_scale = (self._config["hidden_dim"] // head_count) ** -0.5
        attended = graph.add_attention(
            self._add_dense(states, f"{attention}/query", query_scale),
            self._add_dense(states, f"{attention}/key"),
            self._add_dense(states, f"{attention}/value"),
            head_count,
        )
        states = graph.add_sum(states, self._add_dense(attended, f"{attention}/attention_output"))
        states = self._add_layer_norm(states, prefix + "self_attention_layer_norm")

        hidden = self._add_dense(states, prefix + "feedforward_intermediate_dense")
        hidden = graph.add_gelu(hidden, approximate=not self._is_gelu_exact)
        states = graph.add_sum(states, self._add_dense(hidden, prefix + "feedforward_output_dense"))
        return self._add_layer_norm(states, prefix + "feedforward_layer_norm")

    def _add_dense(self, inputs: int, name: str, factor: float = 1.0) -> int:
        """Adds one of the encoder's dense layers, with its output multiplied by `factor`."""
        if not self._quantize:
            kernel, bias = self._read_dense(name)
            return self._graph.add_dense(inputs, kernel * factor, bias * factor)
        bias = self._weights[f"{name}/bias"].dequantize().ravel()
        kernel, scales = _quantize_columns(self._weights[f"{name}/kernel"], len(bias))
        return self._graph.add_dense(inputs, kernel, bias * factor, scales=scales * factor)

    def _add_layer_norm(self, states: int, name: str) -> int:
        graph = self._graph
        gamma, beta = (self._weights[f"{name}/{part}"].dequantize() for part in ("gamma", "beta"))
        centered = graph.add_difference(states, graph.add_row_mean(states))
        return graph.add_sum(graph.add_rms_norm(centered, gamma, self._epsilon), beta)

    def _read_dense(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns a layer's `[width, units]` kernel and `[units]` bias, with heads flattened."""
        bias = self._weights[f"{name}/bias"].dequantize().ravel()
        return self._weights[f"{name}/kernel"].dequantize().reshape(-1, len(bias)), bias


def _quantize_columns(kernel: StoredArray, unit_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[width, units]` int8 values and `[units]` scales, reusing stored ones that fit."""
    scales = kernel.scales
    if scales is not None and len(scales) == 1 and scales.size == unit_count:
        return kernel.values.reshape(-1, unit_count), scales.ravel()
    matrix = kernel.dequantize().reshape(-1, unit_count)
    scales = np.maximum(np.maximum(matrix.max(axis=0), -matrix.min(axis=0)) / 127, _MIN_SCALE)
    return np.rint(matrix / scales).astype(np.int8), scales
