"""Counts and times requests, for Prometheus and for a log. Neither holds anything a user wrote."""

import logging
import time

import prometheus_client
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_log = logging.getLogger(__name__)


class Monitor:
    """One server's metrics."""

    def __init__(self, logs_requests: bool) -> None:
        self._logs_requests = logs_requests
        self._registry = registry = prometheus_client.CollectorRegistry()
        prometheus_client.ProcessCollector(registry=registry)
        self._seconds = prometheus_client.Histogram(
            "qa_request_seconds", "Time to answer.", ["route", "status"], registry=registry
        )
        self._open = prometheus_client.Gauge(
            "qa_open_requests", "Requests that wait or are at work.", registry=registry
        )

    async def metrics(self, request: Request) -> Response:
        text = prometheus_client.generate_latest(self._registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    def watch(self, app: ASGIApp) -> ASGIApp:
        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            began, status = time.perf_counter(), 500

            async def note(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                with self._open.track_inprogress():
                    await app(scope, receive, note)
            finally:
                route = getattr(scope.get("endpoint"), "__name__", "none")
                seconds = time.perf_counter() - began
                self._seconds.labels(route, status).observe(seconds)
                if self._logs_requests:
                    now = time.strftime("%Y-%m-%dT%H:%M:%S%z")
                    _log.info("%s %s %d %.1f ms", now, route, status, 1000 * seconds)

        return watched
