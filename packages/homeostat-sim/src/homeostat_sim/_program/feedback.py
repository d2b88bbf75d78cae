"""Which states of a traced plant feed back to themselves, and through what."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, filterfalse

from homeostat_sim._program.elements import Element
from homeostat_sim._program.trace import Continuous, State, Trace, Unknown
from homeostat_sim._program.values import Value


def hold_totals(trace: Trace) -> None:
    """A state that only adds up its input has no steady value, so it keeps its first one while the plant settles."""
    causes = partial(_causes, trace)
    for state, rate in (trace.integrators | {state: state.rate for state in trace.continuous}).items():
        if not any(value is state for value in upstream([rate], causes)):
            trace.knobs[state.hold] = replace(trace.knobs[state.hold], value=1.0)
            if isinstance(state, Continuous):
                trace.totals[state] = {value for value in upstream([rate], causes) if isinstance(value, Continuous)}


def sampled_feedback(trace: Trace, controls: Collection[str]) -> Iterator[tuple[list[Continuous], Value]]:
    """Each lag or dead time that lies in a circle with a model, and the states of models that it reads.

    Paths through the signals in `controls` do not count, since a real control system samples as well.
    """

    # Cached, since a controller with many dead times has the same graph walked for each.
    @cache
    def causes(value: Value) -> Iterable[Value]:
        return () if value.op == "wire" and value.info in controls else _causes(trace, value)

    @cache
    def causes_up_to_models(value: Value) -> Iterable[Value]:
        return () if isinstance(value, Continuous) else causes(value)

    @cache
    def behind(states: frozenset[Continuous]) -> set[Value]:
        return set(upstream(states, causes))

    for block in upstream(trace.continuous, causes):
        is_lag = isinstance(block, State) and (block in trace.continuous_forms or block in trace.integrators)
        if is_lag or block.op == "read":
            read = [value for value in upstream([block], causes_up_to_models) if isinstance(value, Continuous)]
            if block in behind(frozenset(read)):
                yield read, block


def acting_on(trace: Trace, values: Iterable[Value]) -> Iterator[Value]:
    """These values and all that acts on them, at once or later."""
    return upstream(values, partial(_causes, trace))


def upstream(start: Iterable[Value], causes: Callable[[Value], Iterable[Value]]) -> Iterator[Value]:
    """These values and all that acts on them, nearest first."""
    nearest = list(start)
    seen = set(nearest)
    while nearest:
        yield from nearest
        nearest = list(filterfalse(seen.__contains__, dict.fromkeys(chain.from_iterable(map(causes, nearest)))))
        seen.update(nearest)


def _causes(trace: Trace, value: Value) -> Iterable[Value]:
    if isinstance(value, Element):
        return value.leaves
    if isinstance(value, State):
        return (value.rate if isinstance(value, Continuous) else value.next,)
    if isinstance(value, Unknown):
        return value.residual, value.low, value.high
    if value.op == "wire":
        return (trace.signals[value.info],)
    return (value.info.value, *value.args) if value.op == "read" else value.args
