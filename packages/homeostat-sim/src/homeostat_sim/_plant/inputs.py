"""The addresses that a caller sets between steps."""

from collections.abc import Collection, Iterable, Mapping

from homeostat_sim._engine.machine import Action
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._plant.targets import find_knob
from homeostat_sim._problems import Invalid
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.scalars import MODES

PLACE = ("inputs",)


def find_inputs(circuit: Circuit, knobs: Mapping[str, Knob], names: Iterable[str]) -> dict[str, str]:
    """Each name's knob."""
    inputs: dict[str, str] = {}
    for name in dict.fromkeys(names):
        with circuit.findings.at(PLACE):
            address = find_knob(circuit, knobs, name).address
            if address in inputs.values():
                raise Invalid("duplicate_key", f"{address} is named twice", "Keep one.")
            inputs[name] = address
    return inputs


def input_actions(addresses: Collection[str], knobs: Mapping[str, Knob]) -> list[Action]:
    """What the caller might do, so that advice and lowering allow for it. These are never carried out."""
    actions = []
    for address in addresses:
        values = [knobs[address].value]
        if knobs[address].kind == "mode":
            remote = f"{address.removesuffix('.mode')}.rsp"
            can_cascade = remote in addresses or remote not in knobs
            values += [number for name, number in MODES.items() if name != "CAS" or can_cascade]
        actions += [Action(0, "set", address, value, place=PLACE) for value in values]
    return actions
