"""One question to a row: Hugging Face `datasets` exports, and the rows of any table."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from tfrecords import offsets
from tfrecords.entry import Entry, Label
from tfrecords.errors import InputError
from tfrecords.formats import answers

# The names that each field goes by, best first, in lower case and without separators.
_NAMES = {
    "question": ("question", "questions", "questiontext", "query"),
    "context": ("context", "contexts", "passage", "paragraph", "document", "text"),
    "id": ("id", "qid", "questionid"),
    "title": ("title",),
    "start": ("answerstart", "answersanswerstart", "start"),
    "impossible": ("isimpossible", "unanswerable"),
    "spans": ("label", "labels", "entities"),
    "document": ("documentid",),
}
_ANSWER = re.compile(r"answers?(text)?\d*")
_NAMEABLE = ("question", "context", "answer", "answer_start", "id", "title", "is_impossible")
_MARGIN = 300  # The characters that Haystack keeps on each side of an answer.
_SLACK = 20  # For spaces that were marked with the answer, and offsets that have drifted.

Renames = tuple[tuple[str, str], ...]  # Fields, each with the user's own name for its column.


class Columns(NamedTuple):
    """Which of a row's values hold each field."""

    positions: Mapping[str, int]
    answers: tuple[int, ...]
    repeated: tuple[str, ...]

    @property
    def sufficient(self) -> bool:
        return "question" in self.positions and "context" in self.positions


def to_renames(columns: Mapping[str, str] | None) -> Renames:
    """Checks a user's `{field: column}`."""
    for field in columns or {}:
        if field not in _NAMEABLE:
            raise InputError(f"Unknown field {field!r}. Choose from: {', '.join(_NAMEABLE)}.")
    return tuple((columns or {}).items())


def wanted(renames: Renames) -> str:
    """The columns that a row must have, for a message."""
    names = [f'"{name}"' for name in ({n: n for n in _NAMEABLE[:2]} | dict(renames)).values()]
    return f"{', '.join(names[:-1])} and {names[-1]}"


@functools.lru_cache(maxsize=64)
def find_columns(names: tuple[object, ...], renames: Renames = ()) -> Columns:
    """Matches column names to fields, ignoring case, spaces and punctuation."""
    keys = list(map(_key, names))
    fields = {_key(name): _key(field) for field, name in renames}
    if len(fields) < len(renames) or not fields.keys() <= set(keys):
        return Columns({}, (), ())
    taken = set(map(_field_of, fields.values()))  # A column that the user names has no rivals.
    keys = [fields.get(key, "" if _field_of(key) in taken else key) for key in keys]
    positions = {}
    for field, spellings in _NAMES.items():
        if present := [spelling for spelling in spellings if spelling in keys]:
            positions[field] = keys.index(present[0])
    answer_columns = [index for index, key in enumerate(keys) if _ANSWER.fullmatch(key)]
    # SQuAD flattened into a table keeps its own names for an answer's two fields.
    if not answer_columns and {"context", "answerstart", "text"} <= set(keys):
        answer_columns = [keys.index("text")]
    return Columns(
        positions,
        answers=tuple(answer_columns),
        repeated=tuple(keys[index] for index in positions.values() if keys.count(keys[index]) > 1),
    )


def _key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _field_of(key: str) -> str | None:
    fields = (field for field, spellings in _NAMES.items() if key in spellings)
    return "answer" if _ANSWER.fullmatch(key) else next(fields, None)


def from_row(row: Mapping[str, object], where: str, renames: Renames = ()) -> Entry:
    """The entry for an object whose keys name its fields."""
    columns = find_columns(tuple(row), renames)
    if not columns.sufficient:
        raise InputError(
            f"{where}: expected {wanted(renames)} fields. Received: {list(row)!r:.120}"
        )
    return from_values(list(row.values()), columns, where)


def from_values(values: list[object], columns: Columns, where: str) -> Entry:
    """The entry for one row's values."""
    if columns.repeated:
        raise InputError(f"{where}: more than one column is named {columns.repeated[0]!r}")
    fields = {field: values[index] for field, index in columns.positions.items()}
    context, start = fields["context"], fields.get("start")
    if isinstance(start, str):
        start = answers.parse_cell(start)
    labels: list[Label] = []
    for index in columns.answers:
        value = values[index]
        # An answer such as "[1]" is the context's own text, not a list.
        if isinstance(value, str) and not (isinstance(context, str) and value in context):
            value = answers.parse_cell(value)
        labels += answers.to_labels(value, start if index == columns.answers[0] else None, where)
    spans = fields.get("spans")
    spans = answers.parse_cell(spans) if isinstance(spans, str) else spans
    if not columns.answers and isinstance(spans, list):
        labels = [label for span in spans if (label := answers.marked(span, context))]
    if "document" in fields and isinstance(context, str):
        labels = [_in_excerpt(label, context) for label in labels]
    return Entry(
        where=where,
        id=fields.get("id"),
        question=fields["question"],
        context=context,
        labels=labels if columns.answers or labels else None,
        title=fields.get("title"),
        impossible=fields.get("impossible"),
    )


def _in_excerpt(label: Label, context: str) -> Label:
    """Haystack's tables cut a context out around its answer, but count in the whole document."""
    text, start = str(label.text), str(label.start)
    if not start.isdecimal() or int(start) <= _MARGIN or not text.strip():
        return label
    if context.startswith(text, int(start)) and len(context) != len(text) + 2 * _MARGIN:
        return label
    if match := offsets.locate(context, text, _MARGIN):
        before, after = match.span.start, len(context) - match.span.end
        if abs(before - _MARGIN) <= _SLACK and after <= _MARGIN + _SLACK:
            return Label(match.span.text, before)
    return label
