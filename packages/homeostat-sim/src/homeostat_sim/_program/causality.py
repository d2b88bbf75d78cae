"""The causal graph, read off the traced equations."""

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from homeostat_sim._program.lowering import Lowering
from homeostat_sim._program.trace import State, Unknown
from homeostat_sim._program.values import Value


@dataclass(frozen=True)
class Edge:
    """`cause` acts on `effect` with no other recorded signal in between, after `lag` seconds at the least.

    Where the lag `varies`, as with plug flow, it is the one at the start of the run.
    """

    cause: str
    effect: str
    lag: float
    varies: bool


def causal_edges(lowered: Lowering, columns: Sequence[str], start: Mapping[str, float]) -> list[Edge]:
    """Paths through signals that are not among `columns` are joined up. A signal's own past is left out."""
    nodes = set(columns)
    edges = []
    for effect in columns:
        order = itertools.count()
        queue = [(0.0, False, next(order), lowered.trace.signals[effect])]
        seen: set[Value] = set()
        found = {effect}
        while queue:
            lag, varies, _, value = heapq.heappop(queue)
            if value in seen:
                continue
            seen.add(value)
            if value.op == "wire" and value.info in nodes:
                if value.info not in found:
                    found.add(value.info)
                    edges.append(Edge(value.info, effect, round(lag, 9), varies))
                continue
            for cause, delay in _causes(lowered, value):
                seconds = start[delay] if isinstance(delay, str) else delay
                heapq.heappush(queue, (lag + seconds, varies or isinstance(delay, str), next(order), cause))
    return edges


def _causes(lowered: Lowering, value: Value) -> Iterator[tuple[Value, float | str]]:
    args = value.args
    if isinstance(value, State):
        yield value.next, value.dt
    elif isinstance(value, Unknown):
        args = (value.residual,)
    elif value.op == "read":
        yield value.info.value, value.info.lag
    elif value.op == "wire":
        args = (lowered.trace.signals[value.info],)
    elif value.op == "caused":
        args = value.info
    elif value.op == "prefer":
        args = (args[value in lowered.fallen_back],)
    elif value.op == "where" and (condition := lowered.constants.get(lowered.done.get(args[0], -1))) is not None:
        args = (args[1 if condition != 0 else 2],)
    for arg in args:
        yield arg, 0.0
