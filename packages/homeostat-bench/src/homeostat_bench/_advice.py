"""Things about a task file and its repository that would quietly skew a result."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from homeostat_bench._git import git, names
from homeostat_bench._plugin import DEFAULT_NAME
from homeostat_bench._rows import CONDITIONS
from homeostat_bench._taskfile import TaskFile
from homeostat_bench._tasks import CodingTask, Question, Task, is_judged

_RULE_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")
_RULE_FOLDER = ".claude/rules"


def private_paths(tasks: TaskFile, out: Path) -> list[Path]:
    """What holds answers and yet lies in the repository, where a question's agent could read it."""
    paths = [tasks.path, *(out / f"{condition}-transcripts" for condition in CONDITIONS)]
    return [path.resolve() for path in paths if path.resolve().is_relative_to(tasks.repo)]


def warnings_about(tasks: TaskFile, selected: Sequence[Task], plugin: str | None) -> Iterator[str]:
    yield from tasks.warnings
    if tasks.judge_model == tasks.model and any(map(is_judged, selected)):
        yield f"The judge is the model that it grades ({tasks.model}), and may favour it. Set another `judge_model`."
    if tasks.permission_mode == "bypassPermissions" and not all(isinstance(task, Question) for task in selected):
        yield "With bypassPermissions the agent can run anything as you, and read the fix. Run this in a container."
    if drafts := [task.id for task in selected if task.draft]:
        yield f"These prompts are still drafts: {', '.join(drafts)}. Rewrite each, then remove its `draft: true`."
    if tasks.path.resolve().is_relative_to(tasks.repo):
        yield f"{tasks.path} is inside the repository, where an agent or a plugin may find the answers. Move it out."
    name = (plugin or DEFAULT_NAME).partition("@")[0]
    if exported := _exported_rules(tasks.repo, selected, name):
        yield (
            f"The repository holds rules from {name} ({', '.join(exported)}). "
            "`before` sees those too, so the report will understate what the plugin does."
        )


def _exported_rules(repo: Path, selected: Sequence[Task], name: str) -> list[str]:
    """Instruction files with a comment or heading that names the plugin, now or at any base."""
    block = "(<!--|^#+ ).*" + re.sub(r"[^\w-]", ".", name)
    found = set()
    for file in (*(repo / one for one in _RULE_FILES), *(repo / _RULE_FOLDER).rglob("*.md")):
        path = file.relative_to(repo).as_posix()
        if file.is_file() and (name in path or re.search(block, file.read_text("utf-8", "replace"), re.I | re.M)):
            found.add(path)
    if bases := sorted({task.base for task in selected if isinstance(task, CodingTask)}):
        search = ("grep", "-z", "-l", "-i", "-E", block, *bases, "--", *_RULE_FILES, _RULE_FOLDER)
        found |= {hit.partition(":")[2] for hit in names(git(repo, *search, check=False))}
    return sorted(found)
