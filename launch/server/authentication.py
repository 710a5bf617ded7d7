"""Requires a bearer token (RFC 6750) of HTTP requests."""

import hashlib
import hmac
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class BearerAuthentication:
    """Responds 401 to a request without `token`, before it is routed or its body is read.

    Args:
        app: The application to protect.
        token: The expected token.
        public_paths: The exact paths that need no token.
    """

    def __init__(self, app: ASGIApp, token: str, public_paths: Collection[str]) -> None:
        self._app = app
        self._token_digest = _compute_digest(token)
        self._public_paths = frozenset(public_paths)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_authorized(scope):
            await self._app(scope, receive, send)
            return
        error = "Missing or invalid token. Send the header 'Authorization: Bearer <token>'."
        response = JSONResponse({"error": error}, 401, {"WWW-Authenticate": "Bearer"})
        await response(scope, receive, send)

    def _is_authorized(self, scope: Scope) -> bool:
        if scope["path"] in self._public_paths:
            return True
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        is_equal = hmac.compare_digest(_compute_digest(token.strip(" ")), self._token_digest)
        return scheme.lower() == "bearer" and is_equal


def _compute_digest(token: str) -> bytes:
    """Digests have a fixed length, so comparing them does not reveal the token's length."""
    return hashlib.sha256(token.encode()).digest()
