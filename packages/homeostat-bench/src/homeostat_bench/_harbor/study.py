"""What a study needs to run on Harbor: what cannot go there, and the runs that a killed invocation has left."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Row
from homeostat_bench._core.task import Task, Trial
from homeostat_bench._harbor.containers import FOLDER, AgentRun, Harbor
from homeostat_bench._harbor.definition import context_of
from homeostat_bench._harbor.tasks import OnHarbor
from homeostat_bench._harbor.waves import Waves
from homeostat_bench._runner.designs import Slot
from homeostat_bench._system.janitor import remove
from homeostat_bench._tasks.arms import ArmSpec
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.finding import some
from homeostat_bench._tasks.models import Task as Entry

_LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_")


def about_the_tasks(file: TaskFile, entries: Sequence[Entry]) -> Iterator[str]:
    """Why some of them cannot go to Harbor."""
    if bare := [entry.id for entry in entries if not entry.image]:
        yield (
            f"There is no image for {some(bare)}, and nothing of this machine is there. "
            "Add `image: NAME` at the top of the file, or leave them out with --only."
        )
    for dockerfile in {entry.image.dockerfile for entry in entries if entry.image and entry.image.dockerfile}:
        context_of(dockerfile, file)
    if file.show:
        yield "`show` names paths of this machine. Put those files in the image."


def about_the_arm(arm: ArmSpec) -> Iterator[str]:
    """Why it would not be the same arm there."""
    if arm.agent not in ("claude", "command"):
        yield f"The cost of `{arm.name}` could not be capped there. Only Claude Code and commands run on Harbor."
    if arm.options.plugin:
        yield f"The plugin of `{arm.name}` is installed on this machine. Give an arm its folder, as `plugin_dir`."
    if arm.rules == "plugin":
        yield f"The plugin that serves `{arm.name}` its rules is not there. Give an arm `rules: file`."
    if arm.show:
        yield f"The `show` of `{arm.name}` names paths of this machine. Put those files in the image."


def refuse(reasons: Iterable[str]) -> None:
    if listed := "".join(f"\n  {reason}" for reason in reasons):
        raise BenchError(f"This study cannot go to Harbor as it is:{listed}")


def require_able_to_go(arms: Iterable[Arm]) -> None:
    """A subscription's login is a file that each run may renew, so it cannot be shared out."""
    for arm in arms:
        if not arm.agent.confinable:
            raise BenchError(f"The assistant of `{arm.name}` runs in this process, so it cannot go to Harbor.")
        variables = {**os.environ, **arm.agent.options.env}
        if arm.agent.name == "claude" and not any(
            value and name.startswith(_LOGINS) for name, value in variables.items()
        ):
            raise BenchError(
                "Your login to Claude Code stays on this machine. For Harbor, set ANTHROPIC_API_KEY, or set "
                "CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints."
            )


@contextmanager
def opened(
    out: Path,
    environment: Mapping[str, Any],
    jobs: int,
    already_paid: Budget,
    call_cap_usd: float | None,
    on_status: Callable[[str], None],
) -> Iterator[Harbor]:
    folder = out.resolve() / FOLDER
    waves = Waves(folder / "jobs", environment, jobs, on_status)
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    with waves.open():
        yield Harbor(waves, folder, already_paid, call_cap_usd)


def trial_on(harbor: Harbor, trial: Trial, *, kept: bool = False) -> Trial:
    """A run that was `kept` needs money only for its judge."""
    task = copy(trial.task)
    assert isinstance(task, OnHarbor)
    task.run = AgentRun(harbor, task.id, trial.repeat, trial.arm, task.given, kept)
    if kept:
        task.certain_calls = [kind for kind in task.certain_calls if kind == "judge"]
    return replace(trial, task=task)


def kept_runs(
    harbor: Harbor,
    tasks: Mapping[str, Task],
    arms: Mapping[str, Arm],
    rows: Iterable[Row],
    on_status: Callable[[str], None],
) -> set[Slot]:
    """The runs of these tasks and arms whose agents have finished, and that have no row yet. The rest start over."""
    saved, kept, cut = {(row.id, row.repeat, row.condition) for row in rows}, set(), 0
    for (name, repeat, arm), folder in harbor.labelled().items():
        if (name, repeat, arm) in saved:
            remove(folder)
        elif name in tasks and arm in arms:
            task = trial_on(harbor, Trial(tasks[name], arms[arm], repeat), kept=True).task
            assert isinstance(task, OnHarbor)
            if task.run.can_be_kept() and task.is_complete():
                kept.add((name, repeat, arm))
            else:
                cut += (folder / "started").exists()
                remove(folder)
    if kept or cut:
        on_status(f"The last wave was cut short. Agents that had finished, and are kept: {len(kept)}. Cut: {cut}.")
    return kept
