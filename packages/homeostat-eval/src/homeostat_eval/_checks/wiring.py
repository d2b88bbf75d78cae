"""What feeds a signal through wires and operators, and in what proportions."""

from dataclasses import dataclass

import numpy as np

from homeostat_eval._checks.case import Case
from homeostat_eval._checks.trajectories import Trajectory, trajectories, trajectory_from_rows
from homeostat_eval._checks.values import format_list
from homeostat_sim import Plant
from homeostat_sim.parts import Operator
from homeostat_sim.reading import Invalid

_MAX_TERMS = 20


def generators(plant: Plant) -> dict[str, Operator]:
    """The sources and operators that vary by themselves."""
    noisy, time_varying = {"ou", "ar", "white_noise"}, {"sine", "prbs", "file", "clock"}
    return {
        block.id: block
        for block in (*plant.sources, *plant.operators)
        if block.kind in time_varying or (block.kind in noisy and plant.initial[f"{block.id}.std"])
    }


def wire_origin(plant: Plant, signal: str) -> str:
    """The signal at the start of the wires that lead to this one, or the signal itself if it has no wire."""
    origins = {wire.target: wire.origin for wire in plant.wires}
    while signal in origins:
        signal = origins.pop(signal)
    return signal


def upstream(plant: Plant, signal: str) -> dict[str, bool]:
    """The signal and all that feed it through wires and operators. Each maps to True if nothing feeds it in turn."""
    parents = {wire.target: [wire.origin] for wire in plant.wires}
    for block in plant.operators:
        inputs = [x if isinstance(x, str) else f"{block.id}.{port}" for port, x in block.inputs.items()]
        parents[block.id] = [name for name in inputs if name in plant.signals]
    found, waiting = {}, [signal]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = not parents.get(name)
            waiting += parents.get(name, ())
    return found


def claim_start(case: Case, signal: str, what: str = "start") -> None:
    """A check on how a signal starts also accounts for the settings that feed it."""
    for name in upstream(case.plant, signal):
        case.claim(what, case.lane, name)
        case.claim(what, case.lane, f"{name}.value")


def varies(case: Case, signal: str) -> bool:
    values = case.values(signal)
    return not (np.isclose(values, values[0], rtol=1e-12, atol=0, equal_nan=True)).all()


def _origins(case: Case, signal: str) -> list[str]:
    return sorted(name for name, ends in upstream(case.plant, signal).items() if ends and varies(case, name))


@dataclass(frozen=True)
class LinearCombination:
    """A signal as offset + Σ weight·origin, over the origins that vary."""

    offset: float
    weights: dict[str, float]


def linear_combination(case: Case, signal: str) -> LinearCombination:
    """Fitted to the run, so that sums, gains and formulas of any spelling come to the same thing."""
    values, origins = case.values(signal), _origins(case, signal)
    if origins == [signal]:
        return LinearCombination(0.0, {signal: 1.0})
    if len(origins) <= _MAX_TERMS:
        terms = np.column_stack([np.ones(len(values)), *map(case.values, origins)])
        if np.isfinite(terms).all() and np.isfinite(values).all():
            fit = np.linalg.lstsq(terms, values, rcond=None)[0]
            if np.abs(terms @ fit - values).max() <= 1e-9 * np.abs(values).max():
                weights = {name: float(w) for name, w in zip(origins, fit[1:], strict=True) if abs(w) > 1e-9}
                return LinearCombination(float(fit[0]), weights)
    how = f"follows {format_list(origins)}, but not in proportion" if origins else "varies through its operators"
    raise Invalid("not_a_blend", f"{signal} {how}", "Feed it directly.")


def trajectory_of(case: Case, name: str) -> Trajectory:
    """The trajectory of an address, or of a signal that follows one or the clock."""
    every = trajectories(case.run)

    def own(signal: str) -> Trajectory | None:
        return every.get(signal) or every.get(f"{signal}.value")

    if direct := own(name):
        return direct
    clocks = {block.id for block in generators(case.plant).values() if block.kind == "clock"}
    if (origins := _origins(case, name)) and clocks.issuperset(origins):
        case.claim("timed", name)
        for each in origins:
            case.claim("source", each)
        return trajectory_from_rows(name, case.run.seconds.tolist(), case.values(name).tolist())
    found = linear_combination(case, name)
    if not found.weights:
        return Trajectory(found.offset)
    (origin, weight), *others = found.weights.items()
    if others or not (followed := own(origin)):
        how = "varies by itself" if origin == name else f"follows {format_list(list(found.weights))}"
        raise Invalid("not_settable", f"{name} is not set by events: it {how}", "Name a setting.")
    return followed.scaled(weight, found.offset)
