"""Drafts coding tasks from the commits that changed code and tests together."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from homeostat_bench._check import Finding, check_task
from homeostat_bench._errors import BenchError, TaskFileError
from homeostat_bench._git import git, git_bytes, names, resolve_commit, top_folder
from homeostat_bench._process import scratch_folder
from homeostat_bench._taskfile import load_tasks
from homeostat_bench._tasks import slug

DEFAULT_MODEL = "claude-sonnet-5-5"
_TEST_FILE = re.compile(r"test_.+\.\w+|tests\.py|.+[._-](test|spec)\.\w+|.+Tests?\.\w+")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata"}
_PROSE = {".md", ".rst", ".txt", ".adoc"}
_HEADER = """\
# Drafted from the repository's history by `homeostat bench init`. Keep this file private.
#
# Each prompt is a commit message, which tends to give the fix away and to omit names that the
# tests rely on. Rewrite it as the request that you would have made, then remove `draft: true`.
"""


@dataclass(frozen=True)
class _Commit:
    hash: str
    parent: str
    message: str
    tests: tuple[str, ...]
    support: tuple[str, ...]
    """Test helpers and data, which are hidden too."""
    code_lines: int


def draft_tasks(
    repo: Path,
    file: Path,
    *,
    count: int = 10,
    commits: int = 200,
    cmd: str | None = None,
    setup: str | None = None,
    model: str = DEFAULT_MODEL,
) -> Iterator[Finding]:
    """Try the last `commits`, smallest change first, and yield a finding for each until `count` have passed.

    `file` and its fixtures are saved after each that passes. In `cmd`, `{files}` stands for the
    commit's test files. Without it, pytest is assumed.
    """
    top = top_folder(repo) if repo.is_dir() else None
    if not top or not resolve_commit(top, "HEAD"):
        raise BenchError(f"{repo} is not a git checkout with commits. Name one with --repo.")
    if file.exists():
        raise BenchError(f"{file} exists already. Name a new file with --tasks.")
    candidates = [commit for commit in _commits(top, commits) if commit.tests and commit.code_lines]
    if not candidates:
        raise BenchError(
            f"None of the last {commits} commits changes code and tests together. Look further with --commits."
        )
    if cmd is None:
        candidates = [commit for commit in candidates if any(path.endswith(".py") for path in commit.tests)]
        if not candidates:
            raise BenchError("The tests are not Python's. Say how to run them, such as --cmd 'npx vitest run {files}'.")
    kept: list[dict[str, object]] = []
    for commit in sorted(candidates, key=lambda commit: commit.code_lines):
        if len(kept) >= count:
            return
        name = slug(f"{commit.hash[:7]}-{commit.message.partition(chr(10))[0]}")
        with scratch_folder() as folder:
            task = _task(top, commit, name, folder, cmd, setup)
            _save(folder / "tasks.yaml", top, model, [task])
            try:
                findings = check_task(load_tasks(folder / "tasks.yaml").tasks[0], top, give_up_early=True)
            except TaskFileError as error:
                findings = [Finding("failed", one.code, one.reason, task=name) for one in error.problems]
            if findings[0].status == "ok":
                kept.append(task)
                try:
                    shutil.copytree(folder / "fixtures" / name, file.parent / "fixtures" / name, dirs_exist_ok=True)
                    _save(file, top, model, kept)
                except OSError as error:
                    raise BenchError(f"Cannot write {file}: {error}. Name another place with --tasks.") from error
        yield findings[0]


def _commits(repo: Path, limit: int) -> Iterator[_Commit]:
    for line in git(repo, "rev-list", "--parents", "--no-merges", f"--max-count={limit}", "HEAD", "--").split("\n"):
        commit, _, parent = line.partition(" ")
        if not parent:
            continue
        compare = ("diff-tree", "-r", "-z", "--no-renames", "--numstat")
        present = git(repo, *compare, "--diff-filter=d", parent, commit)
        tests, support, code_lines = [], [], 0
        for added, removed, name in (entry.split("\t", 2) for entry in names(present)):
            path = PurePosixPath(name)
            if _TEST_FILE.fullmatch(path.name) and path.suffix not in _PROSE:
                tests.append(name)
            elif path.name == "conftest.py" or _TEST_FOLDERS.intersection(path.parent.parts):
                support.append(name)
            elif path.suffix not in _PROSE:
                code_lines += 1 if added == "-" else int(added) + int(removed)
        message = git_bytes(repo, "log", "-1", "--encoding=UTF-8", "--format=%B", commit, "--").decode(errors="replace")
        message = re.sub(r"^[\w-]+-(by|id): .*", "", message, flags=re.MULTILINE | re.IGNORECASE).strip()
        yield _Commit(commit, parent, message or "Describe the change.", tuple(tests), tuple(support), code_lines)


def _task(
    repo: Path, commit: _Commit, name: str, folder: Path, cmd: str | None, setup: str | None
) -> dict[str, object]:
    """The task's entry. Its fixtures are written under `folder`."""
    files = {path: f"fixtures/{name}/{path}" for path in (*commit.tests, *commit.support)}
    for path, fixture in files.items():
        entry = git(repo, "ls-tree", commit.hash, "--", path, env={"GIT_LITERAL_PATHSPECS": "1"})
        (folder / fixture).parent.mkdir(parents=True, exist_ok=True)
        if entry.startswith("100"):  # a link or a submodule leaves no fixture, and the task is then refused
            (folder / fixture).write_bytes(git_bytes(repo, "cat-file", "blob", f"{commit.hash}:{path}"))
            (folder / fixture).chmod(0o755 if entry.startswith("100755") else 0o644)
    tests = commit.tests
    if cmd is None:
        tests = tuple(path for path in tests if path.endswith(".py"))
        usual_setup, cmd = _pytest_commands(repo, commit.hash)
        setup = setup or usual_setup
    return {
        "id": name,
        "draft": True,
        "base": commit.parent[:12],
        "fix": commit.hash[:12],
        **({"setup": setup} if setup else {}),
        "prompt": commit.message,
        "grade": {"tests": {"files": files, "cmd": cmd.replace("{files}", shlex.join(tests))}},
    }


def _pytest_commands(repo: Path, commit: str) -> tuple[str | None, str]:
    top = names(git(repo, "ls-tree", "-z", "--name-only", commit))
    if "uv.lock" in top or "[tool.uv" in git(repo, "cat-file", "blob", f"{commit}:pyproject.toml", check=False):
        return "uv sync", "uv run pytest -q {files}"
    return None, "python3 -m pytest -q {files}"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _save(file: Path, repo: Path, model: str, tasks: list[dict[str, object]]) -> None:
    def dump(value: object) -> str:
        return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)

    head = dump({"version": 1, "model": model, "repo": os.path.relpath(repo, file.parent.resolve())})
    file.write_text(f"{_HEADER}{head}coding:\n" + "\n".join(dump([task]) for task in tasks), encoding="utf-8")
