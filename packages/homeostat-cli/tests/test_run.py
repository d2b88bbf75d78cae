"""`homeostat run`."""

import csv
import signal
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from homeostat_cli import console
from support.command import COMMAND, INPUTS, as_json, homeostat

CLEAN = INPUTS / "clean.yaml"


def test_the_summary_agrees_with_the_tables(tmp_path):
    report = as_json("run", CLEAN, "--out", tmp_path)
    with (tmp_path / "measured.csv").open() as file:
        values = np.array([float(row["FT-101"]) for row in csv.DictReader(file)])
    expected = {"count": 720, "mean": values.mean(), "std": values.std(), "min": values.min(), "max": values.max()}
    assert report["statistics"][0]["FT-101"] == pytest.approx(expected)
    assert report["summary"]["rows"] == 720
    assert sorted(report["files"]) == sorted(map(str, tmp_path.iterdir()))
    text = homeostat("run", "-", stdin=CLEAN.read_bytes()).stdout
    assert f"{values.mean():.5g}" in text
    assert "at 1h30min  FIC-101.sp 50 -> 60" in text


@pytest.mark.slow
def test_parquet_and_pictures(tmp_path):
    homeostat("run", CLEAN, "--out", tmp_path, "--format", "parquet", "--plot", tmp_path / "new" / "trend.PNG")
    assert len(pd.read_parquet(tmp_path / "truth.parquet")) == 720
    assert (tmp_path / "new" / "trend.PNG").read_bytes().startswith(b"\x89PNG")
    homeostat("run", CLEAN, "--plot", tmp_path / "trend.svg")
    assert ElementTree.parse(tmp_path / "trend.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("flags", "code", "problem"),
    [
        (["--plot", "trend.bmp"], 2, "usage"),
        (["--format", "parquet"], 2, "usage"),
        (["--plot", "taken/trend.png", "--out", "data"], 1, "unwritable"),
        (["--out", "taken", "--plot", "trend.png"], 1, "unwritable"),
        (["--max-steps", "7199"], 1, "limit"),
        (["--max-memory", "1kB"], 1, "limit"),
    ],
)
def test_refusals_are_json_too_and_write_nothing(flags, code, problem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    report = as_json("run", CLEAN, *flags, code=code)
    assert (report["ok"], report["errors"][0]["code"]) == (False, problem)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"taken": "mine"}


def test_limits_take_the_usual_spellings():
    assert as_json("run", CLEAN, "--max-steps", "7.2e3", "--max-memory", "2 GiB")["ok"]
    assert "not a size" in homeostat("run", CLEAN, "--max-steps", "-3", code=2).stderr


def test_a_missing_file_is_invalid_input(tmp_path):
    assert as_json("run", tmp_path / "absent.yaml", code=1)["errors"][0]["code"] == "unreadable"


def test_the_files_text_is_no_markup_and_cannot_steer_the_terminal():
    text = r'{duration: 1, custom: [{id: x, op: constant, unit: "[/red]\e[2J"}]}'
    assert r"[/red]\x1b[2J" in homeostat("run", "-", stdin=text).stdout


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_once_the_work_is_long(terminal, monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(console.sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_bar("[/b] Working", log_every=5) as progress:
        progress(1, 4)
        assert capsys.readouterr().err == ""
        clock[0] = 6
        progress(3, 4)
    shown = capsys.readouterr().err
    assert "[/b] Working" in shown
    assert "75" in shown


@pytest.mark.slow
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_leaves_nothing(number, code, tmp_path):
    (tmp_path / "long.yaml").write_text("{duration: 100d, units: [{id: FIC-1, template: flow_loop}]}")
    flags = ["--plot", "trend.png"] if number == signal.SIGINT else []
    with subprocess.Popen(
        [*COMMAND, "run", "long.yaml", "--out", "data", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("data/*/truth.csv")):
            time.sleep(0.02)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == code
    assert [path.name for path in tmp_path.iterdir()] == ["long.yaml"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["trend.png", "trend.svg", "trend.pdf"])
def test_a_plot_replaces_an_earlier_plot_and_no_other_picture(tmp_path, name):
    from matplotlib.figure import Figure

    picture = tmp_path / name
    Figure().savefig(picture)
    mine = picture.read_bytes()
    report = as_json("run", CLEAN, "--plot", picture, "--out", tmp_path / "data", code=1)
    assert (report["errors"][0]["code"], picture.read_bytes()) == ("would_overwrite", mine)
    assert list(tmp_path.iterdir()) == [picture]
    picture.write_bytes(b"")  # as `mktemp` leaves it
    for _ in range(2):
        assert as_json("run", CLEAN, "--plot", picture)["files"] == [str(picture)]
