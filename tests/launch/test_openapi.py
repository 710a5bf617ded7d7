"""Fails when the server's routes, requests or responses drift from /openapi.json."""

import json
import re
from unittest import mock

import pytest
from jsonschema import Draft202012Validator
from starlette.routing import Match
from starlette.testclient import TestClient

from launch.server.app import Limits, make_app
from launch.server.searching import SearchRequest, SectionRequest
from qa_models import Answer, Document, Index
from qa_models.documents import Block

TEXT = "The bridge was built in 1932."
QUESTION = "When was the bridge built?"
ROW = {"question": QUESTION, "context": TEXT}
COLUMNS = {"question": [QUESTION, " "], "context": [TEXT, {"b64": "YQ=="}]}
OPTIONS = {"top_k": 2, "max_answer_words": 5}
NO_THRESHOLDS = {"question": QUESTION, "min_relevance": 0, "min_score": 0}
PREDICT = "/v1/models/qa:predict"
MAX_BODY_BYTES = 1000

# Each case is a method, a URL, a body and the expected status.
CASES = [
    ("GET", "/health", None, 200),
    ("GET", "/metrics", None, 200),
    ("GET", "/openapi.json", None, 200),
    ("GET", "/v1/search", None, 200),
    ("POST", "/v1/search", NO_THRESHOLDS | {"top_k": 2, "include": ["*.pdf"]}, 200),
    ("POST", "/v1/search", NO_THRESHOLDS | {"text": TEXT, "min_score": 1, "top_k": None}, 200),
    ("POST", "/v1/search", {"question": QUESTION, "filter": "*.pdf"}, 400),
    ("POST", "/v1/search", {"question": QUESTION, "top_k": 1001}, 400),
    ("POST", "/v1/search", {"question": QUESTION, "min_relevance": 2}, 400),
    ("POST", "/v1/search", {"question": QUESTION, "include": []}, 400),
    ("POST", "/v1/section", {"file": "bridge.pdf", "offset": 0}, 200),
    ("POST", "/v1/section", {"text": TEXT, "file": None, "offset": 0}, 200),
    ("POST", "/v1/section", {"text": TEXT, "file": "bridge.pdf", "offset": 0}, 400),
    ("POST", "/v1/section", {"offset": 0}, 400),
    ("POST", "/v1/read?name=a.md&encoding=cp1251", b"# History\n\nIt is old.", 200),
    ("POST", "/v1/read", b"a" * (MAX_BODY_BYTES + 1), 413),
    ("GET", "/v1/models/qa", None, 200),
    ("GET", "/v1/models/qa/versions/1", None, 200),
    ("GET", "/v1/models/qa/versions/2", None, 404),
    ("POST", PREDICT, {"instances": [ROW | {"id": 7}], "min_score": 0.5}, 200),
    ("POST", PREDICT, {"inputs": COLUMNS}, 200),
    ("POST", PREDICT, {"signature_name": "top_k", "instances": [ROW | OPTIONS]}, 200),
    ("POST", PREDICT, {"signature_name": "top_k", "inputs": COLUMNS | OPTIONS}, 200),
    ("POST", PREDICT, {"instances": [ROW], "inputs": COLUMNS}, 400),
    ("POST", PREDICT, {"instances": [ROW], "signature_name": "other"}, 400),
    ("POST", "/v1/models/qa/versions/1:predict", {"instances": [ROW]}, 200),
]


@pytest.fixture(scope="module")
def client(compact):
    block = Block(0, len(TEXT), section=("History",), page=2)
    index = Index.in_memory([Document("bridge.pdf", TEXT, (block,))])
    # Searches use the real reader. Predictions use a stub, since tracing a graph takes seconds.
    reader = mock.Mock(wraps=compact)
    reader.answer_batch = lambda questions, *_, **__: (
        [[Answer("1932", 24, 28, 0.9)]] * len(questions)
    )
    app = make_app(reader, Limits(body_bytes=MAX_BODY_BYTES), index=index, token="token")
    with TestClient(app, "http://localhost", headers={"Authorization": "Bearer token"}) as client:
        yield client


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def list_operations(document):
    return {
        (method.upper(), path): operation
        for path, path_item in document["paths"].items()
        for method, operation in path_item.items()
        if method != "parameters"
    }


def find_operation_key(app, method, url):
    scope = {"type": "http", "method": method, "path": url.partition("?")[0]}
    route = next(route for route in app.routes if route.matches(scope)[0] == Match.FULL)
    return method, route.path_format


def forbid_extra_properties(json_object):
    """Clients should tolerate new response fields, but these tests must not."""
    if "properties" in json_object:
        return json_object | {"additionalProperties": False}
    return json_object


def create_validator(document, schema):
    return Draft202012Validator(schema | {"components": document["components"]})


def assert_response_conforms(document, operation, response):
    specification = operation["responses"][str(response.status_code)]
    assert all(name in response.headers for name in specification.get("headers", {}))
    media_type = response.headers["Content-Type"].partition(";")[0]
    strict_document = json.loads(json.dumps(document), object_hook=forbid_extra_properties)
    validator = create_validator(strict_document, specification["content"][media_type]["schema"])
    validator.validate(response.json() if media_type == "application/json" else response.text)


def test_document_is_well_formed(document):
    assert document["openapi"].startswith("3.1.")
    schemas = document["components"]["schemas"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    assert set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document))) == set(schemas)
    operation_ids = [operation["operationId"] for operation in list_operations(document).values()]
    assert len(set(operation_ids)) == len(operation_ids)
    for path, path_item in document["paths"].items():
        names = [item["name"] for item in path_item.get("parameters", []) if item["in"] == "path"]
        assert names == re.findall(r"{(\w+)}", path)


def test_every_api_route_is_documented_and_tested(client, document):
    route_keys = {
        (method, route.path_format)
        for route in client.app.routes
        if route.path != "/" and not route.path.startswith("/page.")
        for method in route.methods - {"HEAD"}
    }
    tested_keys = {find_operation_key(client.app, *case[:2]) for case in CASES if case[3] == 200}
    assert route_keys == set(list_operations(document)) == tested_keys


@pytest.mark.parametrize("request_type", [SearchRequest, SectionRequest])
def test_every_request_field_is_documented(document, request_type):
    schema = document["components"]["schemas"][request_type.__name__]
    assert set(schema["properties"]) == set(request_type._fields)


@pytest.mark.parametrize(("method", "url", "body", "expected_status"), CASES)
def test_request_and_response_conform(client, document, method, url, body, expected_status):
    operation = list_operations(document)[find_operation_key(client.app, method, url)]
    is_json = isinstance(body, dict)
    response = client.request(method, url, content=json.dumps(body) if is_json else body)
    assert response.status_code == expected_status, response.text
    assert_response_conforms(document, operation, response)
    if is_json:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        assert create_validator(document, schema).is_valid(body) == (expected_status == 200)
    if operation["operationId"] == "search" and expected_status == 200:
        [passage] = response.json()["passages"]
        assert (passage["answer"] is None) == (body["min_score"] == 1)


def test_documented_security_matches_responses(client, document):
    for (method, path), operation in list_operations(document).items():
        url = path.format(name="qa", version=1)
        response = client.request(method, url, headers={"Authorization": "Bearer other"})
        requires_token = bool(operation.get("security", document["security"]))
        assert response.status_code == (401 if requires_token else 200)
        assert_response_conforms(document, operation, response)


def test_server_without_token_documents_no_security():
    client = TestClient(make_app(None, Limits()), "http://localhost")
    assert client.get("/openapi.json").json()["security"] == []
