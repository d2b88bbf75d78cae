"""Finds families by name: the built-in ones, those of installed packages, and those that a program registers."""

import re
from importlib.metadata import EntryPoint, entry_points

from homeostat_eval._generated.family import Family
from homeostat_eval._tasks.task import TaskError
from homeostat_sim.reading import suggest

ENTRY_POINTS = "homeostat_eval.families"
BUILT_IN = ("brief", "diagnose", "twin", "control", "operate")
_registered: dict[str, Family] = {}


def register(family: Family) -> None:
    """Make a family of your own known in this process."""
    if family.name in BUILT_IN or not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", family.name):
        raise TaskError(f"{family.name!r} cannot name a family. Use a new name of small letters, digits and `_`.")
    _registered[family.name] = family


def find_family(name: str, version: int = 1) -> Family:
    """Raises TaskError if there is none that grades this version."""
    points = {point.name: point for point in entry_points(group=ENTRY_POINTS)} if name not in BUILT_IN else {}
    points |= {own: EntryPoint(own, f"homeostat_eval._families.{own}:FAMILY", ENTRY_POINTS) for own in BUILT_IN}
    if name not in _registered and name not in points:
        advice = suggest(name, [*points, *_registered])
        raise TaskError(f"there is no family {name!r}. {advice} If it is from another package, install that.")
    family: Family = _registered.get(name) or points[name].load()
    if version > family.version:
        raise TaskError(f"this task is from version {version} of the family {name}, which is newer. Upgrade it.")
    return family
