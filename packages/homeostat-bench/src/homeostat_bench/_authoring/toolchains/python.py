"""Python: an environment from the project's lock file or its lists of dependencies, and its own way to test.

tox and nox are read, and not run. They would build an environment for each Python and keep the report to themselves.
"""

import ast
import configparser
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from homeostat_bench._authoring.toolchains.commands import REPORT, Commands, CommitFiles, reporter_file
from homeostat_bench._system.programs import find_program
from homeostat_bench._tasks.tool_settings import value_at

# One file that cannot be loaded, or a project's own `-x`, must not hide what the other tests do.
_PYTEST = f"-m pytest -q --continue-on-collection-errors --maxfail=0 --junitxml={REPORT}"
_REPORTER = ".homeostat/unittest_report.py"
_INSTALL = "uv pip install -q --python .venv"
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")
_REQUIREMENTS = (
    *("requirements-{}.txt", "requirements_{}.txt", "requirements/{}.txt", "{}-requirements.txt"),
    *("{}_requirements.txt", "{}/requirements.txt"),
)
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_PLUGINS = {r"--cov\b": "pytest-cov", r"\s-n\s*(auto|\d)": "pytest-xdist", "DJANGO_SETTINGS_MODULE": "pytest-django"}
_UNITTEST = re.compile(r"(?:\S*/)?(?:manage\.py test|run_?tests\.py).*|-m (?:django test|unittest)\b.*")
_NOT_FOR_GRADING = re.compile(
    r"(?<!\S)(--(junit-?xml|testrunner|basetemp)[= ]\S+|--cov(-report|-config|-fail-under)? [^-\s]\S*|--cov\S*"
    r"|--failfast|-[qv]+|--verbose|\S*[{}$]\S*)(?!\S)"
)
_MOST_NAMES = 100


@dataclass
class _Session:
    """What tox or nox does to run the tests."""

    commands: list[str] = field(default_factory=list)
    installs: list[str] = field(default_factory=list)
    """Arguments for pip."""
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Runner:
    name: str
    arguments: str
    """For Python."""
    packages: tuple[str, ...] = ()
    folders: str = ""
    """Where pytest is told to look."""


def commands(base: CommitFiles, setup: str | None) -> list[Commands]:
    session = _tox(base) or _nox(base) or _Session()
    env = dict(session.env)
    if any(path.startswith("src/") for path in base.paths) and not _is_package(base):
        env.setdefault("PYTHONPATH", "src")
    return [
        _commands(f"{runner.name}{how}", install, _start(python, env), runner)
        for runner in _runners(base, session)
        for how, install, python in _environments(base, session, runner, setup)
    ]


def _start(python: str, env: dict[str, str]) -> str:
    """As in an activated environment, since tests may call `python` or the project's own programs by name."""
    path = ['PATH="$PWD/.venv/bin:$PATH"'] if python.startswith(".venv/") else []
    return " ".join([*path, *(f"{name}={shlex.quote(value)}" for name, value in env.items()), python])


def _commands(name: str, setup: str | None, python: str, runner: _Runner) -> Commands:
    cmd = f"{python} {runner.arguments}"
    if runner.name != "pytest":
        return Commands(name, setup, cmd, reporter={_REPORTER: reporter_file("unittest_report.py")})

    def narrowed(files: Sequence[str], names: Sequence[str]) -> str:
        functions = sorted({re.split(r"[\[ ]", name.partition("::")[2])[0] for name in names})
        can_select = 0 < len(functions) <= _MOST_NAMES and all(map(str.isidentifier, functions))
        return f"{cmd} {shlex.join([*files, *(['-k', ' or '.join(functions)] if can_select else [])])}"

    return Commands(name, setup, f"{cmd} {runner.folders}".rstrip(), narrowed=narrowed)


