"""The JSON Schemas of request and response bodies, as OpenAPI components."""

from collections.abc import Collection
from typing import Any

from launch.server.protocol import SIGNATURE_NAMES
from qa_models.inference import limits
from qa_models.retrieval import path_filter, ranking

Schema = dict[str, Any]


def build_reference(name: str) -> Schema:
    """Returns a reference to `SCHEMAS[name]`."""
    return {"$ref": f"#/components/schemas/{name}"}


def _build_scalar(json_type: str, description: str, **constraints: Any) -> Schema:
    return {"type": json_type, "description": description, **constraints}


def _build_probability(description: str) -> Schema:
    return _build_scalar("number", description, minimum=0, maximum=1)


def _build_offset(description: str) -> Schema:
    return _build_scalar("integer", f"{description} In Unicode code points.", minimum=0)


def _build_array(items: Schema, **constraints: Any) -> Schema:
    return {"type": "array", "items": items, **constraints}


def _build_object(properties: dict[str, Schema], required: Collection[str] | None = None) -> Schema:
    """By default, every property is required."""
    required_names = list(properties if required is None else required)
    return {"type": "object", "properties": properties, "required": required_names}


def _allow_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


def _allow_array(schema: Schema) -> Schema:
    return {"anyOf": [schema, _build_array(schema)]}


_STRING = {"type": "string"}
_NULL = {"type": "null"}
_CLOSED = {"additionalProperties": False}
_PAGE = _allow_null(_build_scalar("integer", "Counted from 1.", minimum=1))
_SECTION = _allow_null(_build_scalar("string", "The headings, as in 'Leave > Parental leave'."))
_RANGE = {
    "start": _build_offset("The offset in the document's text."),
    "end": _build_offset("The offset just past the end."),
}
_LOCATION = {
    "file": _allow_null(_build_scalar("string", "The document's path. Null for a request's text.")),
    "page": _PAGE,
    "section": _SECTION,
    **_RANGE,
}
_DOCUMENT = _build_scalar("integer", "The document's index among those searched.", minimum=0)
_SCORE = _build_probability("The probability that this span is the answer.")
_TOP_K = {"type": "integer", "minimum": 1, "maximum": limits.MAX_TOP_K}

_SEARCH_REQUEST = {
    "question": _build_scalar("string", "A question or keywords.", minLength=1),
    "top_k": _allow_null(_TOP_K)
    | {
        "description": "The maximum number of answers (default 1) and of passages (default "
        f"{ranking.DEFAULT_PASSAGE_COUNT}, capped at {ranking.MAX_PASSAGE_COUNT})."
    },
    "min_score": _allow_null(
        _build_probability(
            "Omits the spans that score less. By default 0 for `answers`, and a fitted threshold "
            "for a passage's `answer`."
        )
    ),
    "min_relevance": _allow_null(
        _build_probability("Omits less relevant passages. By default, a fitted threshold.")
    ),
    "include": {
        "description": "Searches only the files that match any of these globs, such as 'hr/**'.",
        "anyOf": [
            _STRING,
            _build_array(_STRING, minItems=1, maxItems=path_filter.MAX_PATTERN_COUNT),
            _NULL,
        ],
    },
    "text": _allow_null(_build_scalar("string", "Searched instead of the server's documents.")),
}
_SECTION_REQUEST = {
    "offset": _build_offset("A passage's `start`."),
    "file": _allow_null(_build_scalar("string", "That passage's `file`.")),
    "text": _allow_null(_build_scalar("string", "Instead of `file`: the text that was searched.")),
}
_ANSWER = {
    "text": _STRING,
    "score": _SCORE,
    "document": _DOCUMENT,
    **_LOCATION,
    "passage": _allow_null(_build_scalar("string", "The paragraph, list or row around the span.")),
    "passage_start": _allow_null(_build_offset("The offset of `passage` in the document.")),
}
_PASSAGE = {
    "text": _build_scalar("string", "The passage, with a list's lead-in or a table's header."),
    "relevance": _build_probability("The probability that the passage answers the question."),
    "answer": {
        "description": "Null if no span is likely enough.",
        "anyOf": [build_reference("Answer"), _NULL],
    },
    "highlight": _allow_null(
        _build_array(
            _build_offset("The start, then the end, of `answer` in the passage's `text`."),
            minItems=2,
            maxItems=2,
        )
    ),
    "document": _DOCUMENT,
    **_LOCATION,
}
_BLOCK = {
    **_RANGE,
    "kind": _build_scalar("string", "Such as 'paragraph', 'heading', 'list' or 'row'."),
    "section": _SECTION,
    "page": _PAGE,
}

