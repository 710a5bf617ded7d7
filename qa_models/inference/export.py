"""Saves and opens an `AnswerGraph` as a SavedModel, laid out for TF Serving."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from etils import epath

from qa_models.errors import InputError
from qa_models.inference.graph import AnswerGraph
from qa_models.inference.runtime import WARM_UP_ROW
from qa_models.inference.signatures import signatures
from qa_models.storage.metadata import ABOUT, export_versions, read_about

_WARM_UP = "assets.extra/tf_serving_warmup_requests"


def export(
    graph: AnswerGraph,
    folder: epath.PathLike,
    format_version: int,
    read_words: int,
    has_transformer: bool,
) -> str:
    """Writes the next numbered version in `folder`, leaving earlier ones, and returns its path."""
    if any(node.op.startswith("PyFunc") for node in _nodes(graph)):
        raise InputError("This reader cannot be exported: its tokeniser runs only in Python.")
    folder = epath.Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # TF Serving would load a numbered folder while it is still being written.
    partial = folder / f"partial-{uuid.uuid4().hex}"
    try:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(graph, str(partial), signatures(graph, read_words), options)
        (partial / ABOUT).parent.mkdir(exist_ok=True)
        about = {
            "format_version": format_version,
            "read_words": read_words,
            "bfloat16": _uses_bfloat16(graph),
            "transformer": has_transformer,
        }
        (partial / ABOUT).write_text(json.dumps(about))
        with tf.io.TFRecordWriter(str(partial / _WARM_UP)) as writer:
            # Not `compiled`: where XLA is off, its failure would keep the model from loading.
            writer.write(_prediction_log("serving_default", WARM_UP_ROW))
            writer.write(
                _prediction_log("top_k", {**WARM_UP_ROW, "top_k": 3, "max_answer_words": 30})
            )
        version = folder / str(max((int(v.name) for v in export_versions(folder)), default=0) + 1)
        tf.io.gfile.rename(str(partial), str(version))
    except tf.errors.OpError as error:
        raise OSError(f"Cannot write the export to {folder}: {error.message}") from error
    finally:
        partial.rmtree(missing_ok=True)
    return str(version)


def load_export(version: epath.Path) -> Any:
    """The `AnswerGraph` in one version's folder."""
    read_about(version)
    try:
        return tf.saved_model.load(str(version))
    except Exception as error:  # TensorFlow has a different error for each damaged file.
        raise InputError(f"{version} is damaged: {str(error).splitlines()[0]}") from error


def _uses_bfloat16(graph: AnswerGraph) -> bool:
    """Such an export is fast only with oneDNN, which a launcher must know before it starts."""
    casts = (node for node in _nodes(graph) if node.op == "Cast")
    return any(node.attr["DstT"].type == tf.bfloat16.as_datatype_enum for node in casts)


def _nodes(graph: AnswerGraph) -> list[Any]:
    whole = graph.read.get_concrete_function().graph.as_graph_def()
    return [*whole.node, *(node for body in whole.library.function for node in body.node_def)]


def _prediction_log(signature: str, row: Mapping[str, object]) -> bytes:
    """TF Serving's `PredictionLog` of one request, encoded here to do without its package."""

    def field(number: int, payload: bytes) -> bytes:
        header, size = bytearray([number << 3 | 2]), len(payload)
        while size > 127:
            header.append(size & 127 | 128)
            size >>= 7
        return bytes([*header, size]) + payload

    request = field(1, field(1, b"qa") + field(3, signature.encode()))  # model_spec
    for name, text in row.items():
        tensor = tf.make_tensor_proto([text]).SerializeToString()
        request += field(2, field(1, name.encode()) + field(2, tensor))  # inputs
    return field(6, field(1, request))  # predict_log.request
