"""Loads a task file, and reports all that is wrong with it at once."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from homeostat_bench._core.errors import BenchError, Problem, TaskFileError
from homeostat_bench._core.measures import CHECK_PREFIX, measure_named
from homeostat_bench._core.rows import MeasureName
from homeostat_bench._core.workspace import Image
from homeostat_bench._system.git import top_folder
from homeostat_bench._tasks.arms import ArmEntry, ArmSpec, arm_problems, arm_specs, before_and_after
from homeostat_bench._tasks.environment import ImageKey, Memory, Service, Services
from homeostat_bench._tasks.harbor import HarborFolder, as_harbor_tasks
from homeostat_bench._tasks.models import CodingTask, Grading, HiddenTests, Question, Rubric, Task
from homeostat_bench._tasks.rules import TeamRules, as_rules
from homeostat_bench._tasks.values import (
    ONE_OR_SEVERAL,
    Command,
    Hosts,
    Id,
    Invalid,
    Model,
    Places,
    Section,
    Shown,
    Text,
    as_number,
    as_version,
    did_you_mean,
    one_of,
)
from homeostat_bench._tasks.yaml import Document, Where, read_yaml

OUR_PLUGIN = "homeostat"
PermissionMode = Literal["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"]


class _Contents(Section):
    version: Annotated[int, BeforeValidator(as_version)] = 1
    """The version of this format."""
    model: Model | None = None
    """Required unless each arm has its own. Use a full name, since an alias such as `sonnet` moves."""
    judge_model: Model = "claude-opus-5-5"
    """The model that grades answers and diffs. You get a warning if it is also an arm's model."""
    repo: Text | None = None
    """Required, unless `--repo` is given. Relative to this file. For coding tasks, the top folder of a git checkout."""
    permission_mode: Annotated[PermissionMode, one_of(get_args(PermissionMode))] | None = None
    """Claude Code's mode for coding tasks, in every arm. Without it, any command may run in the sandbox, and
    the mode is `acceptEdits` outside."""
    primary: Text | None = None
    """The measure that matters most. The first run records it, and it cannot be changed afterwards."""
    margin: Text | None = None
    """How much worse on the primary measure is acceptable: `10 points` or `0.1` for a share, and otherwise a
    number in the measure's unit. Changing it after the first run gets a warning."""
    network: Hosts = ()
    """Further hosts that the sandbox lets through, or `open` for all outside this machine."""
    show: Shown = ()
    """Further paths that the sandbox shows, read-only."""
    setup: Command | None = None
    """A shell command for every coding task, which runs before the task's own."""
    image: ImageKey = Field(
        None, description="`NAME` or `{dockerfile: PATH}`. Agents, `setup`, services and tests then run in containers."
    )
    services: Services = Field(
        default_factory=dict, description="Servers, by name, that run beside the agent and the tests of coding tasks."
    )
    memory: Memory = Field(
        None,
        description="The most that one command may use in a sandbox, such as `8 GB`. Without it, half the machine's.",
    )
    checks: dict[Id, Command] = Field(default_factory=dict)
    """Checks for every coding task, beside its own."""
    rules: Annotated[Any, BeforeValidator(as_rules)] = None
    """A folder of rules, to which every coding run is held."""
    arms: dict[Id, Annotated[ArmEntry, BeforeValidator(lambda value: value or {})]] = Field(default_factory=dict)
    """The set-ups to compare, by name, with the baseline first. Without it, they are a plugin off and on."""
    questions: tuple[Question, ...] = ()
    """The questions."""
    coding: tuple[CodingTask, ...] = ()
    """The coding tasks."""
    harbor: Annotated[tuple[Annotated[Any, BeforeValidator(as_harbor_tasks)], ...], ONE_OR_SEVERAL] = ()
    """Folders with tasks that were written for Harbor. Their measure is `reward`, and they need `--harbor`."""


_SECTIONS: dict[str | None, type[BaseModel]] = {
    None: _Contents,
    "questions": Question,
    "coding": CodingTask,
    "grade": Grading,
    "tests": HiddenTests,
    "judge": Rubric,
}
_SHAPES = {
    "string_type": ("text", "If the text starts with `[` or `{`, or holds `: `, put it in quotes."),
    "tuple_type": ("a list", "Start each item with `- `."),
    "bool_parsing": ("true or false", "Write `true`, or remove the key."),
    "bool_type": ("true or false", "Write `true`, or remove the key."),
}


