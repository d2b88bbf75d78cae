"""The native code of each routine, compiled once in a process."""

from collections.abc import Callable
from typing import Any

from homeostat_sim._kernel.native import Native
from homeostat_sim._kernel.translator import RoutineText
from homeostat_sim._kernel.types import Types
from homeostat_sim._program.routine import Routine, declared

_COMPILED: dict[tuple[Callable[[Any], None], frozenset[str], int], Native] = {}


def routine_address(routine: Routine, width: int) -> int:
    """Where the native routine is. It reads its sizes from `field_table`, so one serves many plants in the process."""
    if (key := (routine.function, routine.absent, width)) not in _COMPILED:
        module = RoutineText(routine.kind, routine.absent, Types(width))
        module.define(routine.function, ())
        _COMPILED.setdefault(key, Native("\n".join(module.texts), tidy=True))
    return _COMPILED[key].address


def field_table(routine: Routine) -> list[int]:
    """One entry for each field: a count, a slot, or the place further on where a table's numbers follow."""
    entries = [routine.fields[name] for name in declared(routine.kind)]
    tables: list[int] = []
    for i, entry in enumerate(entries):
        if isinstance(entry, tuple):
            entries[i] = len(entries) + len(tables)
            tables += entry
    return entries + tables
