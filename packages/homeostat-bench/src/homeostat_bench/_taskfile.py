"""Loads a task file, and reports all that is wrong with it at once."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from homeostat_bench._errors import BenchError, Problem, TaskFileError
from homeostat_bench._git import top_folder
from homeostat_bench._rows import MeasureName
from homeostat_bench._tasks import (
    CodingTask,
    Contents,
    Grade,
    HiddenTests,
    Invalid,
    Places,
    Question,
    Rubric,
    Task,
    did_you_mean,
)
from homeostat_bench._yaml import Document, Where, read_yaml

_SECTIONS: dict[str | None, type[BaseModel]] = {
    None: Contents,
    "questions": Question,
    "coding": CodingTask,
    "grade": Grade,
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
    judge_model: str
    permission_mode: str
    primary: MeasureName | None
    tasks: tuple[Task, ...]
    warnings: tuple[str, ...]


def load_tasks(
    path: str | os.PathLike[str], *, repo: str | os.PathLike[str] | None = None, judge_model: str | None = None
) -> TaskFile:
    """Raise `TaskFileError` with every problem. `repo` and `judge_model` override the file's own."""
    file = Path(path)
    document = read_yaml(file, own_keys_under="files")
    if not isinstance(document.data, dict):
        fix = "Write `model:`, `repo:`, and `questions:` or `coding:`. `homeostat bench init --example DIR` shows how."
        document.refuse("not-a-task-file", document.lines.get(()), "This is not a task file.", fix)
    # Keys that start with `x-` are the user's own, a place to define anchors.
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    if judge_model is not None:
        data["judge_model"] = judge_model
        document.lines[("judge_model",)] = 0
    folder = _find_repo(document, data, repo)
    problems = [*document.problems, *_across_tasks(document, data)]
    try:
        contents = Contents.model_validate(data, context=Places(file.parent, folder))
    except ValidationError as error:
        raise TaskFileError(file, [*problems, *(_explain(document, one) for one in error.errors())]) from None
    if problems or folder is None:
        raise TaskFileError(file, problems)
    return TaskFile(
        path=file,
        repo=folder,
        model=contents.model,
        judge_model=contents.judge_model,
        permission_mode=contents.permission_mode,
        primary=contents.primary,
        tasks=(*contents.questions, *contents.coding),
        warnings=tuple(warning.describe(file) for warning in document.warnings),
    )


def select(tasks: TaskFile, only: Sequence[str] | None) -> list[Task]:
    if only is None:
        return list(tasks.tasks)
    ids = [task.id for task in tasks.tasks]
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
    if not data.get("questions") and not data.get("coding"):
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


def _explain(document: Document, error: ErrorDetails) -> Problem:
    where = tuple(part for part in error["loc"] if part != "[key]")
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        return document.problem(cause.code, where, cause.reason, cause.fix)
    if error["type"] == "missing":
        return document.problem("missing", where, f"`{where[-1]}` is missing.", f"Add `{where[-1]}:` with a value.")
    if error["type"] == "extra_forbidden":
        key = str(where[-1])[:80]
        section = next((part for part in reversed(where[:-1]) if isinstance(part, str)), None)
        fix = did_you_mean(key, list(_SECTIONS[section].model_fields))
        if error["input"] == "" and not fix.startswith("Did"):
            fix = "Inside `{ }` a comma ends the value. Put text that holds one in quotes."
        return document.problem("unknown-key", where, f"`{key}` is not a key here.", fix)
    shape, fix = _SHAPES.get(error["type"], ("keys with values", "Write `key: value` lines, indented below it."))
    return document.problem("wrong-type", where, f"Expected {shape}.", fix)
