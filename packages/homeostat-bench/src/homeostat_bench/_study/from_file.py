"""Turns a task file into a study."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path

from homeostat_bench._agents.claude.cli import ClaudeCode
from homeostat_bench._core.agent import AGENTS
from homeostat_bench._core.arm import Arm
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import CONDITIONS, TAUGHT_A_RULE, Condition
from homeostat_bench._core.task import Task
from homeostat_bench._core.workspace import Sandbox, Workspace
from homeostat_bench._harbor.study import about_the_arm, about_the_tasks, refuse
from homeostat_bench._harbor.tasks import HarborChange, HarborQuestion, HarborsOwn
from homeostat_bench._harbor.tester import HarborProofs
from homeostat_bench._harbor.waves import environment_named
from homeostat_bench._runner.store import PROOFS_FILE, ResultsFolder
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._study.advice import advice_on, require_clear_instructions
from homeostat_bench._study.plan import Plan, plan
from homeostat_bench._study.study import Selection, Study, empty_workspace
from homeostat_bench._system.clones import copies_of
from homeostat_bench._tasks.arms import ArmSpec
from homeostat_bench._tasks.coding import ChangeTask
from homeostat_bench._tasks.file import OUR_PLUGIN, TaskFile, select
from homeostat_bench._tasks.finding import some
from homeostat_bench._tasks.models import CodingTask, Question
from homeostat_bench._tasks.proof import Proofs
from homeostat_bench._tasks.question import QuestionTask
from homeostat_bench._tasks.values import did_you_mean
from homeostat_rules import hook_settings


def plan_runs(
    tasks: TaskFile,
    *,
    out: str | os.PathLike[str] | None = None,
    conditions: Sequence[Condition] = CONDITIONS,
    repeats: int = 2,
    only: Sequence[str] | None = None,
    plugin: str | None = None,
    arms: Sequence[str] | None = None,
    sandbox: bool = True,
    until_clear: bool = False,
    max_pairs: int = 100,
    harbor: str | None = None,
) -> Plan:
    """`out` is `results/` beside the task file by default. Raises `BenchError` if its rows are of another study.

    `arms` selects some of the file's arms. `conditions` and `plugin` are for a file that has none. With
    `until_clear`, pairs are added in place of `repeats`, until each arm's verdict is clear or it has `max_pairs`.
    `harbor` names the environment in which Harbor is to make the runs, or a YAML file with its options.
    """
    tasks, entries = tasks.switching(plugin), select(tasks, only)
    theirs = [task.id for task in tasks.harbor if only is None or task.id in only]
    ids, chosen = {*(task.id for task in entries), *theirs}, select_arms(tasks, arms, conditions)
    if harbor:
        of_the_arms = (reason for spec in tasks.arms if spec.name in chosen for reason in about_the_arm(spec))
        loose = [] if sandbox else ["Every run is in a container there. Leave out --no-sandbox."]
        refuse([*about_the_tasks(tasks, entries), *of_the_arms, *loose])
    elif theirs:
        raise BenchError(f"Only Harbor can run {some(theirs)}. Give --harbor ENV, or leave them out with --only.")
    study = study_of(tasks, out, only, sandbox=sandbox, harbor=harbor)
    if until_clear:  # the report sets these apart, so they must not decide when to stop
        ids = ids - {task.id for task in study.tasks if TAUGHT_A_RULE in task.tags} or ids
    return plan(study, Selection(ids, chosen, repeats, until_clear, max_pairs))


def study_of(
    file: TaskFile,
    out: str | os.PathLike[str] | None,
    only: Sequence[str] | None,
    *,
    sandbox: bool,
    harbor: str | None = None,
) -> Study:
    """`only` names the tasks that are about to be worked on. Starts nothing."""
    folder, entries = file.path.parent / "results" if out is None else Path(out), select(file, only)
    require_clear_instructions(file, entries)
    names = [spec.name for spec in file.arms]
    proofs = (HarborProofs if harbor else Proofs)(folder / PROOFS_FILE, file)
    question, change = (HarborQuestion, HarborChange) if harbor else (QuestionTask, ChangeTask)
    results = [folder] if folder.resolve() != file.repo else [folder / f"{name}-transcripts" for name in names]
    private = [*file.answers(), *(path.resolve() for path in results)]
    tasks: list[Task] = [
        question(entry, file, private) if isinstance(entry, Question) else change(entry, file, proofs)
        for entry in file.tasks
    ]
    tasks += [HarborsOwn(entry, file) for entry in file.harbor]
    codes = any(isinstance(entry, CodingTask) for entry in entries) or bool(harbor and file.harbor)
    shown_to_arms = [path for spec in file.arms for path in spec.show]

    confinement = None
    if sandbox and not harbor:
        image = entries[0].image if entries and all(entry.image for entry in entries) else None
        confinement = confinement_of(file.repo, private, file.show, shown_to_arms)
        confinement = replace(confinement, image=image, memory=file.memory)

    @contextmanager
    def place_to_try(walls: Sandbox, arm: Arm) -> Iterator[Workspace]:
        """An arm's MCP server may need the checkout, and its set-up."""
        first = next((task for task in tasks for entry in entries[:1] if task.id == entry.id), None)
        place = copy(first).workspace if first and arm.agent.options.mcp_servers else empty_workspace
        with place(walls, arm) as workspace:
            yield workspace

    return Study(
        tasks=tasks,
        arms=[_arm(spec, file, codes) for spec in file.arms],
        store=ResultsFolder(folder, names if file.named_arms else None),
        confinement=confinement,
        harbor=environment_named(harbor) if harbor else None,
        judge=Arm("judge", ClaudeCode(), model=file.judge_model, network=file.network),
        primary=file.primary,
        margin=file.margin,
        named_arms=file.named_arms,
        cwd=file.repo,
        place_to_try=place_to_try,
        advice=list(advice_on(file, entries, tasks, sandbox=sandbox)),
    )


