"""Which states of a traced plant feed back to themselves, and through what."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from homeostat_sim._program.trace import Continuous, State, Trace, Unknown
from homeostat_sim._program.values import Value


def hold_totals(trace: Trace) -> None:
    """A state that only adds up its input has no steady value, so it keeps its first one while the plant settles."""
    for state, rate in (trace.integrators | {state: state.rate for state in trace.continuous}).items():
        if not any(value is state for value in _upstream(trace, [rate])):
            trace.knobs[state.hold] = replace(trace.knobs[state.hold], value=1.0)
            if isinstance(state, Continuous):
                trace.totals[state] = {value for value in _upstream(trace, [rate]) if isinstance(value, Continuous)}


def sampled_feedback(trace: Trace, controls: Collection[str]) -> Iterator[tuple[list[Continuous], Value]]:
    """Each lag or dead time that lies in a circle with a model, and the states of models that it reads.

    Paths through the signals in `controls` do not count, since a real control system samples as well.
    """

    def is_control(value: Value) -> bool:
        return value.op == "wire" and value.info in controls

    for block in _upstream(trace, trace.continuous, is_control):
        is_lag = isinstance(block, State) and (block in trace.continuous_forms or block in trace.integrators)
        if is_lag or block.op == "read":
            inputs = _upstream(trace, [block], lambda value: is_control(value) or isinstance(value, Continuous))
            read = [value for value in inputs if isinstance(value, Continuous)]
            if any(value is block for value in _upstream(trace, read, is_control)):
                yield read, block


def _upstream(trace: Trace, start: Iterable[Value], ends: Callable[[Value], bool] = lambda _: False) -> Iterator[Value]:
    """These values and all that acts on them, nearest first."""
    queue = list(start)
    seen = set(queue)
    for value in queue:
        yield value
        new = [] if ends(value) else [cause for cause in dict.fromkeys(_causes(trace, value)) if cause not in seen]
        seen.update(new)
        queue += new


def _causes(trace: Trace, value: Value) -> Iterable[Value]:
    if isinstance(value, State):
        return (value.rate if isinstance(value, Continuous) else value.next,)
    if isinstance(value, Unknown):
        return value.residual, value.low, value.high
    if value.op == "wire":
        return (trace.signals[value.info],)
    return (value.info.value, *value.args) if value.op == "read" else value.args
