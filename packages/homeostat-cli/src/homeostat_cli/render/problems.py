"""How the scenario commands put a plant's size and its problems, in words and in JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from homeostat_cli.text import counted
from homeostat_sim import Plant, Problem
from homeostat_sim.reading import format_duration


def outline(plant: Plant) -> dict[str, Any]:
    sized = ("units", "loops", "signals", "changes", "faults", "transitions", "maintenance")
    clock = {"duration_s": plant.duration, "dt_s": plant.dt, "every_s": plant.every, "lanes": plant.lanes}
    return clock | {name: len(getattr(plant, name)) for name in sized}


def headline(plant: Plant) -> str:
    sizes = {
        "unit": len(plant.units),
        "signal": len(plant.signals),
        "change": len(plant.changes),
        "fault": len(plant.faults),
        "transition": len(plant.transitions),
        "maintenance task": len(plant.maintenance),
        "lane": plant.lanes if plant.lanes > 1 else 0,
    }
    clock = f"{format_duration(plant.duration)} in steps of {format_duration(plant.dt)}"
    return ", ".join([clock, *(counted(number, noun) for noun, number in sizes.items() if number)])


def problem_lines(file: str, errors: Iterable[Problem], warnings: Iterable[Problem] = ()) -> list[str]:
    """`file:line:` comes first, as editors and terminals link it."""
    lines = []
    for severity, problems in (("error", errors), ("warning", warnings)):
        for problem in problems:
            parts = (f"{file}:{problem.line}" if problem.line else file, severity, problem.location, problem.reason)
            lines += [f"{': '.join(filter(None, parts))} [{problem.code}]", f"  fix: {problem.fix}"]
    return lines


def problem_data(file: str | None, errors: Sequence[Problem], warnings: Sequence[Problem] = ()) -> dict[str, Any]:
    """The fields with which every command's JSON starts."""
    return {"ok": not errors, "file": file, "errors": [*map(asdict, errors)], "warnings": [*map(asdict, warnings)]}
