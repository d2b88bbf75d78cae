"""Each way of saving work gives the numbers of the plain way."""

import numpy as np
import pytest

from homeostat_sim import Options, load, simulate, sweep
from homeostat_sim._engine.engine import Engine
from homeostat_sim._engine.group import Lane
from homeostat_sim._kernel import module
from homeostat_sim._kernel.compiled import Compiled
from homeostat_sim._plant import load as loading
from homeostat_sim._studies import sweep as sweeping
from homeostat_sim._studies.episodes import Episodes
from support.plants import example, single


@pytest.fixture
def builds(monkeypatch):
    found, build = [], loading.build
    monkeypatch.setattr(loading, "build", lambda *arguments: found.append(1) or build(*arguments))
    return found


def cells():
    scenario = single(
        20,
        parameters={"k[1..30]": 0.1},
        ports={"u": 1},
        states={"x[i in 1..30]": {"initial": "i / 30", "min": 0, "max": 1.2}, "total": 0},
        signals={"flux[i in 1..30]": "k[i] * exp(-i / 9) * (x[i] if x[i] > 0.3 else abs(x[i]) / 2)"},
        solves={"r[i in 1..7]": {"zero": "r[i] ** 3 + r[i] - x[i]", "between": [-9, 9]}},
        rates={"x[1]": "u - flux[1] - r[7]", "x[i in 2..30]": "flux[i-1] - flux[i]", "total": "sum(flux)"},
    )
    scenario["exogenous"] = [{"target": "M.u", "source": {"kind": "ou", "mean": 1, "std": 0.3, "tau": 9}}]
    scenario["custom"] = [{"id": f"D{i}", "op": "delay", "delay": i, "inputs": {"u": f"M.x[{i}]"}} for i in range(1, 9)]
    return scenario | {"interventions": [{"at": 5, "target": "M.k[3]", "value": 1, "over": 5}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [cells(), cells() | {"lanes": 3}, example("column_a") | {"init": "none"}],
    ids=["cells", "lanes", "column"],
)
def test_arrays_that_are_compiled_as_loops_give_the_same_bits(scenario, monkeypatch):
    plant, runs = load(scenario), []
    for least in (0, 10**9):
        monkeypatch.setattr(module, "_WORTH_ROLLING", least)
        lanes = [Lane(i) for i in range(plant.lanes)]
        runs.append(Engine(plant._machine, lanes, plant.recorded, Options(), Compiled).run())
    np.testing.assert_array_equal(*runs)


def reactor(**changes):
    """It ignites or goes out, depending on its first temperature. With `k` below zero it has nowhere to settle."""
    model = {"parameters": {"k": 1, "T0": 0}, "ports": {"feed": 0.05}, "signals": {"heat": "2 * T"}}
    states, rates = {"T": {"initial": "T0", "min": -1}}, {"T": "feed + k * T * (T - 1) * (3 - T)"}
    return single(states=states, rates=rates, **model) | changes


@pytest.mark.parametrize("init", ["steady", "none"])
@pytest.mark.parametrize("first", [{"M.T0": [-2, 0.5, 1.5, 4]}, {"M.T": [-2, 0.5, 1.5, 4]}, {}])
def test_a_crowd_of_points_gives_the_numbers_of_each_alone(init, first, monkeypatch, builds):
    plant, grid = load(reactor(init=init)), {"M.k": [1, 2, 0.7, -1], "M.feed": [0, 0.05, 0.3, 1, 2]} | first
    measures = ["M.T.final", "M.heat.final"]
    crowd = sweep(plant, grid, measures=measures)
    assert len(builds) == 1 + 20 * bool(first)  # only a first value that is out of range is loaded, for its message
    monkeypatch.setattr(sweeping, "_CROWD", 10**9)
    alone = sweep(plant, grid, measures=measures)
    assert crowd.problems == alone.problems
    for name in measures:
        assert crowd[name] == pytest.approx(alone[name], rel=1e-7, abs=1e-30, nan_ok=True)
    point = {address: crowd[address][13] for address in grid}
    run = simulate(load(reactor(init=init, duration=11), overrides=point))
    assert crowd["M.T.final"][13] == pytest.approx(run["M.T"][10], rel=1e-7)


def test_a_crowd_refuses_a_batch_that_is_over():
    scenario = {key: value for key, value in reactor().items() if key != "init"}
    table = sweep(scenario, {"M.T0": np.linspace(2, 3, 20), "M.feed": [0]}, measures=["M.T.final"])
    assert table.failed.tolist() == [True] * 19 + [False]


def test_a_plant_that_differs_in_drawn_numbers_is_not_loaded_again(builds):
    scenario = reactor(init="steady")
    model = scenario["models"]["m"]
    model["parameters"]["k"], model["ports"]["feed"] = {"uniform": [1, 2]}, {"uniform": [0, 1]}
    scenario["units"] += [{"id": "N", "template": "m", "k": 3, "T0": {"uniform": [0, 3]}}]
    episodes = Episodes(scenario, ())
    quick = [episodes.episode(0, (plant, 0)) for plant in range(1, 6)]
    assert len(builds) == 1
    for plant, episode in enumerate(quick, 1):
        loaded = Episodes(load(scenario, plant=plant), ()).episode(0, (plant, 0))
        np.testing.assert_array_equal(episode.start.slots, loaded.start.slots)


def test_a_range_gives_the_numbers_of_its_elements_written_one_by_one():
    text = "k[@] * (x[@-1] - x[@]) / 2 - exp(-a * @) * x[@] ** 3"
    text += " + (0.1 if @ > 3 else abs(x[@-2+1])) - -sin(a) * sqrt(x[@])"
    model = {"parameters": {"a": 0.3, "k[1..6]": 2}, "states": {"x[1..6]": 1}}
    ranges = {"x[i in 2..6]": text.replace("@", "i")}
    one_by_one = {f"x[{i}]": text.replace("@", str(i)) for i in range(2, 7)}
    runs = []
    for rates in (ranges, one_by_one):
        scenario = single(**model, rates={"x[1]": "-x[1] / 9"} | rates)
        scenario["units"].append({"id": "N", "template": "m", "a": 0.7})
        runs.append(simulate(scenario))
    for name in runs[0]:
        assert runs[0][name] == pytest.approx(runs[1][name], rel=1e-9)
    assert {*runs[0].graph} == {*runs[1].graph}
