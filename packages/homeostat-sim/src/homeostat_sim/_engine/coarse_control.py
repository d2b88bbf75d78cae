"""Warns where `dt` costs a loop round a user's own plant more than 20 degrees of phase margin.

The library's loops are judged when they are built, from their known responses. These are judged at the start of the
run, on the plant's linear equations in continuous time.
"""

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.point import Point
from homeostat_sim._engine.slopes import LinearEquations, Slopes, linear_equations
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._problems import Invalid, Problem, RunError
from homeostat_sim._program.trace import State, wire
from homeostat_sim._scenario.clock import COARSE_CONTROL, step_for_crossover
from homeostat_sim._scenario.scalars import format_duration

_MOST_STATES = 1000  # the matrices are dense
_FASTER, _TRIES = 1.25, 40  # the search for the crossover goes up by this factor, so many times


def coarse_control(machine: Machine, start: Memory) -> list[Problem]:
    """One warning, for the loop that is fastest."""
    loops, dt = machine.own_loops, machine.clock.dt
    if not loops or len(machine.trace.continuous) > _MOST_STATES:
        return []
    outputs = {output: machine.trace.signals[output] for output in loops.values()}
    slopes = Slopes(Point(machine, start, 0), map(wire, outputs), continuous=True)
    frequency, fastest = COARSE_CONTROL / dt, None
    try:
        equations = linear_equations(slopes, outputs)
        for _ in range(_TRIES):
            gains = _loop_gains(equations, slopes, frequency)
            if not gains.max() > 1:
                break
            frequency, fastest = _FASTER * frequency, list(loops)[int(gains.argmax())]
        else:  # it feeds straight through, so no step would be fine enough
            return []
    except (RunError, np.linalg.LinAlgError):  # the plant has no slope here, so nothing can be said
        return []
    if fastest is None:
        return []
    reason = f"a step of {format_duration(dt)} is too coarse for {fastest}, which may oscillate because of it"
    fix = f"Use dt: {format_duration(step_for_crossover(frequency, dt))}."
    return [machine.problem(Invalid("step_too_coarse", reason, fix), ("dt",))]


def _loop_gains(equations: LinearEquations, slopes: Slopes, frequency: float) -> Floats:
    """|L| for each loop at these rad/s, with the others closed. 1 / (1 + L) is on the diagonal of the sensitivity."""
    n, weights = len(equations.variables), equations.weights
    own = np.zeros(n, complex)  # an unknown's equation is zero
    own[equations.places(State)] = 1j * frequency
    own[equations.delays] = [np.exp(1j * frequency * slopes.delay(equations.variables[i])) for i in equations.delays]
    through = weights[n:, :n] @ np.linalg.solve(np.diag(own) - weights[:n, :n], weights[:n, n:]) + weights[n:, n:]
    sensitivity = np.linalg.inv(np.eye(len(through)) - through).diagonal()
    return np.asarray(np.abs(1 / sensitivity - 1), float)
