"""An override is taken as if the file said so."""

import numpy as np
import pytest

from homeostat_sim import load, simulate
from homeostat_sim._library import TEMPLATES
from homeostat_sim.reading import Document
from support.plants import errors, example, loop


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_address_that_events_take_can_be_overridden(template):
    unit = {"id": "U", "template": template, **({"measures": "x"} if template == "controller" else {})}
    scenario = {"duration": 10, "units": [unit], "custom": [{"id": "x", "op": "pid", "inputs": {"pv": 3}}]}
    before = load(scenario).initial
    for address in before:
        value = 0 if address.endswith(("mode", "installed")) else 0.375
        np.testing.assert_equal(dict(load(scenario, overrides={address: value}).initial), {**before, address: value})


def test_derived_values_follow():
    unit = {"tuning": "simc", "theta": 4}
    plant = load(loop(unit=unit), overrides={"FIC-101.plant.K": 2, "FIC-101.THETA": "7s", "duration": "2min"})
    written = load(loop(unit=unit | {"K": 2, "theta": 7}, duration=120))
    assert (plant.units, plant.duration) == (written.units, 120)
    np.testing.assert_array_equal(simulate(plant)["FV-101"], simulate(written)["FV-101"])


@pytest.mark.parametrize("address", ["FIC-101.pid.Kc", "FIC-101.Kc"])
def test_a_gain_wins_over_simc_and_over_the_first_regime(address):
    tuned = loop(unit={"tuning": "simc"})
    plant = load(tuned, overrides={address: 0.3})
    assert (plant.initial["FIC-101.pid.Kc"], plant.initial["FIC-101.pid.Ti"], plant.warnings) == (0.3, 5, ())
    plan = {
        "regimes": {"a": {"FIC-101.pid.Kc": 2}, "b": {}},
        "plan": {"production": {"cycle": ["a", "b"], "campaign": 9}},
    }
    for scenario in (loop(**plan), tuned | plan):
        assert load(scenario, overrides={address: 0.3}).initial["FIC-101.pid.Kc"] == 0.3


def test_sources_operators_models_events_and_draws_can_be_overridden():
    assert load(example("first_loop"), overrides={"FIC-11.pressure.std": 2}).sources[0].parameters["std"] == 2
    plant = load(example("simc_lag"), overrides={"y.den[0]": 6, "y.delay": 2, "load": 0.5})
    y = next(operator.parameters for operator in plant.operators if operator.id == "y")
    assert (y["den"], y["delay"], plant.initial["load.value"]) == ([6, 1], 2, 0.5)
    plant = load(example("quadruple_tank"), overrides={"tank.a": 0.08, "T3.a": 0.09, "T3.from_above": 1})
    assert [plant.initial[f"T{i}.a"] for i in (1, 2, 3)] == [0.08, 0.057, 0.09]
    faulty = loop(interventions=[{"id": "f", "at": 5, "target": "FIC-101", "fault": "sensor_bias"}])
    (fault,) = load(faulty, overrides={"f.at": "1min", "f.magnitude": 3}).faults
    assert (fault.at, fault.magnitude) == (60, 3)
    plant, drawn = load(example("family"), overrides={"TIC-101.K": 0.75}), load(example("family")).draws
    assert plant.draws == {address: value for address, value in drawn.items() if address != "units[TIC-101].K"}


def test_an_alias_in_the_file_is_not_changed_with_its_anchor():
    text = "duration: 9\nexogenous: [{target: a, source: &s {kind: constant, value: 1}}, {target: b, source: *s}]"
    document = Document.parse(text)
    assert load(document, overrides={"a": 2}).initial == {"a.value": 2, "b.value": 1}
    assert load(document).initial["a.value"] == 1


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"FIC-101.thet": 1}, "Did you mean `theta`"),
        ({"FIC-101.pid.Kcc": 1}, "Did you mean `FIC-101.pid.Kc`"),
        ({"FIC-102.sp": 1}, "Did you mean `FIC-101.sp`"),
        ({"FT-101": 1}, "results from the loop"),
        ({"FIC-101.tau": -1}, "negative"),
        ({"FIC-101.sp": float("nan")}, "not a finite number"),
        ({"FIC-101.Kc": 1, "FIC-101.pid.Kc": 2}, "the same thing"),
    ],
)
def test_a_bad_override_is_named(overrides, words):
    (problem,) = errors(loop(), overrides=overrides)
    assert (problem.location, problem.line) == (f"overrides[{list(overrides)[-1]}]", None)
    assert words in str(problem)
