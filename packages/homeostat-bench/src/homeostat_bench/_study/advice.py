"""Things about a task file and its repository that would quietly skew a result."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.task import Task
from homeostat_bench._sandboxes.machine import programs_and_toolchains
from homeostat_bench._study.outlook import tasks_with
from homeostat_bench._study.study import Advice
from homeostat_bench._system.git import git, names, resolve_commit
from homeostat_bench._system.programs import named_in, paths_in
from homeostat_bench._tasks import models
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.models import CodingTask

_RULE_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")
_RULE_FOLDER = ".claude/rules"
_INSTRUCTIONS = (":(glob)**/CLAUDE.md", ":(glob)**/AGENTS.md", _RULE_FOLDER, ".claude/skills", ".agents/skills")
_FOR_CLAUDE = {"CLAUDE.md", ".claude/CLAUDE.md"}


def advice_on(
    file: TaskFile, selected: Sequence[models.Task], tasks: Sequence[Task], *, sandbox: bool
) -> Iterator[Advice]:
    yield from map(Advice, file.warnings)
    ids = {entry.id for entry in selected}
    judged = any(task.is_judged for task in tasks if task.id in ids)
    if judged and file.judge_model in [spec.options.model for spec in file.arms]:
        favour = f"The judge is the model that it grades ({file.judge_model}), and may favour it."
        yield Advice(f"{favour} Set another `judge_model`.", favour)
    if file.primary and not tasks_with(file.primary, tasks):
        fix = "Choose another now: a results folder keeps that of its first run."
        yield Advice(f"No task in {file.path} has the primary measure, {file.primary}. {fix}")
    unpriced = [f"`{spec.name}`" for spec in file.arms if spec.agent == "command" and not spec.options.prices]
    if file.primary == "cost_usd" and unpriced:
        yield Advice(f"The primary measure is cost_usd, so {', '.join(unpriced)} must write it to $HOMEOSTAT_USAGE.")
    yield from _scripts_out_of_reach(file)
    if sandbox:
        yield from _files_out_of_sight(file, selected)
    else:
        yield Advice("With --no-sandbox, agents and tests run as you. They can read the answers and change your files.")
    if drafts := [task.id for task in selected if task.draft]:
        yield Advice(
            f"These prompts are still drafts: {', '.join(drafts)}. Rewrite each, then remove its `draft: true`.",
            "Some prompts were still drafts, which may give the fix away or say too little.",
        )
    bases = sorted({task.base for task in selected if isinstance(task, CodingTask)})
    if missed := _newer_instructions(file, bases):
        yield Advice(
            f"A coding task starts from its `base`, so it misses today's {', '.join(missed[:5])}. "
            "To measure today's instructions, lay them over the checkout with an arm's `files`.",
            "The coding tasks ran with the instruction files of their own commits, which differ from today's.",
        )
    name = "" if file.named_arms else (file.arms[1].options.plugin or "").partition("@")[0]
    if name and (exported := _exported_rules(file.repo, bases, name)):
        understated = "`before` sees those too, so the report will understate what the plugin does."
        yield Advice(
            f"The repository holds rules from {name} ({', '.join(exported)}). {understated}",
            f"The repository holds rules from the plugin. {understated}",
        )


def require_clear_instructions(file: TaskFile, selected: Sequence[models.Task]) -> None:
    """Claude Code reads AGENTS.md only where there is no CLAUDE.md, so adding either can mislead."""
    arms = [spec for spec in file.arms if spec.agent == "claude" and spec.files.keys() & {*_FOR_CLAUDE, "AGENTS.md"}]
    if not arms:
        return
    for base in dict.fromkeys(task.base if isinstance(task, CodingTask) else None for task in selected):
        there = _instructions_at(file.repo, base)
        for spec in arms:
            after = {
                **there,
                **{path: laid.content.decode(errors="replace") if laid else None for path, laid in spec.files.items()},
            }
            for_claude = [text for path in _FOR_CLAUDE if (text := after.get(path)) is not None]
            if after.get("AGENTS.md") is None or not for_claude or any("@AGENTS.md" in text for text in for_claude):
                continue
            opening = f"{file.path}: Claude Code reads AGENTS.md only where there is no CLAUDE.md, so `{spec.name}`"
            if "AGENTS.md" not in spec.files and not there.keys() & _FOR_CLAUDE:
                raise BenchError(
                    f"{opening} also takes the repository's AGENTS.md away.\n    fix: To keep that, put the line "
                    "`@AGENTS.md` in your CLAUDE.md. To replace it, add `AGENTS.md: null` to the arm's `files`."
                )
            if "AGENTS.md" in spec.files and not spec.files.keys() & _FOR_CLAUDE:
                raise BenchError(
                    f"{opening} would not be given its AGENTS.md.\n    fix: Lay the text over CLAUDE.md instead, or "
                    "add `CLAUDE.md: null` to the arm's `files`."
                )


def _instructions_at(repo: Path, base: str | None) -> dict[str, str]:
    """At a commit, or as they are now. A CLAUDE.md that is a link to AGENTS.md counts as importing it."""
    paths = (*_FOR_CLAUDE, "AGENTS.md")
    if base is None:
        files = (repo / path for path in paths if (repo / path).is_file())
        texts = {
            file: str(file.readlink()) if file.is_symlink() else file.read_text("utf-8", "replace") for file in files
        }
        found = {file.relative_to(repo).as_posix(): text for file, text in texts.items()}
    else:
        listed = names(git(repo, "ls-tree", "-z", "--name-only", base, "--", *paths))
        found = {path: git(repo, "cat-file", "blob", f"{base}:{path}") for path in listed}
    return {path: "@AGENTS.md" if text.lstrip("./") == "AGENTS.md" else text for path, text in found.items()}


def _scripts_out_of_reach(tasks: TaskFile) -> Iterator[Advice]:
    """Every other path in a task file starts from its folder, but a command runs in the checkout."""
    for spec in tasks.arms:
        for word in dict.fromkeys(re.findall(r"(?<![^\s'\"=])[\w.][\w./+-]*", spec.options.command or "")):
            path = PurePosixPath(word)
            beside, in_repo = (os.path.isfile(folder / path) for folder in (tasks.path.parent, tasks.repo))  # noqa: PTH113 (never raises)
            if beside and not in_repo and not any(map(path.is_relative_to, spec.files)):
                yield Advice(
                    f"The command of `{spec.name}` runs in the checkout, which has no {word}. Lay the file over "
                    f"it with `files: {{{path.name}: {path}}}`, and call it as ./{path.name}."
                )


def _files_out_of_sight(file: TaskFile, selected: Sequence[models.Task]) -> Iterator[Advice]:
    coding = [task for task in selected if isinstance(task, CodingTask)]
    commands = [spec.options.command for spec in file.arms]
    for task in coding:
        commands += [task.setup, task.grade.tests.cmd if task.grade.tests else None, *task.grade.checks.values()]
    named = [(path, command) for command in dict.fromkeys(commands) if command for path in paths_in(command)]
    shown = (
        *file.show,
        *(path for spec in file.arms for path in spec.show),
        *(programs_and_toolchains() if named else ()),
    )
    for path, command in named:
        if not any(map(path.is_relative_to, (*shown, *named_in(command).paths))):
            yield Advice(
                f"A command names {path}, which is not in the sandbox. If it needs that, list it under `show`."
            )


def _newer_instructions(tasks: TaskFile, bases: Sequence[str]) -> list[str]:
    """Instruction files and skills that differ between HEAD and a base, and that no arm lays over or removes."""
    if not bases or not resolve_commit(tasks.repo, "HEAD"):
        return []
    compare = ("diff-tree", "-r", "-z", "--no-renames", "--name-only")
    changed = {path for base in bases for path in names(git(tasks.repo, *compare, base, "HEAD", "--", *_INSTRUCTIONS))}
    laid = [path for spec in tasks.arms for path in spec.files]
    return sorted(path for path in changed if not any(map(PurePosixPath(path).is_relative_to, laid)))


def _exported_rules(repo: Path, bases: Sequence[str], name: str) -> list[str]:
    """Instruction files with a comment or heading that names the plugin, now or at any base."""
    block = "(<!--|^#+ ).*" + re.sub(r"[^\w-]", ".", name)
    found = set()
    for file in (*(repo / one for one in _RULE_FILES), *(repo / _RULE_FOLDER).rglob("*.md")):
        path = file.relative_to(repo).as_posix()
        if file.is_file() and (name in path or re.search(block, file.read_text("utf-8", "replace"), re.I | re.M)):
            found.add(path)
    if bases:
        search = ("grep", "-z", "-l", "-i", "-E", block, *bases, "--", *_RULE_FILES, _RULE_FOLDER)
        found |= {hit.partition(":")[2] for hit in names(git(repo, *search, check=False))}
    return sorted(found)
