"""What the names in a check refer to. Each function returns the plant's own spelling, or raises Invalid."""

from collections.abc import Collection

from homeostat_sim import Plant
from homeostat_sim.parts import Fault
from homeostat_sim.reading import Invalid, suggest


def signal(plant: Plant, name: str) -> str:
    if name in plant.loops:
        raise Invalid("unknown_signal", f"`{name}` is a loop, not a signal", f"Did you mean `{name}.cv`?")
    return _find(name, plant.signals, "signal")


def observed(plant: Plant, name: str) -> str:
    found = signal(plant, name)
    if not plant.signals[found].observed:
        fix = suggest(found, [each.name for each in plant.signals.values() if each.observed], "Add an instrument.")
        raise Invalid("not_observed", f"`{found}` is not an observed signal", fix)
    return found


def address(plant: Plant, name: str) -> str:
    """Something that events may target, or a signal that such a thing feeds."""
    return _find(name, {**plant.initial, **plant.signals}, "target")


def loop(plant: Plant, name: str) -> str:
    return _find(name, plant.loops, "loop")


def is_fault(fault: Fault, kind: str) -> bool:
    """A drift that comes at once is a bias, and a bias that ramps is a drift."""
    offset = fault.kind in {"sensor_bias", "sensor_drift"}
    return kind.strip().lower() in {fault.kind, offset and ("sensor_drift" if fault.over else "sensor_bias")}


def _find(name: str, known: Collection[str], what: str) -> str:
    name = name.strip()
    if name in known:
        return name
    # As in a scenario, the part after a unit's id may be in any letter case.
    near = [each for each in known if each.startswith(f"{name.partition('.')[0]}.")]
    for each in near:
        if each.lower() == name.lower():
            return each
    raise Invalid(f"unknown_{what}", f"there is no {what} {name[:100]!r}", suggest(name, near or known))
