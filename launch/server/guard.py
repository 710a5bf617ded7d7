"""Keeps web pages of other sites from reading a server on loopback through the user's browser."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class SameSiteOnly:
    """Refuses a `Host` that is neither loopback nor allowed, and an `Origin` other than the host.

    Starlette's `TrustedHostMiddleware` does not look at `Origin`.
    """

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app, self._allowed = app, {name.lower() for name in allowed}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._is_own(Headers(scope=scope)):
            error = "Foreign Host or Origin. Behind a proxy, give its name with --allow_host."
            await JSONResponse({"error": error}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _is_own(self, headers: Headers) -> bool:
        try:
            host = urlsplit(f"//{headers.get('host', 'localhost')}")
            origin = urlsplit(headers.get("origin", f"//{host.netloc}"))
        except ValueError:
            return False
        return (is_loopback(host.hostname or "") or host.hostname in self._allowed) and (
            origin.netloc == host.netloc or origin.hostname in self._allowed
        )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
