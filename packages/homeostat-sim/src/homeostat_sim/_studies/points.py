"""One scenario at many settings: a machine for each, and the stacks that they run in."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from homeostat_sim._engine.engine import Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.renumbering import Renumbering
from homeostat_sim._engine.stack import WIDEST, Stack, Tick, renumbered, shape_of, start_of
from homeostat_sim._kernel.kernel import Memory
from homeostat_sim._library import TEMPLATES
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem, RunError, ScenarioError
from homeostat_sim._program.trace import Knob, Quiet
from homeostat_sim._scenario.document import Document
from homeostat_sim._scenario.scalars import MODES

# Errors that no other value would mend.
_WRONG_ADDRESS = {"unknown_target", "unknown_key", "not_settable", "duplicate_key"}

Point = Mapping[str, Any]


@dataclass(frozen=True)
class Variant:
    index: int
    plant: Plant  # right for names and structure; the point's numbers are in `machine`
    machine: Machine


class Variants:
    """Loading with overrides is always right, but takes milliseconds. So where a point changes only gains, constants,
    or the parameters, ports and first values of models, they are written into a plant that was loaded before."""

    def __init__(self, scenario: "Scenario | Plant", options: Options, quiet: Quiet = False) -> None:
        self.scenario = scenario if isinstance(scenario, Plant | Document) else Document.read(scenario)
        self.options, self.quiet = options, quiet
        self._model: Plant | None = None
        self._model_point: Point = {}
        self._free: dict[str, Knob] = {}
        self._renumber: Renumbering | None = None
        self._verified: set[str] = set()

    def load(self, point: Point) -> Plant:
        return reload(self.scenario, point, quiet=self.quiet)

    def build(self, index: int, point: Point) -> Variant | Problem:
        """Raises ScenarioError if the fault is not in the point's values."""
        if self._model is None and isinstance(plant := self.scenario, Plant) and self._can_adopt(plant, point):
            self._adopt(plant, point, _free_knobs(plant, point))
            if len(self._free) < len(point):  # the others would keep the plant's own values
                self._model, self._free = None, {}
        written = self._written(point)
        changed = (
            {address for address in self._free if point[address] != self._model_point[address]} if written else set()
        )
        if written and self._model and changed <= self._verified:
            return Variant(index, self._model, written)
        try:
            plant = self.load(point)
            check_limits(machine_of(plant), self.options, 1, WIDEST, 0)
        except ScenarioError as error:
            if any(problem.code in _WRONG_ADDRESS for problem in error.errors):
                raise
            return error.errors[0]
        except RunError as error:
            return error.problem
        machine = machine_of(plant)
        if written and _same_numbers(written, machine):
            self._verified |= changed  # an address takes the short cut only after it has once matched a load
        else:
            self._adopt(plant, point, {} if written else _free_knobs(plant, point))
        return Variant(index, plant, machine)

    def renumbering(self, addresses: Collection[str]) -> Renumbering | None:
        """After `build`: what writes these addresses of models into the plant, if no point needs a load."""
        return self._renumber if self._model and all(self._is_exact(self._model, a) for a in addresses) else None

    def _can_adopt(self, plant: Plant, point: Point) -> bool:
        """Whether a plant that the caller has loaded will serve as it is."""
        machine = machine_of(plant)
        if self.quiet or machine.inputs or not all(_belongs_to_a_model(plant, address) for address in point):
            return False
        try:
            check_limits(machine, self.options, 1, WIDEST, 0)
        except RunError:
            return False
        return True

    def _adopt(self, plant: Plant, point: Point, free: Mapping[str, Knob]) -> None:
        self._model, self._model_point = plant, point
        self._renumber = Renumbering(machine_of(plant), free.values())
        self._free = {address: knob for address, knob in free.items() if knob.address in self._renumber.knobs}
        self._verified = {address for address in self._free if self._is_exact(plant, address)}

    def _is_exact(self, plant: Plant, address: str) -> bool:
        """A model derives nothing from its numbers outside the trace. A block of the library might."""
        return address in self._free and _belongs_to_a_model(plant, address)

    def _written(self, point: Point) -> Machine | None:
        if self._renumber is None or not self._free or point.keys() != self._model_point.keys():
            return None
        values = {}
        for address, value in point.items():
            if (knob := self._free.get(address)) is None:
                if value != self._model_point[address]:
                    return None
            elif isinstance(value, float | int) and not isinstance(value, bool):
                values[knob.address] = float(value)
            else:
                return None
        return self._renumber(values)


