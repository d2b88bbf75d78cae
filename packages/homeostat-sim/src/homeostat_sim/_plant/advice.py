"""Warnings about a plant that is valid but probably not what was meant."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from homeostat_sim._blocks.control import Pid
from homeostat_sim._engine.machine import Action
from homeostat_sim._library.controller import Controller
from homeostat_sim._library.loop import LoopTemplate
from homeostat_sim._library.tuning import crossover
from homeostat_sim._plant.circuit import Circuit, Node
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.clock import COARSE_CONTROL, step_for_crossover
from homeostat_sim._scenario.scalars import MODES, format_duration


def advise(circuit: Circuit, knobs: Mapping[str, Knob], actions: Sequence[Action]) -> None:
    warn = circuit.findings.warn
    by_address: dict[str, list[Action]] = defaultdict(list)
    for action in actions:
        by_address[action.address].append(action)
    for node in circuit.nodes.values():
        if isinstance(node.block, LoopTemplate):
            _idle_keys(circuit, node, node.block)
            _modes(circuit, node, knobs, by_address)
            _setpoints(circuit, node, node.block, knobs, by_address[f"{node.name}.sp"])
            mode = knobs.get(f"{node.name}.mode")
            if mode is None or {mode.value, *(action.value for action in by_address[mode.address])} != {MODES["MAN"]}:
                _step_size(circuit, node, node.block)
        elif isinstance(node.block, Pid):
            _modes(circuit, node, knobs, by_address)
    _replacing_what_is_out(circuit, knobs, actions)
    _unused_by_equations(circuit, actions)
    for name in [source.id for source in circuit.sources if source.id not in circuit.used]:
        fix = "Target a unit's port, wire it in with `from`, or add `measured`."
        warn(circuit.nodes[name].place[:2], "no_effect", f"nothing reads the new signal `{name}`", fix)
    for name in [name for name in circuit.wired_at if name not in circuit.used]:
        if name.rpartition(".")[2] in circuit.port_keys or "." in name:  # a plain name may be there to be recorded
            fix = "Target a port of one of the units, as UNIT.port."
            warn(circuit.wired_at[name], "no_effect", f"`{name}` is no port, and nothing reads it", fix)
    for operator in circuit.operators:
        for port, fed_by in operator.inputs.items():
            signal = f"{operator.id}.{port}"
            if fed_by == signal and signal not in circuit.used and not circuit.ports[signal].optional:
                reason = f"nothing feeds port `{port}`, so it stays at {circuit.ports[signal].default:g}"
                warn(circuit.places[operator.id], "unwired", reason, f"Add `inputs: {{{port}: SIGNAL}}`.")


def own_loops(circuit: Circuit) -> dict[str, str]:
    """The controllers whose plant the user has built, each with its output."""
    loops = {name: name for name, node in circuit.nodes.items() if isinstance(node.block, Pid)}
    return loops | {
        n: loop.output for n, loop in circuit.loops.items() if isinstance(circuit.nodes[n].block, Controller)
    }


def _unused_by_equations(circuit: Circuit, actions: Sequence[Action]) -> None:
    used: dict[str, set[str]] = {}
    for action in actions:
        unit, _, name = action.address.rpartition(".")
        if not (model := circuit.model_of(unit)) or not action.event or action.event.detail == "transition":
            continue
        if name in model.states or name in used.setdefault(unit, used.get(unit) or model.used()):
            continue
        if any(name in first.names for first in model.initial.values()):
            reason = f"{action.address} only gives a state its first value, which is fixed before any event"
            circuit.findings.warn(
                action.place, "no_effect", reason, f"Set it on the unit: {{id: {unit}, {name}: ...}}."
            )
        elif name in model.parameters:  # a port is a signal too, which something else may read
            reason = f"no equation of {unit} uses `{name}`"
            circuit.findings.warn(action.place, "no_effect", reason, "Use it in a rate or a signal, or remove this.")


def _replacing_what_is_out(circuit: Circuit, knobs: Mapping[str, Knob], actions: Sequence[Action]) -> None:
    installed = {tag: knobs[f"{tag}.installed"].value for tag in circuit.instruments if f"{tag}.installed" in knobs}
    for _, together in groupby(actions, lambda action: action.step):
        replaced = []
        for action in together:
            tag, _, key = action.address.rpartition(".")
            if key == "installed" and tag in installed and action.op in {"set", "borrow", "restore"}:
                installed[tag] = action.value if action.op == "set" else 1
            elif action.event and action.event.detail == "replace_sensor":
                replaced.append((action.event.target, action.place))
        for tag, place in replaced:
            if not installed.get(tag, 1):
                reason = f"{tag} is out then, and replace_sensor does not put it back"
                circuit.findings.warn(place, "no_effect", reason, "Use the task install_sensor.")


def _idle_keys(circuit: Circuit, node: Node, loop: LoopTemplate) -> None:
    idle = dict.fromkeys(("Kc", "Ti"), "simc tuning works it out") if loop.tuning == "simc" else {}
    idle |= {"detune": "it belongs to `tuning: simc`"} if loop.tuning == "manual" else {}
    idle |= dict.fromkeys(("fs", "fd"), "the outer loop of a cascade has no valve") if loop.cascade else {}
    for key in sorted(idle.keys() & loop.model_fields_set):
        circuit.findings.warn((*node.place, key), "no_effect", f"`{key}` is not used: {idle[key]}", "Remove it.")


def _modes(circuit: Circuit, node: Node, knobs: Mapping[str, Knob], actions: Mapping[str, list[Action]]) -> None:
    name, warn = node.name, circuit.findings.warn
    if f"{name}.mode" not in knobs:
        return
    modes = {action.value: action.place or node.place for action in actions[f"{name}.mode"] if action.op != "restore"}
    modes[knobs[f"{name}.mode"].value] = (*node.place, "mode")
    remote = bool(actions[f"{name}.rsp"]) or _is_fed(knobs.get(f"{name}.rsp"))
    if MODES["CAS"] in modes and not remote:
        reason = f"{name} is put in CAS, but nothing is wired to {name}.rsp, so it keeps its own setpoint"
        warn(modes[MODES["CAS"]], "no_effect", reason, f"Wire a signal to {name}.rsp, or use AUTO.")
    if remote and MODES["CAS"] not in modes:
        fix = f"Give {name} `mode: CAS`{'' if node.is_unit else ' under `inputs`'}."
        warn(node.place, "no_effect", f"{name}.rsp is followed only in CAS", fix)
    if remote and set(modes) == {MODES["CAS"]}:
        for action in actions[f"{name}.sp"]:
            fix = f"Change what drives {name}.rsp, or set {name}.mode to AUTO first."
            warn(action.place, "no_effect", f"{name} is always in CAS, where it ignores its own setpoint", fix)
    by_hand = [action.place for action in actions[f"{name}.man_out"]]
    by_hand += [node.place] * _is_fed(knobs.get(f"{name}.man_out"))
    if by_hand and MODES["MAN"] not in modes:
        warn(by_hand[0], "no_effect", f"{name}.man_out is used only in MAN", f"Set {name}.mode to MAN as well.")


def _is_fed(knob: Knob | None) -> bool:
    """Whether a port has a value. One that a signal drives has no knob."""
    return knob is None or not math.isnan(knob.value)


def _setpoints(
    circuit: Circuit, node: Node, loop: LoopTemplate, knobs: Mapping[str, Knob], actions: Sequence[Action]
) -> None:
    low, high = loop.span
    value = knobs[f"{node.name}.sp"].value
    targets = [] if loop.mode == MODES["CAS"] else [((*node.place, "sp"), value)]
    for action in actions:
        if action.op == "set" or (action.lanes is None and action.event and action.event.detail != "interlock"):
            value = {"shift": value + action.value, "scale": value * action.value}.get(action.op, action.value)
            targets.append((action.place, value))
    for place, value in targets:
        if not low <= value <= high:
            reason = f"the setpoint {value:g} of {node.name} is outside its span [{low:g}, {high:g}]"
            circuit.findings.warn(place, "outside_span", reason, "Move the setpoint, or widen the unit's `span`.")


def _step_size(circuit: Circuit, node: Node, loop: LoopTemplate) -> None:
    clock, response = circuit.clock, loop.response()
    speed, margin = crossover(response, *loop.gains()) if response else (0.0, 0.0)
    if margin <= 0 and not loop.Td:  # it oscillates at any step
        return
    for key, steps in {"dt": 1, "period": node.stride, "scan": clock.step(loop.scan)}.items():
        step = clock.seconds(steps)
        if speed * step <= COARSE_CONTROL or (steps == 1 and key != "dt"):
            continue
        better = step_for_crossover(speed, step, None if key == "dt" else clock.dt)
        reason = f"a step of {format_duration(step)} is too coarse for {node.name}, which may oscillate because of it"
        place = ("dt",) if key == "dt" else (*node.place, key)
        circuit.findings.warn(place, "step_too_coarse", reason, f"Use {key}: {format_duration(better)}.")
