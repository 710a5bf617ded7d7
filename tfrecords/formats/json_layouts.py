"""Tells the JSON formats apart by the keys of their objects."""

import io
from collections.abc import Iterator

from tfrecords.entry import Entry
from tfrecords.errors import InputError
from tfrecords.formats import dpr, flat, json_values, label_studio, mrqa, squad


class _Spelt(float):
    """A number that prints as the file spells it: the answer 2.50 is not 2.5."""

    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    def __str__(self) -> str:
        return self._spelling


def read(stream: io.BufferedReader, name: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields the entries of a JSON or JSON Lines file."""
    for where, value in json_values.read(stream, name, make_float=_Spelt):
        if isinstance(value, dict) and isinstance(value.get("data"), list):
            value = value["data"]
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from from_object(item, f"{where}, item {number}", renames)
        else:
            yield from from_object(value, where, renames)


def from_object(value: object, where: str, renames: flat.Renames) -> Iterator[Entry]:
    """Yields the entries of an article, a paragraph, an annotation task or a row."""
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected an object. Received: {value!r:.60}")
    if isinstance(value.get("data"), dict):
        yield label_studio.from_task(value, where, renames)
    elif renames:
        yield flat.from_row(value, where, renames)
    elif "paragraphs" in value:
        yield from squad.from_article(value, where)
    elif mrqa.recognises(value):
        yield from mrqa.from_line(value, where)
    elif "qas" in value:
        yield from squad.from_paragraph(value, where, value.get("title"))
    elif "positive_ctxs" in value:
        yield from dpr.from_question(value, where)
    else:
        yield flat.from_row(value, where)
