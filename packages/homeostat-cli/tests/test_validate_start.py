"""`validate` finds what a run would refuse, or warn of, at its start."""

import pytest

from homeostat_cli.render import scenario
from homeostat_sim.reading import Document


def validated(model, init=""):
    text = f"duration: 1h\nmodels:\n  m: {model}\nunits: [{{id: U, template: m}}]\n{init}"
    return scenario.validate(Document.parse(text))


@pytest.mark.parametrize(
    ("model", "code"),
    [
        ("{states: {c: 1}, rates: {c: -0.01 * c}}", "ambiguous"),
        ("{solves: {z: {zero: z * z - 1, between: [-2, 2.5]}}}", "ambiguous"),
        ("{states: {c: 1}, rates: {c: c}}", "not_finite"),
    ],
)
def test_a_plant_that_cannot_start_is_invalid(model, code):
    result = validated(model)
    assert not result.ok
    assert [(error["code"], bool(error["line"])) for error in result.data["errors"]] == [(code, True)]


def test_a_start_that_moved_is_warned_of():
    result = validated("{states: {c: 1}, rates: {c: -0.01 * c}}", "init: steady")
    assert result.ok
    assert [warning["code"] for warning in result.data["warnings"]] == ["start_moved"]


def test_a_start_that_takes_too_long_is_said_to_be_unchecked(monkeypatch):
    monkeypatch.setattr(scenario, "_SECONDS_TO_START", -1)
    result = scenario.validate(Document.parse("duration: 1h\nunits: [{id: FIC-1, template: flow_loop}]"))
    assert result.ok
    assert "its start was not checked" in result.text
