"""A plant's graph as linear equations between its inputs, states, implicit signals and dead times."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from homeostat_sim._engine.point import Point
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Problem, RunError
from homeostat_sim._program.derivatives import SLOPES
from homeostat_sim._program.graphs import bits_of, members, reached, transposed
from homeostat_sim._program.trace import Continuous, State, Unknown
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk

Terms = dict[Value, float]  # the slope with respect to each variable; zeros are left out


class Slopes(Walk[Terms]):
    """`inputs` are knobs and wires. A wire among them is cut off from what drives it."""

    def __init__(self, point: Point, inputs: Iterable[Value], continuous: bool) -> None:
        super().__init__()
        self.point, self.trace, self.continuous = point, point.trace, continuous
        self.inputs = {(value.op, value.info): value for value in inputs}
        self.forms = self.trace.linear_forms | (self.trace.continuous_forms if continuous else {})

    def can_fall_back(self, value: Value) -> bool:
        return False

    def delay(self, value: Value) -> float:
        """In seconds. On average a held sample is half its period old, less the half step that any value is held."""
        seconds, dt = self.point(value.args[1]), self.point.machine.clock.dt
        if value.op == "late":
            return seconds
        return (seconds - dt * (not self.continuous)) / 2 if seconds > dt else 0.0

    def equation(self, variable: Value) -> Value:
        """A state's rate, what is zero for an unknown, or what enters a dead time."""
        if isinstance(variable, Continuous):
            return variable.rate
        if isinstance(variable, State):
            return self.forms.get(variable, (variable.next - variable) / variable.dt)
        return variable.residual if isinstance(variable, Unknown) else variable.args[0]

    def visit(self, value: Value) -> Visit[Terms]:
        if isinstance(value, State | Unknown):
            return {value: 1.0}
        if value in self.forms:
            return (yield self.forms[value])
        match value.op:
            case "knob" | "wire" if (value.op, value.info) in self.inputs:
                return {self.inputs[value.op, value.info]: 1.0}
            case "wire":
                return (yield self.trace.signals[value.info])
            case "late" | "hold":
                return {value: 1.0} if self.delay(value) > 0 else (yield value.args[0])
            case "prefer" | "caused" | "sampled":
                return (yield value.args[value in self.point.fallen_back])
            case "where":
                return (yield value.args[1 if self.point(value.args[0]) != 0 else 2])
        terms: Terms = {}
        for arg, slope in zip(value.args, SLOPES.get(value.op, ()), strict=False):
            if inner := (yield arg):
                with np.errstate(all="ignore"):
                    factor = float(slope(np, *(np.float64(self.point(each)) for each in (value, *value.args))))
                for variable, weight in inner.items() if factor else ():
                    terms[variable] = terms.get(variable, 0.0) + factor * weight
        return {variable: weight for variable, weight in terms.items() if weight}


@dataclass(frozen=True)
class LinearEquations:
    """`weights` has a row for each variable's equation and then each output, over the variables and then the inputs."""

    variables: list[Value]
    weights: Floats

    def places(self, kind: type) -> list[int]:
        return [i for i, variable in enumerate(self.variables) if isinstance(variable, kind)]

    @property
    def delays(self) -> list[int]:
        return [i for i, variable in enumerate(self.variables) if variable.op in {"late", "hold"}]


def linear_equations(slopes: Slopes, outputs: Mapping[str, Value], keep: Sequence[Value] = ()) -> LinearEquations:
    """Of the variables that lie on a path from an input or one of `keep`, to an output or one of `keep`."""
    inputs, read = list(slopes.inputs.values()), [slopes(value) for value in outputs.values()]
    rows: dict[Value, Terms] = {value: {} for value in inputs}
    waiting = [*keep, *(variable for terms in read for variable in terms)]
    for variable in waiting:  # it grows
        if variable not in rows:
            rows[variable] = slopes(slopes.equation(variable))
            waiting += rows[variable]
    found = list(rows)
    index = {variable: i for i, variable in enumerate(found)}
    effects = transposed([bits_of(map(index.__getitem__, terms)) for terms in rows.values()])
    variables = [found[i] for i in members(reached(effects, (1 << len(inputs) + len(keep)) - 1)) if i >= len(inputs)]
    column = {variable: i for i, variable in enumerate([*variables, *inputs])}
    weights = np.zeros((len(variables) + len(read), len(column)))
    for row, terms in zip(weights, [*map(rows.__getitem__, variables), *read], strict=True):
        for variable in terms.keys() & column.keys():
            row[column[variable]] = terms[variable]
    if not np.isfinite(weights).all():
        i, j = np.argwhere(~np.isfinite(weights))[0]
        effect, cause = [*map(name_of, variables), *outputs][i], name_of(list(column)[j])
        reason = f"at this point, {effect} has no finite slope with respect to {cause}"
        fix = "Choose another point. A square root at zero is the usual cause, as in an empty tank."
        raise RunError(Problem("not_finite", "", None, reason, fix))
    return LinearEquations(variables, weights)


def name_of(variable: Value) -> str:
    if isinstance(variable, Continuous):
        return variable.signal
    return variable.name if isinstance(variable, State | Unknown) else str(variable.info)


def eliminated(weights: Floats, algebraic: Sequence[int]) -> Floats:
    """Without the rows that are equal to zero, and the columns of the variables that those determine."""
    rows, columns = ([i for i in range(size) if i not in set(algebraic)] for size in weights.shape)
    try:
        solved = np.linalg.solve(weights[np.ix_(algebraic, algebraic)], weights[np.ix_(algebraic, columns)])
    except np.linalg.LinAlgError:
        reason = "at this point, the signals under `solves` do not follow smoothly from the rest"
        raise RunError(Problem("singular", "", None, reason, "Choose another point.")) from None
    result: Floats = weights[np.ix_(rows, columns)] - weights[np.ix_(rows, algebraic)] @ solved
    return result
