"""Gathers a plant's equations into systems, whichever units they were written in, and gives each its routine."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from homeostat_sim import _limits
from homeostat_sim._problems import Invalid
from homeostat_sim._program.derivatives import Derivative
from homeostat_sim._program.graphs import connected, cycles, members
from homeostat_sim._program.trace import SETTLING, Continuous, CoupledSystem, Jump, Trace, Unknown
from homeostat_sim._program.values import Value, caused_by, clip, equal, where
from homeostat_sim._solver.conditions import UNLOCKED, JumpExtraction, SwitchExtraction
from homeostat_sim._solver.control import advance
from homeostat_sim._solver.extraction import Dependence, Equations, Extraction, Field, field
from homeostat_sim._solver.pattern import sparse_layout
from homeostat_sim._solver.roots import Roots, find_root, find_roots
from homeostat_sim._solver.system import System


def couple(trace: Trace) -> None:
    """Say how each unknown is found, and how each continuous state moves. Raises AlgebraicLoop.

    Also raises Invalid, with the signal at fault as its place.
    """
    dependence = Dependence(trace, trace.unknowns)
    for group in cycles([dependence(unknown.residual) for unknown in trace.unknowns]):
        _solve_together(dependence, group, [trace.unknowns[i] for i in members(group)])

    states = trace.continuous
    dependence = Dependence(trace, states)
    first_of_unit: dict[str, int] = {}
    links = [dependence(state.rate) | 1 << first_of_unit.setdefault(state.unit, i) for i, state in enumerate(states)]
    for jump in trace.jumps:
        for state, value in jump.sets.items():
            links[first_of_unit[state.unit]] |= dependence(jump.when) | dependence(value)
    groups = connected(links)
    group_of = {i: group for group in groups for i in members(group)}
    signals: dict[int, list[Value]] = defaultdict(list)
    for name in trace.instant if states else ():
        if (bits := dependence(trace.signals[name])) and not bits & ~group_of[next(members(bits))]:
            signals[group_of[next(members(bits))]].append(trace.signals[name])
    for group in groups:
        _integrate_together(dependence, group, signals[group])


def _solve_together(dependence: Dependence, group: int, unknowns: Sequence[Unknown]) -> None:
    n, first = len(unknowns), unknowns[0].name
    if not dependence(unknowns[0].residual) & group:
        fix = "Use it in `zero`, or move it to `signals`. A path through a block with memory does not count."
        raise Invalid("no_root", f"the expression that should be zero does not depend on {first}", fix, first)
    if n > _limits.UNKNOWNS:
        reason = f"{first} is one of {n:,} signals that need each other, past the limit of {_limits.UNKNOWNS}"
        raise Invalid("limit", reason, "Make them states, with fast rates that drive each residual to zero.", first)
    points = [field("point", i) for i in range(n)]
    extract = Extraction(dependence, group, dict(zip(unknowns, points, strict=True)))
    residuals = [extract(unknown.residual) for unknown in unknowns]
    outputs = {("residual", i): residual for i, residual in enumerate(residuals)}
    for j, derivative in enumerate(map(Derivative, points)):
        slopes = {("jacobian", i * n + j): derivative(residual) for i, residual in enumerate(residuals)}
        outputs |= {entry: slope for entry, slope in slopes.items() if slope is not None}
    ranges = {(end, i): getattr(unknown, end) for end in ("low", "high") for i, unknown in enumerate(unknowns)}
    equations = Equations(Roots, outputs, n=n, square=n * n, room_for_inputs=extract.inputs)
    call = equations.call(find_root if n == 1 else find_roots, ranges, (unknown.name for unknown in unknowns))
    dependence.trace.replacements |= {unknown: call.output("x", i) for i, unknown in enumerate(unknowns)}


def _integrate_together(dependence: Dependence, group: int, signals: Sequence[Value]) -> None:
    """`signals` are those that follow from these states alone."""
    trace = dependence.trace
    bit = {i: 1 << place for place, i in enumerate(members(group))}
    uses = tuple(sum(bit[j] for j in members(dependence(trace.continuous[i].rate))) for i in bit)
    order, pattern = sparse_layout(uses)
    listed = [trace.continuous[i] for i in bit]
    states = [listed[i] for i in order]

    seen: dict[Value, Value] = {state: _as_seen(state, i) for i, state in enumerate(states)}
    extract = SwitchExtraction(dependence, group, seen, states[0].name)
    outputs: dict[Field, Value] = {}
    given: dict[Field, Value] = {("span", 0): states[0].span, ("tolerance", 0): Value("given", (), trace.tolerance)}
    for i, state in enumerate(states):
        outputs["rate", i] = _limited_rate(extract, state, i)
        given |= {
            ("x", i): state,
            ("low", i): state.limits[0],
            ("high", i): state.limits[1],
            ("pinned", i): state.pinned,
        }
    extract.finds_corners, is_polynomial = False, extract.is_polynomial
    for signal in signals:
        extract(signal)

    place = {state: i for i, state in enumerate(states)}
    jumps = [jump for jump in trace.jumps if next(iter(jump.sets)) in place]
    for_jumps = JumpExtraction(extract, seen)
    outputs |= _jump_outputs(for_jumps, jumps)
    outputs |= {("true_level", k): level for k, level in enumerate(extract.floors)}
    switches = [*extract.comparisons, *for_jumps.triggers, *extract.corners, *extract.stops]
    for j, switch in enumerate(switches):
        switch.mode.info, outputs["gap", j] = ("mode", j), switch.gap

    # These are no part of the equations, but a change in one must end a stride as well.
    watched = [SETTLING, *(end for state in states for end in state.limits if end.op != "const")]
    n, entries = len(states), len(pattern.column)
    equations = Equations(
        System,
        outputs,
        n=n,
        switches=len(switches),
        may_slide=len(extract.comparisons),
        triggers=len(for_jumps.triggers),
        corners=len(extract.corners),
        floors=len(extract.floors),
        jumps=len(jumps),
        may_pulse=int(not is_polynomial or bool(switches or jumps)),
        may_rest=int(trace.settles),
        targets=sum(len(jump.sets) for jump in jumps),
        target_start=tuple(accumulate((len(jump.sets) for jump in jumps), initial=0)),
        target_state=tuple(place[state] for jump in jumps for state in jump.sets),
        room_for_inputs=extract.inputs + for_jumps.inputs + len(watched),
        entries=entries,
        colours=len(pattern.colour_start) - 1,
        **pattern._asdict(),
    )
    for value in watched:
        equations.input_slot(value)
    equations.fields["inputs"] = len(equations.inputs)
    equations.fields["cost"] = 8 * (len(equations.program.step) + 15 * (n + len(switches)) + entries + 50)
    call = equations.call(advance, given, (state.signal for state in states))

    causes = {state: [state.rate] for state in states}
    for jump in jumps:
        for state, value in jump.sets.items():
            causes[state] += [jump.when, value]
    for i, state in enumerate(states):
        state.next = caused_by(call.output("x", i), *causes[state])
    for j, (edge, width) in enumerate(extract.layers):
        edge.next, width.next = call.output("edge", j), call.output("width", j)
    trace.interrupts.append(call.output("interrupt"))
    trace.systems.append(
        CoupledSystem(call, tuple(states), equations.calls, tuple(jumps), tuple(equations.inputs.values()))
    )


def _limited_rate(extract: SwitchExtraction, state: Continuous, i: int) -> Value:
    rate, point = extract(state.rate), field("point", i)
    low, high = map(_is_limit, state.limits)
    limited = extract.limit(field("low", i) - point, rate, -rate) if low else rate
    return extract.limit(point - field("high", i), limited, rate) if high else limited


def _jump_outputs(extract: JumpExtraction, jumps: Sequence[Jump]) -> dict[Field, Value]:
    """Nothing jumps while the plant settles."""
    outputs = {("holds", k): ~equal(extract(jump.when), 0) & ~extract(SETTLING) for k, jump in enumerate(jumps)}
    extract.locates = False  # a new value matters only at the jump itself
    values = (value for jump in jumps for value in jump.sets.values())
    return outputs | {("jump_to", k): extract(value) for k, value in enumerate(values)}


def _is_limit(end: Value) -> bool:
    return end.op != "const" or math.isfinite(end.info)


def _as_seen(state: Continuous, i: int) -> Value:
    """Where a rate has no value beyond a limit, it is evaluated again at the limit."""
    point = field("point", i)
    if not any(map(_is_limit, state.limits)):
        return point
    return where(UNLOCKED, clip(point, field("low", i), field("high", i)), point)
