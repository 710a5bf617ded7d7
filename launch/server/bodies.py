"""Receives request bodies in bounded memory."""

import asyncio
import contextlib
import gzip
import io
import zlib
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import Request

from launch.server.batcher import Overloaded


class Bodies:
    """Limits each body, and all the bodies of unanswered requests together.

    Starlette's own limit covers one body only, and refuses in plain text where TF Serving's
    clients expect JSON.

    Args:
        max_each: Bytes in one body.
        max_total: Bytes in all bodies that are arriving, waiting or being answered.
        seconds: How long one body may take to arrive.
    """

    def __init__(self, max_each: int, max_total: int, seconds: float) -> None:
        self._max_each = max_each
        self._max_total = max_total
        self._seconds = seconds
        self._held = 0

    @contextlib.asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[bytearray]:
        """Yields the request's body, which counts towards the total until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            try:
                async with asyncio.timeout(self._seconds):
                    async for chunk in request.stream():
                        self._check_size(len(body) + len(chunk))
                        self._check_room(len(chunk))
                        body += chunk
                        self._held += len(chunk)
            except TimeoutError:
                message = f"The request's body took over {self._seconds:g} seconds to arrive."
                raise HTTPException(408, message) from None
            if request.headers.get("content-encoding", "").lower() == "gzip":
                plain = await asyncio.to_thread(self._inflate, body)
                self._check_room(len(plain) - len(body))
                self._held, body = self._held + len(plain) - len(body), plain
            yield body
        finally:
            self._held -= len(body)

    def _inflate(self, body: bytearray) -> bytearray:
        try:
            plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._max_each + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise HTTPException(400, f"The gzip data is cut short or damaged ({error}).") from None
        self._check_size(len(plain))
        return bytearray(plain)

    def _check_room(self, more: int) -> None:
        if self._held + more > self._max_total:
            raise Overloaded("Too much text is waiting. Try again soon.")

    def _check_size(self, size: int) -> None:
        if size > self._max_each:
            raise HTTPException(413, f"The request's body is over {self._max_each:,} bytes.")
