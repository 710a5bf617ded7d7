"""Times an interface that is open in another process."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Self

from benchmarks.interfaces import BASELINES, INTERFACES, Interface, Pairs

_opened = contextlib.ExitStack()  # These two are of the other process.
_interface: Interface


class Timer:
    """Opens `source` through one of `INTERFACES` or `BASELINES`, while others start."""

    def __init__(self, interface: str, source: str) -> None:
        self._process = _new_process()
        self.wait = self._process.submit(_open, interface, source).result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.submit(_close).result()

    def together(self, pairs: Pairs) -> float:
        """The seconds of one call."""
        return self._process.submit(_together, pairs).result()

    def in_turn(self, pairs: Pairs, seconds: float) -> list[float]:
        """The seconds of a call for each pair, for as many as `seconds` allows."""
        return self._process.submit(_in_turn, pairs, seconds).result()

    def megabytes(self) -> int:
        return self._process.submit(_megabytes).result()


def apart(function: Callable, *arguments: Any) -> Any:
    """Calls `function` in a process of its own."""
    with _new_process() as process:
        return process.submit(function, *arguments).result()


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _open(interface: str, source: str) -> None:
    global _interface
    _interface = _opened.enter_context((INTERFACES | BASELINES)[interface](source))


def _close() -> None:
    _opened.close()


def _together(pairs: Pairs) -> float:
    began = time.perf_counter()
    _interface.ask(pairs)
    return time.perf_counter() - began


def _in_turn(pairs: Pairs, seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds and len(times) < len(pairs):
        times.append(_together([pairs[len(times)]]))
    return times


def _megabytes() -> int:
    return _interface.megabytes()