def _arm(spec: ArmSpec, file: TaskFile, codes: bool) -> Arm:
    switched = [named for other in file.arms for named in (other.options.plugin, other.options.plugin_dir) if named]
    options = replace(
        spec.options,
        # An installed copy of our plugin would serve the rules to every arm.
        plugins_off=[*switched, OUR_PLUGIN] if file.rules else switched,
        permission_mode=file.permission_mode if codes else "default",
        settings=hook_settings() if spec.rules == "plugin" else {},
    )
    rules = file.rules.digest_as_given(spec.rules) if file.rules and spec.rules else ""
    traits = {} if file.named_arms or file.rules else {"switched plugin": str(switched[0]).partition("@")[0]}
    return spec.arm(AGENTS[spec.agent](options), file.network, rules=rules, **traits)


def confinement_of(
    repo: Path, private: Iterable[Path], shown: Sequence[Path] = (), shown_to_arms: Iterable[Path] = ()
) -> Confinement:
    """Hides the answers, the results and every copy of the repository."""
    return Confinement(hidden=(*private, repo, *copies_of(repo, (*shown, *shown_to_arms))), shown=tuple(shown))


def select_arms(tasks: TaskFile, arms: Sequence[str] | None, conditions: Sequence[Condition] = CONDITIONS) -> list[str]:
    names, whole = [spec.name for spec in tasks.arms], set(conditions) == set(CONDITIONS)
    if not conditions or not set(conditions) <= set(CONDITIONS):
        raise BenchError("The conditions are `before` and `after`.")
    if tasks.named_arms and not whole:
        raise BenchError(f"{tasks.path} has arms of its own: {', '.join(names)}. Choose among them with --arms.")
    if arms is None:
        return [name for name in names if whole or name in conditions]
    unknown = [f"{tasks.path} has no arm `{name}`. {did_you_mean(name, names)}" for name in arms if name not in names]
    if unknown or not arms or not whole:
        raise BenchError("\n".join(unknown) or "Name some arms with --arms, and leave out --condition.")
    return [name for name in names if name in arms]