def _same_numbers(a: Machine, b: Machine) -> bool:
    same_memory = np.array_equal(a.layout.memory, b.layout.memory, equal_nan=True)
    return same_memory and repr(a.layout.rings) == repr(b.layout.rings) and a.program == b.program


def _belongs_to_a_model(plant: Plant, address: str) -> bool:
    unit = plant.units.get(address.rpartition(".")[0])
    return unit is not None and unit.template not in TEMPLATES and address in machine_of(plant).trace.knobs


def _free_knobs(plant: Plant, addresses: Iterable[str]) -> dict[str, Knob]:
    """Those of the addresses that are gains, constants or belong to a model or a wander, each with its knob."""
    machine, found = machine_of(plant), {}
    knobs, kinds = machine.trace.knobs, {block.id: block.kind for block in (*plant.operators, *plant.sources)}
    for address in addresses:
        owner, _, key = address.rpartition(".")
        loop = owner.removesuffix(".pid")
        if kinds.get(address) in {"constant", "schedule"}:
            found[address] = knobs[f"{address}.value"]
        elif key in {"std", "mean", "tau"} and kinds.get(owner) == "ou" and address in knobs:
            # A wander that is quicker than the step has other equations.
            if key != "tau" or knobs[address].value >= plant.dt:
                found[address] = replace(knobs[address], low=plant.dt) if key == "tau" else knobs[address]
        elif key in {"Kc", "Ti"} and kinds.get(owner) == "pid":
            found[address] = knobs[address]
        elif key in {"Kc", "Ti"} and loop in plant.loops:
            # The gain's sign decides the action, and a start in MAN derives gains of its own.
            if plant.initial.get(f"{loop}.mode", MODES["MAN"]) != MODES["MAN"] and knobs[f"{loop}.pid.Kc"].value > 0:
                found[address] = replace(knobs[f"{loop}.pid.{key}"], low=math.ulp(0))
        elif _belongs_to_a_model(plant, address):
            found[address] = knobs[address]
    # An override is also written into the first regime, to which the plan may come back.
    if plant.transitions:
        return {a: knob for a, knob in found.items() if knob.address not in machine.touched and a not in plant.signals}
    return found


def batches(
    variants: Iterable[Variant], width_of: Callable[[Machine], int] = lambda machine: WIDEST
) -> Iterator[list[Variant]]:
    """Variants that can share a vector, as soon as there are enough to fill one."""
    waiting: dict[Hashable, list[Variant]] = defaultdict(list)
    latest: Plant | None = None
    batch, width = list[Variant](), 0
    for variant in variants:
        if variant.plant is not latest:  # a shape takes a while to hash
            latest, batch, width = variant.plant, waiting[shape_of(variant.machine)], width_of(variant.machine)
        batch.append(variant)
        if len(batch) == width:
            yield batch.copy()
            batch.clear()
    yield from filter(None, waiting.values())


def started(batch: Sequence[Variant], width: int, tick: Tick) -> tuple[list[Variant], Stack | None, dict[int, Problem]]:
    """Those that can start, their stack with lane 0 of each, and why the others cannot."""
    ready, starts, problems = list[Variant](), list[Memory](), {}
    for variant in batch:
        is_like_last = variant.machine.init == "none" and ready and ready[-1].plant is variant.plant
        is_like_last = is_like_last and ready[-1].machine.layout.rings == variant.machine.layout.rings
        try:
            starts.append(renumbered(starts[-1], variant.machine) if is_like_last else start_of(variant.machine, tick))
            ready.append(variant)
        except RunError as error:
            problems[variant.index] = error.problem
    machines = [variant.machine for variant in ready]
    return ready, Stack(machines, [Lane(0)] * len(ready), starts, width, tick) if ready else None, problems
