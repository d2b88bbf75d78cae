"""JavaScript: the project's `test` script under its own package manager, with a reporter added.

Linters and type checks in that script are left out. They would stop the tests from running on the base, and they
belong under `checks`.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import yaml

from homeostat_bench._authoring.toolchains.commands import Commands, CommitFiles, reporter_file
from homeostat_bench._system.programs import find_program

_NPM_INSTALL = "npm install --no-audit --no-fund --prefer-offline --loglevel=error"
# In the sandbox the home is another mount, so pnpm would fill a new store inside each checkout.
_PNPM_INSTALL = 'install --no-frozen-lockfile --prefer-offline --store-dir "$HOME/.local/share/pnpm/store"'
_NPX = "npx --yes --prefer-offline"
_REPORTER = "node_modules/.homeostat/report.cjs"
# What each runner needs in order to write a report, and to go on after a failure.
_FLAGS = {
    "vitest": "--run --reporter=default --reporter=junit --outputFile={report}.xml",
    "jest": "--ci --bail=0 --coverage=false --reporters=default --reporters={reporter}",
    "mocha": "--reporter={reporter}",
    "ava": "--tap > {report}.tap",
    "tap": "--reporter=tap > {report}.tap",
    "tape": "> {report}.tap",
    "--test": (
        "--test-reporter=spec --test-reporter-destination=stdout "
        "--test-reporter=junit --test-reporter-destination={report}.xml"
    ),
}
_RUNNER = re.compile(r"(?:^|[\s/])_?(vitest|jest|mocha|ava|tape?|--test|(?<=scripts )test)(?:\.[cm]?js)?(?!\S)")
_NOT_FOR_GRADING = re.compile(
    r" (?:--watch\S*|--bail(?:[= ]\d+)?|(?:--(?:test-)?reporters?\S*?|-R)[= ]\S+|\|.*)|(?<=vitest) (?:watch|dev)\b"
)
_LINTS = re.compile(r"lint|\b(xo|standard|prettier|biome|tsd|flow|knip|format|audit|attw)\b|--noEmit|type-?check")
_CALLS_SCRIPTS = re.compile(r"(?:npm|pnpm|yarn|node)(?: -\S+)*(?: run(?:-script)?)?(?: -\S+)* ([\w:.-]+)(?: --)?(.*)")
_RUNS_SEVERAL = re.compile(r"(?:npm-run-all2?|run-[sp]) (.*)")
_PNPM_FOR_LOCK = {"5": ["7"], "6": ["8"]}


@dataclass(frozen=True)
class _Manager:
    name: str
    program: str
    install: str


@dataclass(frozen=True)
class _Package:
    folder: str
    manifest: dict[str, Any]
    has_own_scripts: bool = True

    @property
    def scripts(self) -> dict[str, str]:
        found = self.manifest.get("scripts")
        return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}

    def steps(self, script: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        """The commands that a script comes to, through its `pre` and the scripts that it calls, without linters."""
        text = " && ".join(self.scripts[name] for name in (f"pre{script}", script) if name in self.scripts)
        for step in re.findall(r"""(?:"[^"]*"|'[^']*'|(?!&&)[^;])+""", text.replace("&&", ";")):
            one, several = _CALLS_SCRIPTS.fullmatch(step.strip()), _RUNS_SEVERAL.fullmatch(step.strip())
            patterns = re.findall(r"[\w:.*-]+", several[1]) if several else [one[1]] if one else []
            called = [name for pattern in patterns for name in self.scripts if fnmatchcase(name, pattern)]
            called = [name for name in called if name not in (*above, script)]
            for name in (name for name in called if not _LINTS.search(name)):
                inner = list(self.steps(name, (*above, script)))
                yield from (*inner[:-1], *(last + (one[2] if one else "") for last in inner[-1:]))
            if not called and step.strip() and (_RUNNER.search(step) or not _LINTS.search(step)):
                yield step.strip()

    def test_script(self) -> str | None:
        """The first that comes to a runner."""
        names = [name for name in self.scripts if re.match("test|unit|mocha|jest|vitest", name)]
        names.sort(key=lambda name: (name != "test", "unit" not in name, len(name)))
        return next((name for name in names if any(map(_RUNNER.search, self.steps(name)))), None)

    def by_its_runner(self) -> list["_Package"]:
        """For a package whose script is a wrapper that we cannot see into, or that has none."""
        installed = self.manifest.get("devDependencies") or {}
        runners = [name for name in ("vitest", "jest", "mocha", "ava") if name in installed]
        return [_Package(self.folder, {"scripts": {"test": name}}, has_own_scripts=False) for name in runners[:1]]