_PREDICT_TEXT = {"anyOf": [_STRING, _build_object({"b64": _STRING}) | _CLOSED]}
_PREDICT_TEXTS = {"question": _PREDICT_TEXT, "context": _PREDICT_TEXT}
_PREDICT_OPTIONS = {
    "top_k": _TOP_K,
    "max_answer_words": {"type": "integer", "minimum": 1, "maximum": limits.MAX_ANSWER_WORDS},
}
_PREDICT_REQUEST = {
    "signature_name": {
        "description": "'top_k' requires `top_k` and `max_answer_words`. The others ignore them.",
        "type": "string",
        "enum": ["", *SIGNATURE_NAMES],
    },
    "instances": _build_array(
        _build_object(_PREDICT_TEXTS | _PREDICT_OPTIONS, required=_PREDICT_TEXTS), minItems=1
    ),
    "inputs": _build_object(
        {name: _build_array(schema) for name, schema in _PREDICT_TEXTS.items()}
        | {name: _allow_array(schema) for name, schema in _PREDICT_OPTIONS.items()},
        required=_PREDICT_TEXTS,
    ),
    "min_score": _build_probability("Omits the answers that score less."),
}
# With the "top_k" signature, each of a row's outputs is an array.
_PREDICTION = {
    "answer": _allow_array(_build_scalar("string", "Empty if there is no answer.")),
    **{name: _allow_array(schema) for name, schema in _RANGE.items()},
    "score": _allow_array(_SCORE),
}
_PREDICTION_COLUMNS = {name: _build_array(schema) for name, schema in _PREDICTION.items()}
_VERSION_STATUS = {
    "version": _STRING,
    "state": {"const": "AVAILABLE"},
    "status": _build_object({"error_code": {"const": "OK"}, "error_message": _STRING}),
}

SCHEMAS: dict[str, Schema] = {
    "SearchRequest": _build_object(_SEARCH_REQUEST, required=["question"]) | _CLOSED,
    "SearchResponse": _build_object(
        {
            "answers": _build_array(build_reference("Answer"), description="By descending score."),
            "passages": _build_array(
                build_reference("Passage"), description="By descending relevance."
            ),
        }
    ),
    "Answer": _build_object(_ANSWER),
    "Passage": _build_object(_PASSAGE),
    "DocumentCount": _build_object({"documents": {"type": "integer", "minimum": 0}}),
    "SectionRequest": _build_object(_SECTION_REQUEST, required=["offset"])
    | _CLOSED
    | {"oneOf": [_build_object({"file": _STRING}), _build_object({"text": _STRING})]},
    "Section": _build_object(
        {
            "text": _STRING,
            **_LOCATION,
            "is_truncated": _build_scalar("boolean", "Whether the section is longer than `text`."),
        }
    ),
    "ParsedDocument": _build_object(
        {
            "text": _STRING,
            "blocks": _build_array(_build_object(_BLOCK)),
            "warnings": _build_array(_STRING),
        }
    ),
    "PredictRequest": _build_object(_PREDICT_REQUEST, required=[])
    | {"oneOf": [{"required": ["instances"]}, {"required": ["inputs"]}]},
    "PredictResponse": {
        "oneOf": [
            _build_object({"predictions": _build_array(_build_object(_PREDICTION))}),
            _build_object({"outputs": _build_object(_PREDICTION_COLUMNS)}),
        ]
    },
    "ModelStatus": _build_object(
        {"model_version_status": _build_array(_build_object(_VERSION_STATUS))}
    ),
    "Health": _build_object({"status": {"const": "ok"}}),
    "Error": _build_object({"error": _STRING}),
}
