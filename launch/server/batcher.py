"""Answers concurrent requests together."""

import asyncio
import collections
import copy
import itertools
from collections.abc import Callable, Sequence

from launch.server.rows import Answers, Row
from qa_models.errors import InputError

_Job = tuple[list[Row], int, "asyncio.Future[Answers]"]  # Rows, their characters, their result.


class Overloaded(Exception):
    """The server holds as much work as it may."""

    @classmethod
    def by_queue(cls, length: int) -> "Overloaded":
        return cls(f"The queue is full ({length} requests). Try again soon.")


class Batcher:
    """A bounded queue in front of `answer`, used from one event loop.

    There is no timer. An idle worker starts on a request at once, and whatever arrives while the
    workers are busy becomes the next batch, so batches grow with the load.

    Args:
        answer: Returns the answers for each row. Called on worker threads.
        max_waiting: How many requests may wait for a worker.
        workers: How many batches may run at once.
        batch_characters: Requests are joined up to this size. A larger one goes alone.
    """

    def __init__(
        self,
        answer: Callable[[list[Row]], Answers],
        max_waiting: int,
        workers: int = 2,
        batch_characters: int = 100_000,
    ) -> None:
        self._answer = answer
        self._max_waiting = max_waiting
        self._max_workers = workers
        self._batch_characters = batch_characters
        self._waiting: collections.deque[_Job] = collections.deque()
        self._workers: set[asyncio.Task[None]] = set()

    async def submit(self, rows: list[Row], may_refuse: bool = True) -> Answers:
        """Returns or raises what `answer(rows)` does, or raises `Overloaded` at once."""
        if may_refuse and len(self._waiting) >= self._max_waiting:
            raise Overloaded.by_queue(self._max_waiting)
        result: asyncio.Future[Answers] = asyncio.get_running_loop().create_future()
        characters = sum(len(row.question) + len(row.context) for row in rows)
        self._waiting.append((rows, characters, result))
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < self._max_workers:
            self._workers.add(asyncio.create_task(self._work()))
        try:
            return await result
        except asyncio.CancelledError:
            self._waiting = collections.deque(job for job in self._waiting if job[2] is not result)
            raise
        finally:
            del result  # With an error in it, it would form a cycle that keeps the rows in memory.

    async def _work(self) -> None:
        while self._waiting:
            requests, _, results = zip(*self._take_batch(), strict=True)
            outcomes = await asyncio.to_thread(self._answer_each, requests)
            for result, outcome in zip(results, outcomes, strict=True):
                if result.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    result.set_exception(outcome)
                else:
                    result.set_result(outcome)

    def _take_batch(self) -> list[_Job]:
        """Removes the oldest requests: one, and as many more as fit beside it."""
        batch = [self._waiting.popleft()]
        room = self._batch_characters - batch[0][1]
        while self._waiting and (room := room - self._waiting[0][1]) >= 0:
            batch.append(self._waiting.popleft())
        return batch

    def _answer_each(self, requests: Sequence[list[Row]]) -> list[Answers | Exception]:
        """Answers requests in one call. If that fails, halves them until the culprit is alone."""
        try:
            answers = iter(self._answer([row for rows in requests for row in rows]))
        except Exception as error:
            if len(requests) == 1:
                # A refusal is copied without its traceback, which holds on to the rows.
                return [copy.copy(error) if isinstance(error, InputError) else error]
        else:
            return [list(itertools.islice(answers, len(rows))) for rows in requests]
        half = len(requests) // 2
        return self._answer_each(requests[:half]) + self._answer_each(requests[half:])
