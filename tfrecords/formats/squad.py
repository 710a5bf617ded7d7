"""SQuAD 1.1 and 2.0, and the exports of Haystack's annotation tool, which share their layout."""

from collections.abc import Iterator
from typing import Any

from tfrecords.entry import Entry
from tfrecords.formats import answers
from tfrecords.formats.json_values import objects


def from_article(article: dict[str, Any], where: str) -> Iterator[Entry]:
    """Yields the questions of one item of a SQuAD file's `data`."""
    if isinstance(article["paragraphs"], dict):
        article = article | {"paragraphs": [article["paragraphs"]]}
    for number, paragraph in enumerate(objects(article, "paragraphs", where), 1):
        yield from from_paragraph(paragraph, f"{where}, paragraph {number}", article.get("title"))


def from_paragraph(paragraph: dict[str, Any], where: str, title: object) -> Iterator[Entry]:
    """Yields the questions about one context. `plausible_answers` are wrong, and are not read."""
    for number, qa in enumerate(objects(paragraph, "qas", where), 1):
        place = f"{where}, question {number}"
        given = qa.get("answers")
        yield Entry(
            where=place,
            id=qa.get("id"),
            question=qa.get("question"),
            context=paragraph.get("context"),
            labels=None if given is None else answers.to_labels(given, None, place),
            title=title,
            impossible=qa.get("is_impossible"),
        )
