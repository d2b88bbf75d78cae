"""Harbor as the place where a study runs: a container for each agent, and another for each run of the tests."""

import json
import os
import shlex
import sys
import tarfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomli_w

from homeostat_bench._agents.claude.plugin import find_claude
from homeostat_bench._core.arm import Arm, Fixture, digest
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.call import CRASHED, Request, Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Isolation
from homeostat_bench._core.workspace import Finished, Grant, Image, Workspace
from homeostat_bench._harbor.archives import read_files, tar_of
from homeostat_bench._harbor.changes import end_tracking
from homeostat_bench._harbor.definition import SCHEMA, agents_network, environment_block, host_names, write_context
from homeostat_bench._harbor.results import RESULT_FILE, TrialResult, read_trial
from homeostat_bench._harbor.scripts import ROOT, WORK, Command, Outputs, Script, StandIn
from homeostat_bench._harbor.waves import Order, Waves
from homeostat_bench._sandboxes.none import NoSandbox
from homeostat_bench._system.janitor import remove
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._system.programs import named_in
from homeostat_bench._system.reuse import reused
from homeostat_bench._system.snapshot import is_storable, snapshot
from homeostat_bench._tasks.file import TaskFile

FOLDER = ".harbor"
"""In a results folder. It holds Harbor's logs, and the agents' outputs until their rows are saved."""
_LABEL = "run.json"
_MOST_JUDGES = 16
_LARGEST_SCRIPT = 1_000_000


@dataclass
class Harbor:
    waves: Waves
    folder: Path
    already_paid: Budget
    """For the runs that an earlier invocation finished, and did not live to save."""
    call_cap_usd: float | None
    judges: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MOST_JUDGES))

    @property
    def isolation(self) -> Isolation:
        return "harbor"

    def with_image(self, image: Image | None) -> "Harbor":
        return self

    @contextmanager
    def workspace(self, folder: Path, *, root: Path | None = None) -> Iterator[Workspace]:
        """For the judge, which has no tools and runs on this machine."""
        with self.judges, NoSandbox().workspace(folder, root=root) as workspace:
            yield workspace

    def send(self, order: Order) -> None:
        """Raises unless its first outputs have come back. A container that did not even start gets a second try."""
        prepared = order.folder / "prepare.tar"
        for _ in range(2):
            (order.folder / RESULT_FILE).unlink(missing_ok=True)
            if not self.waves.send(order) and not (order.folder / "started").exists():
                raise KeyboardInterrupt
            if prepared.exists() or not (order.folder / RESULT_FILE).exists():
                break
        if not prepared.exists():
            hint = ""
            if "network" in order.trouble.lower():
                hint = "\nIf it cannot limit an agent's network, `network: open` in the task file does without."
            raise BenchError(f"Harbor could not start a container. {order.trouble}{hint}")

    def labelled(self) -> dict[tuple[str, int, str], Path]:
        """The folders of the runs that were sent, by task, repeat and arm."""
        found = {}
        for folder in sorted(self.folder.glob("runs/*")):
            try:
                task, repeat, arm = json.loads((folder / _LABEL).read_bytes())["run"]
                found[task, repeat, arm] = folder
            except (OSError, ValueError, LookupError, TypeError):
                remove(folder)
        return found

    def folder_of(self, task: str, repeat: int, arm: str) -> Path:
        # Harbor names containers after it, and not every back end takes a dot.
        return self.folder / "runs" / f"run-{digest([task, str(repeat), arm])}"


def define(folder: Path, image: Image | None, file: TaskFile, agent: Mapping[str, Any]) -> None:
    """Make the folder a Harbor task. What is to be done in its container comes with the order."""
    assert image, "a task without one is refused"
    environment = environment_block(file)
    if image.name:
        environment["docker_image"] = image.name
        (folder / "environment").mkdir()
    else:
        write_context(image, file, folder / "environment")
    (folder / "task.toml").write_text(tomli_w.dumps({**SCHEMA, "agent": agent, "environment": environment}))
    (folder / "instruction.md").write_text("Run the order's scripts.\n")


def granted_variables(grant: Grant) -> dict[str, str]:
    """The user's own that a sandbox would pass on. Those that name a path would name nothing there."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in grant.secrets) and not value.startswith(("/", "~"))
    }


@contextmanager
def shared_archive(key: Sequence[object], pack: Callable[[Path], None]) -> Iterator[Path]:
    """One file for all the orders that need the same."""

    @contextmanager
    def make() -> Iterator[Path]:
        with scratch_folder() as folder:
            pack(folder / "checkout.tar.gz")
            yield folder / "checkout.tar.gz"

    with reused(("archive", *key), make) as archive:
        yield archive


@dataclass
class Start:
    """What an agent's container starts from."""

    prepare: Script
    checkout: str | None
    """Its name. None in a task of Harbor's own, which brings its files in its image."""
    define: Callable[[Path, Mapping[str, Any]], None]
    """Writes the Harbor task, given the agent's network."""
    archives: Sequence[Path] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """For the script."""
    tracked: Sequence[str] | None = None
    """The checkout's files, if its change is wanted."""
    check: Callable[[Outputs], None] = lambda prepared: None
    """Raises if the set-up has failed."""
    timeout_s: float | None = None
    """In place of the study's."""


