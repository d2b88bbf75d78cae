"""What every kind of check shares, and the registry of kinds."""

from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, TypeVar

from homeostat_eval._checks.case import Case
from homeostat_sim import Plant
from homeostat_sim.reading import Entry, Integer, Invalid, Text, key

Lookup = Callable[[Plant, str], object]
Reference = tuple[tuple[str, ...], Lookup, str]
Outcome = tuple[bool, str]


class Check(Entry):
    """One entry of `expect`. Each kind is a subclass, whose docstring says when it holds."""

    # The keys that name something in the plant, each with the function that finds it.
    refers: ClassVar[Mapping[str, Lookup]] = {}
    # Whether it runs a twin for each fault, which counts towards a candidate's steps.
    needs_twins: ClassVar[bool] = False
    # Whether it depends on what the other checks have accounted for.
    goes_last: ClassVar[bool] = False

    kind: Text = key(..., "The kind of check.")
    id: Text | None = key(None, "A name for it in reports.")
    note: Text | None = key(None, "Shown when it does not hold.")
    lane: Integer = key(0, "The lane that it looks at.", ge=0)

    def evaluate(self, case: Case) -> Outcome:
        """Whether it holds, and the evidence. May raise CannotEvaluate, or Invalid for a name that the plant lacks."""
        raise NotImplementedError

    def _references(self) -> Iterator[Reference]:
        for field, lookup in self.refers.items():
            if (name := getattr(self, field)) is not None:
                yield (type(self).model_fields[field].alias or field,), lookup, name

    def _unknown_names(self, plant: Plant) -> Iterator[Invalid]:
        if self.lane >= plant.lanes:
            fix = f"Lanes count from 0. Use at most {plant.lanes - 1}, or add lanes."
            yield Invalid("out_of_range", f"there is no lane {self.lane}", fix, "lane")
        for place, lookup, name in self._references():
            try:
                lookup(plant, name)
            except Invalid as bad:
                yield Invalid(bad.code, bad.reason, bad.fix, *place)


REGISTRY: dict[str, type[Check]] = {}
C = TypeVar("C", bound=type[Check])


def register(kind: str) -> Callable[[C], C]:
    """A class decorator that makes a subclass of Check available in `expect`, under the name `kind`."""

    def add(definition: C) -> C:
        REGISTRY[kind] = definition
        return definition

    return add


def with_evidence(found: str, wanted: str, holds: bool) -> Outcome:
    """Evidence that repeats what was wanted only where that differs from what was found."""
    return holds, found if holds else f"{found}; wanted {wanted}"
