"""The commands for a Python project: a fresh environment through uv, and pytest."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from homeostat_bench._authoring.toolchain import REPORT, Commands, Snapshot
from homeostat_bench._system.programs import find_program

# One file that cannot be loaded, or a project's own `-x`, must not hide what the other tests do.
_PYTEST = f"-m pytest -q --continue-on-collection-errors --maxfail=0 --junitxml={REPORT}"
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "requirements/{}.txt", "{}-requirements.txt")
_MORE_REQUIREMENTS = ("{}_requirements.txt", "{}/requirements.txt")


def python_commands(base: Snapshot, setup: str | None) -> list[Commands]:
    """To be tried in turn: with today's dependencies, and then with those of the commit's own day."""
    if setup:  # the user's own, which may or may not make an environment
        return [Commands(setup, f"{python} {_pytest(base)}") for python in (".venv/bin/python", "python3")]
    project = _pyproject(base)
    is_package = "setup.py" in base.paths or {"project", "build-system"} & project.keys()
    extras, arguments = _dependencies(base, project, _FOR_TESTS)
    if not extras and not arguments:
        extras, arguments = _dependencies(base, project, _FOR_DEVELOPERS)
    arguments += ["-r", "requirements.txt"] * ("requirements.txt" in base.paths)
    source = "PYTHONPATH=src " * (not is_package and any(path.startswith("src/") for path in base.paths))
    if not is_package and not arguments:
        return [Commands(None, f"{source}python3 {_pytest(base)}"), *_in_uv(base, [], source)]
    own = ["-e", f".[{','.join(extras)}]" if extras else "."] if is_package else []
    find_program("uv", "It builds each checkout's environment. Install it, or give --setup and --cmd.")
    return _in_uv(base, [*own, *arguments], source)


def _pytest(base: Snapshot) -> str:
    """By itself pytest passes over a file called tests.py, which is where unittest and Django look."""
    unseen = any(path.rpartition("/")[2] == "tests.py" for path in base.paths)
    return _PYTEST + " -o 'python_files=test*.py *_test.py'" * unseen


def _in_uv(base: Snapshot, arguments: list[str], source: str) -> list[Commands]:
    install = shlex.join(["uv", "pip", "install", "-q", "--python", ".venv", *arguments, "pytest"])
    setup, cmd = f"uv venv -q .venv && {install}", f"{source}.venv/bin/python {_pytest(base)}"
    return [Commands(setup, cmd), *[Commands(f"{setup} --exclude-newer {base.date}", cmd)] * bool(arguments)]


def _pyproject(base: Snapshot) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(base.text("pyproject.toml"))
    return {}


def _dependencies(base: Snapshot, project: dict[str, Any], wanted: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The extras with one of these names, and the arguments that install all else that goes by one."""
    older = f"{base.text('setup.py')}\n{base.text('setup.cfg').partition('extras_require]')[2]}"
    declared = _at(project, "project", "optional-dependencies")
    extras = [
        name for name in wanted if name in declared or re.search(rf"""(?m)(["']{name}["']\s*:|^{name}\s*=)""", older)
    ]
    groups = [name for name in wanted if name in _at(project, "dependency-groups")]
    files = [
        path
        for name in wanted
        for form in _REQUIREMENTS + _MORE_REQUIREMENTS
        if (path := form.format(name)) in base.paths
    ]
    arguments = [
        word for flag, values in (("--group", groups), ("-r", files)) for one in values for word in (flag, one)
    ]
    arguments += _named_by_tools(project, wanted)
    return extras, arguments if arguments or extras or wanted != _FOR_TESTS else list(_named_by_tox(base))


def _named_by_tools(project: dict[str, Any], wanted: tuple[str, ...]) -> Iterator[str]:
    """Where Poetry, Hatch, PDM and early uv keep them."""
    tool = _at(project, "tool")
    for name in wanted:
        yield from _at(tool, "poetry", "group", name, "dependencies")
        yield from _at(tool, "hatch", "envs", name, "dependencies")
        yield from _at(tool, "pdm", "dev-dependencies", name)
    if wanted == _FOR_DEVELOPERS:
        yield from _at(tool, "poetry", "dev-dependencies")
        yield from _at(tool, "uv", "dev-dependencies")


def _named_by_tox(base: Snapshot) -> Iterator[str]:
    """Those of `[testenv]` that hold for every environment."""
    section = re.search(r"(?ms)^\[testenv\]$(.*?)(?=^\[|\Z)", base.text("tox.ini"))
    deps = re.search(r"(?m)^deps\s*=(.*(?:\n[ \t]+.*)*)", section[1] if section else "")
    lines = (line.partition("#")[0].strip() for line in (deps[1] if deps else "").splitlines())
    return (line for line in lines if re.fullmatch(r"\w[^:{}]*", line))


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key, {}) if isinstance(table, dict) else {}
    return table
