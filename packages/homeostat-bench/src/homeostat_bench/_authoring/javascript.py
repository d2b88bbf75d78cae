"""The commands for a JavaScript project: its own package manager, and its test runner with a JUnit report."""

import json
import re
from contextlib import suppress
from typing import Any

from homeostat_bench._authoring.toolchain import REPORT, Commands, Snapshot
from homeostat_bench._system.programs import find_program

_NPM = "npm install --no-audit --no-fund --prefer-offline --loglevel=error"
# Jest has no JUnit reporter of its own. This one goes beside the project's packages, not among them.
_JEST_JUNIT = "node_modules/.junit"
_RUNNERS = {
    "vitest": "{env}node_modules/.bin/vitest run{arguments} --reporter=default --reporter=junit --outputFile={report}",
    "jest": (
        "{env}JEST_JUNIT_OUTPUT_FILE={report} JEST_JUNIT_CLASSNAME='{{filepath}}' node_modules/.bin/jest{arguments} "
        f"--ci --coverage=false --reporters=default --reporters=./{_JEST_JUNIT}/node_modules/jest-junit"
    ),
    # Its reporter prints nothing, and a correction needs the failures.
    "mocha": (
        "{env}node_modules/.bin/mocha{arguments} --reporter xunit --reporter-options output={report}; "
        "grep -A 8 '<failure' {report}"
    ),
    "node": (
        "{env}node --test-reporter=spec --test-reporter-destination=stdout "
        "--test-reporter=junit --test-reporter-destination={report}{arguments}"
    ),
}
_NOT_FOR_GRADING = re.compile(
    r"(?<!\S)(run|watch|dev|typecheck|-b|--(watch|coverage|typecheck|bail|ci|ui|run)\S*"
    r"|(--(test-)?reporters?|-R)[= ]\S+)(?!\S)"
)
_PNPM_FOR_LOCK = {"5": 7, "6": 8}


def javascript_commands(base: Snapshot, setup: str | None) -> list[Commands]:
    """To be tried in turn: as the lock file says, and then with npm and the packages of the commit's own day."""
    package = _package(base)
    runner, cmd = _test_command(package)
    if not runner:
        return []
    find_program("npm", "It installs each checkout's packages. Install Node.js, or give --setup and --cmd.")
    more = f" && {_NPM} --prefix {_JEST_JUNIT} jest-junit@16" * (runner == "jest")
    of_its_day = f"{_NPM} --no-package-lock --legacy-peer-deps --ignore-scripts --before {base.date}T23:59:59"
    return [Commands(install + more, cmd) for install in ([setup] if setup else [_install(base, package), of_its_day])]


def _package(base: Snapshot) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(base.text("package.json")))
    return {}


def _install(base: Snapshot, package: dict[str, Any]) -> str:
    """Through npx, since a lock file needs the version of the tool that wrote it."""
    if "pnpm-lock.yaml" in base.paths:
        declared = re.match(r"pnpm@(\d+)", str(package.get("packageManager")))
        lock = re.search(r"lockfileVersion: \D?(\d+)", base.text("pnpm-lock.yaml"))
        major = max(7, int(declared[1])) if declared else _PNPM_FOR_LOCK.get(lock[1] if lock else "", 9)
        flags = "--no-frozen-lockfile --prefer-offline --config.manage-package-manager-versions=false"
        return f"npx --yes --prefer-offline pnpm@{major} install {flags}"
    if "__metadata:" in base.text("yarn.lock"):
        return "YARN_NODE_LINKER=node-modules npx --yes corepack yarn install --no-immutable"
    if "yarn.lock" in base.paths:
        return "npx --yes --prefer-offline yarn@1 install --prefer-offline --ignore-engines --non-interactive"
    return _NPM


def _test_command(package: dict[str, Any]) -> tuple[str | None, str]:
    """The runner is called directly, so that a change to `scripts` cannot stand in for the tests."""
    scripts = sorted(
        dict(package.get("scripts") or {}).items(), key=lambda script: (script[0] != "test", len(script[0]))
    )
    steps = (
        step for name, script in scripts if re.search("test|unit|mocha", name) for step in re.split("&&|;", script)
    )
    for step in steps:
        called = re.search(r"(?<!\S)(vitest|jest|mocha|node(?=.* --test(?!\S)))(?!\S)(.*)", step)
        if called:
            env = "".join(f"{setting} " for setting in re.findall(r"(?<!\S)[A-Z_]+=\S+", step[: called.start()]))
            arguments = "".join(f" {word}" for word in _NOT_FOR_GRADING.sub("", called[2]).split())
            return called[1], _RUNNERS[called[1]].format(env=env, arguments=arguments, report=REPORT)
    installed = {**(package.get("dependencies") or {}), **(package.get("devDependencies") or {})}
    runner = next((name for name in ("vitest", "jest", "mocha") if name in installed), None)
    return runner, _RUNNERS[runner].format(env="", arguments="", report=REPORT) if runner else ""
