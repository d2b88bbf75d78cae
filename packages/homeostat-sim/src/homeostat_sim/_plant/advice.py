"""Warnings about a plant that is valid but probably not what was meant."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from homeostat_sim._library.loop import LoopTemplate, Response
from homeostat_sim._plant.actions import Action
from homeostat_sim._plant.circuit import Circuit, Node
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.clock import whole
from homeostat_sim._scenario.scalars import MODES, format_duration

# Holding the output for a step costs dt/2 of delay. At crossover·dt = 0.7 that is 20 degrees of phase margin.
_COARSE = 0.7
_ROUND_STEPS = (3600, 1800, 600, 300, 120, 60, 30, 20, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01)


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
            _step_size(circuit, node, node.block)
    for name in [source.id for source in circuit.sources if source.id not in circuit.used]:
        fix = "Target a unit's port, wire it in with `from`, or add `measured`."
        warn(circuit.nodes[name].place[:2], "no_effect", f"nothing reads the new signal `{name}`", fix)
    for operator in circuit.operators:
        for port, fed_by in operator.inputs.items():
            signal = f"{operator.id}.{port}"
            if fed_by == signal and signal not in circuit.used and not circuit.ports[signal].optional:
                reason = f"nothing feeds port `{port}`, so it stays at {circuit.ports[signal].default:g}"
                warn(circuit.places[operator.id], "unwired", reason, f"Add `inputs: {{{port}: SIGNAL}}`.")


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
    remote = f"{name}.rsp" in circuit.drivers or bool(actions[f"{name}.rsp"]) or _is_set(knobs.get(f"{name}.rsp"))
    if MODES["CAS"] in modes and not remote:
        reason = f"{name} is put in CAS, but nothing is wired to {name}.rsp, so it keeps its own setpoint"
        warn(modes[MODES["CAS"]], "no_effect", reason, f"Wire a signal to {name}.rsp, or use AUTO.")
    if remote and MODES["CAS"] not in modes:
        warn(node.place, "no_effect", f"{name}.rsp is followed only in CAS", f"Give {name} `mode: CAS`.")
    if remote and set(modes) == {MODES["CAS"]}:
        for action in actions[f"{name}.sp"]:
            fix = f"Change what drives {name}.rsp, or set {name}.mode to AUTO first."
            warn(action.place, "no_effect", f"{name} is always in CAS, where it ignores its own setpoint", fix)
    by_hand = [action.place for action in actions[f"{name}.man_out"]]
    by_hand += [node.place] * (f"{name}.man_out" in circuit.drivers or _is_set(knobs.get(f"{name}.man_out")))
    if by_hand and MODES["MAN"] not in modes:
        warn(by_hand[0], "no_effect", f"{name}.man_out is used only in MAN", f"Set {name}.mode to MAN as well.")


def _is_set(knob: Knob | None) -> bool:
    return knob is not None and not math.isnan(knob.value)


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
    dt, response = circuit.clock.dt, loop.response()
    speed = _crossover(response, *loop.gains()) if response else 0
    if speed * dt <= _COARSE:
        return
    # A divisor of dt also divides the duration and the recording interval.
    fine = _COARSE / 2 / speed
    better = next((s for s in _ROUND_STEPS if s <= fine and whole(dt / s)), dt / 10 ** math.ceil(math.log10(dt / fine)))
    reason = f"a step of {format_duration(dt)} is too coarse for {node.name}, which may oscillate because of it"
    circuit.findings.warn(("dt",), "step_too_coarse", reason, f"Use dt: {format_duration(better)}.")


@lru_cache(maxsize=256)
def _crossover(process: Response, gain: float, integral_time: float) -> float:
    """The highest frequency, in rad/s, at which the loop's gain is still 1."""
    s = 1j * np.geomspace(1e-8, 1e5, 1000)
    with np.errstate(all="ignore"):
        controller = gain * (1 + 1 / (integral_time * s) if integral_time else 1)
        loop = controller * process.gain / (process.tau * s + 1) / (s if process.integrates else 1)
        return float(s.imag[np.abs(loop) >= 1].max(initial=0))
