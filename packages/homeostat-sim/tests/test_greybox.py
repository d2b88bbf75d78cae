"""A grey-box model and its controller, on a heater that is simulated here in NumPy."""

import json

import numpy as np
import pytest
import threadpoolctl
from scipy import signal

import homeostat_sim as sim
from homeostat_sim._greybox.equations import Equations
from homeostat_sim._greybox.log import Log

LATE, SAMPLED = 6, 5  # minutes in the pipe, and between an analyser's samples and from each to its result


class Heater:
    """dT/dt = (20 + 0.5·u + w − T) / 10 min. An analyser reads it at the end of a pipe."""

    def __init__(self):
        self.random, self.past, self.upset, self.rows = np.random.default_rng(3), [45.0] * 20, 0.0, []
        self.note(50)

    def note(self, valve):
        result = self.past[-1 - LATE - SAMPLED] + 0.05 * self.random.normal()
        result = self.rows[-1]["AT"] if len(self.rows) % SAMPLED else result
        self.rows.append({"TT": self.past[-1] + 0.05 * self.random.normal(), "AT": result, "TV": valve, "aim": 47})

    def step(self, valve):
        rest = 20 + 0.5 * valve + self.upset
        self.past.append(rest + (self.past[-1] - rest) * np.exp(-0.1))
        self.upset = 0.98 * self.upset + 0.1 * self.random.normal()
        self.note(valve)

    def tested(self, minutes=150):
        for minute in range(minutes):
            self.step(50 + 6 * (-1) ** (minute // 17))
        return self


def box(**changes):
    keys = {
        "every": "1min",
        "time": "min",
        "moved": {"u": "TV"},
        "readings": {"TT": ("T", 0.05), "AT": ("out", 0.05, "5min")},
        "signals": {"out": "delay(T, pipe, 5)"},
        "rates": {"T": "(cold + gain * u + w - T) / tau"},
        "parameters": {"gain": 0.35, "tau": 15, "pipe": (3, "x3"), "cold": (25, 5), "unused": 1, "spare": 1},
        "upsets": {"w": (0.3, "1h")},
    }
    return sim.GreyBox(**keys | changes)


def controller(model, **changes):
    return sim.Controller(model, **{"cost": "(out - aim) ** 2", "limits": (0, 100), "horizon": "30min"} | changes)


@pytest.mark.slow
def test_it_learns_a_plant_keeps_the_values_and_controls_it(tmp_path):
    heater, model = Heater().tested(), box(file=tmp_path / "fit.json")
    report = model.fit(heater.rows, max_time=None)
    truth = {"gain": 0.5, "tau": 10, "pipe": LATE}
    assert {name: model.values[name] for name in truth} == pytest.approx(truth, rel=0.08)
    assert [one.rms for one in report.estimate.innovations.values()] == pytest.approx([1, 1], abs=0.3), str(report)
    assert (report.hints, "30min ahead" in str(report)) == ((), True)
    edited = box(file=tmp_path / "fit.json", upsets={"w": (0.4, "1h")})
    assert edited.values == model.values | {"w.std": 0.4}

    control = controller(edited, move_cost=0.01)
    trial = control.rehearse(heater.rows, {"gain": 1.3})
    assert np.mean([abs(row["TT"] - 47) for row in trial[-60:]]) < 0.4
    for _ in range(120):
        heater.step(control.step(heater.rows)["TV"])
    assert np.mean(np.abs(np.array(heater.past[-60:]) - 47)) < 0.2


@pytest.mark.slow
def test_the_report_points_to_a_delay_that_the_model_lacks_and_gives_no_intervals():
    rows = Heater().tested(300).rows
    early = [row | {"TV": later["TV"]} for row, later in zip(rows, rows[3:], strict=False)]
    report = box(readings={"TT": ("T", 0.05)}).fit(early, max_time=None)
    assert any(hint.startswith("TT is") and "after TV rises" in hint for hint in report.hints)
    assert set(report.fit.standard_errors.values()) == {np.inf}


@pytest.mark.slow
def test_late_results_give_the_same_estimate_row_by_row_as_all_at_once():
    rows, model = Heater().tested(40).rows, box()
    along, afresh = controller(model), controller(model)
    for count in range(1, len(rows) + 1):
        along.step(rows[:count])
    afresh.step(rows)
    whole = model.estimate(rows).values["P.T"][-1]
    assert along.mpc.estimates["P.T"] == pytest.approx(afresh.mpc.estimates["P.T"], abs=1e-9)
    assert along.mpc.estimates["P.T"] == pytest.approx(whole, abs=1e-3)


@pytest.mark.slow
def test_an_announced_target_is_met_when_it_is_due():
    rows = [row | {"order": 47 if i < 8 else 49} for i, row in enumerate(Heater().tested(10).rows)]
    control = controller(box(), announced={"aim": ("order", "20min")})
    control.step(rows)
    assert control.mpc.plan["aim"].tolist() == [47] * 18 + [49] * 13


@pytest.mark.slow
def test_a_reading_that_answers_a_move_at_once_is_of_the_move_before_it():
    rows = [row | {"FT": 2 * row["TV"]} for row in Heater().tested(60).rows]
    found = box(readings={"TT": ("T", 0.05), "FT": ("2 * u", 0.1)}).estimate(rows)
    assert found.innovations["FT"].rmse < 0.05


@pytest.mark.slow
def test_max_time_ends_the_search_and_threads_are_given_back():
    rows, model = Heater().tested(3000).rows, box()
    model.estimate(rows[:10])
    before = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
    report = model.fit(rows, max_time=0.01)
    assert any("not_converged" in hint for hint in report.hints)
    assert "took no step" in report.hints[-1]
    assert [each["num_threads"] for each in threadpoolctl.threadpool_info()][: len(before)] == before


@pytest.mark.parametrize(("call", "late"), [("lag(u, 8)", 8), ("delay(u, 8)", 8), ("delay(u, 0.2, 2)", 0.2)])
def test_a_lag_and_a_delay_have_their_mean_time(call, late):
    equations = Equations(step=1)
    out, states = equations.expanded(call), list(equations.rates)
    equations.signals |= {f"rate_{state}": rate for state, rate in equations.rates.items()}
    units = [dict(zip([*states, "u"], row, strict=True)) for row in np.eye(len(states) + 1)]
    system = np.array([[equations.value_of(y, x) for x in units] for y in [*(f"rate_{s}" for s in states), out]])
    top, bottom = signal.ss2tf(system[:-1, :-1], system[:-1, -1:], system[-1:, :-1], system[-1:, -1:])
    slow, brisk = signal.freqs(top[0], bottom, [1e-4, 2 / 8])[1]
    assert (abs(slow), -np.angle(slow) / 1e-4) == pytest.approx((1, late), rel=1e-5)
    if call.startswith("delay"):
        assert brisk == pytest.approx(np.exp(-2j / 8 * late), abs=0.02)


def test_an_analysers_result_goes_to_the_row_of_its_sample_and_inputs_hold_through_gaps():
    rows = [{"u": u, "AT": x} for u, x in zip([1, None, 3, 4, 5], [7, 7, 8, 8, 9], strict=True)]
    log = Log(["u"], {"AT": 2})
    assert (log.extend(rows[:4]), log.extend(rows)) == (0, 2)
    np.testing.assert_equal([row["AT"] for row in log.readings], [8, np.nan, 9, np.nan, np.nan])
    assert [row["u"] for row in log.inputs] == [1, 1, 3, 4, 5]


def test_values_that_an_earlier_release_kept_are_read(tmp_path):
    kept = {"format": "homeostat-values/1", "parameters": {"gain": {"value": 0.52, "prior": [0.35, "x2"]}}}
    (tmp_path / "fit.json").write_text(json.dumps(kept))
    assert box(file=tmp_path / "fit.json").values["gain"] == 0.52
    (tmp_path / "fit.json").write_text("{}")
    with pytest.raises(ValueError, match="does not hold"):
        box(file=tmp_path / "fit.json")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"signals": {"out": "delay(T)"}}, "wrong arguments"),
        ({"signals": {"out": "delay(T, pipe"}}, "not closed"),
        ({"signals": {"out": "delay(Tx, pipe)"}}, "Tx"),
        ({"rates": {"T": "-T", "x": "-x"}}, "first value of x"),
        ({"readings": {"TT": "T"}}, "not a reading"),
        ({"parameters": {"gain": -1}}, "above 0"),
        ({"moved": {"u": "TW"}}, "no `TW`"),
    ],
)
def test_mistakes_are_named(changes, said):
    with pytest.raises((sim.ScenarioError, KeyError), match=said):
        box(**changes).fit(Heater().tested(20).rows)


def test_a_word_of_the_cost_that_nothing_gives_is_named():
    with pytest.raises(KeyError, match=r"`aims` is no state.*aim"):
        controller(box(), cost="(out - aims) ** 2").step(Heater().rows)


@pytest.mark.slow
def test_the_report_names_a_reading_that_no_upset_can_explain():
    model = box(upsets={}, rates={"T": "(cold + gain * u - T) / tau"})
    assert any(hint.startswith("No upset can explain TT") for hint in model.fit(Heater().tested().rows).hints)
