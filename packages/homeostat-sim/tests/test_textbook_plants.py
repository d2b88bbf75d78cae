"""The examples from the literature, against values that SciPy computed at a relative tolerance of 1e-9 or better."""

import numpy as np
import pytest

from homeostat_sim import linearize, simulate
from support.plants import example


def at(run, seconds, *signals):
    (row,) = np.flatnonzero(run.seconds == seconds)
    return [run[signal][row] for signal in signals]


def close(*values, rel=1e-5):
    return pytest.approx(values, rel=rel, abs=0)


@pytest.mark.parametrize("dt", [2, 60])
def test_van_de_vusse(dt):
    run, states = simulate(example("van_de_vusse") | {"dt": dt}), ("R1.a", "R1.b", "R1.T", "R1.Tk")
    assert at(run, 120, *states) == close(2.14021053, 1.09030436, 114.19108442, 112.90659291, rel=1e-8)
    assert at(run, 180, *states) == close(2.52324736, 0.97873798, 113.23930206, 112.38942118)
    assert at(run, 480, *states) == close(2.83899417, 0.99864042, 113.20143027, 111.85568722)


def test_the_poles_of_van_de_vusse():
    linear = linearize(example("van_de_vusse"), inputs=["R1.F"], outputs=["R1.b"])
    assert np.sort(np.linalg.eigvals(linear.a).real) * 3600 == close(-117.8129, -37.44036, -20.51555, -13.65854)


def test_evaporator():
    scenario = example("evaporator") | {"init": "none"}
    scenario["interventions"] = [change | {"at": 0} for change in scenario["interventions"]]
    run, states = simulate(scenario), ("E1.L2", "E1.X2", "E1.P2")
    assert at(run, 600, *states) == close(0.9479923, 26.5803014, 50.7329254)
    assert at(run, 6000, *states) == close(0.9775177, 27.4998865, 50.4837206)


COLUMN_A = {
    0: (0.0100000404, 0.9899999596),
    10: (0.01140028, 0.99109407),
    50: (0.01973238, 0.99389943),
    100: (0.03384889, 0.99520752),
    499: (0.05508981, 0.99582361),
}


def test_column_a():
    run = simulate(example("column_a"))
    for minutes, purities in COLUMN_A.items():
        assert at(run, 60 * minutes, "C1.xB", "C1.xD") == close(*purities)


def test_the_slowest_time_constants_of_column_a():
    linear = linearize(example("column_a"), inputs=["C1.LT"], outputs=["C1.xD"])
    assert np.sort(-1 / np.linalg.eigvals(linear.a).real)[-2:] / 60 == pytest.approx([12.05, 193.97], abs=0.005)


def test_column_a_with_a_unit_for_each_stage():
    boil = {"y": "1.5 * x / (1 + 0.5 * x)"}
    stage = {"time": "min", "states": {"x": {"initial": 0.5, "start": "steady"}, "M": 0.5}}
    models = {
        "reboiler": {
            "ports": {"Lin": 0, "xin": 0},
            "signals": boil,
            "rates": {"M": "Lin - 3.70629 - 10 * (M - 0.5)", "x": "(Lin * (xin - x) - 3.20629 * (y - x)) / M"},
        },
        "tray": {
            "parameters": {"L0": 0, "F": 0},
            "ports": {"Lin": 0, "xin": 0, "yin": 0},
            "signals": boil | {"L": "L0 + (M - 0.5) / 0.063"},
            "rates": {"M": "Lin - L + F", "x": "(Lin * (xin - x) + 3.20629 * (yin - y) + F * (0.5 - x)) / M"},
        },
        "condenser": {
            "ports": {"yin": 0, "L": 2.70629},
            "rates": {"M": "2.70629 - L - 10 * (M - 0.5)", "x": "3.20629 * (yin - x) / M"},
        },
    }
    trays = [{"id": f"S{i}", "template": "tray", "L0": 2.70629 + (i <= 21), "F": int(i == 21)} for i in range(2, 41)]
    wires = [(f"S{i}.{name}in", f"S{i + 1}.{name}") for i in range(1, 41) for name in ("L", "x")]
    wires += [(f"S{i + 1}.yin", f"S{i}.y") for i in range(1, 41)]
    run = simulate(
        {
            "duration": "500min",
            "dt": 60,
            "models": {name: stage | model for name, model in models.items()},
            "units": [{"id": "S1", "template": "reboiler"}, *trays, {"id": "S41", "template": "condenser"}],
            "exogenous": [{"target": target, "from": origin} for target, origin in wires],
            "interventions": [{"at": 0, "target": "S41.L", "action": "scale", "value": 1.01}],
        }
    )
    for minutes, purities in COLUMN_A.items():
        assert at(run, 60 * minutes, "S1.x", "S41.x") == close(*purities)


