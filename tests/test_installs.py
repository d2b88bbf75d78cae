"""The quick install routes. `scripts/installs.py` has them all."""

import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv on PATH")


def test_the_wheels_hold_no_answers_and_each_works_alone(tmp_path):
    routes = runpy.run_path(str(ROOT / "scripts" / "installs.py"))["Routes"](tmp_path, sys.executable)
    answers = [yaml.safe_load(path.read_bytes()) for path in (ROOT / "tests" / "evals").rglob("*.yaml")]
    for package, path in routes._wheels.items():
        with zipfile.ZipFile(path) as wheel:
            names = wheel.namelist()
            assert f"homeostat_{package}/py.typed" in names
            assert not [name for name in names if {"tests", "solutions", "variants"} & set(name.split("/"))]
            assert not [
                name for name in names if name.endswith(".yaml") and yaml.safe_load(wheel.read(name)) in answers
            ]
    routes.alone()
    routes.wheels()
