"""An `Example` as a `tf.train.Example`: text, ids and code-point offsets, for any model."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from tfrecords.example import Example, Span

# JSON can hold half of a surrogate pair, and dropping it would move every later offset.
_ERRORS = "surrogatepass"


def serialise(examples: Iterable[Example]) -> Iterator[bytes]:
    """Yields a record for each example."""
    import tensorflow as tf

    for example in examples:
        message = tf.train.Example()
        features = message.features.feature
        for name, texts in (
            ("id", [example.id]),
            ("title", [example.title]),
            ("question", [example.question]),
            ("context", [example.context]),
            ("answer_text", [answer.text for answer in example.answers]),
            ("unlocated", example.unlocated),
        ):
            features[name].bytes_list.value.extend([text.encode(errors=_ERRORS) for text in texts])
        features["answer_start"].int64_list.value.extend([span.start for span in example.answers])
        features["labelled"].int64_list.value.append(int(example.labelled))
        if example.probabilities:
            features["probabilities"].float_list.value.extend(example.probabilities)
        yield message.SerializeToString(deterministic=True)


def parse(records: Any) -> Iterator[Example]:
    """Yields the example in each of a tensor of records."""
    import tensorflow as tf

    kinds = dict.fromkeys(
        ["id", "title", "question", "context"], tf.io.FixedLenFeature([], "string")
    )
    kinds["labelled"] = tf.io.FixedLenFeature([], "int64")
    lists = {"answer_text": "string", "unlocated": "string", "answer_start": "int64"}
    lists["probabilities"] = "float32"
    features = tf.io.parse_example(
        records, kinds | {name: tf.io.RaggedFeature(kind) for name, kind in lists.items()}
    )

    text = operator.methodcaller("decode", "utf-8", _ERRORS)
    shared_text = functools.lru_cache(maxsize=32)(text)  # Neighbours share one copy of a context.

    def rows(name: str) -> Iterator[list]:
        values, splits = (
            x.numpy().tolist() for x in (features[name].values, features[name].row_splits)
        )
        return (values[start:end] for start, end in itertools.pairwise(splits))

    columns = [features[name].numpy().tolist() for name in kinds] + list(map(rows, lists))
    for row in zip(*columns, strict=True):
        key, title, question, context, labelled, answers, unlocated, starts, probabilities = row
        yield Example(
            id=text(key),
            question=text(question),
            context=shared_text(context),
            answers=tuple(map(Span, map(text, answers), starts)),
            title=shared_text(title),
            labelled=bool(labelled),
            unlocated=tuple(map(text, unlocated)),
            probabilities=tuple(probabilities),
        )
