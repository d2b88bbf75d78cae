"""What an event's `target` refers to, and what to say when it refers to nothing that can change."""

from collections.abc import Mapping

from homeostat_sim._blocks.sources import Constant
from homeostat_sim._plant.circuit import Circuit, Part
from homeostat_sim._problems import Invalid, quote, suggest
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.scalars import parse_flag, parse_mode, parse_number, parse_signed_duration

_PARTS = {"heating": "heating surface", "loop": "control loop", "model": "model of your own"}


def find_knob(circuit: Circuit, knobs: Mapping[str, Knob], target: str, *place: str) -> Knob:
    name = circuit.match_case(circuit.match_case(target.strip(), knobs), circuit.signals)
    if name in circuit.nodes and isinstance(circuit.nodes[name].block, Constant):
        name += ".value"
    if name in knobs and ":" not in name:
        circuit.used.add(name)
        return knobs[name]
    circuit.skip_if_broken(name)
    code, reason, fix = _why_not(circuit, [a for a, knob in knobs.items() if ":" not in a and knob.acts_later], name)
    raise Invalid(code, reason, fix, *place)


def _why_not(circuit: Circuit, addresses: list[str], name: str) -> tuple[str, str, str]:
    origin = next((wire.origin for wire in circuit.wires if wire.target == name), name)
    for loop in circuit.loops.values():
        by_hand = f"set {loop.mode} to MAN and then {loop.id}.man_out"
        if name == loop.id:
            return "unknown_target", f"`{name}` is a unit", f"Target {loop.setpoint}, or give a `fault`."
        if name not in circuit.drivers and {name, origin} & {loop.true_value, loop.reading}:
            fix = f"Target {loop.setpoint}, or {by_hand}."
            return "not_settable", f"`{name}` results from the loop, so it cannot be set", fix
        if name in {loop.output, loop.valve}:
            return "not_settable", f"the controller sets `{name}`", f"Target {loop.setpoint}, or {by_hand}."
    owner, last = circuit.owner(name), name.rpartition(".")[2].lower()
    near = [address for address in addresses if address.startswith(f"{owner}.")]
    if name in circuit.drivers:
        own = [address for address in near if address.startswith(f"{name}.")]
        fix = f"Target {' or '.join(own)} instead." if own else "Change what drives it, or remove that wire."
        return "not_settable", f"`{name}` is driven by {circuit.drivers[name]}", fix
    if name in circuit.signals:
        fix = f"Target one of: {', '.join(near[:20])}." if near else "Change one of its inputs."
        return "not_settable", f"`{name}` is computed, so it cannot be set", fix
    same_key = [address for address in near if address.lower().endswith(f".{last}")]
    fix = f"Did you mean `{same_key[0]}`?" if same_key else suggest(name, near or addresses)
    if not same_key and owner in circuit.units and last in map(str.lower, circuit.units[owner].parameters):
        fix = f"Set it on the unit, or target one of: {', '.join(near)}."
    return "unknown_target", f"there is no {quote(name)} that can change during a run", fix


def read_value(knob: Knob, value: object, action: str = "set") -> float:
    if knob.kind == "mode":
        return parse_mode(value)
    if knob.kind == "switch":
        return float(parse_flag(value))
    number = parse_signed_duration(value) if knob.kind == "duration" and action != "scale" else parse_number(value)
    if action == "set":
        knob.check(number)
    return number


def find_part(circuit: Circuit, target: str, kind: str, needed_for: str, *place: str) -> Part:
    target = target.strip()
    parts = circuit.parts.get(target)
    if parts is None:
        circuit.skip_if_broken(target)
        owner = circuit.owner(target)
        fix = f"Did you mean `{owner}`?" if owner in circuit.parts else suggest(target, circuit.parts)
        raise Invalid("unknown_target", f"there is no unit or instrument {quote(target)}", fix, *place)
    if kind not in parts:
        able = dict.fromkeys(others[kind].owner for others in circuit.parts.values() if kind in others)
        fix = f"Target one of: {', '.join(list(able)[:20])}." if able else "No unit of this plant has one; remove it."
        if circuit.model_of(target):
            fix = (
                "A model declares its own faults, as faults: {clog: {parameter: NAME, acts: factor}}, and ages by "
                "parameter_drift. The task `repair` removes both."
            )
        reason = f"{needed_for} needs a {_PARTS.get(kind, kind)}, and {target} has none"
        raise Invalid("not_applicable", reason, fix, *place)
    return parts[kind]
