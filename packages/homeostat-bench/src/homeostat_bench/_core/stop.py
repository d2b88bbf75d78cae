"""The signal that stops every job at once. Ctrl-C itself reaches only the main thread."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""The runner sets it for each of its jobs."""


def is_stopped() -> bool:
    signal = STOP.get()
    return signal is not None and signal.is_set()


def raise_if_stopped() -> None:
    """A job that is told to stop unwinds just as it would after Ctrl-C."""
    if is_stopped():
        raise KeyboardInterrupt


def sleep(seconds: float) -> None:
    signal = STOP.get()
    (signal.wait if signal else time.sleep)(seconds)
    raise_if_stopped()


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int) -> Generator[_Result, None, None]:
    """The results in order, with at most `jobs` made ahead. An error, Ctrl-C or closing it stops those under way."""
    if jobs == 1:
        yield from map(work, items)
        return
    signal = threading.Event()
    running: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for item in items:
                context = copy_context()
                context.run(STOP.set, signal)
                running.append(pool.submit(context.run, work, item))
                if len(running) == jobs:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            signal.set()
