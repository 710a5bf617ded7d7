"""Runs work that cannot be batched on a few threads."""

import asyncio
from collections.abc import Callable
from typing import Any

from launch.server.batcher import Overloaded


class Workers:
    """A bounded queue in front of so many threads, used from one event loop."""

    def __init__(self, count: int, max_waiting: int) -> None:
        self._free, self._max_waiting, self._waiting = asyncio.Semaphore(count), max_waiting, 0

    async def run(self, function: Callable, *arguments: object) -> Any:
        """Returns or raises what `function` does, or raises `Overloaded` at once."""
        if self._waiting >= self._max_waiting:
            raise Overloaded.by_queue(self._max_waiting)
        self._waiting += 1
        try:
            await self._free.acquire()
        finally:
            self._waiting -= 1
        work = asyncio.ensure_future(asyncio.to_thread(function, *arguments))
        work.add_done_callback(self._release)
        return await asyncio.shield(work)  # A thread cannot be stopped, and so keeps its place.

    def _release(self, work: asyncio.Future) -> None:
        self._free.release()
        if not work.cancelled():
            work.exception()  # Or asyncio would log it, with the user's text, if nobody waits.
