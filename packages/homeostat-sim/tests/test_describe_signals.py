"""`describe` lists every signal that a template can have."""

import pytest

from homeostat_sim import ScenarioError, load
from homeostat_sim.reference import Reference

REFERENCE = Reference()


@pytest.mark.parametrize("template", REFERENCE.find("templates"), ids=lambda template: template.name)
def test_the_listed_signals_are_those_of_a_unit_with_every_kind_of_ageing(template):
    unit = {"id": "TIC-7", "template": template.name} | {key.name: "x" for key in template.keys if key.required}
    scenario = {"duration": 1, "units": [unit], "custom": [{"id": "x", "op": "constant"}]}
    plant = load(scenario)
    signals = set(plant.signals)
    for kind in (each.name for each in REFERENCE.definitions if each.category == "degradation"):
        for target in ("TIC-7", *plant.instruments):
            try:
                signals |= set(load(scenario | {"degradation": [{"target": target, "kind": kind}]}).signals)
            except ScenarioError:  # the unit has no such part
                continue
    built = {name.removeprefix("TIC-7.") for name in signals - {"x"}}
    listed, ports = ({key.name for key in group} for group in (template.signals, template.ports))
    assert built - ports == listed - ports