def commands(base: CommitFiles, setup: str | None) -> list[Commands]:
    """As the lock file says, and then with the packages of the commit's own day."""
    manifest = base.topmost("package.json")
    if manifest is None:
        return []
    find_program("npm", "It installs each checkout's packages. Install Node.js, or give --setup and --cmd.")
    root = _package(base, manifest)
    tested = [root] if root.test_script() else [one for one in _members(base, root) if one.test_script()]
    tested = tested or root.by_its_runner()
    ways = []
    for manager in _managers(base, root)[: 1 if setup else None]:
        install = setup or _enter(root) + manager.install
        cmd, report = _test_command(root, tested, manager)
        reporter = {_REPORTER: reporter_file("report.cjs")} if _REPORTER in cmd else {}
        if cmd:
            narrowed = partial(_narrowed, root, tested, manager) if report else None
            ways.append(
                Commands(f"the test script, set up by {manager.name}", install, cmd, report, reporter, narrowed)
            )
    return ways


def _package(base: CommitFiles, manifest: str) -> _Package:
    with suppress(ValueError, TypeError):
        return _Package(posixpath.dirname(manifest), dict(json.loads(base.text(manifest))))
    return _Package(posixpath.dirname(manifest), {})


def _members(base: CommitFiles, root: _Package) -> list[_Package]:
    """The packages of a workspace."""
    patterns = root.manifest.get("workspaces") or []
    with suppress(yaml.YAMLError, TypeError, KeyError):
        patterns = yaml.safe_load(base.text(posixpath.join(root.folder, "pnpm-workspace.yaml")))["packages"]
    patterns = patterns.get("packages", []) if isinstance(patterns, dict) else patterns
    globs = [posixpath.normpath(posixpath.join(root.folder, str(one), "package.json")) for one in patterns]

    def is_member(path: str) -> bool:
        return any(fnmatchcase(path, one) and ("**" in one or path.count("/") == one.count("/")) for one in globs)

    return [_package(base, path) for path in sorted(base.paths) if is_member(path)]


def _managers(base: CommitFiles, root: _Package) -> list[_Manager]:
    """Through npx, since a lock file needs the version of the tool that wrote it."""
    pnpm_lock, yarn_lock = (base.text(posixpath.join(root.folder, name)) for name in ("pnpm-lock.yaml", "yarn.lock"))
    declared = re.match(r"pnpm@(\d+)", str(root.manifest.get("packageManager")))
    managers = []
    if pnpm_lock or declared:
        lock = re.search(r"lockfileVersion: \D?(\d+)", pnpm_lock)
        # 9 and 10 write the same lock file. 10 goes first, since 9 refuses its settings.
        versions = _PNPM_FOR_LOCK.get(lock[1] if lock else "", ["10", "9"])
        for version in dict.fromkeys([str(max(7, int(declared[1]))), versions[0]] if declared else versions):
            pnpm = f"{_NPX} pnpm@{version} --config.manage-package-manager-versions=false"
            managers.append(_Manager(f"pnpm {version}", pnpm, f"{pnpm} {_PNPM_INSTALL}"))
    elif "__metadata:" in yarn_lock:
        yarn = f"env YARN_NODE_LINKER=node-modules {_NPX} corepack yarn"
        managers.append(_Manager("Yarn", yarn, f"{yarn} install --no-immutable"))
    elif yarn_lock:
        yarn = f"{_NPX} yarn@1"
        managers.append(_Manager("Yarn 1", yarn, f"{yarn} install --prefer-offline --ignore-engines --non-interactive"))
    else:
        managers.append(_Manager("npm", "npm", _NPM_INSTALL))
    dated = f"{_NPM_INSTALL} --no-package-lock --legacy-peer-deps --ignore-scripts --before {base.date}T23:59:59"
    return [*managers, _Manager("npm, with no lock file and the packages of the commit's day", "npm", dated)]


