"""The ASGI application: routes, and the HTTP status for each kind of failure."""

import asyncio
import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Collection, Iterator
from importlib import resources
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from launch.server import protocol, searching
from launch.server.authentication import BearerAuthentication
from launch.server.batcher import Overloaded
from launch.server.bodies import Bodies
from launch.server.connections import while_connected
from launch.server.guard import SameSiteOnly
from launch.server.lanes import Lanes
from launch.server.monitoring import Monitor
from launch.server.openapi import build_openapi_document
from launch.server.protocol import MODEL_NAME
from launch.server.rows import answer_rows
from launch.server.workers import Workers
from qa_models.errors import InputError
from qa_models.inference import cpu

if TYPE_CHECKING:
    from qa_models import Index, Reader

_SMALL_BODY = 50_000  # Bytes. A larger one is parsed beside the event loop, and searched apart.

_PAGE_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:"}


@dataclasses.dataclass(frozen=True)
class Limits:
    """What bounds the server's memory and waiting time.

    Attributes:
        waiting: The requests in the queue.
        body_bytes: One request. The longest context fits even if JSON spends six bytes a character.
        total_bytes: All unanswered requests together.
        upload_seconds: The time that one body may take to arrive.
    """

    waiting: int = 256
    body_bytes: int = 64 << 20
    total_bytes: int = 256 << 20
    upload_seconds: float = 60


def make_app(
    reader: "Reader",
    limits: Limits,
    version: int = 1,
    index: "Index | None" = None,
    allowed_hosts: Collection[str] | None = (),
    logs_requests: bool = False,
    token: str | None = None,
) -> Starlette:
    """Serves `reader` as that version of the model "qa", searches of `index`, and the page.

    Requests may be addressed to loopback and to `allowed_hosts`, or with None to any host.
    With a `token`, every path except the page's files and /health requires it as a bearer token.
    """
    searches, readings = (
        Workers(max(2, cpu.cores() // 2), limits.waiting),
        Workers(1, limits.waiting),
    )
    lanes = Lanes(functools.partial(answer_rows, reader), limits.waiting, cpu.cores())
    monitor = Monitor(logs_requests)
    bodies = Bodies(limits.body_bytes, limits.total_bytes, limits.upload_seconds)

    def check_model(request: Request) -> None:
        asked = request.path_params
        if (asked["name"], asked.get("version", version)) != (MODEL_NAME, version):
            raise HTTPException(
                404, f"Servable not found: this server has version {version} of {MODEL_NAME!r}."
            )

    async def predict(request: Request) -> Response:
        check_model(request)
        async with bodies.receive(request) as body:
            with _as_bad_request():
                call = asyncio.to_thread if len(body) > _SMALL_BODY else _at_once
                parsed = await call(protocol.parse, body)
                answers = await while_connected(request, lanes.submit(parsed.rows))
        return await call(lambda: _json(protocol.respond(parsed, answers)))

    async def search(request: Request) -> Response:
        if request.method != "POST":
            return _json({"documents": len(index.files) if index else 0})
        async with bodies.receive(request) as body:
            with _as_bad_request():
                workers = readings if len(body) > _SMALL_BODY else searches
                work = workers.run(searching.search, reader, index, body)
                return _json(await while_connected(request, work))

    async def read_section(request: Request) -> Response:
        async with bodies.receive(request) as body:
            with _as_bad_request():
                workers = readings if len(body) > _SMALL_BODY else searches
                task = workers.run(searching.read_section, index, body)
                return _json(await while_connected(request, task))

    async def read(request: Request) -> Response:
        name, encoding = (request.query_params.get(key) for key in ("name", "encoding"))
        async with bodies.receive(request) as body:
            with _as_bad_request():
                work = readings.run(searching.read, name or "file", encoding, body)
                return _json(await while_connected(request, work))

    async def health(request: Request) -> Response:
        return _json({"status": "ok"})

    async def status(request: Request) -> Response:
        check_model(request)
        healthy = {"error_code": "OK", "error_message": ""}
        state = {"version": str(version), "state": "AVAILABLE", "status": healthy}
        return _json({"model_version_status": [state]})

    async def get_openapi(request: Request) -> Response:
        return _json(build_openapi_document(requires_token=token is not None))

    public_routes = [Route("/health", health), *_list_page_routes()]
    models = ("/v1/models/{name}", "/v1/models/{name}/versions/{version:int}")
    routes = [
        *(Route(f"{path}:predict", predict, methods=["POST"]) for path in models),
        *(Route(path, status) for path in models),
        Route("/v1/search", search, methods=["GET", "POST"]),
        Route("/v1/section", read_section, methods=["POST"]),
        Route("/v1/read", read, methods=["POST"]),
        Route("/metrics", monitor.metrics),
        Route("/openapi.json", get_openapi),
        *public_routes,
    ]
    failures = (HTTPException, Overloaded, ClientDisconnect, Exception)
    middleware = [Middleware(monitor.watch)]
    middleware += [] if allowed_hosts is None else [Middleware(SameSiteOnly, allowed_hosts)]
    if token is not None:
        public_paths = [route.path for route in public_routes]
        middleware.append(Middleware(BearerAuthentication, token, public_paths))
    handlers = dict.fromkeys(failures, _refuse)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers)


async def _at_once(function: Callable, *arguments: object) -> Any:
    return function(*arguments)


@contextlib.contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except (InputError, TypeError) as error:
        raise HTTPException(400, str(error)) from error


def _list_page_routes() -> Iterator[Route]:
    for file in resources.files("launch.server").iterdir():
        media_type = _PAGE_MEDIA_TYPES.get(os.path.splitext(file.name)[1])
        if file.name.startswith("page.") and media_type:
            path = "/" if file.name == "page.html" else f"/{file.name}"
            yield _file_route(path, file.name, media_type)


def _file_route(path: str, name: str, media_type: str) -> Route:
    content = resources.files("launch.server").joinpath(name).read_bytes()

    async def page(request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return Route(path, page)


async def _refuse(request: Request, error: Exception) -> Response:
    """Every failure in TF Serving's shape. Starlette goes on to log one that is our own fault."""
    match error:
        case HTTPException():
            response = _json({"error": error.detail}, error.status_code)
            response.headers.update(error.headers or {})
        case Overloaded():
            response = _json({"error": str(error)}, 429)
            response.headers["Retry-After"] = "1"
        case ClientDisconnect():
            response = _json({"error": "The client left."}, 499)
        case _:
            response = _json({"error": "Internal error: see the server's log."}, 500)
    return response


def _json(value: object, status: int = 200) -> Response:
    # Escaped to ASCII: Starlette's JSONResponse fails on half a surrogate pair, which JSON allows.
    return Response(json.dumps(value), status, media_type="application/json")
