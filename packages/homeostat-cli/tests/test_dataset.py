"""`homeostat dataset`, through the command, and the examples on its page."""

import json
import re
import socket
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from homeostat_cli.main import app
from homeostat_sim import write_dataset
from homeostat_sim._dataset import cluster, store
from support.pages import ROOT
from support.plants import example

PAGE = ROOT / "docs/sim/datasets.md"
SCENARIO = """\
duration: 10s
family: {plants: 3, histories: 2}
custom:
  - {id: x, op: constant, value: {choice: VALUES}}
  - {id: y, op: formula, formula: "sqrt(x)", inputs: {x: x}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("good.yaml").write_text(SCENARIO.replace("VALUES", "[4, 9]"))
    Path("shaky.yaml").write_text(SCENARIO.replace("VALUES", "[4, -1]"))


def dataset(arguments):
    return CliRunner().invoke(app, ["dataset", *arguments.split()])


def test_it_says_what_it_wrote_and_carries_on():
    first = dataset("good.yaml --out data --workers 1")
    assert (first.exit_code, first.stderr) == (0, "")
    assert first.stdout.startswith("data has 6 of 6 members.\n  3 plants with 2 histories each, 60 rows in all\n")
    assert (
        "8 of 8 members, 6 of them from an earlier run" in dataset("good.yaml --out data --plants 4 --workers 1").stdout
    )


def test_json_names_every_table():
    result = dataset("good.yaml --out data --plants 1 --histories 1 --twins --json")
    report = json.loads(result.stdout)
    tables = report.pop("tables")
    counts = {"plants": 1, "histories": 1, "written": 1, "resumed": 0, "rows": 10}
    lists = {"errors": [], "warnings": [], "failures": []}
    assert report == {"ok": True, "file": "good.yaml", "folder": "data", **counts, **lists}
    assert len(pd.read_parquet(tables["twin_truth"])) == 10
    assert all(f"`{name}" in PAGE.read_text(encoding="utf-8") for name in tables)


def test_a_failed_plant_exits_1_after_the_rest_is_written():
    result = dataset("shaky.yaml --out data --plants 8 --histories 1 --workers 1")
    report = json.loads(dataset("shaky.yaml --out data --plants 8 --histories 1 --workers 1 --json").stdout)
    assert (result.exit_code, report["ok"]) == (1, False)
    assert 0 < report["written"] == 8 - len(report["failures"]) == pd.read_parquet("data/truth").plant.nunique() < 8
    assert f"Plant {report['failures'][0]['plant']}, history 0:\nshaky.yaml:5: error:" in result.stderr
    assert f"{len(report['failures'])} members failed" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code", "code"),
    [
        ("missing.yaml --out data", 1, "unreadable"),
        ("good.yaml --out .", 1, "not_a_dataset"),
        ("good.yaml --out shaky.yaml", 1, "not_a_dataset"),
        ("good.yaml --out shaky.yaml/data", 1, "unwritable"),
        ("good.yaml --out data --workers 2 --scheduler unused://", 2, "usage"),
    ],
)
def test_a_refusal_has_a_code_and_a_fix(arguments, exit_code, code):
    text, as_json = dataset(arguments), dataset(f"{arguments} --json")
    assert text.exit_code == as_json.exit_code == exit_code
    assert f"[{code}]\n  fix: " in text.stderr
    assert [error["code"] for error in json.loads(as_json.stdout)["errors"]] == [code]


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = dataset(f"good.yaml --out data --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 1
    assert "[no_cluster]" in result.stderr


def test_ctrl_c_says_how_to_carry_on(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(store.Store, "commit", interrupt)
    result = dataset("good.yaml --out data --workers 1")
    assert result.exit_code == 130
    assert "run this again" in result.stderr


@pytest.mark.slow
def test_the_pages_python_runs():
    # With one kind of fault, two plants can be split.
    family = example("family") | {"faults": [{"target": "TIC-101", "every": "5d", "kinds": {"sensor_bias": 1}}]}
    write_dataset(family, "data", plants=2, twins=True, workers=1)
    Path("family.yaml").write_text(json.dumps(family))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(block.replace("plants=100", "plants=2"), names)
    assert len(names["X"]) == len(names["y"]) == names["result"].rows == 4 * 14_400
    assert 0 < names["y"].mean() < 1
    assert len(names["lab"]) == 4 * 60
    assert names["held_out"].mean() == 0.5
