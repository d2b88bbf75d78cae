"""Sets up Claude Code for a task file, and tries for free all that can be tried before spending."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from homeostat_bench._advice import private_paths
from homeostat_bench._claude import ClaudeCode
from homeostat_bench._errors import BenchError
from homeostat_bench._plugin import Plugin
from homeostat_bench._process import child_environment, execute
from homeostat_bench._rows import Condition
from homeostat_bench._taskfile import TaskFile
from homeostat_bench._tasks import CodingTask, Task


def agent_for(tasks: TaskFile, out: Path, plugin: Plugin, condition: Condition, selected: Sequence[Task]) -> ClaudeCode:
    hidden = [re.sub(r"([*?\[\]])", r"\\\1", str(path)) for path in private_paths(tasks, out)]
    codes = any(isinstance(task, CodingTask) for task in selected)
    return ClaudeCode(
        plugin=plugin,
        plugin_on=condition == "after",
        permission_mode=tasks.permission_mode if codes else "default",
        settings={"permissions": {"deny": [f"Read(/{path})" for path in hidden]}} if hidden else {},
    )


def require_test_programs(tasks: Iterable[Task], cwd: Path) -> None:
    """A test command that does not exist would be paid for as a failure and three corrections."""
    needed = {}
    for task in tasks:
        # A set-up may install the program, and a path may be the agent's to create.
        if isinstance(task, CodingTask) and task.grade.tests and not task.setup:
            program = task.grade.tests.cmd.split()[0]
            if re.fullmatch(r"\w[\w.+-]*", program):
                needed[program] = task.id
    for program, name in needed.items():
        done = execute(["/bin/sh", "-c", f"command -v {program}"], cwd, child_environment(), 60)
        if done.ending == "interrupted":
            raise KeyboardInterrupt
        if done.code:
            raise BenchError(f"The tests of {name} need `{program}`, which is not on PATH. Install it, or mend `cmd`.")
