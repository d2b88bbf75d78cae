"""Turns a task file's arms into agents, and tries for free all that can be tried before spending."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from homeostat_bench._assistants.claude.cli import ClaudeCode
from homeostat_bench._assistants.claude.plugin import DEFAULT_NAME, Plugin, find_claude
from homeostat_bench._core.agent import AGENTS, AgentOptions, GivenAssistant
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.assistant import Assistant
from homeostat_bench._core.rows import CONDITIONS
from homeostat_bench._core.workspace import NoSandbox, Sandbox, Workspace
from homeostat_bench._study.advice import private_paths
from homeostat_bench._system.git import git, top_folder
from homeostat_bench._system.process import paths_in, require_program, scratch_folder
from homeostat_bench._system.sandbox import Bubblewrap
from homeostat_bench._tasks.arms import ArmSpec
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.judge import Judge
from homeostat_bench._tasks.models import CodingTask, Task, is_judged


def arm_names(tasks: TaskFile) -> tuple[str, ...]:
    """The baseline first."""
    return tuple(spec.name for spec in tasks.arms) or CONDITIONS


def arms_of(
    tasks: TaskFile,
    out: Path,
    selected: Sequence[Task],
    *,
    plugin: str | None = None,
    sandbox: bool = False,
    assistants: Mapping[str, Assistant] | None = None,
) -> dict[str, Arm]:
    """Every arm of the file, by its name. Starts nothing. `plugin` is the one that a file without arms switches."""
    specs = tasks.arms or (
        ArmSpec("before", model=tasks.model),
        ArmSpec("after", model=tasks.model, plugin=plugin or DEFAULT_NAME),
    )
    hidden = [re.sub(r"([*?\[\]])", r"\\\1", str(path)) for path in private_paths(tasks, out)]
    codes = any(isinstance(task, CodingTask) for task in selected)
    arms = {}
    for spec in specs:
        options = AgentOptions(
            model=spec.model,
            prices=spec.prices,
            command=spec.command,
            plugin=spec.plugin,
            plugin_dir=spec.plugin_dir,
            plugins_off=[named for other in specs for named in (other.plugin, other.plugin_dir) if named],
            permission_mode=tasks.permission_mode if codes else "default",
            settings={"permissions": {"deny": [f"Read(/{path})" for path in hidden]}} if hidden else {},
        )
        given = (assistants or {}).get(spec.name)
        agent = GivenAssistant(given, options) if given else AGENTS[spec.agent](options)
        arms[spec.name] = Arm(spec.name, agent, spec.files, sandbox, plugin)
    return arms


def judge_for(tasks: TaskFile, selected: Iterable[Task], plugin: str | None, given: Assistant | None) -> Judge:
    if given is None and any(map(is_judged, selected)):
        find_claude()
    return Judge(given or ClaudeCode(plugin=Plugin(plugin) if plugin else None), tasks.judge_model)


def sandbox_for(tasks: TaskFile, out: Path, needed: Iterable[Path] = ()) -> Bubblewrap:
    """Hides the answers, the results and every copy of the repository that git knows of."""
    folder, copies = tasks.path.resolve().parent, [tasks.repo]
    if top_folder(tasks.repo):
        worktrees = re.findall(r"(?:^|\0)worktree ([^\0]+)", git(tasks.repo, "worktree", "list", "--porcelain", "-z"))
        remotes = git(tasks.repo, "config", "--get-regexp", r"^remote\..*\.url$", check=False)
        local = re.findall(r"^\S+ (?:file://)?([./].*)$", remotes, re.MULTILINE)
        copies += [tasks.repo / path for path in (*worktrees, *local, git(tasks.repo, "rev-parse", "--git-common-dir"))]
    coding = [task for task in tasks.tasks if isinstance(task, CodingTask)]
    commands = {command for task in coding for command in (task.setup, task.grade.tests and task.grade.tests.cmd)}
    # A script beside the task file may be the test itself.
    programs = [path for one in commands if one for path in paths_in(one) if not path.resolve().is_relative_to(folder)]
    return Bubblewrap([*tasks._answers(), out, *copies], around=[folder], needed=[*needed, *programs])


@contextmanager
def place_to_try(repo: Path, sandbox: Sandbox) -> Iterator[Workspace]:
    """Where agents and programs are tried before a run. Nothing is changed there."""
    if isinstance(sandbox, NoSandbox):
        yield Workspace(repo)
        return
    with scratch_folder() as folder, sandbox.enclose(folder, [folder]) as workspace:
        yield workspace


def require_test_programs(tasks: Iterable[Task], workspace: Workspace) -> None:
    """A set-up may install the program, so a task that has one is left to its proof."""
    plain = (task for task in tasks if isinstance(task, CodingTask) and not task.setup)
    needed = {task.grade.tests.cmd.split()[0]: task.id for task in plain if task.grade.tests}
    for program, name in needed.items():
        require_program(program, workspace, f"The tests of {name} need")
