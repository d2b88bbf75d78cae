"""The quick install routes. `scripts/installs.py` has them all."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from support.command import COMMAND
from support.sandbox import needs_bubblewrap

ROOT = Path(__file__).parents[1]
pytestmark = [pytest.mark.skipif(not shutil.which("uv"), reason="needs uv on PATH"), pytest.mark.slow]


@pytest.fixture
def routes(tmp_path):
    return runpy.run_path(str(ROOT / "scripts" / "installs.py"))["Routes"](tmp_path, sys.executable)


def test_the_wheels_hold_no_answers(routes):
    answers = [yaml.safe_load(path.read_bytes()) for path in (ROOT / "tests" / "evals").rglob("*.yaml")]
    for package, path in routes._wheels.items():
        with zipfile.ZipFile(path) as wheel:
            names = wheel.namelist()
            assert f"homeostat_{package}/py.typed" in names
            assert not [name for name in names if {"tests", "solutions", "variants"} & set(name.split("/"))]
            assert not [
                name for name in names if name.endswith(".yaml") and yaml.safe_load(wheel.read(name)) in answers
            ]


@needs_bubblewrap
def test_each_wheel_works_alone(routes):
    routes.alone()
    routes.wheels()


def test_the_oldest_typer_reports_a_missing_argument_with_the_newest_click(tmp_path):
    project = tomllib.loads((ROOT / "packages/homeostat-cli/pyproject.toml").read_text())["project"]
    (typer,) = (each for each in project["dependencies"] if each.startswith("typer"))
    install = ["uv", "pip", "install", "--python", sys.executable, "--target", tmp_path, "--resolution=lowest-direct"]
    subprocess.run([*install, typer], cwd=ROOT, check=True, capture_output=True)
    for arguments in (["run"], ["convert", "x.yaml"]):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, text=True)
        assert (done.returncode, "Missing" in done.stderr) == (2, True), done.stderr