def _runners(base: CommitFiles, session: _Session) -> list[_Runner]:
    """A project with a script of its own is tested by that, unless it has set pytest up for Django."""
    own = [_NOT_FOR_GRADING.sub("", command) for command in session.commands]
    called = next((found for one in own if (found := re.search(r"\bpy\.?test(?!\S)(.*)", one))), None)
    words = _words(called[1]) if called else []
    folders = [word for word in words if any(f"{path}/".startswith(f"{word.rstrip('/')}/") for path in base.paths)]
    if any(re.fullmatch(r"-\w|--[\w-]+", flag) and word in folders for flag, word in pairwise(words)):
        folders = []  # it may be the value of that flag
    flags = [word for word in words if word not in folders]
    settings = "\n".join([*map(base.text, _PYTEST_SETTINGS), *own])
    # By itself pytest passes over tests.py, which is where unittest and Django look.
    if base.topmost("tests.py") and "python_files" not in settings:
        flags += ["-o", "python_files=test*.py *_test.py"]
    plugins = [plugin for sign, plugin in _PLUGINS.items() if re.search(sign, settings)]
    if "pytest-cov" in plugins:  # measuring is slow
        flags.append("--no-cov")
    arguments = f"{_PYTEST} {shlex.join(flags)}".rstrip()
    pytest = _Runner("pytest", arguments, ("pytest", *plugins), shlex.join(folders))
    scripts = [found[0] for one in own if (found := _UNITTEST.search(one))]
    for name, more in (("runtests.py", ""), ("manage.py", " test")):
        if (path := base.topmost(name)) and path.count("/") <= 1 and "pytest" not in base.text(path):
            scripts.append(shlex.quote(path) + more)
    if not scripts:
        return [pytest]
    script = " ".join(scripts[0].split())
    unittest = _Runner(script.removeprefix("-m "), f"{_REPORTER} {REPORT} {script}")
    prefers_pytest = called or re.search(r"\[(tool[.:])?pytest", settings) or base.topmost("conftest.py")
    return [pytest, unittest] if prefers_pytest else [unittest, pytest]


def _environments(
    base: CommitFiles, session: _Session, runner: _Runner, setup: str | None
) -> Iterator[tuple[str, str | None, str]]:
    """The name, the set-up and the Python of each: as locked, as of today, and as of the commit's own day."""
    python = ".venv/bin/python"
    if setup:  # the user's own, which may or may not make an environment
        yield from (("", setup, python), (" with the python3 on PATH", setup, "python3"))
        return
    project = base.toml("pyproject.toml")
    extras, groups, listed = _dependencies(base, project, _FOR_TESTS, session)
    if not (extras or groups or listed):
        extras, groups, listed = _dependencies(base, project, _FOR_DEVELOPERS, session)
    if "requirements.txt" in base.paths:
        listed += ["-r", "requirements.txt"]
    own = []
    if _is_package(base):
        own = ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif "project" in project:
        own = ["-r", "pyproject.toml", *_each("--extra", extras)]
    arguments = [*own, *_each("--group", groups), *listed]
    if not arguments and base.paths.isdisjoint(("uv.lock", "poetry.lock")):
        yield " with the python3 on PATH", None, "python3"
        if not shutil.which("uv"):
            return
    find_program("uv", "It builds each checkout's environment. Install it, or give --setup and --cmd.")
    for lock, manager, install in _locked(project, extras, groups):
        if lock in base.paths:
            absent = [name for name in runner.packages if f'name = "{name}"' not in base.text(lock)]
            # The lock file may have the runner in a group that is not installed.
            more = shlex.join(runner.packages if absent or not (extras or groups or listed) else ())
            yield f", set up by {manager}", install + (f" && {_INSTALL} {more}" if more else ""), python
    fresh = f"uv venv -q .venv && {_INSTALL} {shlex.join([*arguments, *runner.packages])}"
    if arguments or runner.packages:
        yield ", set up by uv with today's packages", fresh, python
    if arguments:
        yield ", set up by uv with the packages of the commit's day", f"{fresh} --exclude-newer {base.date}", python


def _locked(project: dict[str, Any], extras: list[str], groups: list[str]) -> Iterator[tuple[str, str, str]]:
    flags = [*(["--no-default-groups"] if groups else []), *_each("--group", groups), *_each("--extra", extras)]
    if value_at(project, "tool", "uv", "workspace"):
        flags.append("--all-packages")
    yield "uv.lock", "uv sync", shlex.join(["uv", "sync", "-q", *flags])
    known = {*(value_at(project, "tool", "poetry", "group") or ()), *project.get("dependency-groups", ())}
    # Not `--only=main,test`, which Poetry refuses where a project has no dependencies and so no main group.
    wanted = [name for name in (*_FOR_TESTS, *_FOR_DEVELOPERS) if name in known][:1]
    only = [*_each("--with", wanted), *_each("--without", sorted(known - {*wanted, "main"}))] if wanted else []
    poetry = shlex.join(
        ["uv", "tool", "run", "poetry", "install", "--no-interaction", *only, *_each("--extras", extras)]
    )
    yield "poetry.lock", "Poetry", f'uv venv -q .venv && VIRTUAL_ENV="$PWD/.venv" {poetry}'


def _is_package(base: CommitFiles) -> bool:
    """An application has dependencies too, but is never built."""
    project = base.toml("pyproject.toml")
    opted_out = False in (
        value_at(project, "tool", "uv", "package"),
        value_at(project, "tool", "poetry", "package-mode"),
    )
    return ("setup.py" in base.paths or "build-system" in project) and not opted_out


