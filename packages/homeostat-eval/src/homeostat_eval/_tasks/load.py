"""Task files: the built-in sets, folders of a user's own, and generated sets."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from homeostat_eval._checks.expect import read_checks
from homeostat_eval._generated.sets import is_set, read_set
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_sim import ScenarioError
from homeostat_sim.reading import Document, Entry, Findings, Integer, Invalid, Text, key, suggest

SETS = ("core", "extended")
SUFFIXES = (".yaml", ".yml", ".json")
_BUILT_IN = Path(__file__).parents[1] / "tasks"


def _file_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,99}", text):
        fix = "Use at most 100 letters, digits, `_` and `-`, and do not start with `-`."
        raise Invalid("bad_name", "a task's id also names its answer's file, and this one cannot", fix)
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise Invalid("missing_key", "this is blank", "Write some text.")
    return text.strip()


class _TaskFile(Entry):
    version: Integer = key(1, "The version of this format.", ge=1, le=1)
    id: Annotated[Text, AfterValidator(_file_name)] = key(..., "The task's name; its answer is <id>.yaml.")
    title: Annotated[Text, AfterValidator(_not_blank)] = key(..., "One line for lists.")
    level: Integer = key(..., "How hard it is, from 1 up.", ge=1)
    prompt: Annotated[Text, AfterValidator(_not_blank)] = key(..., "The request that the assistant gets.")
    expect: Any = key(None, "The checks.")


def load_tasks(
    set: str | None = None, *, only: Iterable[str] | None = None, folder: str | os.PathLike[str] | None = None
) -> tuple[Task, ...]:
    """Tasks, easiest first: of a built-in `set` (core, extended or all), or in a `folder`, generated or your own.

    `only` picks some by id. Without `set` it picks from all; with neither, the set is core. Raises TaskError.
    """
    wanted = None if only is None else list(dict.fromkeys([only] if isinstance(only, str) else only))
    if set not in (None, "all", *SETS):
        raise TaskError(f"there is no set {set!r}. {suggest(str(set), [*SETS, 'all'])}")
    if folder is not None and set is not None:
        raise TaskError("a built-in set and a folder of tasks were both given. Give one of them.")
    if folder is None:
        sets = SETS if set == "all" or (set is None and wanted is not None) else (set or "core",)
        files = {path.stem: (path, name) for name in sets for path in (_BUILT_IN / name).glob("*.yaml")}
        tasks = [_read(*files[name]) for name in _chosen(wanted, sorted(files), set, built_in=True)]
    else:
        own = read_set(Path(folder)) if is_set(Path(folder)) else _read_folder(Path(folder))
        tasks = [own[name] for name in _chosen(wanted, list(own), None)]
    return tuple(sorted(tasks, key=lambda task: (task.level, task.set, task.id)))


def _chosen(wanted: list[str] | None, known: list[str], set: str | None, *, built_in: bool = False) -> list[str]:
    if wanted == []:
        raise TaskError("no task was named. Give at least one id.")
    for name in wanted or ():
        if name not in known and built_in and re.fullmatch(r"\w+-\d+-\d{3}", name):
            raise TaskError(f"there is no built-in task {name!r}. For a generated task, give its set with --tasks DIR.")
        if name not in known:
            raise TaskError(f"there is no task {name!r}{f' in the set {set}' if set else ''}. {suggest(name, known)}")
    return wanted or known


def _read_folder(folder: Path) -> Mapping[str, Task]:
    try:
        paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
    except OSError as error:
        raise TaskError(f"cannot read the folder {folder}: {error.strerror}. Give a folder of task files.") from None
    tasks, problems = dict[str, Task](), []
    for path in filter(Path.is_file, paths):
        try:
            task = _read(path, "own")
        except TaskError as error:
            problems.append(str(error))
            continue
        # Ids name files, and some file systems ignore letter case.
        if clash := next((other for other in tasks.values() if other.id.lower() == task.id.lower()), None):
            problems.append(f"{path}: the id {task.id} is also in {clash.path.name}\n  fix: Rename one of them.")
        tasks[task.id] = task
    if not tasks and (whole := next(filter(is_set, folder.absolute().parents[:2]), None)):
        raise TaskError(f"{folder} is only a part of a generated set. Give the whole set, {whole}.")
    if problems or not tasks:
        raise TaskError("\n".join(problems) or f"{folder} holds no task. Add a YAML file for each.")
    return tasks


def _read(path: Path, set: str) -> Task:
    try:
        findings = Findings(Document.read(path))
        data = {name: value for name, value in findings.document.data.items() if not name.startswith("x-")}
        head, checks = findings.parse(_TaskFile, data, ()), read_checks(findings)
        if not findings.document.section("expect"):
            fix = "Add `expect`, with a check for each fact in the prompt."
            findings.error(("expect",), "missing_key", "without checks, every answer would succeed", fix)
        findings.raise_errors()
    except ScenarioError as invalid:
        raise TaskError.within(path, invalid) from None
    assert head is not None
    return Task(head.id, head.title, head.level, head.prompt, checks, set, path)
