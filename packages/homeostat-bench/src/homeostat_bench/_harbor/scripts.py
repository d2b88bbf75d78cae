"""Turns what the bench would run here into a script for a container, and its outputs back into what it would get.

The code that drives agents and grades changes is the same with and without Harbor. It is given a `StandIn` for its
workspace, which notes its commands down or answers them from a container's outputs.
"""

import os
import shlex
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from homeostat_bench._core.arm import digest
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import MAX_OUTPUT_BYTES, Ending, Finished, Grant
from homeostat_bench._sandboxes.none import HostWorkspace
from homeostat_bench._tasks.environment import Service
from homeostat_bench._tasks.tests import SetupFailed

INSIDE = Path(__file__).with_name("inside")
"""The files that run in Harbor's own process, or in its containers."""
ROOT = "/tmp/homeostat"
"""In a container. Any user may make it."""
WORK = f"{ROOT}/work"
"""The checkout lies in here."""
_ENDED_BY_TIMEOUT = (124, 137)


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    timeout_s: float
    stdin: str
    env: Mapping[str, str | None]
    tail_bytes: int
    grant: Grant


@dataclass(frozen=True, kw_only=True)
class StandIn(HostWorkspace):
    answer: Callable[[Command], Finished]
    usage: Callable[[], bytes | None] = lambda: None
    """The one file that an agent's driver reads, in which a command tells its cost."""

    @property
    def isolated(self) -> bool:
        return True

    def exec(
        self,
        command: Sequence[str],
        timeout_s: float,
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        tail_bytes: int = MAX_OUTPUT_BYTES,
        accept: Callable[[bytes], bool] | None = None,
    ) -> Finished:
        return self.answer(Command(command, timeout_s, stdin, {**self.env, **(env or {})}, tail_bytes, self.grant))

    def read(self, path: str | Path, most_bytes: int = MAX_OUTPUT_BYTES) -> bytes | None:
        return self.usage()


class Script:
    """For a checkout of this name. Without a name it works in the image's own folder, as the image's own user."""

    def __init__(self, checkout: str | None) -> None:
        self.lines = (
            ["as_developer", "begin", f"cd {shlex.quote(f'{WORK}/{checkout}')} || exit 1"] if checkout else ["begin"]
        )
        self.grant = Grant()
        """What its commands may have."""
        self._names = _StepNames()

    def add(self, *words: str, then: str = "") -> None:
        self.lines.append(f"{shlex.join(words)} {then}".rstrip())

    def noting(self, folder: Path, *, must_succeed: bool = False) -> StandIn:
        """A workspace whose commands are added to the script, and seem to succeed."""

        def note(command: Command) -> Finished:
            self.grant += command.grant
            variables = [f"{name}={value}" for name, value in command.env.items() if value is not None]
            words = [word.replace(str(folder.parent), WORK) for word in (*variables, *command.words)]
            name, seconds = self._names(command), f"{command.timeout_s:g}"
            self.add("step_alone", name, seconds, "env", *words, then="|| exit 1" if must_succeed else "")
            return Finished("exited", 0, "", "", 0.0)

        return StandIn(folder, answer=note)

    def serve(self, services: Mapping[str, Service]) -> None:
        for name, service in services.items():
            self.add("serve", name, str(round(service.timeout + 0.5)), service.run, service.ready, then="|| exit 1")

    def text(self) -> bytes:
        """One block, which bash has read to its end before an agent could change the file."""
        parts = [(INSIDE / "steps.sh").read_text(), "{", *self.lines, "exit 0", "}", ""]
        return "\n".join(parts).encode(errors="surrogateescape")


class _StepNames:
    """A step is known by its command, and by how often that has come before."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def __call__(self, command: Command) -> str:
        name = digest(command.words)
        self._seen[name] += 1
        return f"{name}-{self._seen[name]}"


@dataclass(frozen=True)
class Outputs:
    """What a script has left."""

    archive: Path

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes] | None]:
        with tarfile.open(self.archive) as tar:
            entry = next((entry for entry in tar if entry.name == f"./{name}" and entry.isfile()), None)
            yield tar.extractfile(entry) if entry else None

    def read(self, name: str, tail_bytes: int = MAX_OUTPUT_BYTES) -> bytes | None:
        with self.open(name) as file:
            if file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - tail_bytes))
            return file.read() if file else None

    def step(self, name: str, tail_bytes: int = MAX_OUTPUT_BYTES) -> Finished:
        try:
            code, milliseconds, limit_s = map(float, (self.read(f"{name}.end") or b"").split())
        except ValueError:
            raise BenchError(f"A container on Harbor ended before its commands had run. {self.log}") from None
        stdout, stderr = (self.read(f"{name}.{stream}", tail_bytes) or b"" for stream in ("out", "err"))
        seconds = milliseconds / 1000
        ending: Ending = "timeout" if code in _ENDED_BY_TIMEOUT and seconds >= limit_s else "exited"
        return Finished(ending, int(code), stdout.decode(errors="replace"), stderr.decode(errors="replace"), seconds)

    @property
    def log(self) -> str:
        """What the script itself printed, which is nothing if all went well."""
        return (self.read("log", 1500) or b"").decode(errors="replace").strip()

    def replaying(self, folder: Path, after_each: Callable[[], None] = lambda: None) -> StandIn:
        """A workspace whose commands end as they did in the container."""
        names = _StepNames()

        def answer(command: Command) -> Finished:
            done = self.step(names(command), command.tail_bytes)
            after_each()
            return replace(done, stdout=done.stdout.replace(WORK, str(folder.parent)))

        return StandIn(folder, answer=answer)

    def require_services(self, task: str, services: Iterable[str]) -> None:
        for name in services:
            if (said := self.read(f"unready-{name}")) is not None:
                output = said.decode(errors="replace")
                raise SetupFailed(f"The service `{name}` of {task} did not become ready.\n{output}".rstrip())

    def ended_services(self, services: Iterable[str]) -> dict[str, str]:
        said = {name: self.read(f"service-{name}.ended") for name in services}
        return {
            name: f"[The service `{name}` ended early. Its last output:]\n{words.decode(errors='replace').strip()}"
            for name, words in said.items()
            if words is not None
        }