def _narrowed(
    root: _Package, tested: list[_Package], manager: _Manager, files: Sequence[str], names: Sequence[str]
) -> str:
    """Names come from a whole run, which has built the packages already."""
    return _test_command(root, tested, manager, files, built=bool(names))[0]


def _test_command(
    root: _Package, tested: list[_Package], manager: _Manager, files: Sequence[str] = (), *, built: bool = False
) -> tuple[str, str | None]:
    """The command and its reports. For a runner that we do not know there are none, and the exit code decides."""
    if not tested:
        steps = list(root.steps("test"))
        return (_in_package(root, steps, manager), None) if steps else ("", None)
    parts = []
    if tested[0].folder != root.folder and not built:  # packages often import each other's builds
        build = list(root.steps("pretest")) or list(root.steps("build"))
        parts += [_in_package(root, build, manager)] if build else []
    for number, package in enumerate(tested, 1):
        own = [posixpath.relpath(file, package.folder or ".") for file in files]
        own = [file for file in own if not file.startswith("../")]
        if own or not files:
            parts.append(_reporting(package, f".report-{number}", manager, own))
    return "export CI=true\n" + "\n".join(parts), ".report-*"


def _reporting(package: _Package, report: str, manager: _Manager, files: list[str]) -> str:
    """One package's tests. The script is run as it stands where our flags can simply follow it."""
    script, up = package.test_script() or "", posixpath.relpath(".", package.folder or ".")
    steps = list(package.steps(script))
    runners = {index: found[1] for index, step in enumerate(steps) if (found := _RUNNER.search(step))}
    as_it_stands = " && ".join(steps) == package.scripts[script] and f"post{script}" not in package.scripts
    as_it_stands &= list(runners) == [len(steps) - 1] and f"pre{script}" not in package.scripts
    lines = steps[: min(runners)]
    only, tests = "".join(f" {shlex.quote(file)}" for file in files), []
    for index, runner in runners.items():
        place = f"{up}/{report}" + (f"-{index}" if len(runners) > 1 else "")
        flags = _FLAGS.get(runner, _FLAGS["jest"]).format(report=place, reporter=f'"$PWD/{up}/{_REPORTER}"')
        flags = flags.replace("/./", "/")
        env = f"export TEST_REPORT={place}.xml && " if _REPORTER in flags else ""
        step = _NOT_FOR_GRADING.sub("", steps[index])
        if runner == "--test":  # Node takes no flags after a file
            tests.append(re.sub(r"--test(?!\S)", f"--test {flags}", step, count=1) + only)
        elif package.has_own_scripts and as_it_stands and step == steps[index]:
            run = f"{manager.program} run {script}" + (" --" if manager.program == "npm" else "")
            return f"({_enter(package)}{env}{run}{only} {flags})"
        else:
            tests.append(f"{env}{step}{only} {flags}")
    return _in_package(package, [*lines, tests[0] if len(tests) == 1 else f"{{ {'; '.join(tests)}; }}"], manager)


def _in_package(package: _Package, steps: list[str], manager: _Manager) -> str:
    """With the programs on PATH that a script has."""
    folders = dict.fromkeys((package.folder, ""))
    path = ":".join(posixpath.join("$PWD", folder, "node_modules/.bin") for folder in folders)
    own = [re.sub(r"^(pnpm|yarn)(?= )", manager.program, step) for step in steps]
    return f'(export PATH="{path}:$PATH" && {_enter(package)}{" && ".join(own)})'


def _enter(package: _Package) -> str:
    return f"cd {shlex.quote(package.folder)} && " if package.folder else ""