@dataclass(frozen=True)
class TaskFile:
    """A task file whose commits, fixtures and paths have all been verified."""

    path: Path
    repo: Path
    model: str
    """Empty if every arm has its own."""
    judge_model: str
    permission_mode: str | None
    primary: str | None
    tasks: tuple[Task, ...]
    warnings: tuple[str, ...]
    arms: tuple[ArmSpec, ...]
    """The baseline first. A file that names none has `before` and `after`."""
    named_arms: bool
    margin: float | None
    network: tuple[str, ...]
    show: tuple[Path, ...]
    rules: TeamRules | None
    lists: tuple[Path, ...]
    """The files that lists of tests were read from."""
    memory: int | None = None
    """In bytes."""
    setup: str | None = None
    image: Image | None = None
    services: Services = field(default_factory=dict)
    """These three as the top of the file gives them. Its tasks have them already."""
    harbor: tuple[HarborFolder, ...] = ()

    def switching(self, plugin: str | None) -> "TaskFile":
        """With another plugin to switch between `before` and `after`."""
        if plugin is None:
            return self
        if self.named_arms or self.rules:
            raise BenchError(f"{self.path} has arms or rules of its own. Give the plugin in an arm, as `plugin:`.")
        return replace(self, arms=before_and_after(self.model, plugin, has_rules=False))

    def answers(self) -> list[Path]:
        """The files that an agent must not read."""
        coding = (task.grade.tests for task in self.tasks if isinstance(task, CodingTask))
        fixtures = (fixture.source for tests in coding if tests for fixture in tests.files.values())
        folders = [*([self.rules.folder] if self.rules else []), *(task.folder for task in self.harbor)]
        return [self.path.resolve(), *fixtures, *self.lists, *folders]


def load_tasks(
    path: str | os.PathLike[str],
    *,
    repo: str | os.PathLike[str] | None = None,
    judge_model: str | None = None,
    may_be_empty: bool = False,
) -> TaskFile:
    """Raise `TaskFileError` with every problem. `repo` and `judge_model` override the file's own."""
    file = Path(path)
    document = read_yaml(file, has_own_keys)
    if not isinstance(document.data, dict):
        fix = "Write `model:`, `repo:`, and `questions:` or `coding:`. `homeostat bench init --example DIR` shows how."
        document.refuse("not-a-task-file", document.lines.get(()), "This is not a task file.", fix)
    # Keys that start with `x-` are the user's own, a place to define anchors.
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    if judge_model is not None:
        data["judge_model"] = judge_model
        document.lines[("judge_model",)] = 0
    folder = _find_repo(document, data, repo)
    margin, places = _margin(document, str(data.get("primary", "")).lower()), Places(file.parent, folder)
    problems = [*document.problems, *_across_tasks(document, data), *arm_problems(document, data)]
    problems += _about_the_primary(document, data)
    problems = [problem for problem in problems if not (may_be_empty and problem.code == "no-tasks")]
    try:
        contents = _Contents.model_validate(data, context=places)
    except ValidationError as error:
        raise TaskFileError(file, [*problems, *(explain(document, one) for one in error.errors())]) from None
    coding = [
        task.with_shared(contents.setup, contents.checks, contents.services, contents.image) for task in contents.coding
    ]
    questions = [task.model_copy(update={"image": task.image or contents.image}) for task in contents.questions]
    harbor = tuple(dict.fromkeys(task for listed in contents.harbor for task in listed))
    for name, count in Counter([*{task.id for task in (*questions, *coding)}, *(task.id for task in harbor)]).items():
        if count > 1:
            reason, fix = f"Two tasks are named `{name}`.", "Rename the folder of one."
            problems.append(document.problem("duplicate-id", ("harbor",), reason, fix))
    if problems or folder is None:
        raise TaskFileError(file, problems)
    return TaskFile(
        path=file,
        repo=folder,
        model=contents.model or "",
        judge_model=contents.judge_model,
        permission_mode=contents.permission_mode,
        primary=contents.primary and contents.primary.lower(),
        tasks=(*questions, *coding),
        warnings=tuple(warning.describe(file) for warning in document.warnings),
        arms=arm_specs(contents.arms, contents.model)
        or before_and_after(contents.model or "", OUR_PLUGIN, has_rules=bool(contents.rules)),
        named_arms=bool(contents.arms),
        margin=margin,
        network=contents.network,
        show=contents.show,
        rules=contents.rules,
        lists=tuple(places.lists),
        memory=contents.memory,
        setup=contents.setup,
        image=contents.image,
        services=contents.services,
        harbor=harbor,
    )


def _about_the_primary(document: Document, data: dict[str, object]) -> Iterator[Problem]:
    checks = sorted({f"{CHECK_PREFIX}{where[-1]}" for where in document.lines if where[-2:-1] == ("checks",)})
    known, primary = [*get_args(MeasureName), *checks], data.get("primary")
    known += ["reward"] if data.get("harbor") else []
    if isinstance(primary, str) and primary.lower() not in known:
        reason, fix = f"`{primary[:80]}` is not known.", did_you_mean(primary[:80], known)
        yield document.problem("unknown-value", ("primary",), reason, fix)


def read_margin(file: Path, primary: str | None) -> float | None:
    """A task file's margin alone, so that a report needs neither its repository nor its fixtures."""
    try:
        document = read_yaml(file, has_own_keys)
    except TaskFileError:
        return None  # a report has never needed the file to be sound
    document.problems.clear()
    margin = _margin(document, primary or "")
    if document.problems:
        raise TaskFileError(file, document.problems)
    return margin


def has_own_keys(where: Where) -> bool:
    """Whether the user names the keys of this mapping."""
    return where == ("arms",) or (
        where[-1:] in (("files",), ("env",), ("checks",), ("services",)) and where[:-1] != ("arms",)
    )


