"""Builds the OpenAPI 3.1 document of the server's API."""

from collections.abc import Sequence
from typing import Any

from launch.server.protocol import MODEL_NAME
from launch.server.schemas import SCHEMAS, Schema, build_reference

_API_VERSION = "1"
_ERROR_DESCRIPTIONS = {
    400: "The request is malformed or exceeds a limit.",
    401: "The server has a token, and the request's is missing or invalid.",
    403: "The Host or Origin header names another site.",
    404: "The server has no such model or version.",
    408: "The body took too long to arrive.",
    413: "The body is too large.",
    429: "The queue is full.",
    500: "An internal error, which is in the server's log.",
}
_ERROR_HEADERS = {401: "WWW-Authenticate", 429: "Retry-After"}
_BODY_ERROR_STATUSES = (400, 408, 413, 429)


def build_openapi_document(requires_token: bool) -> dict[str, Any]:
    """Returns the document of a server that does, or does not, require a bearer token."""
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "qa-models",
            "version": _API_VERSION,
            "description": "Passage search and extractive question answering.",
        },
        "paths": _build_search_paths() | _build_model_paths() | _build_service_paths(),
        "security": [{"bearerToken": []}] if requires_token else [],
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {"bearerToken": {"type": "http", "scheme": "bearer"}},
        },
    }


def _build_search_paths() -> dict[str, Any]:
    read_parameters = [
        _build_parameter("name", "query", "The file's name, whose extension gives its format."),
        _build_parameter("encoding", "query", "The encoding of a text file that is not UTF-8."),
    ]
    return {
        "/v1/search": {
            "get": _build_operation(
                "countDocuments", "Count the server's documents", _build_content("DocumentCount")
            ),
            "post": _build_operation(
                "search",
                "Find the passages and spans that answer a question",
                _build_content("SearchResponse"),
                _build_content("SearchRequest"),
            ),
        },
        "/v1/section": {
            "post": _build_operation(
                "readSection",
                "Read the whole section around a passage",
                _build_content("Section"),
                _build_content("SectionRequest"),
            )
        },
        "/v1/read": {
            "parameters": read_parameters,
            "post": _build_operation(
                "readFile",
                "Extract the text of an uploaded file, without storing it",
                _build_content("ParsedDocument"),
                {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
            ),
        },
    }


def _build_model_paths() -> dict[str, Any]:
    name = _build_parameter("name", "path", "The model.", {"type": "string", "enum": [MODEL_NAME]})
    version = _build_parameter("version", "path", "The model's version.", {"type": "integer"})
    paths = {}
    for path, id_suffix, parameters in (
        ("/v1/models/{name}", "Model", [name]),
        ("/v1/models/{name}/versions/{version}", "ModelVersion", [name, version]),
    ):
        paths[path] = {
            "parameters": parameters,
            "get": _build_operation(
                f"get{id_suffix}Status",
                "Get the model's status, in TF Serving's format",
                _build_content("ModelStatus"),
                error_statuses=(401, 404),
            ),
        }
        paths[f"{path}:predict"] = {
            "parameters": parameters,
            "post": _build_operation(
                f"predictWith{id_suffix}",
                "Answer each question from its context, in TF Serving's row or column format",
                _build_content("PredictResponse"),
                _build_content("PredictRequest"),
                error_statuses=(401, 404),
            ),
        }
    return paths


def _build_service_paths() -> dict[str, Any]:
    health = _build_operation(
        "getHealth", "Check that the server is ready", _build_content("Health"), error_statuses=()
    )
    metrics = _build_operation(
        "getMetrics", "Get Prometheus metrics", {"text/plain": {"schema": {"type": "string"}}}
    )
    document = _build_operation(
        "getOpenApi", "Get this document", {"application/json": {"schema": {"type": "object"}}}
    )
    return {
        "/health": {"get": health | {"security": []}},
        "/metrics": {"get": metrics},
        "/openapi.json": {"get": document},
    }


def _build_operation(
    operation_id: str,
    summary: str,
    response_content: dict[str, Any],
    request_content: dict[str, Any] | None = None,
    error_statuses: Sequence[int] = (401,),
) -> dict[str, Any]:
    """`error_statuses` are in addition to those of any request, and of any request with a body."""
    operation: dict[str, Any] = {"operationId": operation_id, "summary": summary}
    statuses = [403, 500, *error_statuses]
    if request_content:
        operation["requestBody"] = {"required": True, "content": request_content}
        statuses += _BODY_ERROR_STATUSES
    operation["responses"] = {
        "200": {"description": "Success.", "content": response_content},
        **{str(status): _build_error_response(status) for status in sorted(statuses)},
    }
    return operation


def _build_error_response(status: int) -> dict[str, Any]:
    response = {"description": _ERROR_DESCRIPTIONS[status], "content": _build_content("Error")}
    if header_name := _ERROR_HEADERS.get(status):
        return response | {"headers": {header_name: {"schema": {"type": "string"}}}}
    return response


def _build_content(schema_name: str) -> dict[str, Any]:
    return {"application/json": {"schema": build_reference(schema_name)}}


def _build_parameter(
    name: str, location: str, description: str, schema: Schema | None = None
) -> dict[str, Any]:
    return {
        "name": name,
        "in": location,
        "description": description,
        "required": location == "path",
        "schema": schema or {"type": "string"},
    }