@pytest.mark.slow
def test_a_column_of_100_stages_is_one_edit_and_keeps_its_mass_balance():
    scenario = example("column_a") | {"duration": 60}
    scenario["units"][0]["N"] = 100
    start = simulate(scenario).start
    assert start["C1.x[100]"] > 0.99
    assert start["C1.B"] * start["C1.xB"] + start["C1.D"] * start["C1.xD"] == pytest.approx(0.5, abs=1e-8)


def test_ph_neutralisation():
    run = simulate(example("ph_neutralisation"))
    assert at(run, 0, "T1.h", "T1.wa", "T1.wb", "T1.pH") == close(13.96411, -4.360305e-4, 5.276336e-4, 7.025791)
    assert run["T1.pH"][[90, 120, 180, 659]] == close(7.574364, 8.685156, 9.281748, 9.556713)


@pytest.mark.parametrize("dt", [1, 40, 4000])
def test_robertson(dt):
    rates = {"a": "-0.04 * a + 1e4 * b * c", "b": "0.04 * a - 1e4 * b * c - 3e7 * b**2", "c": "3e7 * b**2"}
    models = {"m": {"states": {"a": 1, "b": 0, "c": 0}, "rates": rates}}
    units = [{"id": "R", "template": "m"}]
    run = simulate({"duration": 404_000, "dt": dt, "init": "none", "models": models, "units": units})
    expected = {
        40: (0.715827069, 9.18553476e-6, 0.284163746),
        4e3: (0.183202258, 8.94237125e-7, 0.816796848),
        4e4: (0.0389833771, 1.62176832e-7, 0.961016461),
        4e5: (4.93827452e-3, 1.98499409e-8, 0.995061706),
    }
    for seconds in (seconds for seconds in expected if seconds >= dt):
        assert at(run, seconds, "R.a", "R.b", "R.c") == close(*expected[seconds])


@pytest.mark.parametrize("dt", [1, 600])
def test_a_reactor_and_a_separator_with_recycle(dt):
    reactor = {
        "ports": {"F0": 1, "sA": 0, "sB": 0},
        "rates": {"A": "F0 + 0.9 * sA - 0.15 * A", "B": "0.1 * sB - 0.1 * B + 0.05 * A"},
    }
    separator = {"ports": {"nA": 0, "nB": 0}, "rates": {"A": "0.1 * nA - A", "B": "0.1 * nB - B"}}
    wires = {"R.sA": "S.A", "R.sB": "S.B", "S.nA": "R.A", "S.nB": "R.B"}
    shared = {"time": "min", "states": {"A": 0, "B": 0}}
    run = simulate(
        {
            "duration": "70min",
            "dt": dt,
            "models": {"tank": shared | reactor, "separator": shared | separator},
            "units": [{"id": "R", "template": "tank"}, {"id": "S", "template": "separator"}],
            "exogenous": [{"target": target, "from": origin} for target, origin in wires.items()],
            "interventions": [{"at": 0, "target": "R.F0", "value": 1.2}],
        }
    )
    states = ("R.A", "R.B", "S.A", "S.B")
    assert at(run, 0, *states) == close(16.666667, 9.259259, 1.666667, 0.925926)
    assert at(run, 1200, *states) == close(18.891206, 10.005226, 1.882694, 0.996080)
    assert at(run, 3600, *states) == close(19.876075, 10.946274, 1.986889, 1.093728)
