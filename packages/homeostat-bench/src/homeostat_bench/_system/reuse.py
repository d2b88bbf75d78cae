"""Keeps what is slow to make, such as a repository's history, for as long as one command's work lasts."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

_Thing = TypeVar("_Thing")

_MOST_IDLE = 24


@dataclass
class _Kept:
    making: threading.Lock = field(default_factory=threading.Lock)
    cleanup: ExitStack = field(default_factory=ExitStack)
    thing: Any = None
    users: int = 0


_LOCK = threading.Lock()
_KEPT: dict[Hashable, _Kept] = {}
_keepers = 0


@contextmanager
def keeping_for_reuse() -> Iterator[None]:
    """Outside this, a thing goes with its last user."""
    global _keepers
    with _LOCK:
        _keepers += 1
    try:
        yield
    finally:
        with _LOCK:
            _keepers -= 1
        _drop_idle()


@contextmanager
def reused(key: Hashable, make: Callable[[], AbstractContextManager[_Thing]]) -> Iterator[_Thing]:
    """The thing of this key, which is made once and may be in use by several threads."""
    with _LOCK:
        kept = _KEPT[key] = _KEPT.pop(key, _Kept())  # to the end, as the latest to be used
        kept.users += 1
    try:
        with kept.making:
            if kept.thing is None:
                kept.thing = kept.cleanup.enter_context(make())
        yield kept.thing
    finally:
        with _LOCK:
            kept.users -= 1
        _drop_idle()


def _drop_idle() -> None:
    with _LOCK:
        idle = [key for key, kept in _KEPT.items() if not kept.users]
        dropped = [_KEPT.pop(key) for key in (idle[:-_MOST_IDLE] if _keepers else idle)]
    with ExitStack() as all_of_them:
        for kept in dropped:
            all_of_them.push(kept.cleanup)
