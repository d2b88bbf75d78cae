"""The first value of each state, which may depend on the block's inputs at t = 0."""

import math
from collections.abc import Mapping, Sequence

from homeostat_sim._program.evaluator import workspace_after
from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.routine import Call, Vector
from homeostat_sim._program.trace import Continuous, State, Trace
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk


class InitialValues(Walk[float]):
    """Evaluates the graph before the first step, without noise. States that depend on themselves start at 0.

    `values` take the place of some knobs' own.
    """

    def __init__(self, trace: Trace, values: Mapping[str, float] | None = None) -> None:
        super().__init__()
        self.trace, self.values = trace, values or {}
        self.workspaces: dict[Value, Vector] = {}
        self.earlier: dict[Value, Sequence[float]] = {}  # what some calls have in their workspaces beforehand

    def knob(self, address: str) -> float:
        return self.values[address] if address in self.values else self.trace.knobs[address].value

    def is_within_limits(self, state: Continuous) -> bool:
        low, high = map(self, state.limits)
        return not (self(state) < low or self(state) > high)

    def can_fall_back(self, value: Value) -> bool:
        return value.op in {"state", "read", "prefer"}

    def visit(self, value: Value) -> Visit[float]:
        circular = value in self.fallen_back
        if isinstance(value, Continuous) and not math.isnan(first := self.knob(value.signal)):
            return first
        if isinstance(value, State):
            return 0.0 if circular else (yield value.initial)
        match value.op:
            case "const" | "given":
                return float(value.info)
            case "knob":
                return self.knob(value.info)
            case "step" | "feed" | "stopped":
                return 0.0
            case "settling":
                return 1.0
            case "wire":
                return (yield self.trace.signals[value.info])
            case "read":
                return 0.0 if circular else (yield value.info.fill)
            case "prefer" | "caused" | "sampled":
                return (yield value.args[circular])
            case "unknown":
                return (yield self.trace.replacements[value])
            case "output":
                yield value.args[0]
                return float(self.workspaces[value.args[0]][value.info])
            case "result":
                loop, index = value.args[1].info
                return (yield loop.starts[index])
            case "where":
                return (yield value.args[1 if (yield value.args[0]) != 0 else 2])
        args = []
        for arg in value.args:
            args.append((yield arg))
        if isinstance(value, Call):
            self.workspaces[value] = workspace_after(value, args, self.earlier.get(value))
            return 0.0
        return OPERATIONS[value.op](*args)
