"""`homeostat sweep`, `fit`, `margins` and `run --set`, and the same studies over MCP."""

import asyncio
import csv
import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcp import Client

import homeostat_sim as sim
from homeostat_cli.mcp import tools
from homeostat_cli.mcp.server import server
from homeostat_sim.plotting import plot
from support.command import as_json, homeostat

LOOP = """
duration: 400
init: none
custom:
  - {id: C, op: pid, Kc: 1, Ti: 20, lo: -1e9, hi: 1e9, inputs: {pv: G}}
  - {id: G, op: transfer_function, num: [2], den: [20, 1], delay: 4, inputs: {u: C}}
interventions: [{at: 0, target: C.sp, value: 1}]
"""
MODEL = """
duration: 300
init: none
exogenous: [{target: u, source: {kind: file, path: export.csv, column: valve, interpolation: hold}}]
custom: [{id: G, op: fopdt, inputs: {u: u}}]
"""
SWEEP = ("sweep", "loop.yaml", "--measure", "C.iae")
FIT = ("fit", "model.yaml", "export.csv", "--match", "G=TT", "--vary", "G.K=0.1:10", "--vary", "G.tau=1s:2min")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("loop.yaml").write_text(LOOP)
    Path("model.yaml").write_text(MODEL)
    rows = (f"{t},{int(t >= 20)},{-3 * math.expm1(-max(t - 20, 0) / 40)}\n" for t in range(0, 301, 2))
    Path("export.csv").write_text("time_s,valve,TT\n" + "".join(rows))


def test_run_takes_overrides_and_gives_the_loops_measures():
    data = as_json("run", "loop.yaml", "--set", "C.Kc=0.25", "--set", "G.num=[4]")
    # Without overshoot, the error's integral is what the integral term needs to reach 1 / gain.
    assert data["loop_measures"][0]["C"]["iae"] == pytest.approx(20 / (0.25 * 4), 1e-3)
    assert as_json("run", "loop.yaml", "--set", "C.Kp=1", code=1)["errors"][0]["location"] == "overrides[C.Kp]"


@pytest.mark.slow
def test_a_sweep_prints_writes_and_draws_its_grid():
    arguments = (*SWEEP, "--vary", "C.Kc=0.1:0.4:3:log", "--vary", "G.delay=2s,-1", "--measure", "@top=G.max")
    data = as_json(*arguments, "--out", "t.csv", "--plot", "t.png")
    assert (data["shape"], data["failed"], data["files"]) == ([3, 2], [False, True] * 3, ["t.csv", "t.png"])
    assert data["columns"]["C.Kc"][::2] == [0.1, 0.2, 0.4]
    assert data["columns"]["C.iae"][4:] == [pytest.approx(20 / (0.4 * 2), 1e-3), None]
    head, *rows = csv.reader(Path("t.csv").read_text().splitlines())
    assert head == ["C.Kc", "G.delay", "C.iae", "'@top", "failed", "problem"]
    assert [float(row[2]) for row in rows[::2]] == data["columns"]["C.iae"][::2]
    text = homeostat(*arguments, "--out", "t.csv", "--plot", "t.png").stdout
    assert "Lowest C.iae: 25 at C.Kc=0.4, G.delay=2" in text
    assert "3 points ended early or never ran" in text


@pytest.mark.parametrize(
    ("points", "panels"),
    [
        ({"C.Kc": [0.1, 1, 2]}, 2),
        ({"C.Kc": [1], "C.Ti": [30, 10, 20], "G.den": [[9, 1], [20, 1]]}, 4),  # two maps, each with its scale
        ([{"C.Kc": 1, "C.Ti": 9}, {"C.Kc": 2, "C.Ti": 20}], 4),
    ],
)
def test_a_sweeps_figure_marks_the_best_point(points, panels):
    table = sim.sweep("loop.yaml", points, measures=["C.iae", "G.max"])
    figure = plot(table)
    figure.canvas.draw()
    assert len(figure.axes) == panels
    first = figure.axes[0]
    assert first.lines[-1].get_xdata() == [table.best("C.iae")[first.get_xlabel()]]


@pytest.mark.slow
def test_a_fit_writes_a_scenario_that_runs_from_its_new_folder_and_keeps_edits():
    data = as_json(*FIT, "--out", "new/fitted.yaml", "--plot", "fit.svg")
    assert data["values"] == pytest.approx({"G.K": 3, "G.tau": 40}, 1e-5)
    assert sim.simulate("new/fitted.yaml")["G"][60] == pytest.approx(-3 * np.expm1(-1), 1e-5)
    compared = as_json("fit", "new/fitted.yaml", "export.csv", "--match", "G=TT")
    assert (compared["values"], compared["comparisons"]["G"]["rmse"]) == ({}, pytest.approx(0, abs=1e-5))
    assert "95 % interval" in homeostat(*FIT, "--out", "new/fitted.yaml").stdout
    edited = Path("new/fitted.yaml").read_text() + "seed: 2\n"
    Path("new/fitted.yaml").write_text(edited)
    assert as_json(*FIT, "--out", "new/fitted.yaml", code=1)["errors"][0]["code"] == "would_overwrite"
    assert Path("new/fitted.yaml").read_text() == edited