def _dependencies(
    base: CommitFiles, project: dict[str, Any], wanted: tuple[str, ...], session: _Session
) -> tuple[list[str], list[str], list[str]]:
    """The extras and the groups with one of these names, and the arguments that install all else that has one."""
    older = f"{base.text('setup.py')}\n{base.text('setup.cfg').partition('extras_require]')[2]}"
    declared = {*(value_at(project, "project", "optional-dependencies") or ())}
    declared |= {*re.findall(r"""["']([\w-]+)["']\s*:""", older), *re.findall(r"(?m)^([\w-]+)\s*=", older)}
    extras = [name for name in dict.fromkeys((*wanted, *session.extras)) if name in declared]
    groups = [
        name for name in dict.fromkeys((*wanted, *session.groups)) if name in project.get("dependency-groups", ())
    ]
    files = [path for name in wanted for form in _REQUIREMENTS if (path := form.format(name)) in base.paths]
    listed = [*_each("-r", files), *session.installs]
    # Where Poetry, Hatch, PDM and early uv keep them.
    places: list[tuple[str, ...]] = [("poetry", "group", name, "dependencies") for name in wanted]
    places += [("hatch", "envs", name, "dependencies") for name in wanted]
    places += [("pdm", "dev-dependencies", name) for name in wanted]
    if wanted == _FOR_DEVELOPERS:
        places += [("poetry", "dev-dependencies"), ("uv", "dev-dependencies")]
    if value_at(project, "tool", "poetry", "package-mode") is False:
        places.append(("poetry", "dependencies"))
    listed += [name for place in places for name in value_at(project, "tool", *place) or () if name != "python"]
    return extras, groups, listed


def _tox(base: CommitFiles) -> _Session | None:
    """What holds for every environment. A line such as `django42: Django<5` holds only for some."""
    modern = base.toml("tox.toml") or value_at(base.toml("pyproject.toml"), "tool", "tox") or {}
    settings = modern.get("env_run_base") or {}
    with suppress(configparser.Error, KeyError):
        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
        parser.read_string(base.text("tox.ini") or modern.get("legacy_tox_ini", ""))
        settings = {key: text.replace("\\\n", " ").splitlines() for key, text in parser["testenv"].items()}

    def lines(*keys: str) -> list[str]:
        found = [line for key in keys if isinstance(settings.get(key), list) for line in settings[key]]
        texts = (shlex.join(w for w in one if isinstance(w, str)) if isinstance(one, list) else one for one in found)
        plain = (re.sub(r"^![\w.]+:\s|\{toxinidir\}/", "", text.strip()) for text in texts if isinstance(text, str))
        return [line for line in plain if line and not re.match(r"[\w.,!{}-]+:\s", line)]

    installs = []
    for line in (line for line in lines("deps") if "{" not in line and "://" not in line):
        installs += [line[:2], line[2:].strip()] if line.startswith(("-r", "-c", "-e")) else [line]
    variables = (line.replace("{toxinidir}", ".").partition("=") for line in lines("setenv", "set_env"))
    env = {name.strip(): value.strip() for name, _, value in variables if name.strip().isidentifier()}
    session = _Session(
        [re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line) for line in lines("commands")],
        installs,
        re.findall(r"[\w-]+", " ".join(lines("extras"))),
        re.findall(r"[\w-]+", " ".join(lines("dependency_groups"))),
        {name: value for name, value in env.items() if "{" not in value},
    )
    return session if settings else None


def _nox(base: CommitFiles) -> _Session | None:
    """The literal arguments of `install` and `run` in the session that is named for tests."""
    functions: list[ast.stmt] = []
    with suppress(SyntaxError, ValueError):
        functions = ast.parse(base.text("noxfile.py")).body
    tests = next((one for one in functions if isinstance(one, ast.FunctionDef) and one.name in _FOR_TESTS), None)
    if tests is None:
        return None
    session = _Session()
    for call in (node for node in ast.walk(tests) if isinstance(node, ast.Call)):
        given = [one for one in call.args if not isinstance(one, ast.Starred)]
        words = [str(one.value) for one in given if isinstance(one, ast.Constant)]
        method = call.func.attr if isinstance(call.func, ast.Attribute) and len(words) == len(given) else None
        if method == "run":
            session.commands.append(shlex.join(words))
        elif method == "install":
            session.extras += re.findall(r"[\w-]+", " ".join(word for word in words if word.startswith(".[")))
            session.installs += [word for word in words if word != "-e" and not word.startswith(".")]
    return session


def _words(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return []


def _each(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
