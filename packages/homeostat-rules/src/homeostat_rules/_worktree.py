"""Holds a working tree's change to the rules."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from homeostat_rules._check import Checker, Outcome
from homeostat_rules._diff import read_diff
from homeostat_rules._export import exported_lines
from homeostat_rules._folder import Project, is_within
from homeostat_rules._rule import Problem, Rule, RulesError

_RUN_SECONDS, _KEPT_OUTPUT_BYTES = 600, 2_000
_CANNOT_RUN = (126, 127)  # the shell's exit codes
# The user's settings must not change the form of the diff.
_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=short")


def check_working_tree(rules: Iterable[Rule], project: Project, base: str | None = None) -> dict[str, Outcome]:
    """As `check_change`, on what is not committed, and with `base` on all since HEAD forked from it.

    This executes the commands of `run` checks, at the project's root. Raises RulesError.
    """
    change, folder = read_diff(_working_diff(project.root, base)), os.path.realpath(project.folder)
    # A rule may quote what it forbids, so its own lines and their exports are not held to any.
    ours = {path for path in change.paths if path.endswith(".md") and is_within(str(Path(project.root, path)), folder)}
    exported = {path: exported_lines(Path(project.root, path)) for path in change.paths}
    added = [line for line in change.added if line.path not in ours and line.number not in exported.get(line.path, ())]
    run = cache(lambda command: _run(command, project.root))
    checker = Checker(change._replace(added=added), run=lambda rule: run(rule.check and rule.check.value))
    return {rule.id: checker.outcome(rule, rule.check) for rule in rules if rule.check}


def _run(command: str, root: str) -> tuple[bool | None, str]:
    with tempfile.TemporaryFile() as output:  # a pipe would wait for whatever the command left running
        process = subprocess.Popen(
            command, shell=True, cwd=root, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        try:
            code = process.wait(_RUN_SECONDS)
        except subprocess.TimeoutExpired:
            return None, f"`{command}` was stopped after {_RUN_SECONDS} s"
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_OUTPUT_BYTES))
        said = f"`{command}` exited with {code}\n{output.read().decode(errors='replace')}".rstrip()
    return (True, "") if code == 0 else (None if code in _CANNOT_RUN else False, said)


def _working_diff(root: str, base: str | None) -> str:
    """With the files that are new and not ignored. The repository's index and objects are left as they are."""

    def git(*arguments: str, fix: str = "Run it in a git repository.", **variables: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=root, env=os.environ | variables, input=b"", capture_output=True
            )
        except OSError as error:
            raise RulesError(Problem("git", None, f"cannot be run: {error.strerror}", "Install git.")) from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip() or "it found nothing"
            raise RulesError(Problem(f"git {arguments[0]}", None, said, fix))
        return done.stdout.decode(errors="replace").removesuffix("\n")

    index, objects = git("rev-parse", "--git-path", "index", "--git-path", "objects").split("\n")
    if base is not None:
        fix = "Name a branch or commit that shares history with HEAD. In CI, fetch that history first."
        start = git("merge-base", "--end-of-options", base, "HEAD", fix=fix)
    else:  # before the first commit, everything is new
        start = git("rev-list", "-1", "--ignore-missing", "HEAD", "--") or git("hash-object", "-t", "tree", "--stdin")
    with tempfile.TemporaryDirectory() as scratch:
        # In a copy of the index, new files can be marked as to be added, which puts them in the diff.
        copy = {
            "GIT_INDEX_FILE": str(Path(scratch, "index")),
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(Path(root, objects).resolve()),
        }
        if Path(root, index).exists():
            shutil.copy2(Path(root, index), copy["GIT_INDEX_FILE"])
        others = git("ls-files", "--others", "--exclude-standard", "-z").split("\0")
        repositories = [f":(exclude,literal){path}" for path in others if path.endswith("/")]
        git("add", "--intent-to-add", "--", ".", *repositories, **copy)
        return git("diff", *_PLAIN, "--relative", "--find-renames", "-U0", start, "--", ".", **copy) + "\n"
