"""Finds programs, and the files and variables that a command names."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.workspace import Finished, Grant, Workspace

# A folder with `bin` and one of these is a toolchain. `~/.cargo` and `~/go` have none, and hold caches and keys.
_SIGNS_OF_A_TOOLCHAIN = ("lib", "libexec", "pyvenv.cfg", "versions", "installs", "tools")
_WHOLE_PATH = re.compile(r"""(?<=['"])[~/][^'"\\]+(?=['"\\])|(?<![^\s=:<('"])[~/][^\s;&|<>():'"\\]+""")
_RUNNERS = r"(ba|da|z)?sh|python[\d.]*|pytest|node|npx|deno|bun|uvx?|ruby|perl|java|make|source|\."
_TAKES_A_FILE = re.compile(rf"""(^|[\s/])({_RUNNERS})\s|(--[\w-]+\s+|=)['"]?$""")
_VARIABLE_PASSED_ON = re.compile(r"""(?:=|--[\w-]+\s+)['"]?\$\{?([A-Za-z_]\w*)""")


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
    if os.path.lexists(program.parent.parent / "pyvenv.cfg") and program.name.startswith("python"):
        return program.parent.parent  # its link leads out, to the interpreter that it was made from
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
    """The files that a shell command names by their whole paths, in its own order."""
    return list(dict.fromkeys(path for _, path in _files_named(command)))


def _files_named(command: str) -> Iterator[tuple[str, Path]]:
    """Each with what stands before it in its own simple command."""
    command = re.sub(r"\$HOME\b|\$\{HOME\}", "~", command)
    for found in _WHOLE_PATH.finditer(command):
        path = Path(os.path.expanduser(found[0]))  # noqa: PTH111 (never raises)
        if os.path.isfile(path):  # noqa: PTH113
            yield re.split(r"[;&|(\n]", command[: found.start()])[-1], path


def named_in(command: str) -> Grant:
    """What a command of the user's runs or is set up with: its programs, scripts, and the values of its options.

    A file that it would only read or copy is not among them, and nor is a variable that it would only print.
    """
    files = [path for before, path in _files_named(command) if os.access(path, os.X_OK) or _TAKES_A_FILE.search(before)]
    installations = [installation_of(file) for file in files if os.access(file, os.X_OK)]
    return Grant(paths=(*files, *installations), secrets=tuple(_VARIABLE_PASSED_ON.findall(command)))


def named_in_settings(value: object) -> Grant:
    """The same for the hooks and MCP servers in an agent's settings. Other entries may name what it must not read."""
    entries = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    grant = sum(map(named_in_settings, entries), Grant())
    if isinstance(value, dict) and isinstance(command := value.get("command") or value.get("url"), str):
        given = json.dumps([value.get(key) for key in ("args", "env", "headers", "url")], default=str)
        grant += named_in(command) + Grant(paths=tuple(paths_in(given)), secrets=tuple(re.findall(r"\$\{(\w+)", given)))
    return grant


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
