"""The shapes that files give to a question's answers."""

import ast
import json
import re
import warnings
from typing import Any

from tfrecords.entry import Label
from tfrecords.errors import InputError

_DEEPEST = 16
# NumPy prints an array without commas, and Python would join its strings into one.
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++""")
_PRINTED_ARRAY = re.compile(rf"\[\s*+(?:{_ITEM.pattern})(?:\s++(?:{_ITEM.pattern}))++\]")


def to_labels(value: object, start: object, where: str, depth: int = 0) -> list[Label]:
    """Labels from a text, a `{"text", "answer_start"}` object, or lists of or inside either."""
    if depth > _DEEPEST:
        raise InputError(f"{where}: the answers' lists or objects are nested too deeply")
    if isinstance(value, dict):
        if "text" not in value:
            raise InputError(f'{where}: an answer needs a "text". Received: {value!r:.60}')
        start = value.get("answer_start", value.get("start"))
        return to_labels(value["text"], start, where, depth + 1)
    if not isinstance(value, list):
        return [Label(value, start[0] if isinstance(start, list) and len(start) == 1 else start)]
    if not isinstance(start, list) or not start:
        start = [start if len(value) == 1 and start != [] else None] * len(value)
    if len(start) != len(value) and value:
        raise InputError(f"{where}: there are {len(value)} answers but {len(start)} offsets")
    return [
        label
        for item, offset in zip(value, start, strict=False)
        for label in to_labels(item, offset, where, depth + 1)
    ]


def marked(span: object, context: object) -> Label | None:
    """A span as Label Studio or doccano writes it. Anything else is no label."""
    match span:
        case {"start": start, "text": text}:
            return Label(text, start)
        case (
            {"start": int(start), "end": int(end)}
            | {"start_offset": int(start), "end_offset": int(end)}
            | [int(start), int(end), str()]
        ) if isinstance(context, str):
            return Label(context[start:end], start)
    return None


def parse_cell(text: str) -> object:
    """The list or object that a cell holds as JSON or printed Python; otherwise its text.

    `Dataset.to_csv` prints NumPy arrays, as in `{'text': array(['30'], dtype=object)}`. Nothing is
    evaluated: the syntax tree is read.
    """
    if not text.startswith(("[", "{")):
        return text
    if _PRINTED_ARRAY.fullmatch(text):
        text = f"[{', '.join(_ITEM.findall(text))}]"
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(_Arrays().visit(ast.parse(text, mode="eval")))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


class _Arrays(ast.NodeTransformer):
    """Replaces `array([...], dtype=...)` with its list."""

    def visit_Call(self, node: ast.Call) -> Any:
        is_array = isinstance(node.func, ast.Name) and node.func.id == "array"
        return node.args[0] if is_array and node.args else node
