"""`init` with no flags, on each kind of project, under its real package manager and runner."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from homeostat_bench._authoring.toolchains import commands_for
from homeostat_bench._authoring.toolchains.commands import CommitFiles
from homeostat_bench._authoring.trial import Ground
from homeostat_bench._tasks.junit import read_report
from support.project import ONE, TEST_F, TWO, Project
from support.sandbox import needs_bubblewrap

MANAGE = """import os, sys
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
from django.core.management import execute_from_command_line
execute_from_command_line(sys.argv)
"""
SETTINGS = """SECRET_KEY = "x"
INSTALLED_APPS = ["app"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
"""
MODEL = "from django.db import models\nclass Plan(models.Model):\n    seats = models.IntegerField(default={})\n"
MODEL_TEST = """from django.test import TestCase
from app.models import Plan
class T(TestCase):
    def test_seats(self):
        with self.subTest(): self.assertEqual(Plan.objects.create().seats, 1)
"""
WITH_A_PROGRAM = """build-system = {requires = ["flit_core"], build-backend = "flit_core.buildapi"}
project = {name = "shop", version = "1", description = "", scripts = {shop-count = "shop:main"}}
"""
PROGRAM_TEST = "import subprocess\ndef test_two(): assert int(subprocess.check_output('shop-count')) == 2\n"
GO_TEST = 'package m\nimport "testing"\nfunc TestN(t *testing.T) { if N() != 2 { t.Fatal("not two") } }\n'


def package(test, **more):
    return json.dumps({"name": "p", "scripts": {"test": test}, **more})


def case(name, program, base, fix, must_pass):
    missing = pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
    return pytest.param(base, fix, must_pass, id=name, marks=missing)


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "fix", "must_pass"),
    [
        case(
            "django",
            "uv",
            {
                "requirements.txt": "django<6",
                "manage.py": MANAGE,
                "settings.py": SETTINGS,
                "app/__init__.py": "",
                "app/models.py": MODEL.format(0),
            },
            {"app/models.py": MODEL.format(1), "app/tests.py": MODEL_TEST},
            "app.tests.T::test_seats",
        ),
        case(
            "tests-that-call-the-projects-program",
            "uv",
            {"pyproject.toml": WITH_A_PROGRAM, "shop.py": "def main(): print(1)\n"},
            {"shop.py": "def main(): print(2)\n", "tests/test_cli.py": PROGRAM_TEST},
            "tests.test_cli::test_two",
        ),
        case(
            "uv-application",
            "uv",
            {
                "pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\n[dependency-groups]\ndev = ['pytest']\n",
                "shop/__init__.py": "",
                "web/__init__.py": "",
                "shop/a.py": ONE,
            },
            {"shop/a.py": TWO, "tests/test_f.py": TEST_F},
            "tests.test_f::test_f",
        ),
        case(
            "jest-with-modules-and-argv",
            "npm",
            {
                "package.json": package(
                    "node --experimental-vm-modules node_modules/jest/bin/jest.js",
                    type="module",
                    devDependencies={"jest": "29.7.0"},
                ),
                "m.js": "export const n = 1",
            },
            {
                "m.js": "export const n = process.argv.length",
                "m.test.js": "import {n} from './m.js'; test('two', () => expect(n).toBe(2))",
            },
            "m.test.js::two",
        ),
        case(
            "mocha-tdd-in-pnpm-10",
            "npm",
            {
                "package.json": package("eslint . && mocha --ui tdd", devDependencies={"mocha": "10"}),
                "pnpm-lock.yaml": "lockfileVersion: '9.0'\n",
                "pnpm-workspace.yaml": "onlyBuiltDependencies:\n  - esbuild\n",
                "m.js": "exports.n = 1",
            },
            {"m.js": "exports.n = 2", "test/m.js": "test('two', () => require('assert').equal(require('../m').n, 2))"},
            "test/m.js::two",
        ),
        case(
            "vitest-in-a-pnpm-workspace",
            "npm",
            {
                "package.json": package("pnpm -r run test"),
                "pnpm-lock.yaml": "lockfileVersion: '9.0'\n",
                "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
                "packages/a/package.json": package("vitest run", name="a", devDependencies={"vitest": "^3"}),
                "packages/a/n.ts": "export const n = 1",
            },
            {
                "packages/a/n.ts": "export const n = 2",
                "packages/a/n.test.ts": (
                    "import {test, expect} from 'vitest'; import {n} from './n'; test('two', () => expect(n).toBe(2))"
                ),
            },
            "n.test.ts::two",
        ),
        case(
            "go",
            "go",
            {"go.mod": "module m\ngo 1.16\n", "m.go": "package m\nfunc N() int { return 1 }\n"},
            {"m.go": "package m\nfunc N() int { return 2 }\n", "m_test.go": GO_TEST},
            "m::TestN",
        ),
        case(
            "rust",
            "cargo",
            {"Cargo.toml": "[package]\nname = 'm'\nversion = '0.1.0'\n", "src/lib.rs": "pub const N: u8 = 1;\n"},
            {
                "src/lib.rs": "pub const N: u8 = 2;\n#[test]\nfn its_own() {}\n",
                "tests/n.rs": "extern crate m;\n#[test]\nfn two() { assert_eq!(m::N, 2); }\n",
            },
            "tests/n.rs::two",
        ),
    ],
)
def test_a_task_comes_by_the_first_way(tmp_path, base, fix, must_pass):
    project, said = Project(tmp_path, base), []
    project.commit(fix)
    (finding,) = project.draft(cmd=None, on_status=said.append)
    assert finding.status == "ok", finding
    assert project.tasks[0].grade.tests.must_pass == (must_pass,)
    assert not any("did not work" in one for one in said)


TOX = """[testenv]
deps =
    django42: Django<5
    -r{toxinidir}/ci.txt
    freezegun>=1 # why
setenv = TZ=UTC
commands = coverage run -m pytest -v --cov shop --cov-branch --doctest-modules {posargs:shop}
"""
NOX = "def tests(session):\n    session.install('-e', '.', 'trio')\n    session.run('pytest', '-m', 'not slow', *more)"


@pytest.mark.parametrize(
    ("files", "setup", "cmd"),
    [
        (
            {"pyproject.toml": "build-system = {}\nproject.optional-dependencies.test=[]\ndependency-groups.tests=[]"},
            "-e '.[test]' --group tests pytest",
            ".venv/bin/python -m pytest",
        ),
        ({"requirements/dev.txt": "x", "src/a.py": ""}, "-r requirements/dev.txt", "PYTHONPATH=src .venv/bin/python"),
        ({"tox.ini": TOX}, ".venv -r ci.txt 'freezegun>=1' pytest", ".junit.xml --doctest-modules shop"),
        ({"noxfile.py": NOX}, ".venv trio pytest", "-m 'not slow'"),
        ({"pyproject.toml": "[project]\n[dependency-groups]\ntest = []", "uv.lock": ""}, "uv sync", "pytest"),
        ({"pyproject.toml": "[tool.poetry]\npackage-mode = false", "poetry.lock": ""}, "poetry install", "pytest"),
        (
            {"pyproject.toml": "[tool.poetry.group.test]\n[tool.poetry.group.docs]", "poetry.lock": ""},
            "--no-interaction --with test --without docs",
            "pytest",
        ),
        ({"package.json": package("jest"), "yarn.lock": "#"}, "yarn@1 install", "yarn@1 run test --ci"),
        ({"package.json": package("jest"), "pnpm-lock.yaml": "#"}, '--store-dir "$HOME/', "run test --ci"),
        ({"package.json": package("xo && c8 ava && tsd")}, "npm install", " && c8 ava --tap > ./.report-1.tap)"),
        ({"package.json": package("node --test test/")}, "npm install", ".report-1.xml test/"),
        ({"package.json": package("kit test", devDependencies={"vitest": "3"})}, "npm install", "&& vitest --run"),
        ({"package.json": package("uvu")}, "npm install", "&& uvu)"),
    ],
)
def test_the_commands_follow_from_the_projects_own_files(tmp_path, monkeypatch, files, setup, cmd):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    project = Project(tmp_path, {"shop/a.py": "", **files})
    first = commands_for(CommitFiles(project.repo, "HEAD"), ["a.js" if "package.json" in files else "a.py"], None)[0]
    assert (setup in first.setup, cmd in first.cmd) == (True, True), first


GO_EVENTS = [
    {"Action": action, "Package": "m", "Test": test, **({"Output": f"of {test}\n"} if action == "output" else {})}
    for test, actions in {"A": "run output pass", "B": "run skip", "C": "run output"}.items()
    for action in actions.split()
]


@pytest.mark.parametrize(
    ("name", "text", "group"),
    [
        ("r.go.json", "\n".join(map(json.dumps, GO_EVENTS)), "m"),
        (
            "r.cargo.txt",
            "  Running t.rs (x)\ntest A - should panic ... ok\ntest B ... ignored, slow\ntest C ... FAILED\nof C",
            "t.rs",
        ),
        ("r.tap", "TAP version 13\n# g\nok 1 - A\nok 2 - B # SKIP\nnot ok 3 C\n  of C\n1..3", "g"),
    ],
)
def test_a_runners_own_output_is_a_report(tmp_path, name, text, group):
    (tmp_path / name).write_text(text)
    report = read_report(tmp_path, name)
    assert report.outcomes == {f"{group}::A": "passed", f"{group}::B": "skipped", f"{group}::C": "failed"}
    assert ("of C" in report.failures, "of A" in report.failures) == (True, False)


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_rust_tests_behind_a_feature_are_reached(tmp_path):
    manifest = "[package]\nname = 'm'\nversion = '0.1.0'\n[features]\nmore = []\n"
    project = Project(tmp_path, {"Cargo.toml": manifest, "src/lib.rs": "pub const N: u8 = 1;\n"})
    test = 'extern crate m;\n#[test]\nfn old() {}\n#[cfg(feature = "more")]\n#[test]\nfn two() { assert_eq!(m::N, 2); }'
    project.commit({"src/lib.rs": "pub const N: u8 = 2;\n", "tests/n.rs": test})
    project.draft(cmd=None)
    assert project.tasks[0].grade.tests.must_pass == ("tests/n.rs::two",)


def test_progress_is_told_one_step_at_a_time(tmp_path):
    heard = []

    def listen(step):
        heard.append(step)
        time.sleep(0.02)
        heard.append(step)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Ground(tmp_path, None, (), None, listen, 1).say, "ab"))
    assert "".join(heard) in ("aabb", "bbaa")
