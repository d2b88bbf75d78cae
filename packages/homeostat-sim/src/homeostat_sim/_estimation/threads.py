"""Keeps linear algebra on one thread.

The matrices here have at most a few hundred rows. Threads gain nothing on them, and where another program wants a core
they wait for each other: a filter was then fourteen times slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries(with_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    if with_scipy:
        import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be found)
    return ThreadpoolController()


@contextmanager
def one_thread(with_scipy: bool = False) -> Iterator[None]:
    """Also a decorator. The caller's own setting is put back afterwards."""
    with _libraries(with_scipy).limit(limits=1, user_api="blas"):
        yield
