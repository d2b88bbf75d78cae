"""Writes a task file's tasks and arms as a Harbor job, for those who run it themselves."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from homeostat_bench._core.agent import AGENTS
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import ANY_HOST, Grant
from homeostat_bench._harbor.archives import overlay, tar_of
from homeostat_bench._harbor.definition import host_names
from homeostat_bench._harbor.exported_task import pack_grader, write_task
from homeostat_bench._harbor.scripts import INSIDE, ROOT, Script
from homeostat_bench._harbor.study import about_the_arm, about_the_tasks, refuse
from homeostat_bench._harbor.tasks import arms_overlay
from homeostat_bench._sandboxes.hosts import hosts_in_variables
from homeostat_bench._sandboxes.machine import passed_on
from homeostat_bench._study.advice import require_clear_instructions
from homeostat_bench._study.from_file import select_arms
from homeostat_bench._system.checkout import checkout
from homeostat_bench._system.history import history
from homeostat_bench._system.janitor import remove
from homeostat_bench._system.reuse import keeping_for_reuse
from homeostat_bench._tasks.arms import ArmSpec
from homeostat_bench._tasks.file import TaskFile, select
from homeostat_bench._tasks.finding import some
from homeostat_bench._tasks.models import CodingTask, Task

_AGENT = "homeostat_arms"


@dataclass(frozen=True)
class Exported:
    job: Path
    """The file to give to `harbor run -c`."""
    tasks: tuple[str, ...]
    arms: tuple[str, ...]
    warnings: tuple[str, ...]


def export_to_harbor(
    tasks: TaskFile,
    folder: str | os.PathLike[str],
    *,
    only: Sequence[str] | None = None,
    arms: Sequence[str] | None = None,
    repeats: int = 2,
    timeout_s: float = 1800.0,
    call_cap_usd: float | None = None,
) -> Exported:
    """Fill a new or empty folder. Calls nothing, and raises `BenchError` for a task that Harbor could not grade."""
    target, entries = Path(folder), select(tasks, only)
    coding = [entry for entry in entries if isinstance(entry, CodingTask)]
    refuse([*_about_the_grading(tasks, entries), *about_the_tasks(tasks, coding)])
    require_clear_instructions(tasks, entries)
    if not coding:
        raise BenchError("There is nothing to export. The tasks under `harbor` are Harbor's already.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BenchError(f"{target} is not an empty folder. Name a new one.")
    chosen = [spec for spec in tasks.arms if spec.name in select_arms(tasks, arms)]
    left_out = {spec.name: reasons for spec in chosen if (reasons := list(_about_the_arm(spec)))}
    specs = [spec for spec in chosen if spec.name not in left_out]
    job = {
        "n_attempts": repeats,
        "agents": [_agent(spec, tasks, call_cap_usd) for spec in specs] or [{"name": "oracle"}],
        "tasks": [{"path": f"tasks/{task.id}"} for task in coding],
    }
    try:
        target.mkdir(parents=True, exist_ok=True)
        with keeping_for_reuse():
            _write(tasks, coding, specs, target, timeout_s)
        (target / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
    except BaseException as error:
        remove(target)
        if isinstance(error, OSError):
            raise BenchError(f"Cannot write to {target}: {error}. Name another folder.") from error
        raise
    warnings = [f"The job is without the arm `{name}`. {reasons[0]}" for name, reasons in left_out.items()]
    if unsolved := [task.id for task in coding if not task.fix]:
        warnings.append(f"There is no `fix` for {some(unsolved)}, so Harbor's oracle has no solution to try.")
    names = tuple(spec.name for spec in specs)
    return Exported(target / "job.yaml", tuple(task.id for task in coding), names, tuple(warnings))


def _about_the_grading(file: TaskFile, entries: Sequence[Task]) -> Iterator[str]:
    if judged := [entry.id for entry in entries if not isinstance(entry, CodingTask) or entry.grade.judge]:
        yield f"An exported task has no judge. Leave {some(judged)} out with --only, or use `bench run --harbor`."
    if file.rules:
        yield "An exported task has one reward, and measures no rule. Remove `rules`, or use `bench run --harbor`."


def _about_the_arm(spec: ArmSpec) -> Iterator[str]:
    if spec.agent != "claude":
        yield "Only Claude Code's arms are exported. Add one of Harbor's own agents to job.yaml in its place."
    yield from about_the_arm(spec)
    if ANY_HOST in spec.network:
        yield "Harbor opens the network to all agents of a task or to none. Put `network: open` at the top."


def _agent(spec: ArmSpec, file: TaskFile, call_cap_usd: float | None) -> dict[str, Any]:
    options = spec.options
    kwargs = {
        "arm": spec.name,
        "flags": list(options.args),
        "reasoning_effort": options.effort,
        "permission_mode": file.permission_mode,
        "max_budget_usd": call_cap_usd and str(call_cap_usd),
    }
    hosts = ["api.anthropic.com", *hosts_in_variables(options.env, ["ANTHROPIC_*"]), *spec.network]
    return {
        "import_path": f"{_AGENT}:Arm",
        "model_name": f"anthropic/{options.model}",
        "kwargs": {name: value for name, value in kwargs.items() if value},
        "env": {name: _without_a_key(name, value) for name, value in options.env.items()},
        "extra_allowed_hosts": [] if ANY_HOST in file.network else host_names(hosts),
    }


def _without_a_key(name: str, value: str) -> str:
    """What is or holds a key becomes `${NAME}`, which Harbor fills in from its own environment."""
    keys = {key: os.environ[key] for key in os.environ.keys() - passed_on(os.environ, Grant()).keys()}
    if passed_on({name: value}, Grant()) and not any(len(key) > 7 and key in value for key in keys.values()):
        return value
    return f"${{{min((key for key in keys if keys[key] == value), default=name)}}}"


def _write(file: TaskFile, tasks: Sequence[CodingTask], specs: Sequence[ArmSpec], to: Path, timeout_s: float) -> None:
    pack_grader(grader := to / "grader.tar.gz")
    shutil.copy(INSIDE / f"{_AGENT}.py", to)
    for spec in specs:
        (to / "arms" / spec.name).mkdir(parents=True)
        if plugin := spec.options.plugin_dir:
            shutil.copytree(plugin, to / "arms" / spec.name / "plugin", ignore=shutil.ignore_patterns(".git", ".env*"))
    script = Script(file.repo.name)
    script.add("cp", "/homeostat/arm.removed", "/homeostat/arm.tar", ROOT)
    script.add("lay", "arm")
    for task in tasks:
        write_task(task, file, to / "tasks" / task.id, grader, timeout_s)
        for spec in specs:
            with history(file.repo, task.base) as past, checkout(past) as made:
                laid, _ = arms_overlay(spec.arm(AGENTS[spec.agent](spec.options)), file, made)
            archive = tar_of({**overlay("arm", laid), "arm.sh": script.text()}, compressed=True)
            (to / "arms" / spec.name / f"{task.id}.tar.gz").write_bytes(archive)
    grader.unlink()