@dataclass
class AgentRun:
    """One agent's container. Its outputs stay in the results folder until the row is saved, so a kill loses none."""

    harbor: Harbor
    task: str
    repeat: int
    arm: Arm
    given: str
    """A digest of all that the task gives the agent."""
    is_kept: bool = False
    """Whether an earlier invocation has made it."""

    @property
    def folder(self) -> Path:
        return self.harbor.folder_of(self.task, self.repeat, self.arm.name)

    @property
    def prepared(self) -> Outputs:
        return Outputs(self.folder / "prepare.tar")

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.folder / "attempt.tar")

    @property
    def result(self) -> TrialResult | None:
        return read_trial(self.folder / RESULT_FILE)

    @property
    def _label(self) -> bytes:
        identity = {part: value for part, value in self.arm.identity().items() if part != "version"}
        return json.dumps({"run": [self.task, self.repeat, self.arm.name], "of": [self.given, identity]}).encode()

    def can_be_kept(self) -> bool:
        """Whether its outputs are there, and are those of a call that says something about this very agent."""
        with suppress(OSError, Stopped, BenchError, tarfile.TarError):
            if (self.folder / _LABEL).read_bytes() == self._label:
                request = Request(prompt="", model=self.arm.model, cwd=Path(WORK))
                reply = self.arm.agent.ask(request, self.workspace(None))
                at_its_own_cap = reply.cost_usd >= (self.harbor.call_cap_usd or float("inf"))
                return reply.error != CRASHED and (reply.error != "error_max_budget_usd" or at_its_own_cap)
        return False

    def workspace(self, start: Start | None) -> Workspace:
        """Its one command is the agent's. Without a `start`, that is answered from the outputs that are there."""

        def answer(command: Command) -> Finished:
            if start:
                self._make(start, command)
            return self.outputs.step("agent", command.tail_bytes)

        return StandIn(Path(WORK), answer=answer, usage=lambda: self.outputs.read("usage.json", 100_000))

    def _make(self, start: Start, command: Command) -> None:
        with self.harbor.waves.working():
            order = self._order(start, command)
        self.harbor.send(order)
        if not (self.folder / "started").exists():
            start.check(self.prepared)
            raise BenchError(f"Harbor could not start the agent. {self.prepared.log or order.trouble}")
        try:
            self.outputs.step("agent", 0)
        except (OSError, tarfile.TarError, BenchError):
            if self.harbor.waves.is_stopped:
                raise Stopped("interrupted", "Interrupted.", cost_known=False) from None
            message = f"Harbor's job was cut short, so the run of {self.task} is no score, and is charged its estimate."
            raise Stopped("server", f"{message} {order.trouble}", cost_known=False) from None

    def _order(self, start: Start, command: Command) -> Order:
        remove(self.folder)
        self.folder.mkdir(parents=True)
        start.define(self.folder, agents_network(command.grant.hosts))
        words, files, programs = list(command.words), dict[str, Any](), {}
        if self.arm.agent.name == "claude":
            words[0], programs = "claude", {"claude": find_claude().resolve()} if sys.platform == "linux" else {}
        for number, path in enumerate(_brought_along(self.arm)):
            place = f"arm/{number}/{path.name}"
            files |= _files_at(path, place)
            words = [word.replace(str(path), f"{ROOT}/{place}") for word in words]
        attempt = Script(start.checkout)
        attempt.add("step", "agent", f"{start.timeout_s or command.timeout_s:g}", f"{ROOT}/prompt", *words)
        if start.tracked is not None:
            end_tracking(attempt, start.tracked)
        scripts = {"prepare.sh": start.prepare.text(), "attempt.sh": attempt.text()}
        given = {**files, **start.files, **scripts, "prompt": command.stdin.encode(errors="replace")}
        (self.folder / "given.tar.gz").write_bytes(tar_of(given, compressed=True))
        (self.folder / _LABEL).write_bytes(self._label)
        # As root, Claude Code runs commands without asking only if it is told that it is in a sandbox.
        env = {**granted_variables(command.grant), **command.env, "IS_SANDBOX": "1"}
        env |= {"HOMEOSTAT_USAGE": f"{ROOT}/out/usage.json"} if "HOMEOSTAT_USAGE" in env else {}
        variables = {
            "prepare": granted_variables(start.prepare.grant),
            "attempt": {name: value for name, value in env.items() if value is not None},
        }
        order = Order(self.folder, [*start.archives, self.folder / "given.tar.gz"], variables, programs)
        if start.checkout is None:
            order.verified, order.hosts = True, tuple(host_names(command.grant.hosts))
        return order


def _brought_along(arm: Arm) -> list[Path]:
    """Its plugin, and the scripts and settings that its command or its flags name. Programs come from the image."""
    options = arm.agent.options
    named = [path for path in named_in(options.command or shlex.join(options.args)).paths if path.is_file()]
    texts = [
        path
        for path in dict.fromkeys(named)
        if path.stat().st_size < _LARGEST_SCRIPT and b"\0" not in path.read_bytes()
    ]
    return [*filter(None, [options.plugin_dir]), *texts]


def _files_at(source: Path, place: str) -> dict[str, Any]:
    if not source.is_dir():
        return {place: Fixture(source, source.read_bytes(), os.access(source, os.X_OK))}
    inside = [path for path, status in snapshot(source).items() if is_storable(status)]
    return {f"{place}/{path}": file for path, file in read_files(source, inside).items()}
