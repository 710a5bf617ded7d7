"""Ends what is of use to nobody: a stalled connection, and work for a client that has gone."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from starlette.requests import ClientDisconnect, Request
from uvicorn.protocols.http.auto import AutoHTTPProtocol


def closing_stalled(seconds: float) -> Any:
    """uvicorn's protocol, which by itself waits for ever for a header, or for a client to read."""

    class Protocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._check(None)

        def connection_lost(self, error: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(error)

        def _check(self, before: object) -> None:
            now = self.cycle, self.transport.get_write_buffer_size()
            if now == before and (now[1] or not self.cycle or self.cycle.response_complete):
                self.transport.abort()
            else:
                self._timer: asyncio.TimerHandle = self.loop.call_later(seconds, self._check, now)

    return Protocol


async def while_connected(request: Request, work: Coroutine) -> Any:
    """What `work` gives. It is cancelled if the client, whose body has been read, leaves first."""
    task, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        leaving.cancel()
        del task  # With an error in it, it would form a cycle that keeps the request in memory.
