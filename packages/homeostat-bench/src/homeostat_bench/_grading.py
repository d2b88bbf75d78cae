"""Grades a change by hidden tests, in a clean checkout that the agent never sees."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from homeostat_bench._errors import BenchError
from homeostat_bench._process import MAX_OUTPUT_BYTES, child_environment, execute
from homeostat_bench._tasks import CodingTask, HiddenTests
from homeostat_bench._worktree import Change, History, apply, make_room

SETUP_TIMEOUT_S = 1800
_KEPT_OUTPUT_BYTES = 50_000


class SetupFailed(BenchError):
    """`setup` fails on the base itself, which is no fault of any agent."""


@dataclass(frozen=True)
class Trial:
    """One run of a shell command."""

    code: int | None
    """None if it had to be ended."""
    output: str

    @property
    def passed(self) -> bool:
        return self.code == 0


def set_up(task: CodingTask, folder: Path) -> None:
    if task.setup and not (trial := _shell(task.setup, folder, SETUP_TIMEOUT_S)).passed:
        raise SetupFailed(f"The setup of {task.id} fails on its base: `{task.setup}`\n{trial.output[-1500:]}".rstrip())


def left_out(path: str, tests: HiddenTests) -> bool:
    """Whether a change at `path` could get in the way of the hidden tests."""
    changed = PurePosixPath(path.casefold())  # macOS does not tell Conftest.py from conftest.py
    for hidden in (PurePosixPath(name.casefold()) for name in tests.files):
        if changed.is_relative_to(hidden) or hidden.is_relative_to(changed):
            return True
    return any(_matches(changed, pattern.casefold()) for pattern in tests.protect)


def _matches(path: PurePosixPath, pattern: str) -> bool:
    """A pattern without a slash matches at any depth, and one that matches a folder covers all of it."""
    pattern = pattern.rstrip("/")
    if "/" not in pattern:
        return any(fnmatchcase(part, pattern) for part in path.parts)
    pattern = pattern.removeprefix("./").lstrip("/")
    spellings = (pattern, pattern.replace("**/", ""))
    return any(fnmatchcase(str(place), one) for place in (path, *path.parents[:-1]) for one in spellings)


def run_tests(
    past: History, task: CodingTask, tests: HiddenTests, change: Change | None, env: Mapping[str, str] | None = None
) -> Trial:
    """Apply the change to a fresh checkout, set it up, copy the hidden files in and run the command."""
    with past.checkout() as folder:
        if change:
            # Before the set-up, which may build the code or install what the change has come to need.
            apply(change.folder, [path for path in change.paths if not left_out(path, tests)], folder)
        if task.setup and not (setup := _shell(task.setup, folder, SETUP_TIMEOUT_S)).passed:
            with past.checkout() as untouched:
                set_up(task, untouched)
            return Trial(setup.code, f"{setup.output}\n[The set-up failed: {task.setup}]")
        for path, fixture in tests.files.items():
            place = make_room(folder, path)
            place.write_bytes(fixture.content)
            place.chmod(0o755 if fixture.executable else 0o644)
        return _shell(tests.cmd, folder, tests.timeout, env)


def _shell(command: str, folder: Path, timeout_s: float, env: Mapping[str, str] | None = None) -> Trial:
    done = execute(
        ["/bin/sh", "-c", f"exec 2>&1\n{command}"],
        folder,
        {**child_environment(), **(env or {})},
        timeout_s,
        tail_bytes=_KEPT_OUTPUT_BYTES,
    )
    # The checkout is gone by the time anyone reads this, so its paths are made relative.
    output = (done.stdout + done.stderr).replace(f"{folder}/", "").replace(str(folder), ".").replace("\0", "")
    match done.ending:
        case "exited":
            return Trial(done.code, output)
        case "interrupted":
            raise KeyboardInterrupt
        case "timeout":
            return Trial(None, f"{output}\n[Timed out after {timeout_s:g} s.]")
        case _:
            return Trial(None, f"{output}\n[Ended after {MAX_OUTPUT_BYTES >> 20} MB of output.]")
