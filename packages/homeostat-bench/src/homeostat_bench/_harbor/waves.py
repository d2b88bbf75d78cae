"""Hands orders to Harbor, a job at a time. Harbor decides where and when each one runs.

The study's jobs are threads, as they are without Harbor, and each waits here for its order. Once all of them are
waiting, their orders go out together as one Harbor job.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import threading
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import yaml

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.stop import is_stopped
from homeostat_bench._harbor.results import RESULT_FILE, read_trial
from homeostat_bench._harbor.scripts import INSIDE
from homeostat_bench._system.janitor import remove
from homeostat_bench._system.programs import find_program, version_of

OLDEST_VERSION = "0.26.0"
NO_TIME_LIMIT_S = 7 * 24 * 3600
"""For Harbor, since each command has its own limit in the container."""
_PROGRAMS = "/tmp/homeostat-bin"
_ON_THIS_MACHINE = ("docker", "podman")
_QUIET_S = 1.0
_POLL_S = 0.05
_WIND_DOWN_S = 120


@dataclass(eq=False)
class Order:
    """One container's work. Its folder is a Harbor task, and gets the outputs."""

    folder: Path
    archives: Sequence[Path]
    env: Mapping[str, Mapping[str, str]] = field(repr=False)
    """For each of its scripts: `prepare`, and perhaps `attempt`."""
    programs: Mapping[str, Path] = field(default_factory=dict)
    """Ours, for an image that lacks them."""
    verified: bool = False
    """Whether the task has a verifier of its own."""
    hosts: tuple[str, ...] = ()
    """To allow besides those of such a task."""
    trouble: str = ""
    """What Harbor said, once the order is back."""
    back: threading.Event = field(default_factory=threading.Event)


