"""Things about a task file and its repository that would quietly skew a result."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from homeostat_bench._assistants.claude.plugin import DEFAULT_NAME
from homeostat_bench._core.agent import AGENTS
from homeostat_bench._core.rows import CONDITIONS
from homeostat_bench._study.outlook import tasks_with
from homeostat_bench._system.git import git, names, resolve_commit
from homeostat_bench._tasks.file import TaskFile
from homeostat_bench._tasks.models import CodingTask, Task, is_judged

_RULE_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")
_RULE_FOLDER = ".claude/rules"
_INSTRUCTIONS = (":(glob)**/CLAUDE.md", ":(glob)**/AGENTS.md", _RULE_FOLDER, ".claude/skills", ".agents/skills")


@dataclass(frozen=True)
class Advice:
    text: str
    published: str = ""
    """What a report says of it, if anything. It names no task and no path."""


def private_paths(tasks: TaskFile, out: Path) -> list[Path]:
    """What holds answers and yet lies in the repository, where a question's agent could read it."""
    arms = [spec.name for spec in tasks.arms] or CONDITIONS
    paths = [tasks.path, *(out / f"{arm}-transcripts" for arm in arms)]
    return [path.resolve() for path in paths if path.resolve().is_relative_to(tasks.repo)]


def advice_on(tasks: TaskFile, selected: Sequence[Task], plugin: str | None, sandbox: bool) -> Iterator[Advice]:
    yield from map(Advice, tasks.warnings)
    if tasks.judge_model in ([spec.model for spec in tasks.arms] or [tasks.model]) and any(map(is_judged, selected)):
        favour = f"The judge is the model that it grades ({tasks.judge_model}), and may favour it."
        yield Advice(f"{favour} Set another `judge_model`.", favour)
    yield from _about_the_primary(tasks)
    yield from _scripts_out_of_reach(tasks)
    bases = sorted({task.base for task in selected if isinstance(task, CodingTask)})
    if not sandbox:
        yield from _without_a_sandbox(tasks, bool(bases))
    if drafts := [task.id for task in selected if task.draft]:
        yield Advice(
            f"These prompts are still drafts: {', '.join(drafts)}. Rewrite each, then remove its `draft: true`.",
            "Some prompts were still drafts, which may give the fix away or say too little.",
        )
    if missed := _newer_instructions(tasks, bases):
        yield Advice(
            f"A coding task starts from its `base`, so it misses today's {', '.join(missed[:5])}. "
            "To measure today's instructions, lay them over the checkout with an arm's `files`.",
            "The coding tasks ran with the instruction files of their own commits, which differ from today's.",
        )
    name = (plugin or DEFAULT_NAME).partition("@")[0]
    if not tasks.arms and (exported := _exported_rules(tasks.repo, bases, name)):
        understated = "`before` sees those too, so the report will understate what the plugin does."
        yield Advice(
            f"The repository holds rules from {name} ({', '.join(exported)}). {understated}",
            f"The repository holds rules from the plugin. {understated}",
        )


def _about_the_primary(tasks: TaskFile) -> Iterator[Advice]:
    fix = "Choose another now: a results folder keeps that of its first run."
    unpriced = [f"`{spec.name}`" for spec in tasks.arms if not AGENTS[spec.agent].reports_cost]
    if tasks.primary and not tasks_with(tasks.primary, tasks.tasks):
        yield Advice(f"No task in {tasks.path} has the primary measure, {tasks.primary}. {fix}")
    elif tasks.primary == "cost_usd" and unpriced:
        yield Advice(f"The primary measure is cost_usd, which is unknown for {', '.join(unpriced)}. {fix}")


def _scripts_out_of_reach(tasks: TaskFile) -> Iterator[Advice]:
    """Every other path in a task file starts from its folder, but a command runs in the checkout."""
    for spec in tasks.arms:
        for word in dict.fromkeys(re.findall(r"(?<![^\s'\"=])[\w.][\w./+-]*", spec.command or "")):
            path = PurePosixPath(word)
            beside, in_repo = (os.path.isfile(folder / path) for folder in (tasks.path.parent, tasks.repo))  # noqa: PTH113 (never raises)
            if beside and not in_repo and not any(map(path.is_relative_to, spec.files)):
                yield Advice(
                    f"The command of `{spec.name}` runs in the checkout, which has no {word}. Lay the file over "
                    f"it with `files: {{{path.name}: {path}}}`, and call it as ./{path.name}."
                )


def _without_a_sandbox(tasks: TaskFile, codes: bool) -> Iterator[Advice]:
    if tasks.permission_mode == "bypassPermissions" and codes:
        yield Advice(
            "With bypassPermissions the agent can run anything as you, and read the fix. Run with --sandbox.",
            "The agent ran with bypassPermissions and no sandbox, so it could have read the answers.",
        )
    if tasks.path.resolve().is_relative_to(tasks.repo):
        yield Advice(
            f"{tasks.path} is inside the repository, where an agent or a plugin may find the answers. Move it out."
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
