"""An export's entry points: strings in, strings out."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from qa_models.inference import limits
from qa_models.inference.graph import AnswerGraph
from qa_models.inference.pipeline import Tensors
from qa_models.inference.refusals import refuse_outside


def signatures(graph: AnswerGraph, read_words: int) -> dict[str, Any]:
    """`serving_default` and `top_k` run anywhere; `compiled` is `serving_default` with XLA."""

    def top_k(
        question: tf.Tensor, context: tf.Tensor, top_k: tf.Tensor, max_answer_words: tf.Tensor
    ) -> Tensors:
        return _answers(
            graph, graph.read_without_xla, question, context, top_k, max_answer_words, read_words
        )

    def best(read: Callable) -> Callable:
        def answer(question: tf.Tensor, context: tf.Tensor) -> Tensors:
            answers = _answers(
                graph, read, question, context, 1, limits.DEFAULT_ANSWER_WORDS, read_words
            )
            return {name: values[:, 0] for name, values in answers.items()}

        return tf.function(answer, autograph=False).get_concrete_function(*texts)

    texts = [tf.TensorSpec([None], tf.string, name) for name in ("question", "context")]
    options = [tf.TensorSpec(None, tf.int32, name) for name in ("top_k", "max_answer_words")]
    return {
        "serving_default": best(graph.read_without_xla),
        "compiled": best(graph.read),
        "top_k": tf.function(top_k, autograph=False).get_concrete_function(*texts, *options),
    }


def _answers(
    graph: AnswerGraph,
    read: Callable,
    questions: tf.Tensor,
    contexts: tf.Tensor,
    top_k: tf.Tensor,
    max_words: tf.Tensor,
    read_words: int,
) -> Tensors:
    """`[rows, top_k]` each. The two options are one number for all rows, or one for each."""
    same = tf.debugging.assert_equal(
        tf.size(questions), tf.size(contexts), "There must be one context for each question."
    )
    with tf.control_dependencies([same]):
        rows = tf.range(tf.size(questions))
        # `substr` counts wrongly in invalid UTF-8, so that is replaced first.
        contexts = tf.strings.unicode_transcode(contexts, "UTF-8", "UTF-8")

    def for_each_row(option: tf.Tensor, most: int, name: str) -> tf.Tensor:
        option = tf.broadcast_to(tf.reshape(option, [-1]), tf.shape(rows))
        return refuse_outside(option, 1, most, "row", f"as {name}")

    top_k = for_each_row(top_k, limits.MAX_TOP_K, "top_k")
    max_words = for_each_row(max_words, limits.MAX_ANSWER_WORDS, "max_answer_words")
    most = tf.maximum(tf.reduce_max(top_k), 1)
    found = read(
        questions, graph.split(contexts), rows, most, max_words, read_words, graph.abstains
    )
    wanted = tf.range(most) < top_k[:, None]
    start, end, score = (
        found[name] * tf.cast(wanted, found[name].dtype) for name in ("start", "end", "score")
    )
    answer = tf.strings.substr(contexts[:, None], start, end - start, unit="UTF8_CHAR")
    return {"answer": answer, "start": start, "end": end, "score": score}
