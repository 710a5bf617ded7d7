"""A question as a file gives it, and the checks that make it an `Example`."""

import dataclasses
import logging
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfrecords import offsets
from tfrecords.errors import InputError
from tfrecords.example import Example, Span

logger = logging.getLogger("tfrecords")

_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
    "": None,
}
_NO_ANSWER = ("CANNOTANSWER", "ANSWERNOTFOUND")  # As QuAC and SubjQA say it.


class Label(NamedTuple):
    """An answer as a file gives it. The offset may be absent, wrong or not a number."""

    text: object
    start: object = None

    @property
    def has_offset(self) -> bool:
        return self.start not in (None, "")


@dataclasses.dataclass(slots=True)
class Entry:
    """What a format's reader found for one question, not yet checked.

    Attributes:
        where: The file and the place in it, for messages.
        labels: `None` where the file says nothing of the answer; empty for "there is none".
        impossible: The file's own flag for an unanswerable question, if it has one.
        aliases: Other right answers, which are not expected to occur in the context.
    """

    where: str
    id: object
    question: object
    context: object
    labels: Sequence[Label] | None
    title: object = None
    impossible: object = None
    aliases: Sequence[str] = ()


def to_example(entry: Entry, number: int) -> Example | None:
    """The file's `number`th entry with its answers located, or `None` if it cannot be asked.

    Every repair, and every entry left out, is logged with its place in the file.
    """
    given_id = as_text(entry.id, entry.where, "id")
    where = f"{entry.where} (id {given_id!r})" if given_id else entry.where
    question = as_text(entry.question, where, "question")
    context = as_text(entry.context, where, "context")
    for name, text in (("question", question), ("context", context)):
        if not text or text.isspace():
            logger.warning("%s: left out, because it has no %s", where, name)
            return None

    labels = [
        Label(text, label.start)
        for label in entry.labels or ()
        if (text := as_text(label.text, where, "answer")).strip()
    ]
    impossible = _as_flag(entry.impossible, where)
    if impossible and labels:
        logger.warning("%s: marked as unanswerable, so its answers are ignored", where)
        labels = []
    is_marked = any(str(label.text).strip() in _NO_ANSWER for label in labels)
    labels = [label for label in labels if str(label.text).strip() not in _NO_ANSWER]
    said_to_have_none = is_marked or (entry.labels is not None and not entry.labels)
    unanswerable = said_to_have_none if impossible is None else impossible
    if not labels and not unanswerable and entry.labels is not None:
        logger.warning("%s: the answer is blank, so it cannot be trained on or scored", where)

    answers, unlocated = [], []
    for label in labels:
        if span := _place(context, label, where):
            answers.append(span)
        else:
            unlocated.append(str(label.text))
    return Example(
        id=given_id or f"question-{number}",
        question=question,
        context=context,
        answers=tuple(answers),
        title=as_text(entry.title, where, "title"),
        labelled=bool(answers) or (unanswerable and not labels),
        unlocated=(*unlocated, *entry.aliases),
    )


def join_references(entries: Iterable[Entry], anywhere: bool) -> Iterator[tuple[int, Entry]]:
    """Numbers the entries, and makes one of those that give answers to the same question.

    They must be neighbours, unless `anywhere`, which holds them all in memory.
    """
    held: dict[object, tuple[int, Entry]] = {}
    for number, entry in enumerate(entries, 1):
        key: object = entry.id, entry.question, entry.context
        is_answered = any(label.text not in (None, "") for label in entry.labels or ())
        is_plain = all(
            isinstance(field, Hashable) for field in (entry.id, entry.question, entry.context)
        )
        if not is_answered or not is_plain or _as_flag(entry.impossible, entry.where):
            key = number
        if key in held:
            first = held[key][1]
            first.labels = [*(first.labels or ()), *(entry.labels or ())]
            first.aliases = [*first.aliases, *entry.aliases]
            continue
        if not anywhere:
            yield from held.values()
            held.clear()
        held[key] = number, entry
    yield from held.values()


def as_text(value: object, where: str, name: str) -> str:
    """A field as text: "" for nothing, and `30`, never `30.0`, for a whole number."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    raise InputError(f"{where}: the {name} must be text. Received: {value!r:.60}")


def _as_flag(value: object, where: str) -> bool | None:
    text = as_text(value, where, "is_impossible flag").strip().lower()
    if text not in _FLAGS:
        raise InputError(f"{where}: is_impossible must be true or false. Received: {value!r:.60}")
    return _FLAGS[text]


def _as_offset(value: object) -> int | None:
    try:
        number = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return None
    return int(number) if number.is_integer() and number >= 0 else None


def _place(context: str, label: Label, where: str) -> Span | None:
    text, start = str(label.text), _as_offset(label.start)
    if start is not None and context.startswith(text, start):
        return Span(text, start)
    match = offsets.locate(context, text, start)
    if match is None:
        logger.warning(
            "%s: the answer %r is not in the context, so it is scored but not trained on",
            where,
            text,
        )
        return None
    span = match.span
    remarks = []
    if label.has_offset and span.start != start:
        remarks.append(f"not at {label.start!r}")
    if span.text != text.strip():
        remarks.append(f"spelt {span.text!r}")
    if not match.whole_word:
        remarks.append("inside a longer word")
    if start is None and match.occurrences > 1:
        remarks.append(f"the first of {match.occurrences} occurrences")
    # Finding the only occurrence of an answer that came without an offset is routine.
    level = logging.WARNING if remarks else logging.DEBUG
    found = ", ".join([f"found at {span.start}", *remarks])
    logger.log(level, "%s: the answer %r was %s", where, text, found)
    return span
