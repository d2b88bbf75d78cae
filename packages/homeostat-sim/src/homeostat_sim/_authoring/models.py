"""A user's models, written out as equations."""

from collections.abc import Iterator

from homeostat_sim._authoring.phrases import series
from homeostat_sim._plant.plant import Plant
from homeostat_sim._reference.keys import spell
from homeostat_sim._scenario.models import ModelEntry

_TIME = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}


def equations(plant: Plant) -> Iterator[str]:
    for name, model in plant._models.items():
        units = series([unit.id for unit in plant.units.values() if unit.template == name])
        yield f"The model {name}, of {units}" + (f", counts time in {_TIME[model.time]}:" if model.rates else ":")
        yield from (f"  {line}" for line in _lines(model))


def _lines(model: ModelEntry) -> Iterator[str]:
    for name, rate in model.rates.items():
        yield f"d {name}/dt = {_on_one_line(rate)}"
    for signal, expression in model.signals.items():
        yield f"{signal} = {_on_one_line(expression)}"
    for signal, solve in model.solves.items():
        low, high = (end.removesuffix(".0") for end in solve.between)
        yield f"{signal}, between {low} and {high}, solves 0 = {_on_one_line(solve.zero)}"
    for name, state in model.states.items():
        limits = {"at least": state.min, "at most": state.max}
        words = [
            f"{name} is first {spell(state.initial)}",
            *(["also while the plant settles"] if state.start == "given" else []),
        ]
        yield ", ".join([*words, *(f"always {side} {spell(x)}" for side, x in limits.items() if x is not None)])
    for name, jump in model.jumps.items():
        sets = series([f"{state} to {_on_one_line(value)}" for state, value in jump.sets.items()])
        yield f"when {_on_one_line(jump.when)}, the jump {name} sets {sets}"
    for name, fault in model.faults.items():
        size = "its magnitude" if fault.magnitude is None else spell(fault.magnitude)
        acts = (
            f"multiplies {fault.parameter} by {size}" if fault.acts == "factor" else f"adds {size} to {fault.parameter}"
        )
        yield f"the fault {name} {acts}"


def _on_one_line(expression: str) -> str:
    return " ".join(expression.split())
