"""TF Serving's JSON for a predict call, with the signatures that an export has.

See https://www.tensorflow.org/tfx/serving/api_rest.
"""

import base64
import dataclasses
import json
import re
from typing import Any

from launch.server.rows import Answers, Row
from qa_models.errors import InputError
from qa_models.inference import checks

MODEL_NAME = "qa"
MAX_ANSWERS = 100_000  # In one response: its rows times its largest top_k.

_MOST_VALUES = 1_000_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_DEFAULT = "serving_default"
_INPUTS = {_DEFAULT: Row._fields[:2], "compiled": Row._fields[:2], "top_k": Row._fields}
SIGNATURE_NAMES = tuple(_INPUTS)
# Each output, the field of `Answer` that fills it, and what stands where there is no answer.
_OUTPUTS = (
    ("answer", "text", ""),
    ("start", "start", 0),
    ("end", "end", 0),
    ("score", "score", 0.0),
)


@dataclasses.dataclass(frozen=True)
class PredictRequest:
    """The rows to answer, and the form that the response must take."""

    rows: list[Row]
    signature: str
    columnar: bool
    min_score: float


def parse_json(body: bytes | bytearray) -> Any:
    """A small value takes tens of times its size in memory, so they are counted first."""
    if (
        _marks(body) > _MOST_VALUES
        and _marks(_STRING.sub(b"", body, _MOST_VALUES // 2)) > _MOST_VALUES
    ):
        raise InputError(f"The request has over {_MOST_VALUES:,} values. Split it.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"JSON Parse error: {error}") from None


def _marks(body: bytes | bytearray) -> int:
    return sum(map(body.count, (b",", b"[", b"{")))


def parse(body: bytes | bytearray) -> PredictRequest:
    """Reads a request in row or column form. Raises InputError or TypeError for a bad one."""
    request = parse_json(body)
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("Expected a JSON object with either 'instances' or 'inputs'.")
    signature = request.get("signature_name", "")
    if signature not in ("", *_INPUTS):
        raise InputError(f"Unknown signature {signature!r:.60}. Choose from: {', '.join(_INPUTS)}.")
    signature = signature or _DEFAULT
    columnar = "inputs" in request
    names = _INPUTS[signature]
    if columnar:
        columns = _with_keys(request["inputs"], names, "'inputs'")
    else:
        columns = _as_columns(request["instances"], names)
    checks.options(1, 1, min_score := request.get("min_score", 0.0))
    return PredictRequest(_rows(columns), signature, columnar, min_score)


def respond(request: PredictRequest, answers: Answers) -> dict[str, Any]:
    """The response, in the form of its request. Missing answers are "" with a score of 0."""
    width = max((row.top_k for row in request.rows), default=1)
    answers = [[a for a in found if a.score >= request.min_score] for found in answers]
    columns = {}
    for name, field, missing in _OUTPUTS:
        table = [
            [getattr(answer, field) for answer in found] + [missing] * (width - len(found))
            for found in answers
        ]
        columns[name] = table if request.signature == "top_k" else [row[0] for row in table]
    if request.columnar:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _with_keys(value: object, names: tuple[str, ...], where: str) -> dict[str, Any]:
    if not isinstance(value, dict) or not value.keys() >= set(names):
        received = list(value) if isinstance(value, dict) else value
        raise InputError(
            f"{where} must be an object with the keys {', '.join(names)}. "
            f"Received: {received!r:.100}."
        )
    return {name: value[name] for name in names}


def _as_columns(instances: object, names: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise InputError("'instances' must be a list of one or more objects.")
    for index, instance in enumerate(instances):
        _with_keys(instance, names, f"The instance at index {index}")
    return {name: [instance[name] for instance in instances] for name in names}


def _rows(columns: dict[str, Any]) -> list[Row]:
    questions, contexts = (_texts(columns[name], name) for name in _INPUTS[_DEFAULT])
    count = len(questions)
    if len(contexts) != count:
        raise InputError(f"Each question needs one context. Received: {count} and {len(contexts)}.")
    options = [_per_row(columns[name], name, count) for name in Row._fields[2:] if name in columns]
    rows = list(map(Row, questions, contexts, *options))
    for row in rows:
        checks.options(row.top_k, row.max_answer_words, min_score=0.0)
    _check_count(count * max((row.top_k for row in rows), default=1))
    return rows


def _texts(values: object, name: str) -> list[str]:
    if not isinstance(values, list):
        raise TypeError(f"In 'inputs', {name} must be a list of strings.")
    _check_count(len(values))
    return checks.texts(map(_from_base64, values), name)


def _from_base64(value: Any) -> Any:
    """The protocol lets any string be written as `{"b64": ...}`."""
    if isinstance(value, dict) and value.keys() == {"b64"}:
        try:
            return base64.b64decode(value["b64"], validate=True).decode(errors="replace")
        except (ValueError, TypeError) as error:
            raise InputError(f"A 'b64' value is not Base64: {error}.") from None
    return value


def _per_row(option: object, name: str, count: int) -> list[Any]:
    values = option if isinstance(option, list) else [option]
    if len(values) not in (1, count):
        raise InputError(f"{name} must be one number, or one for each of the {count} rows.")
    return values * count if len(values) == 1 else values


def _check_count(answers: int) -> None:
    if answers > MAX_ANSWERS:
        raise InputError(
            f"The request asks for {answers:,} answers (rows times top_k), and at most "
            f"{MAX_ANSWERS:,} are allowed. Split it."
        )
