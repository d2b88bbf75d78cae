"""The frequency response of one loop as the simulator steps it: sampled at dt, with its dead times exact."""

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.slopes import LinearEquations, Slopes, Terms, eliminated, linear_equations
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._linear.point import OperatingPoint
from homeostat_sim._program.trace import Continuous, State, Unknown, wire
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit

Complex = NDArray[np.complex128]

GROWTH = 1e-11  # per step. The response is taken just outside the unit circle, so as to pass integrators by
_MATRIX_VALUES = 2**20


class LoopResponse:
    """The loop is cut at the signal `output`."""

    def __init__(self, point: OperatingPoint, output: str) -> None:
        slopes = Slopes(point, [wire(output)], continuous=False)
        equations = linear_equations(slopes, {output: point.trace.signals[output]})
        self.dt, self.weights = point.machine.clock.dt, _over_one_step(equations, slopes)
        self.is_state = np.array([isinstance(variable, State) for variable in equations.variables], bool)
        self.is_delay = np.isin(np.arange(len(self.is_state)), equations.delays)
        self.steps_late = np.zeros(len(self.is_state))
        self.steps_late[self.is_delay] = [slopes.delay(equations.variables[i]) / self.dt for i in equations.delays]
        for i, variable in enumerate(equations.variables):
            if isinstance(variable, State):  # one with a period of its own waits half of that more, on average
                self.steps_late[i] = (1 + variable.dt / self.dt) / 2

    @property
    def is_open(self) -> bool:
        return not self.weights[-1].any()

    def __call__(self, frequencies: Floats) -> tuple[Complex, Complex]:
        """At these rad/s: the loop gain L, and the direction of the closed loop's characteristic polynomial in 1/z."""
        pieces = max(len(frequencies) * self.weights.size // _MATRIX_VALUES, 1)
        gains, directions = zip(*map(self._at, np.array_split(frequencies, pieces)), strict=True)
        return np.concatenate(gains), np.concatenate(directions)

    def _at(self, frequencies: Floats) -> tuple[Complex, Complex]:
        log_z, whole = (GROWTH + 1j * frequencies * self.dt)[:, None], np.floor(self.steps_late + 1e-9)
        late = np.exp(-log_z * whole) * (1 + (self.steps_late - whole) * np.expm1(-log_z))
        terms = late[:, :, None] * self.weights[:-1]
        matrix, diagonal = -terms[:, :, :-1], np.arange(len(whole))
        matrix[:, diagonal, diagonal] += np.where(self.is_state, -np.expm1(-log_z), self.is_delay)
        gain = -(np.linalg.solve(matrix, terms[:, :, -1:])[:, :, 0] @ self.weights[-1, :-1] + self.weights[-1, -1])
        return gain, np.linalg.slogdet(matrix)[0] * np.exp(1j * np.angle(1 + gain))


class _WithinAStep(Slopes):
    """Only along the paths that models follow while they are integrated. All else is held over the step."""

    def visit(self, value: Value) -> Visit[Terms]:
        if value.op == "wire" and value.info not in self.trace.instant and self.trace.signals[value.info].op != "wire":
            return {}
        if value.op in {"sampled", "prefer"} or value in self.forms:
            return {}
        return (yield from super().visit(value))


def _over_one_step(equations: LinearEquations, slopes: Slopes) -> Floats:
    """The weights, with each state's change over a step in place of its rate."""
    from scipy.linalg import expm

    dt, weights = slopes.point.machine.clock.dt, equations.weights.copy()
    weights[equations.places(State)] *= dt
    if rows := equations.places(Continuous):
        within, n = _WithinAStep(slopes.point, slopes.inputs.values(), continuous=False), len(rows)
        coupled = [equations.variables[i] for i in (*rows, *equations.places(Unknown))]
        terms = [within(within.equation(variable)) for variable in coupled]
        jacobian = np.array([[row.get(variable, 0.0) for variable in coupled] for row in terms])
        block = np.eye(2 * n, k=n)
        block[:n, :n] = eliminated(jacobian, range(n, len(coupled))) * dt
        weights[rows] = expm(block)[:n, n:] @ weights[rows]  # the mean of exp(a·t) over the step
    return weights
