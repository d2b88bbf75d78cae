"""What a predictive controller's arguments say, checked against its plant."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.point import Point
from homeostat_sim._engine.stack import start_of
from homeostat_sim._estimation.estimate import (
    Deviations,
    doubts_of,
    load_for_filter,
    read_deviations,
    rounding_variance,
    watched_signals,
)
from homeostat_sim._estimation.horizon import Horizon
from homeostat_sim._estimation.kalman import Doubts, Filter
from homeostat_sim._estimation.planner import Planner
from homeostat_sim._estimation.stage_cost import StageCost
from homeostat_sim._estimation.structure import find_structure
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._plant.targets import read_value
from homeostat_sim._problems import Invalid, quote, suggest, wrong_argument
from homeostat_sim._program.trace import Knob, wire
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._studies.episodes import steps_in

Limits = Mapping[str, tuple[float | str, float | str]]
_USUAL_UNKNOWNS, _FEWEST_MOVES = 64, 12  # by default, a long horizon has fewer moves than steps
_MOST_UNKNOWNS, _MOST_STAGES = 2_000, 10_000


@dataclass(frozen=True)
class Setup:
    """Of the `known` names, those that are addresses of the plant come first. The others are for the cost alone."""

    planner: Planner
    inputs: list[str]
    known: list[str]
    readings: list[str]
    watched: list[str]
    high: Floats
    first_inputs: Floats
    first_known: Floats


def set_up(
    scenario: "Scenario | Plant",
    inputs: Limits,
    cost: str,
    horizon: float | str,
    every: float | str | None,
    readings: Sequence[str],
    known: Sequence[str],
    move_cost: Deviations,
    noise: Deviations,
    initial: Deviations,
    drift: Deviations,
    moves: int | None,
) -> Setup:
    """Raises ScenarioError, or RunError if the plant cannot start."""
    if not isinstance(inputs, Mapping) or not inputs:
        raise wrong_argument("inputs", "a mapping from at least one address to its (low, high)", inputs)
    for what, names in (("readings", readings), ("known", known)):
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise wrong_argument(what, "a list of names", names)
    if not isinstance(cost, str):
        raise wrong_argument("cost", "a formula", cost)
    findings, plain, readings = Findings(Document.read({})), reload(scenario), list(dict.fromkeys(readings))
    # A bare word that the plant does not have, such as `price`, is for the cost alone.
    outside = [name for name in known if "." not in name and name not in plain.signals]
    settings = [*inputs, *(name for name in known if name not in outside)]
    plant, doubts = load_for_filter(plain, initial, drift, findings, settings)
    machine = _without_events_on(machine_of(plant), settings)

    limits, stage_cost = [], None
    for name, span in inputs.items():
        with findings.at((f"inputs[{name}]",)):
            limits.append(read_range(machine.trace.knobs[machine.inputs[name]], span))
    with findings.at(("cost",)):
        stage_cost = StageCost(cost, dict.fromkeys([*plant.signals, *settings, *outside]))
        if not stage_cost.names:
            raise Invalid("no_effect", "the cost names no signal", "Write one such as (TT-1 - 80) ** 2.")
    for name in (name for name in outside if stage_cost and name not in stage_cost.names):
        reason = f"{quote(name)} is neither in the plant nor in the cost"
        findings.error(("known",), "unknown_target", reason, suggest(name, plant.signals))
    for name in (name for name in known if name in inputs):
        findings.error(("known",), "duplicate_key", f"{name} is also one of the inputs", "Keep one.")
    for name in (name for name in readings if name not in plant.signals):
        findings.error(
            ("readings",), "unknown_signal", f"there is no signal {quote(name)}", suggest(name, plant.signals)
        )
    weights = read_deviations("move_cost", move_cost, findings, among=list(inputs))
    added = read_deviations("noise", noise, findings, among=readings)
    findings.raise_errors()
    assert stage_cost is not None
    stride, stages, moves = _sizes(machine, every, horizon, moves, len(inputs))

    start, watched = start_of(machine), watched_signals(plant, None, findings)
    signals = [name for name in stage_cost.names if name not in (*settings, *outside)]
    matter = [*readings, *signals, *(name for name in watched if name in plant.signals)]
    doubts = _with_feedback(machine, start, readings, doubts, stride, findings)
    variances = np.array([[added.get(name, 0) ** 2 + rounding_variance(plant, name) for name in readings]])
    structure = find_structure(machine, matter, doubts_of(doubts))
    kalman = Filter([machine], [start], structure, readings, variances, doubts, watched)
    if kalman.step:  # a burn-in
        kalman.advance(0)

    layout, (low, high) = machine.layout, np.array(limits).T
    slots = [layout.knobs[machine.inputs[name]].first for name in settings]
    ahead = Horizon(
        kalman, start, slots, [layout.signals[name] for name in signals], stride, stages, 1 + moves * len(low)
    )
    sources = np.array([[*signals, *settings, *outside].index(name) for name in stage_cost.names])
    planner = Planner(ahead, stage_cost, sources, low, high, np.array([weights.get(n, 0.0) for n in inputs]), moves)
    first = np.array(
        [*(_in_force(machine, start, machine.inputs[name]) for name in settings), *[np.nan] * len(outside)]
    )
    first_inputs = np.where(np.isnan(first[: len(low)]), (low + high) / 2, first[: len(low)])
    return Setup(
        planner,
        list(inputs),
        [*settings[len(low) :], *outside],
        readings,
        watched,
        high,
        first_inputs,
        first[len(low) :],
    )


def read_range(knob: Knob, span: Any) -> tuple[float, float]:
    """Raises Invalid."""
    if knob.kind in {"mode", "switch"}:
        raise Invalid("not_settable", f"{knob.address} is a {knob.kind}, not a quantity", "Set it in the scenario.")
    if isinstance(span, str) or np.shape(span) != (2,):
        raise Invalid("wrong_type", f"{quote(span)} is not a range", "Give the lowest and the highest value.")
    low, high = (read_value(knob, end.item() if isinstance(end, np.generic) else end) for end in span)
    if low >= high:
        raise Invalid("out_of_range", f"{low:g} is not below {high:g}", "Give the lowest value first.")
    return low, high


def _sizes(machine: Machine, every: Any, horizon: Any, moves: int | None, inputs: int) -> tuple[int, int, int]:
    """The steps of the plant in a stage, and the stages and the moves in the horizon."""
    stride = machine.clock.every if every is None else steps_in(every, machine.clock, "every")
    stages = steps_in(horizon, machine.clock, "horizon") // stride if stride else 0
    if not 1 <= stages <= _MOST_STAGES:
        raise ValueError(f"horizon: it must be from 1 to {_MOST_STAGES:,} times `every`, and `every` at least dt")
    if moves is None:
        moves = min(stages, max(_USUAL_UNKNOWNS // inputs, _FEWEST_MOVES))
    most = min(stages, _MOST_UNKNOWNS // inputs)
    if not isinstance(moves, int) or not 1 <= moves <= most:
        raise ValueError(f"moves must be a whole number from 1 to {most:,}, not {quote(moves)}")
    return stride, stages, moves


def _without_events_on(machine: Machine, names: Sequence[str]) -> Machine:
    """What the caller sets, the scenario's step tests do not."""
    addresses = {machine.inputs[name] for name in names}
    actions = [action for action in machine.actions if action.address not in addresses]
    return machine.with_fields(actions=actions)


