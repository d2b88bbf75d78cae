"""Runs git, unaffected by the user's hooks and line-ending settings."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.process import child_environment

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
    "core.sparseCheckout=false",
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
            start_new_session=True,  # Ctrl-C must not fail it behind the back of a job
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
    """None outside a checkout. One that git will not trust raises, with git's own advice."""
    try:
        top = git(folder, "rev-parse", "--show-toplevel", env={"LC_ALL": "C"})
    except BenchError as error:
        if "safe.directory" in str(error) or "Is git installed" in str(error):
            raise
        return None
    return Path(top).resolve() if top else None


def resolve_commit(repo: Path, name: str) -> str | None:
    if name.startswith("-"):
        return None
    return git(repo, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False) or None


def tree(repo: Path, commit: str) -> dict[str, tuple[str, str]]:
    """The mode and the object of each file and submodule."""
    entries = (entry.partition("\t") for entry in names(git(repo, "ls-tree", "-r", "-z", commit)))
    return {path: (about.split()[0], about.split()[2]) for about, _, path in entries}


def uses_lfs(repo: Path, commit: str) -> bool:
    attributes = ":(glob)**/.gitattributes"
    return bool(git(repo, "grep", "-l", "-E", "^[^#]*filter=lfs", commit, "--", attributes, check=False))