def _margin(document: Document, primary: str) -> float | None:
    written = document.data.get("margin") if isinstance(document.data, dict) else None
    try:
        return _as_margin(written, primary) if isinstance(written, str) else None
    except Invalid as bad:
        document.problems.append(document.problem(bad.code, ("margin",), bad.reason, bad.fix))
        return None


def _as_margin(text: str, primary: str) -> float:
    if not primary:
        reason = "A margin is a loss on the primary measure, and there is none."
        raise Invalid("no-primary", reason, "Add one before the first run, such as `primary: coding_solved`.")
    if measure_named(primary).unit != "share":
        margin = as_number(text.removeprefix("$"), f"a number in the unit of {primary}, such as `0.5`")
    else:
        bare = re.sub(r"\s*(%|points?|pts?)$", "", text.strip(), flags=re.IGNORECASE)
        margin = as_number(bare, "percentage points, such as `10 points`")
        if margin == 1 and bare == text.strip():
            raise Invalid("ambiguous", "`1` can be one point or all of them.", "Write `1 point`.")
        margin = margin / 100 if margin > 1 or bare != text.strip() else margin
        if margin >= 1:
            raise Invalid("out-of-range", "The margin must be under 100 points.", "Write one such as `10 points`.")
    if not 0 < margin < 1e9:
        raise Invalid("out-of-range", "The margin must be above zero.", "Write how much worse is acceptable.")
    return margin


def select(tasks: TaskFile, only: Sequence[str] | None) -> list[Task]:
    if only is None:
        return list(tasks.tasks)
    ids = [*(task.id for task in tasks.tasks), *(task.id for task in tasks.harbor)]
    unknown = [f"{tasks.path} has no task `{name}`. {did_you_mean(name, ids)}" for name in only if name not in ids]
    if unknown or not only:
        raise BenchError("\n".join(unknown) or "No task is selected. Name some by their ids.")
    return [task for task in tasks.tasks if task.id in only]


def _find_repo(document: Document, data: dict[str, object], override: str | os.PathLike[str] | None) -> Path | None:
    written = data.get("repo")
    fix = "Give the repository's folder as `repo:`, relative to this file, or with --repo."
    if override is not None:
        folder = Path(override)
    elif isinstance(written, str) and "\0" not in written:
        folder = document.file.parent / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 (never raises)
    elif written is None and data.get("harbor") and not (data.get("questions") or data.get("coding")):
        folder = document.file.parent  # Harbor's tasks bring their own files
    else:
        if written is None:
            document.problems.append(document.problem("missing", (), "`repo` is missing.", fix))
        return None
    folder = Path(os.path.realpath(folder))
    if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        reason = f"{str(folder)[:200]} is not a folder."
    elif not data.get("coding") or (top := top_folder(folder)) == folder:
        return folder
    elif top:
        reason, fix = f"{folder} is only a part of a git repository.", f"Name its top folder, {top}."
    else:
        reason = f"{folder} is not a git checkout, which coding tasks need."
    problem = document.problem("bad-repo", ("repo",), reason, fix)
    document.problems.append(problem if override is None else Problem("bad-repo", "--repo", None, reason, fix))
    return None


def _across_tasks(document: Document, data: dict[str, object]) -> Iterator[Problem]:
    if not any(data.get(section) for section in ("questions", "coding", "harbor")):
        yield document.problem("no-tasks", (), "There are no tasks.", "Add some under `questions:` or `coding:`.")
    first: dict[str, Where] = {}
    for section in ("questions", "coding"):
        tasks = data.get(section)
        for index, task in enumerate(tasks if isinstance(tasks, list) else ()):
            name = task.get("id") if isinstance(task, dict) else None
            where = (section, index, "id")
            if isinstance(name, str) and first.setdefault(name, where) != where:
                reason = f"The id `{name}` is also on line {document.lines[first[name]]}."
                yield document.problem("duplicate-id", where, reason, "Give each task its own id.")


def explain(document: Document, error: ErrorDetails) -> Problem:
    where = tuple(part for part in error["loc"] if part != "[key]")
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        return document.problem(cause.code, where, cause.reason, cause.fix)
    if error["type"] == "missing":
        return document.problem("missing", where, f"`{where[-1]}` is missing.", f"Add `{where[-1]}:` with a value.")
    if error["type"] == "extra_forbidden":
        key = str(where[-1])[:80]
        section = next((part for part in reversed(where[:-1]) if isinstance(part, str)), None)
        named = ArmEntry if where[0] == "arms" and section else Service if where[-3:-2] == ("services",) else None
        fix = did_you_mean(key, list((named or _SECTIONS[section]).model_fields))
        if error["input"] == "" and not fix.startswith("Did"):
            fix = "Inside `{ }` a comma ends the value. Put text that holds one in quotes."
        return document.problem("unknown-key", where, f"`{key}` is not a key here.", fix)
    shape, fix = _SHAPES.get(error["type"], ("keys with values", "Write `key: value` lines, indented below it."))
    return document.problem("wrong-type", where, f"Expected {shape}.", fix)