@pytest.mark.slow
def test_a_fit_takes_several_records_priors_and_the_keys_of_a_column():
    header, *rows = Path("export.csv").read_text().splitlines()
    rows[5] = rows[5].rpartition(",")[0] + ",-9999"
    Path("second.csv").write_text("\n".join([header, *rows]))
    both = ("fit", "model.yaml", "export.csv", "second.csv", "--vary", "G.K=0.1:10", "--prior", "G.tau=1min:30s")
    assert "missing: [-9999]" in as_json(*both, "--match", "G=TT", code=1)["errors"][0]["fix"]
    data = as_json(*both, "--match", "G={column: TT, missing: [-9999]}", "--loss", "soft_l1", "--max-time", "1min")
    assert data["values"] == pytest.approx({"G.K": 3, "G.tau": 40}, 1e-4)
    assert (list(data["comparisons"]), data["idle"]) == (["G@1", "G@2"], [])
    assert (
        "The noise on G" in homeostat("fit", "model.yaml", "export.csv", "--match", "G=TT", "--method", "filter").stdout
    )


def test_margins_cover_every_closed_loop():
    assert as_json("margins", "loop.yaml")["margins"]["C"]["ms"] == sim.margins("loop.yaml", "C").ms
    assert "UNSTABLE" in homeostat("margins", "loop.yaml", "C", "--set", "C.Kc=9").stdout
    assert as_json("margins", "loop.yaml", "--set", "C.mode=MAN")["warnings"][-1]["code"] == "open_loop"
    assert as_json("margins", "model.yaml", code=1)["errors"][0]["code"] == "no_loop"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ((*SWEEP, "--vary", "C.Kc"), 2, "is not ADDRESS=VALUES"),
        ((*SWEEP, "--vary", "C.Kc=1:2"), 2, "LOW:HIGH:COUNT"),
        ((*SWEEP, "--vary", "C.Kc=0:2:3:log"), 2, "above 0"),
        ((*SWEEP, "--vary", "C.Kc=a:2:3"), 2, "not a number"),
        ((*SWEEP, "--vary", "C.Kc=1:2:9999", "--vary", "C.Ti=1:2:9999"), 2, "99,980,001 points"),
        ((*SWEEP, "--vary", "C.Kc=1", "--vary", "C.Kc=2"), 2, "given twice"),
        ((*SWEEP, "--vary", "C.Kc=1", "--set", "C.Kc=2"), 2, "both set and varied"),
        ((*SWEEP, "--vary", "C.Kp=1"), 1, "no parameter `Kp`"),
        ((*SWEEP, "--vary", "C.Kc=1", "--measure", "C.ia"), 1, "not a measure"),
        ((*SWEEP, "--vary", "C.Kc=1", "--out", "export.csv"), 1, "not an earlier output"),
        ((*FIT, "--vary", "G.theta=5"), 2, "LOW:HIGH"),
        ((*FIT, "--offset", "1d"), 1, "does not overlap"),
        ((*FIT, "--out", "model.yaml"), 2, "already reads"),
        (("run", "loop.yaml", "--set", "G.num=[1"), 2, "Write a list as"),
        (("margins", "loop.yaml", "D"), 1, "no loop `D`"),
    ],
)
def test_bad_input_is_refused_with_a_fix(arguments, code, words):
    assert words in homeostat(*arguments, code=code).stderr
    assert not as_json(*arguments, code=code)["ok"]


def call(tool, **arguments):
    async def ask():
        async with Client(server()) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    return result.content[0].text.replace(f"{Path.cwd()}/", ""), result.is_error


@pytest.mark.slow
def test_each_tool_says_what_its_command_says():
    ranges = {"G.K": [0.1, 10], "G.tau": [1, "2min"]}
    for command, arguments in (
        (
            (*SWEEP, "--vary", "C.Kc=1,2", "--vary", "C.Ti=9:99:3"),
            {"vary": {"C.Kc": [1, 2], "C.Ti": "9:99:3"}, "measures": ["C.iae"]},
        ),
        (FIT, {"record": "export.csv", "match": {"G": "TT"}, "vary": ranges}),
        (("margins", "loop.yaml", "--set", "C.Kc=2"), {"set": {"C.Kc": 2}}),
    ):
        assert call(command[0], path=command[1], **arguments) == (homeostat(*command).stdout.rstrip(), False)
    assert call("margins", text=LOOP)[0].startswith("scenario: margins")


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("sweep", {"vary": {"C.Kc": [1]}}, "`measures` is required"),
        ("sweep", {"vary": {"C.Kc": 1}, "measures": ["C.iae"]}, "Each address with its values"),
        ("sweep", {"vary": {"C.Kp": [1]}, "measures": ["C.iae"]}, "no parameter `Kp`"),
        ("fit", {"record": ".", "match": {"G": "TT"}}, "not an ordinary file"),
        ("margins", {"loop": "C"}, "no argument `loop`"),
        ("margins", {"text": LOOP}, "once"),
    ],
)
def test_a_wrong_call_gets_an_answer(tool, arguments, words):
    text, is_error = call(tool, path="loop.yaml", **arguments)
    assert (words in text, is_error) == (True, True), text


def test_a_cancelled_sweep_stops_within_a_point():
    text = yaml.safe_dump(yaml.safe_load(LOOP) | {"duration": 900_000_000})
    with pytest.raises(TimeoutError, match="stopped"):
        tools.call(
            "sweep", {"text": text, "vary": {"C.Kc": [1]}, "measures": ["C.iae"]}, Path(), cancelled=lambda: True
        )
