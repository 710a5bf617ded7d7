"""The layout of Dense Passage Retrieval: a question, its answers, and passages that hold them."""

from collections.abc import Iterator
from typing import Any

from tfrecords import offsets
from tfrecords.entry import Entry, Label, logger
from tfrecords.formats import answers
from tfrecords.formats.json_values import objects


def from_question(row: dict[str, Any], where: str) -> Iterator[Entry]:
    """An entry for each positive passage. The negative ones are a retriever's, and are not read."""
    texts = [str(label.text) for label in answers.to_labels(row.get("answers") or "", None, where)]
    passages = objects(row, "positive_ctxs", where)
    if not passages:
        logger.warning("%s: left out, because it has no positive passage", where)
    for passage in passages:
        context = passage.get("text")
        held = [t for t in texts if t.strip() and offsets.locate(str(context), t)] or texts
        yield Entry(
            where=where,
            id=row.get("id"),
            question=row.get("question"),
            context=context,
            labels=list(map(Label, held)),
            title=passage.get("title"),
            aliases=[text for text in texts if text not in held],
        )