def _in_force(machine: Machine, start: Memory, address: str) -> float:
    value, stand_in = machine.first_value(address), machine.trace.knobs[address].while_unset
    if math.isnan(value) and stand_in:  # as a manual output that is unset stays where the controller left it
        is_knob = stand_in in machine.trace.knobs
        return machine.first_value(stand_in) if is_knob else Point(machine, start, 0)(wire(stand_in))
    return value


def _with_feedback(
    machine: Machine, start: Memory, readings: Sequence[str], doubts: Doubts, stride: int, findings: Findings
) -> Doubts:
    """A model that is sure of itself would ignore its readings. States that are read are then taken as read."""
    structure = find_structure(machine, readings, list(doubts.drift))
    if not readings or doubts.drift or len(structure.slots) or len(structure.cells):
        return doubts
    states = [state.signal for state in machine.trace.continuous if state.signal in readings]
    if not states:
        reason = "nothing random moves the model, so its readings would never correct it"
        fix = "Drive a disturbance with an `ou` source, or let a state or a parameter wander with `drift`."
        findings.error(("readings",), "no_effect", reason, fix)
        findings.raise_errors()
    sizes = {name: 0.01 * abs(float(start.slots[machine.layout.knobs[name].first, 0])) or 0.01 for name in states}
    moves_in_an_hour = 3600 / machine.clock.seconds(stride)
    return Doubts(sizes | dict(doubts.initial), {name: size * moves_in_an_hour**0.5 for name, size in sizes.items()})
