"""What looks wrong in a run, whether or not a check asks about it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from homeostat_eval._symptoms.cycles import find_cycle, find_hunting
from homeostat_sim import Run, feasibility, settling, visibility
from homeostat_sim.parts import Fault, Instrument, Loop
from homeostat_sim.reading import format_duration

_NOTABLE_SHARE = 0.05
_NOTABLE_SWING = 0.002  # of the span
_HOLD = 600.0  # seconds for which a loop must stay in its band to count as settled


@dataclass(frozen=True)
class Symptom:
    """`subject` is the loop, instrument or part that shows it. It may well be what the scenario is meant to show."""

    code: str
    subject: str
    lane: int
    reason: str
    hint: str


def symptoms(run: Run, faults: list[Fault]) -> Iterator[Symptom]:
    """Of the run's own lane. Each of `faults` costs one more simulation."""
    yield from _infeasible(run)
    for loop in run.plant.loops.values():
        yield from _saturated(run, loop)
        yield from _oscillating(run, loop)
    for device in run.plant.instruments.values():
        yield from _off_scale(run, device)
    yield from _unsettled(run)
    yield from _hidden(run, faults)


def _share(run: Run, rows: NDArray[np.bool_]) -> str:
    return f"for {rows.mean() * 100:.0f} % of the run, first at {format_duration(run.seconds[rows.argmax()])}"


def _infeasible(run: Run) -> Iterator[Symptom]:
    start = run.start
    for each in feasibility(run) if run.plant.init != "none" and run.lane_index == 0 else ():
        if not each.on_setpoint and start[run.plant.loops[each.loop].mode] != 0:
            reason = f"{each.loop} starts at {each.value:.4g}, away from its setpoint of {each.setpoint:.4g}"
            reason += f", with its output at {each.output:.4g} %"
            hint = "Choose a setpoint that the valve can reach." if each.at_limit else "Check its `Ti` and its `span`."
            yield Symptom("off_setpoint", each.loop, 0, reason, hint)


def _saturated(run: Run, loop: Loop) -> Iterator[Symptom]:
    output = run[loop.output]
    limited = (run[loop.mode] != 0) & ((output <= 1e-6) | (output >= 100 - 1e-6))
    if limited.mean() >= _NOTABLE_SHARE:
        ends = " or ".join(f"{end} %" for end in (0, 100) if (np.abs(output[limited] - end) < 1).any())
        reason = f"the output of {loop.id} is at {ends} {_share(run, limited)}"
        hint = "The loop is not in control there. Check its setpoint, load, faults and tuning."
        if fault := _stuck_valve(run, loop, limited):
            reason += f", while the valve {fault.part} is stuck from {format_duration(fault.at)}"
            hint = "The cause is the valve_stuck fault: the output winds up because the valve does not follow it."
        yield Symptom("saturated", loop.id, run.lane_index, reason, hint)


def _stuck_valve(run: Run, loop: Loop, limited: NDArray[np.bool_]) -> Fault | None:
    """The fault that holds the loop's valve, or its inner loop's, in most of the rows where the output is at a limit.

    A loop that was already at its limit when the valve stuck has another cause.
    """
    innermost = loop
    while innermost.inner:
        innermost = run.plant.loops[innermost.inner]
    for fault in run.plant.faults:
        if fault.kind == "valve_stuck" and fault.part == innermost.valve and run.lane_index in fault.lanes:
            stuck = (run.seconds >= fault.at) & (run.seconds < (np.inf if fault.ends is None else fault.ends))
            if stuck[limited].mean() > 0.5 and not limited[max(int(stuck.argmax()) - 1, 0)]:
                return fault
    return None


def _oscillating(run: Run, loop: Loop) -> Iterator[Symptom]:
    plant = run.plant
    error = np.where(run[loop.mode] != 0, run[loop.true_value] - run[loop.setpoint], 0)
    if loop.valve and (cycle := find_hunting(run[loop.output], run[loop.valve])):
        how = f"{loop.valve} sticks and slips, with the output up to {cycle.amplitude:.2g} % ahead of it"
        hint = "The cause is friction: `fs`, a valve_stiction fault, or valve_wear."
    elif cycle := find_cycle(error, _NOTABLE_SWING * (loop.span[1] - loop.span[0])):
        how = f"{loop.true_value} swings by ±{float(f'{cycle.amplitude:.2g}'):g}"
        hint = "Unless a periodic input is meant to cause it, lower `Kc`, raise `Ti` or shorten `dt`."
    else:
        return
    since = format_duration(run.seconds[cycle.first])
    period = format_duration(float(f"{cycle.period * plant.every:.2g}"))
    seen = f" (as seen in rows {format_duration(plant.every)} apart)" if plant.every > plant.dt else ""
    reason = f"{loop.id} oscillates from about {since}, every {period}{seen}: {how}"
    yield Symptom("oscillating", loop.id, run.lane_index, reason, hint)


def _off_scale(run: Run, device: Instrument) -> Iterator[Symptom]:
    (low, high), value = device.span, run[device.measures]
    margin = 1e-3 * (high - low)
    outside = (value < low - margin) | (value > high + margin)
    if outside.mean() >= _NOTABLE_SHARE:
        reason = f"{device.measures} is outside the span [{low:g}, {high:g}] of {device.tag} {_share(run, outside)}"
        yield Symptom("off_scale", device.tag, run.lane_index, reason, "The reading is clipped there. Widen the span.")


def _unsettled(run: Run) -> Iterator[Symptom]:
    """Only where there was time to settle, and once for each loop."""
    plant, reported = run.plant, set()
    starts = [transition.at for transition in plant.transitions]
    ends = dict(zip(starts, [*starts[1:], plant.duration], strict=False))
    for each in settling(run, hold=_HOLD):
        move = each.transition
        had_time = ends[move.at] - move.at > 2 * (move.over + max(_HOLD, plant.every))
        if each.after is None and had_time and each.loop not in reported:
            reported.add(each.loop)
            reason = f"{each.loop} does not settle within {each.band:.3g} of {each.setpoint:.4g}"
            reason += f" after the transition to {move.to} at {format_duration(move.at)}"
            yield Symptom("unsettled", each.loop, run.lane_index, reason, "Check that it can reach that setpoint.")


def _hidden(run: Run, faults: list[Fault]) -> Iterator[Symptom]:
    shown = {id(each.fault) for each in visibility(run, faults=faults) if each.at is not None}
    for fault in faults:
        if id(fault) not in shown:
            reason = f"{fault.kind} on {fault.part} at {format_duration(fault.at)} shows on no observed signal"
            hint = "If it should be detectable, raise its `magnitude`, shorten its ramp or run for longer."
            yield Symptom("hidden_fault", fault.part, run.lane_index, reason, hint)
