"""The clock of time limits. It stands still while code is compiled or loaded, here or in a worker process."""

import math
import os
import platform
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_LEAST_LIMIT = 1e-6

_lock = threading.Lock()
_pauses = 0  # they nest, and several threads can be in one
_paused_at = 0.0
_excluded = 0.0


def clock() -> float:
    """Seconds from an arbitrary start."""
    with _lock:
        return (_paused_at if _pauses else time.perf_counter()) - _excluded


@contextmanager
def paused_clock() -> Iterator[None]:
    global _pauses, _paused_at, _excluded
    with _lock:
        _pauses, _paused_at = _pauses + 1, _paused_at if _pauses else time.perf_counter()
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            _excluded += 0.0 if _pauses else time.perf_counter() - _paused_at


class Deadline:
    """A time limit that starts now; with None it never passes."""

    def __init__(self, seconds: float | None) -> None:
        self._end = math.inf if seconds is None else clock() + seconds

    def passed(self) -> bool:
        return clock() >= self._end

    def share(self, fraction: float = 1.0) -> float | None:
        """That part of the time left, as a valid `time_limit`."""
        return None if self._end == math.inf else max(fraction * (self._end - clock()), _LEAST_LIMIT)


class WorkerResult(NamedTuple):
    """A task's value, and for how long its process's clock had stood still before and after it."""

    value: Any
    process: tuple[str, int]
    before: float
    after: float


def run_on_worker(function: Callable[..., Any], *args: Any) -> WorkerResult:
    """Call `function`, in whichever process. Pass a batch of the results to `collect`."""
    before = _excluded
    return WorkerResult(function(*args), _this_process(), before, _excluded)


def collect(results: Iterable[WorkerResult]) -> list[Any]:
    """The values. The longest time that another process spent compiling comes off this one's clock."""
    global _excluded
    values: list[Any] = []
    readings: dict[tuple[str, int], list[float]] = {}
    for value, process, before, after in results:
        values.append(value)
        readings.setdefault(process, []).extend((before, after))
    readings.pop(_this_process(), None)
    with _lock:
        _excluded += max((max(each) - min(each) for each in readings.values()), default=0.0)
    return values


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()