def environment_named(given: str) -> dict[str, Any]:
    """Harbor's `environment` block, from the name of a back end or from a YAML file that holds the block."""
    if not given.endswith((".yaml", ".yml", ".json")):
        return {"type": given.lower()}
    try:
        block = yaml.safe_load(Path(given).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise BenchError(f"--harbor: cannot read {given}: {error}") from None
    block = block.get("environment", block) if isinstance(block, dict) else None
    if not isinstance(block, dict) or not (block.get("type") or block.get("import_path")):
        raise BenchError(f"{given} names no environment. Write `type: gke`, say, with its options under `kwargs`.")
    beside = [str(Path(given).absolute().parent / file) for file in block.get("extra_docker_compose") or ()]
    return {**block, "extra_docker_compose": beside}


def find_harbor() -> Path:
    program = find_program("harbor", "Install it with `uv tool install --python 3.12 harbor`.")
    said = subprocess.run([program, "--version"], capture_output=True, text=True, env=_harbors_environment())
    if said.returncode or version_of(said.stdout) < version_of(OLDEST_VERSION):
        last_words = (said.stdout + said.stderr).strip()[-300:]
        raise BenchError(f"{program} is not Harbor {OLDEST_VERSION} or later. Asked its version, it said: {last_words}")
    return program


def _harbors_environment() -> dict[str, str]:
    """Without the janitor's mark: if it killed Harbor, the containers would be left running."""
    path = os.pathsep.join(filter(None, [str(INSIDE), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "HARBOR_TELEMETRY": "0", "PYTHONPATH": path, "COLUMNS": "200", "NO_COLOR": "1"}


class Waves:
    def __init__(
        self, folder: Path, environment: Mapping[str, Any], jobs: int, on_status: Callable[[str], None]
    ) -> None:
        self._program, self._jobs_folder, self._environment, self._jobs = find_harbor(), folder, environment, jobs
        self._on_status = on_status
        self._lock, self._cores = threading.Lock(), threading.Semaphore(os.cpu_count() or 1)
        self._waiting: list[Order] = []
        self._working, self._last_seen = 0, time.monotonic()
        self._stop, self._closed = threading.Event(), threading.Event()

    @property
    def is_stopped(self) -> bool:
        return self._stop.is_set()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Waits for the Harbor of a runner that was killed, which holds the lock until its containers are gone."""
        self._jobs_folder.mkdir(parents=True, exist_ok=True)
        with (self._jobs_folder / ".lock").open("w") as self._held:
            fcntl.flock(self._held, fcntl.LOCK_EX)
            for job in self._jobs_folder.glob("*/"):
                _hand_out_results(job)
                remove(job)
            sender = threading.Thread(target=self._send_as_they_come, daemon=True)
            sender.start()
            try:
                yield
            finally:
                self._stop.set()
                self._closed.set()
                sender.join()

    @contextmanager
    def working(self) -> Iterator[None]:
        """For work on this machine, of which only as much goes on at once as it has cores. The next job waits."""
        with self._lock:
            self._working += 1
        try:
            with self._cores:
                yield
        finally:
            with self._lock:
                self._working, self._last_seen = self._working - 1, time.monotonic()

    def send(self, order: Order) -> bool:
        """Wait until the order is back, done or not. False if the work was interrupted."""
        order.back.clear()
        with self._lock:
            self._waiting.append(order)
            self._last_seen = time.monotonic()
        while True:
            try:
                if order.back.wait(4 * _POLL_S):
                    return not self._stop.is_set()
                if is_stopped():
                    self._stop.set()
            except KeyboardInterrupt:
                self._stop.set()

    def _send_as_they_come(self) -> None:
        while not self._closed.wait(_POLL_S):
            with self._lock:
                is_quiet = not self._working and time.monotonic() > self._last_seen + _QUIET_S
                # What these two keys say holds for a whole job.
                kinds = [(order.verified, order.hosts) for order in self._waiting]
                wave = [order for order, kind in zip(self._waiting, kinds, strict=True) if kind == kinds[0]]
                if not wave or not (is_quiet or self._stop.is_set()):
                    continue
                self._waiting = [order for order in self._waiting if order not in wave]
            try:
                if not self._stop.is_set():
                    self._run(wave)
            except Exception as error:  # the threads that wait would otherwise wait for ever
                for order in wave:
                    order.trouble = f"Harbor could not be run: {error}"
            for order in wave:
                order.back.set()

    def _run(self, wave: Sequence[Order]) -> None:
        job = Path(mkdtemp(prefix=time.strftime("%H%M%S-"), dir=self._jobs_folder))
        (job / "job.json").write_text(json.dumps(self._configuration(job, wave)))
        kinds = Counter("agent" if "attempt" in order.env else "test run" for order in wave)
        counts = (f"{count} {kind}{'s' if count > 1 else ''}" for kind, count in kinds.items())
        self._on_status(f"Sent to Harbor: {' and '.join(counts)}.")
        with (job / "harbor.log").open("wb") as log:
            process = subprocess.Popen(
                [self._program, "run", "--config", "job.json", "--yes", "--quiet"],
                bufsize=0,
                cwd=job,  # it would load a .env.local from the user's folder
                env=_harbors_environment(),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[self._held.fileno()],
                start_new_session=True,  # a second Ctrl-C must not cut its cleaning up
            )
        self._see_through(process, {str(order.folder): _as_sent(order) for order in wave})
        troubles = _hand_out_results(job)
        last_words = _last_words((job / "harbor.log").read_text(errors="replace"))
        how = f"Harbor exited with code {process.returncode}, without this trial's result. {last_words}"
        if process.returncode < 0:
            how = "Harbor was killed. Its containers may still be there, and `--timeout` ends the agents in them."
        for order in wave:
            order.trouble = f"{troubles.get(order.folder, how)}\nHarbor's logs are in {job}.".lstrip()
        if len(troubles) == len(wave) and not any(troubles.values()):
            remove(job)

    def _see_through(self, process: subprocess.Popen[bytes], orders: Mapping[str, Any]) -> None:
        assert process.stdin
        with process.stdin:  # closing it stops Harbor
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(orders).encode() + b"\n")
            while process.poll() is None and not self._stop.wait(_POLL_S):
                pass
        try:
            process.wait(_WIND_DOWN_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def _configuration(self, job: Path, wave: Sequence[Order]) -> dict[str, Any]:
        environment = dict(self._environment)
        if environment.get("type") in _ON_THIS_MACHINE:
            programs = {name: source for order in wave for name, source in order.programs.items()}
            mounts = [
                {"type": "bind", "source": str(source), "target": f"{_PROGRAMS}/{name}", "read_only": True}
                for name, source in programs.items()
            ]
            environment["mounts"] = [*(environment.get("mounts") or ()), *mounts]
            overlays = environment.get("extra_docker_compose") or ()
            environment["extra_docker_compose"] = [str(INSIDE / "stop-at-once.yaml"), *overlays]
        settings = (tomllib.loads((order.folder / "task.toml").read_text("utf-8")) for order in wave)
        if environment.get("type") == "podman" and any(
            "docker_image" in one.get("environment", {}) for one in settings
        ):
            # Containers are removed either way. With `delete`, podman-compose removes the user's own image too.
            environment["delete"] = False
        agent = {
            "import_path": "homeostat_orders:OrderAgent",
            "override_timeout_sec": NO_TIME_LIMIT_S,
            "override_setup_timeout_sec": NO_TIME_LIMIT_S,
            "extra_allowed_hosts": wave[0].hosts,
        }
        return {
            "job_name": "trials",
            "jobs_dir": str(job),
            "n_concurrent_trials": self._jobs,
            "environment": environment,
            "verifier": {"disable": not wave[0].verified},
            "agents": [agent],
            "tasks": [{"path": str(order.folder)} for order in wave],
        }


def _last_words(log: str) -> str:
    """Without the traceback, and the frames that Harbor draws around it."""
    text = re.sub(r"(?m)^[ │╭╰─╮╯]+|[ │╭╰─╮╯]+$", "", log)
    errors = [found.start() for found in re.finditer(r"(?m)^\w+(Error|Exception): ", text)]
    return text[errors[-1] if errors else 0 :].strip()[-1500:]


def _as_sent(order: Order) -> dict[str, Any]:
    programs = {name: (str(source), f"{_PROGRAMS}/{name}") for name, source in order.programs.items()}
    return {"archives": list(map(str, order.archives)), "env": order.env, "programs": programs}


def _hand_out_results(job: Path) -> dict[Path, str]:
    """Move each trial's result to its order's folder. Returns what went wrong in each of those trials, if anything."""
    troubles = {}
    for file in job.glob(f"trials/*/{RESULT_FILE}"):
        if (trial := read_trial(file)) and (folder := Path(str(trial.config.task.get("path")))).is_dir():
            troubles[folder] = trial.message
            shutil.move(file, folder / RESULT_FILE)
    return troubles
