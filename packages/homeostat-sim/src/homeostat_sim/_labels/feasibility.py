"""Whether each loop can hold its setpoint at the start."""

from dataclasses import dataclass

from homeostat_sim._run.run import Run, require_run


@dataclass(frozen=True)
class Feasibility:
    loop: str
    setpoint: float
    value: float
    output: float
    on_setpoint: bool
    at_limit: bool

    @property
    def feasible(self) -> bool:
        return self.on_setpoint and not self.at_limit


def default_band(setpoint: float, span: tuple[float, float]) -> float:
    """1 % of the setpoint; of the span where the setpoint is zero."""
    return 0.01 * (abs(setpoint) or span[1] - span[0])


def feasibility(run: Run) -> list[Feasibility]:
    """For each loop: does it start within 1 % of its setpoint, with its output off the limits?"""
    require_run(run)
    start, labels = run.start, []
    for loop in run.plant.loops.values():
        setpoint, value, output = start[loop.setpoint], start[loop.true_value], start[loop.output]
        close = abs(value - setpoint) <= default_band(setpoint, loop.span)
        labels.append(Feasibility(loop.id, setpoint, value, output, close, not 1e-6 < output < 100 - 1e-6))
    return labels
