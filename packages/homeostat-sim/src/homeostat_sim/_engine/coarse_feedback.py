"""Warns where models feed back through a block that takes its input only once a step, and the step is too long."""

import math

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.quiet_run import QuietRun
from homeostat_sim._kernel.kernel import Kernel, Memory
from homeostat_sim._problems import Invalid, Problem
from homeostat_sim._program.feedback import sampled_feedback
from homeostat_sim._program.trace import State
from homeostat_sim._scenario.scalars import format_duration

# Holding a value that changes at the rate r for a step is wrong by about r·dt/2, so this allows 2 %.
_COARSE = 0.04


def coarse_feedback(machine: Machine, kernel: Kernel, start: Memory) -> list[Problem]:
    """Judged by the fastest mode, at the start, of each such block and the states that it reads."""
    trace = machine.trace
    if not trace.continuous or not (trace.continuous_forms or trace.integrators or machine.layout.rings):
        return []
    controllers = (name.removesuffix(":integral") for name in machine.layout.states if name.endswith(":integral"))
    if not (circles := list(sampled_feedback(trace, {*machine.readings, *controllers}))):
        return []
    vector, x, size = QuietRun(machine, kernel, start.copy(), lambda: None).vector()
    with np.errstate(all="ignore"):
        slopes = vector.motion.slopes(x, vector.motion(x), size)
    position = {name: i for i, name in enumerate(vector.names)}

    speeds = []
    for read, block in circles:
        own = [position[state.name] for state in (*read, block) if isinstance(state, State) and state.name in position]
        speeds.append(np.abs(np.linalg.eigvals(slopes[np.ix_(own, own)])).max(initial=0))
    if max(speeds) <= _COARSE:
        return []
    read, block = circles[int(np.argmax(speeds))]
    through = block.name.partition(":")[0] if isinstance(block, State) else "a dead time"
    reason = (
        f"{read[0].signal} feeds back through {through}, which takes its input once a step, and a step of "
        f"{format_duration(machine.clock.dt)} is too coarse for that: what one side loses, the other may not gain"
    )
    finer = machine.clock.dt / 10 ** math.ceil(math.log10(max(speeds) / _COARSE))
    fix = f"Use dt: {format_duration(finer)}" + (
        ", or write it as a state of a model." if isinstance(block, State) else "."
    )
    return [machine.problem(Invalid("step_too_coarse", reason, fix), ("dt",))]
