"""Which numbers in a plant's memory are uncertain, and which of its feeds are the noise that makes them so."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem, RunError
from homeostat_sim._program.initial import InitialValues
from homeostat_sim._program.operations import CONDITIONS
from homeostat_sim._program.trace import Continuous, Feed, Ring, State, Trace, Unknown, wire
from homeostat_sim._program.values import Value

Ints = NDArray[np.int64]
Node = Hashable  # a Value, a Ring, a Feed, or a knob's address
_MOST_STATES = 600


@dataclass(frozen=True)
class Structure:
    """`slots` and `cells` are the uncertain places among the slots and in the heap, each with its limits.

    Of the feeds that are `noise`, `lasting` ones drive those places, and `passing` ones reach the signals alone.
    """

    slots: Ints
    cells: Ints
    low: Floats
    high: Floats
    noise: list[int]
    lasting: list[int]
    passing: list[int]


def find_structure(machine: Machine, signals: Sequence[str], doubted: Collection[str]) -> Structure:
    """A state is uncertain if noise or one of the `doubted` knobs moves it smoothly, and it moves one of `signals`.

    Counters, timers and flags are reached only through comparisons, so they are left to follow the mean.
    """
    trace, lowered, layout = machine.trace, machine.lowered, machine.layout
    effects: dict[Node, list[Node]] = defaultdict(list)
    everything = _reached([*map(wire, layout.signals), *lowered.states], lambda node: _causes(trace, node))
    for node in everything:
        for cause in _causes(trace, node):
            effects[cause].append(node)
    noise = [feed for feed in layout.feeds if feed.kind == "normal" and feed in everything]
    seeds = [*noise, *doubted, *(state for state in trace.continuous if state.signal in doubted)]
    matter = _reached(map(wire, signals), lambda node: _causes(trace, node))
    uncertain = _reached(seeds, effects.__getitem__) & matter

    states = [state for state in lowered.states if state in uncertain]
    rings = [ring for ring in lowered.rings if ring in uncertain]
    initial = InitialValues(trace)
    limits = {
        lowered.states[state]: tuple(map(initial, state.limits)) if isinstance(state, Continuous) else (-np.inf, np.inf)
        for state in states
    }
    for address in doubted:
        limits.setdefault(layout.knobs[address].first, (trace.knobs[address].low, trace.knobs[address].high))
    ends = np.cumsum([0, *(length for length, _ in layout.rings)])
    cells = [cell for ring in rings for cell in range(ends[lowered.rings[ring]], ends[lowered.rings[ring] + 1])]
    if len(limits) + len(cells) > _MOST_STATES:
        reason = (
            f"the filter would have {len(limits):,} states and {len(cells):,} more for the steps of dead times, "
            f"past the limit of {_MOST_STATES}"
        )
        raise RunError(Problem("limit", "dt", None, reason, "Use a longer `dt`, or a smaller model."))
    low, high = np.reshape([*limits.values(), *[(-np.inf, np.inf)] * len(cells)], (-1, 2)).T
    drivers = _reached([*states, *rings], lambda node: _causes(trace, node))
    index = {feed: i for i, feed in enumerate(layout.feeds)}
    return Structure(
        slots=np.array([*limits], np.int64),
        cells=np.array(cells, np.int64),
        low=low,
        high=high,
        noise=[index[feed] for feed in noise],
        lasting=[index[feed] for feed in noise if feed in drivers],
        passing=[index[feed] for feed in noise if feed in matter and feed not in drivers],
    )


def has_noise_of_its_own(machine: Machine, signal: str) -> bool:
    """Whether white noise reaches it without passing through a state, as in a noisy instrument's reading."""
    direct = _reached([wire(signal)], lambda node: () if isinstance(node, State) else _causes(machine.trace, node))
    return any(isinstance(node, Feed) and node.kind == "normal" and not node.wanders for node in direct)


def _causes(trace: Trace, node: Node) -> Iterable[Node]:
    """What a node has a slope against, now or a step later."""
    if isinstance(node, Ring):
        return (node.value,)
    if isinstance(node, Continuous):
        return (node.rate,)
    if isinstance(node, State):
        return (node.next,)
    if isinstance(node, Unknown):
        return (node.residual,)
    if not isinstance(node, Value) or node.op in CONDITIONS or node.op in {"floor", "result"}:
        return ()
    if node.op in {"knob", "feed", "read"}:
        return (node.info,)
    if node.op == "wire":
        return (trace.signals[node.info],)
    return node.args[1:] if node.op == "where" else node.args


def _reached(roots: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    waiting = list(roots)
    found = set(waiting)
    while waiting:
        for node in neighbours(waiting.pop()):
            if node not in found:
                found.add(node)
                waiting.append(node)
    return found
