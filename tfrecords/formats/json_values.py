"""JSON and JSON Lines as a stream of values, whatever the file is called."""

import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from tfrecords.errors import InputError

_OPENING = re.compile(r"\s*(\{|\[\s*[{\[\]])")


def recognises(head: bytes) -> bool:
    """Whether a file that starts so is JSON, and not a table under a title such as "[Draft]"."""
    return bool(_OPENING.match(head.decode(json.detect_encoding(head), errors="ignore")))


def read(
    stream: io.BufferedReader,
    name: str,
    make_object: Callable[[list[tuple[str, Any]]], Any] | None = None,
    make_float: Callable[[str], float] = float,
) -> Iterator[tuple[str, Any]]:
    """Yields `(where, value)` for each line of JSON Lines, or once for a JSON document.

    JSON Lines are read a line at a time. The last two arguments are `json`'s hooks.
    """
    # Not strict: a tab or line break pasted into a string is unambiguous.
    parse = json.JSONDecoder(
        object_pairs_hook=make_object, parse_float=make_float, strict=False
    ).decode
    text = io.TextIOWrapper(stream, encoding=json.detect_encoding(stream.peek()))
    lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
    number, line = 1, ""
    try:
        number, line = next(lines, (number, line))
        try:
            first = parse(line)
        except json.JSONDecodeError:
            line += text.read()
            yield name, parse(line)
            return
        following = list(itertools.islice(lines, 1))
        yield f"{name}, line {number}" if following else name, first
        for number, line in itertools.chain(following, lines):
            yield f"{name}, line {number}", parse(line.rstrip())
    except json.JSONDecodeError as error:
        nearby = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise InputError(
            f"{name}, line {number + error.lineno - 1}, column {error.colno}: "
            f"malformed JSON near {nearby!r} ({error.msg})"
        ) from error
    except UnicodeError as error:
        raise InputError(f"{name}: JSON must be saved as UTF-8 ({error})") from error
    except RecursionError as error:
        raise InputError(f"{name}, line {number}: the JSON is nested too deeply") from error


def objects(parent: dict[str, Any], key: str, where: str) -> list[dict[str, Any]]:
    """The list of objects that `parent` must have under `key`."""
    value = parent.get(key)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    found = f"{value!r:.60}" if key in parent else f"an object with the keys {list(parent)!r:.80}"
    raise InputError(f'{where}: expected a list of objects under "{key}". Received: {found}')
