"""Finds programs, and the files and variables that a command names."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Finished, Grant, Workspace

# A folder with `bin` and one of these is a toolchain. `~/.cargo` and `~/go` have none, and hold caches and keys.
_SIGNS_OF_A_TOOLCHAIN = ("lib", "libexec", "pyvenv.cfg", "versions", "installs", "tools")


def find_program(name: str, advice: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise BenchError(f"`{name}` is not on PATH. {advice}")
    return Path(found).absolute()


def version_of(text: str) -> tuple[int, ...]:
    """Empty if it holds none."""
    return tuple(int(part) for part in re.findall(r"\d+", text)[:3])


def installation_of(program: Path) -> Path:
    """What a program, or a folder of them, needs around it: its packages, its toolchain, or nothing but itself."""
    real = Path(os.path.realpath(program))
    if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
        return packages[-1]
    programs = real if os.path.isdir(real) else real.parent  # noqa: PTH112 (never raises)
    above = programs.parent
    # pyenv and its like are clones too, but a clone that is not hidden is somebody's project.
    is_project = os.path.lexists(above / ".git") and not above.name.startswith(".")
    is_home = Path.home().resolve().is_relative_to(above) or above.name == ".local"
    is_toolchain = any(os.path.lexists(above / name) for name in _SIGNS_OF_A_TOOLCHAIN)
    return above if programs.name in ("bin", "shims") and is_toolchain and not is_project and not is_home else real


def paths_in(command: str) -> list[Path]:
    """The files that a shell command, or JSON with commands in it, names by their whole paths."""
    command = re.sub(r"\$HOME\b|\$\{HOME\}", "~", command)
    quoted = re.findall(r"""(?<=['"])[~/][^'"\\]+""", command)
    bare = re.findall(r"""(?<![^\s=:<('"])[~/][^\s;&|<>():'"\\]+""", command)
    paths = (Path(os.path.expanduser(word)) for word in dict.fromkeys((*quoted, *bare)))  # noqa: PTH111 (never raises)
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113


def named_in(command: str) -> Grant:
    """The files and the variables that a command of the user's names, which it is therefore meant to have."""
    files = paths_in(command)
    installations = [installation_of(file) for file in files if os.access(file, os.X_OK)]
    return Grant(paths=(*files, *installations), secrets=tuple(re.findall(r"\$\{?([A-Za-z_]\w*)", command)))


def run_for_free(command: Sequence[str], workspace: Workspace, timeout_s: float) -> Finished:
    """For a command that costs nothing, so that Ctrl-C may simply be raised."""
    done = workspace.exec(command, timeout_s)
    if done.ending == "interrupted":
        raise KeyboardInterrupt
    return done


def require_program(command: str, workspace: Workspace, who: str) -> None:
    """Raise `BenchError` if a shell command starts with a program that is not there."""
    program = command.split()[0]
    # A relative path may be the agent's to create.
    if not re.fullmatch(r"(/[\w./+-]*)?\w[\w.+-]*", program):
        return
    if run_for_free(["/bin/sh", "-c", f"command -v {program}"], workspace.granted(named_in(command)), 60).code:
        if workspace.isolated and (found := shutil.which(program)):
            raise BenchError(f"{who} {found}, which the sandbox hides with the answers. Move it elsewhere.")
        raise BenchError(f"{who} `{program}`, which is not on PATH. Install it, or mend the command.")
