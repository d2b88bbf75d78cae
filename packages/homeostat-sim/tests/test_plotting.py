"""What a plot shows."""

import io

import numpy as np
import pytest

from homeostat_sim import simulate
from homeostat_sim._plot.thinning import BUCKETS, Envelope
from homeostat_sim.plotting import plot, save_plot

LOOP = {
    "duration": "4h",
    "units": [{"id": "FIC-1", "template": "flow_loop"}],
    "interventions": [
        {"at": "1h", "target": "FIC-1.sp", "value": 60},
        {"at": "3h", "target": "FIC-1", "fault": "sensor_spikes"},
    ],
}


@pytest.mark.parametrize("from_run", [True, False])
def test_a_long_loop_keeps_its_extremes_and_marks_its_events(from_run):
    run = simulate(LOOP)
    top, bottom = plot(run if from_run else LOOP).axes
    traces = [*top.lines[:3], *bottom.lines[:2]]
    for line, signal in zip(traces, ["FT-1", "FIC-1.cv", "FIC-1.sp", "FIC-1.out", "FV-1"], strict=True):
        values = line.get_ydata()
        assert len(values) <= 2 * BUCKETS < len(run[signal])
        assert (values.min(), values.max()) == (run[signal].min(), run[signal].max())
    hours, setpoint = top.lines[2].get_data()
    assert hours[setpoint.argmax()] == pytest.approx(1, abs=0.01)
    assert [line.get_xdata()[0] for line in top.lines[3:]] == [1, 3]
    assert [text.get_text() for text in top.texts] == ["sp = 60", "sensor_spikes"]


def test_thinning_does_not_depend_on_the_pieces_and_keeps_gaps():
    values = np.random.default_rng(0).normal(size=(1, 1, 15_000))
    values[0, 0, 7000:7100] = np.nan
    envelope = Envelope(1, 1, 15_000)
    for first in range(0, 15_000, 777):
        envelope.add(first, values[:, :, first : first + 777])
    drawn, buckets = envelope.line(0, 0)[1].reshape(-1, 2), values.reshape(-1, 10)
    np.testing.assert_array_equal(np.sort(drawn), np.column_stack([buckets.min(axis=1), buckets.max(axis=1)]))


def test_a_plant_without_loops_shows_its_signals():
    titles = [
        axes.get_title("left") for axes in plot({"duration": "1h", "units": [{"id": "M-1", "template": "mixer"}]}).axes
    ]
    assert titles == ["AT-1", "M-1.flow", "M-1.mix"]


@pytest.mark.slow
def test_a_large_plant_says_what_is_left_out():
    units = [{"id": f"FIC-{i}", "template": "flow_loop"} for i in range(8)]
    figure = plot({"duration": 1, "lanes": 3, "units": units})
    assert len(figure.axes) == 2 * 12
    assert "4 more panels" in figure.get_suptitle()
    assert "2 of 3 lanes" in figure.get_suptitle()


def test_users_text_is_no_formula():
    broken = r"$\nope{$"
    scenario = {
        "duration": 60,
        "custom": [{"id": "_温度", "op": "constant", "unit": broken}],
        "regimes": {broken: {"_温度": 1}},
        "plan": {"production": [{"at": 30, "to": broken}]},
    }
    picture = io.BytesIO()
    save_plot(scenario, picture, format="svg")
    assert f"to {broken}" in picture.getvalue().decode()


def test_a_models_fault_is_marked_wherever_the_model_is_measured():
    faults = {"clog": {"parameter": "k", "acts": "factor", "magnitude": 0.5}}
    scenario = {
        "duration": "2h",
        "models": {"m": {"parameters": {"k": 1}, "states": {"h": 1}, "rates": {"h": "1 - k * h"}, "faults": faults}},
        "units": [
            {"id": "A", "template": "m"},
            {"id": "B", "template": "m"},
            {"id": "LIC-1", "template": "controller", "measures": "A.h", "span": [0, 5], "sp": 1, "mode": "MAN"},
        ],
        "instruments": [
            {"tag": f"PT-{unit}", "measures": f"{unit}.h", "sensor": "ideal", "span": [0, 5]} for unit in "AB"
        ],
        "interventions": [{"at": "1h", "target": "A", "fault": "clog"}],
    }
    marked = {
        axes.get_title("left"): any(line.get_linestyle() == ":" for line in axes.lines) for axes in plot(scenario).axes
    }
    assert (marked["LIC-1"], marked["PT-A"], marked["PT-B"]) == (True, True, False)
