"""Finds the states that only add up their input. Nothing feeds back from them, so they have no steady value."""

from collections.abc import Iterable
from dataclasses import replace

from homeostat_sim._program.trace import Continuous, State, Trace, Unknown
from homeostat_sim._program.values import Value


def hold_totals(trace: Trace) -> None:
    """Keep them at their first values while the plant settles. This must come before `couple`."""
    for state, rate in (trace.integrators | {state: state.rate for state in trace.continuous}).items():
        if (causes := _causes_unless_itself(trace, state, rate)) is not None:
            trace.knobs[state.hold] = replace(trace.knobs[state.hold], value=1.0)
            if isinstance(state, Continuous):
                trace.totals[state] = causes


def _causes_unless_itself(trace: Trace, state: State, rate: Value) -> set[Continuous] | None:
    queue, seen = [rate], {rate}
    for value in queue:
        if value is state:
            return None
        new = [cause for cause in _causes(trace, value) if cause not in seen]
        seen.update(new)
        queue += new
    return {value for value in seen if isinstance(value, Continuous)}


def _causes(trace: Trace, value: Value) -> Iterable[Value]:
    if isinstance(value, State):
        return (value.rate if isinstance(value, Continuous) else value.next,)
    if isinstance(value, Unknown):
        return value.residual, value.low, value.high
    if value.op == "wire":
        return (trace.signals[value.info],)
    return (value.info.value, *value.args) if value.op == "read" else value.args
