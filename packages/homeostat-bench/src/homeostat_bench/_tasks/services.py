"""Servers, such as a database, that run on a workspace's loopback for as long as its agent or its tests do."""

import math
import threading
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import CANNOT_RUN, Finished, Workspace
from homeostat_bench._system.programs import named_in
from homeostat_bench._tasks.environment import Service

_KEPT_OUTPUT_BYTES = 1500
_UNTIL_READY = """exec 2>&1
until (eval "$1"); do
    case $? in 126|127) exit 127; esac
    sleep 0.1
done"""


class NotReady(BenchError):
    """Its first line names the service, and the rest is its output."""


@dataclass(frozen=True)
class Serving:
    workspace: Workspace
    """Its commands reach the services."""
    running: dict[str, Future[Finished]] = field(default_factory=dict)

    def ended(self) -> dict[str, str]:
        """What is known of each service that is no longer there."""
        return {name: _last_words(name, run.result()) for name, run in self.running.items() if run.done()}


@contextmanager
def serving(services: Mapping[str, Service], workspace: Workspace) -> Iterator[Serving]:
    """Each starts once the one before it is ready. None is granted a host, or it could be sent to fetch the fix."""
    if not services:
        yield Serving(workspace)
        return
    over = threading.Event()
    with ExitStack() as stack:
        served = Serving(stack.enter_context(workspace.with_one_loopback()))
        threads = stack.enter_context(ThreadPoolExecutor(len(services)))
        stack.callback(over.set)
        for name, service in services.items():
            served.running[name] = threads.submit(copy_context().run, _run, service, served.workspace, over)
            if trouble := _wait_for(service, served.workspace, served.running[name]):
                over.set()
                done = served.running[name].result()
                raise NotReady(f"The service `{name}` {trouble}\nIts output:\n{done.stdout.strip() or '(none)'}")
        yield served


def _run(service: Service, workspace: Workspace, over: threading.Event) -> Finished:
    return workspace.granted(named_in(service.run)).exec(
        ["/bin/sh", "-c", f"exec 2>&1\n{service.run}"],
        math.inf,
        tail_bytes=_KEPT_OUTPUT_BYTES,
        accept=lambda output: not over.is_set(),
    )


def _wait_for(service: Service, workspace: Workspace, run: Future[Finished]) -> str | None:
    """Why it is not ready, if it is not."""
    done = workspace.granted(named_in(service.ready)).exec(
        ["/bin/sh", "-c", _UNTIL_READY, "sh", service.ready],
        service.timeout,
        tail_bytes=_KEPT_OUTPUT_BYTES,
        accept=lambda output: not run.done(),
    )
    if done.ending == "interrupted" or (run.done() and run.result().ending == "interrupted"):
        raise KeyboardInterrupt
    if run.done():
        code = run.result().code
        return f"ended with code {code} before it was ready." + ("" if code else " It must stay in the foreground.")
    if done.ending == "exited" and done.code == 0:
        return None
    said = "".join(f"\n`ready` said: {line}" for line in done.stdout.strip().splitlines()[-1:])
    if done.ending == "exited" and done.code in CANNOT_RUN:
        return f"has a `ready` command that cannot run.{said}"
    return f"was not ready within its `timeout` of {service.timeout:g} s.{said}"


def _last_words(name: str, done: Finished) -> str:
    return f"[The service `{name}` ended early, with code {done.code}. Its last output:]\n{done.stdout.strip()}"


def data_places(written: Collection[str], tracked: Collection[str]) -> list[str]:
    """Where services keep their data in a checkout, going by the files that they wrote in starting.

    That is the whole folder of each such file, unless the repository has files in it too.
    """
    repository = {str(folder) for path in tracked for folder in PurePosixPath(path).parents} | {"."}
    new = (PurePosixPath(path) for path in written if path not in tracked)
    places = {path if str(path.parent) in repository else path.parent for path in new}
    return sorted(str(place) for place in places if not places.intersection(place.parents))
