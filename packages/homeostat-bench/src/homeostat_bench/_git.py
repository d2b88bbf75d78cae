"""Runs git, unaffected by the user's hooks and line-ending settings."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from homeostat_bench._errors import BenchError
from homeostat_bench._process import child_environment

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "safe.bareRepository=all",
    "log.showSignature=false",
    "color.ui=false",
    "color.grep=false",
    "protocol.version=2",  # the first that can fetch a commit by its hash
)


def git_bytes(
    cwd: Path,
    *arguments: str | Path,
    codes: tuple[int, ...] | None = (0,),
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
) -> bytes:
    """What git prints. An exit code outside `codes` is an error; None allows any."""
    command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *map(str, arguments)]
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**child_environment(), "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(env or {})},
            input=stdin,
            capture_output=True,
        )
    except OSError as error:
        raise BenchError(f"Cannot run git in {cwd}: {error.strerror}. Is git installed?") from error
    if codes and done.returncode not in codes:
        raise BenchError(f"`git {arguments[0]}` failed in {cwd}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(cwd: Path, *arguments: str | Path, check: bool = True, env: Mapping[str, str] | None = None) -> str:
    """What git prints, decoded as file names are, without the last newline."""
    return os.fsdecode(git_bytes(cwd, *arguments, codes=(0,) if check else None, env=env)).removesuffix("\n")


def names(listing: str) -> list[str]:
    """The entries of a listing made with `-z`."""
    return [name for name in listing.split("\0") if name]


def top_folder(folder: Path) -> Path | None:
    top = git(folder, "rev-parse", "--show-toplevel", check=False)
    return Path(top).resolve() if top else None


def resolve_commit(repo: Path, name: str) -> str | None:
    if name.startswith("-"):
        return None
    return git(repo, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False) or None


def unsupported_content(repo: Path, commit: str) -> str | None:
    """What a plain checkout of this commit would lack."""
    entries = names(git(repo, "ls-tree", "-r", "-z", commit))
    for entry in entries:
        if entry.startswith("160000 "):
            return "the submodule " + entry.partition("\t")[2]
    if any(entry.endswith(".gitattributes") for entry in entries):
        attributes = ":(glob)**/.gitattributes"
        if git(repo, "grep", "-l", "-E", "^[^#]*filter=lfs", commit, "--", attributes, check=False):
            return "Git LFS files"
    return None


def changed_paths(repo: Path, old: str, new: str) -> list[str]:
    """A rename counts as two paths."""
    return names(git(repo, "diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new))
