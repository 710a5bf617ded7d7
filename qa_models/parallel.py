"""Thread helpers that keep no threads or held locks between calls, and so survive a fork."""

import collections
import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent import futures


def count_cores() -> int:
    """Returns the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def run_in_threads[Item](function: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Calls `function` on each item, in order, using up to one thread for each core.

    The calling thread takes part. If a call raises, the remaining items are skipped and the
    exception propagates.
    """
    pending = collections.deque(items)

    def process_pending() -> None:
        try:
            while True:
                try:
                    item = pending.popleft()
                except IndexError:
                    return
                function(item)
        finally:
            pending.clear()

    worker_count = min(count_cores(), len(pending)) - 1
    if worker_count < 1:
        process_pending()
        return
    with futures.ThreadPoolExecutor(worker_count, "qa_models") as executor:
        workers = [executor.submit(process_pending) for _ in range(worker_count)]
        process_pending()
    for worker in workers:
        worker.result()


def compute_once[Result](function: Callable[[], Result]) -> Callable[[], Result]:
    """Caches a result like `functools.cache`, but concurrent first calls share one computation."""
    cached_function = functools.cache(function)
    locks_by_pid: dict[int, threading.Lock] = {}  # A forked child may inherit a held lock.

    @functools.wraps(function)
    def get_result() -> Result:
        with locks_by_pid.setdefault(os.getpid(), threading.Lock()):
            return cached_function()

    return get_result
