"""The server's bearer token, and its startup sequence."""

import asyncio
import logging
import sys
from unittest import mock

import pytest
from starlette.testclient import TestClient

from launch.main import main
from launch.server.app import Limits, make_app
from launch.server.authentication import BearerAuthentication
from launch.server.tokens import TOKEN_VARIABLE, load_token
from qa_models import Index, InputError

TOKEN = "test-token-7f3a"
PROTECTED_REQUESTS = [
    ("GET", "/v1/search"),
    ("POST", "/v1/search"),
    ("POST", "/v1/section"),
    ("POST", "/v1/read"),
    ("GET", "/v1/models/qa"),
    ("POST", "/v1/models/qa/versions/1:predict"),
    ("GET", "/metrics"),
    ("GET", "/openapi.json"),
    ("GET", "/page.missing.js"),
]


def create_client(app):
    return TestClient(app, base_url="http://localhost")


@pytest.fixture(autouse=True)
def clear_token_variable(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


@pytest.fixture(scope="module")
def client():
    return create_client(make_app(None, Limits(), logs_requests=True, token=TOKEN))


@pytest.fixture
def mock_reader(monkeypatch):
    reader = mock.Mock()
    monkeypatch.setattr("qa_models.load", lambda *_, **__: reader)
    return reader


@pytest.fixture
def served_apps(monkeypatch):
    """Records the applications that `serve` would run."""
    apps = []
    monkeypatch.setattr("uvicorn.Server.run", lambda server, _: apps.append(server.config.app))
    monkeypatch.setattr("uvicorn.Config.configure_logging", lambda _: None)
    return apps


@pytest.mark.parametrize(("method", "path"), PROTECTED_REQUESTS)
def test_protected_path_requires_token(client, method, path):
    response = client.request(method, path)
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert list(response.json()) == ["error"]
    response = client.request(method, path, headers={"Authorization": f"Bearer {TOKEN}"})
    assert response.status_code in (200, 400, 404)


@pytest.mark.parametrize("path", ["/", "/page.js", "/page.css", "/health"])
def test_public_path_needs_no_token(client, path):
    assert client.get(path).status_code == 200


@pytest.mark.parametrize(
    ("header", "expected_status"),
    [
        (f"bearer  {TOKEN}", 200),
        ("Bearer", 401),
        (f"Bearer {TOKEN[:-1]}", 401),
        (f"Bearer {TOKEN}0", 401),
        (f"Bearer {TOKEN.upper()}", 401),
        (f"Basic {TOKEN}", 401),
        (TOKEN, 401),
        ("Bearer clé".encode(), 401),
    ],
)
def test_authorization_header_is_parsed(client, header, expected_status):
    response = client.get("/v1/search", headers={"Authorization": header})
    assert response.status_code == expected_status


def test_unauthorized_body_is_not_read():
    app, receive, send = mock.AsyncMock(), mock.AsyncMock(), mock.AsyncMock()
    scope = {"type": "http", "method": "POST", "path": "/v1/read", "headers": []}
    asyncio.run(BearerAuthentication(app, TOKEN, [])(scope, receive, send))
    assert send.call_args_list[0].args[0]["status"] == 401
    assert not app.called and not receive.called


def test_token_is_absent_from_log_and_metrics(client, caplog):
    with caplog.at_level(logging.DEBUG):
        rejection = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}0"})
        metrics = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    assert "none 401" in caplog.text and 'status="401"' in metrics.text
    assert TOKEN not in caplog.text + rejection.text + metrics.text


def test_token_file_overrides_variable(tmp_path, monkeypatch):
    assert load_token(None) is None
    monkeypatch.setenv(TOKEN_VARIABLE, "from-variable")
    assert load_token(None) == "from-variable"
    (tmp_path / "token").write_text("from-file\r\n", "utf-8-sig")
    assert load_token(str(tmp_path / "token")) == "from-file"


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "is empty"), (" \n", "is empty"), (f"{TOKEN}\nx", "ASCII"), (f"{TOKEN}é", "ASCII")],
)
def test_invalid_token_is_rejected_without_being_quoted(token, message, tmp_path, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    (tmp_path / "token").write_text(token, "utf-8")
    for token_file in (None, str(tmp_path / "token")):
        with pytest.raises(InputError, match=message) as raised:
            load_token(token_file)
        assert TOKEN not in str(raised.value)


def test_serve_rejects_bad_token_before_loading_reader(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("qa_models.load", None)
    monkeypatch.setenv(TOKEN_VARIABLE, "")
    assert main(["serve", "--port=0"]) == 1
    assert f"{TOKEN_VARIABLE} is empty" in capsys.readouterr().err
    assert main(["serve", "--port=0", f"--token_file={tmp_path / 'missing'}"]) == 1
    assert "No such file" in capsys.readouterr().err
    assert main(["serve", f"--token={TOKEN}"]) == 2
    assert TOKEN not in capsys.readouterr().err


def test_serve_applies_token_file(mock_reader, served_apps, tmp_path, capsys):
    (tmp_path / "token").write_text(TOKEN)
    assert main(["serve", "--port=0", f"--token_file={tmp_path / 'token'}"]) == 0
    assert TOKEN not in "".join(capsys.readouterr())
    client = create_client(served_apps[0])
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert not mock_reader.search_passages.called


def test_serve_searches_index_before_listening(mock_reader, served_apps, desk):
    with mock.patch("socket.socket.listen", mock_reader.listen):
        assert main(["serve", "--port=0", f"--file={desk}"]) == 0
    assert [call[0] for call in mock_reader.mock_calls] == ["warm_up", "search_passages", "listen"]
    assert isinstance(mock_reader.search_passages.call_args.args[1], Index)


def test_serve_names_missing_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--port=0"]) == 1
    assert "pip install '.[serve]'" in capsys.readouterr().err
