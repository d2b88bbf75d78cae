"""Runs one record's scenario at many points of a fit."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from homeostat_sim._engine.group import Lane
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.stack import WIDEST, Stack, Tick, start_of
from homeostat_sim._engine.start import first_memory
from homeostat_sim._estimation.estimate import Readings, rounding_variance
from homeostat_sim._estimation.kalman import Doubts, Filter, Update
from homeostat_sim._estimation.structure import Structure, find_structure
from homeostat_sim._fitting.smoother import Smoother
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem, RunError
from homeostat_sim._studies.points import Variant, Variants, batches
from homeostat_sim._studies.record import Target

_WIDE = 16  # lanes; a small plant waits on each of its operations, so they cost little more than four
_SMALL = 20_000  # slots and cells
_FILTERS_AT_ONCE = 32
_PATIENCE = 6
_TOO_SLOW = Problem("limit", "parameters", None, "the solver needs far more work at these values", "Narrow the ranges.")


class _BudgetedStack(Stack):
    """Ends a lane once the solver of one of its systems has done `budget` instructions."""

    def __init__(
        self, machines: Sequence[Machine], starts: Sequence[Memory], width: int, tick: Tick, budget: float
    ) -> None:
        super().__init__(machines, [Lane(0)] * len(machines), starts, width, self._check)
        self._tick, self._budget = tick, budget
        self._work, self._alarm = map(self.machine.solver_slots, ("work", "next_interrupt"))
        self._before = self.group.memory.slots[self._work]  # settling

    def work(self) -> Floats:
        """[system, lane]"""
        return self.group.memory.slots[self._work] - self._before

    def _check(self) -> None:
        self._tick()
        if self._budget < math.inf:
            slots = self.group.memory.slots
            due = slots[self._alarm]
            slots[self._alarm] = np.minimum(np.where(due > 0, due, np.inf), self._before + self._budget)
            for lane in np.flatnonzero((self.work() > self._budget).any(axis=0)).tolist():
                if not self.group.lanes[lane].progress.ending:
                    self.group.lanes[lane].end(0, _TOO_SLOW, failed=True)


class Trials:
    """`columns` has, for each address that this record's scenario takes, its place among the fit's parameters."""

    def __init__(
        self, variants: Variants, plant: Plant, columns: Mapping[str, int], targets: Sequence[Target], tick: Tick
    ) -> None:
        self.variants, self.plant, self.columns, self.targets, self.tick = variants, plant, columns, targets, tick
        layout = machine_of(plant).layout
        size = len(layout.memory) + sum(length for length, _ in layout.rings)
        self.width = 1 if not columns else _WIDE if size < _SMALL and len(columns) > 2 else WIDEST
        self.rows = sum(len(target.values) for target in targets)
        self.problem: Problem | None = None  # why the first point that gave no numbers did not
        self._usual_work = math.inf
        self.time_for_result = 0.0  # the seconds that it will take to run the best point once more, if that is needed
        self.has_free_lanes = False  # whether a further point in a vector costs next to nothing

    def point(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.columns, values[list(self.columns.values())].tolist(), strict=True))

    def run(self, values: Floats, on_trial: bool = False) -> Floats:
        """[point, 1, row] of the signals; NaN for a point that fails, or shuts down before the record ends.

        A wild point can chatter or stiffen, and take a thousand times as long as the others. So one that is only
        `on_trial` is given up once its solver has done several times the work of the last points that were not.
        """
        out = np.full((len(values), 1, self.rows), np.nan)
        budget = _PATIENCE * self._usual_work if on_trial else math.inf
        for ready, starts in self._started(values, self.width):
            stack = _BudgetedStack([variant.machine for variant in ready], starts, self.width, self.tick, budget)
            out[[variant.index for variant in ready], 0] = self._at_record_times(stack)
            endings = [each.ending.problem for each in stack.progress if each.ending]
            self.problem = self.problem or next(iter(endings), None)
            if not on_trial and not endings:
                self._usual_work = float(stack.work().max(initial=0)) or math.inf
        return out

    def _started(self, values: Floats, width: int) -> Iterator[tuple[list[Variant], list[Memory]]]:
        """The points that can start, in batches of one shape."""
        variants = []
        for i, row in enumerate(values):
            if isinstance(variant := self.variants.build(i, self.point(row)), Variant):
                variants.append(variant)
            else:
                self.problem = self.problem or variant
        if len(variants) > 2:
            self.has_free_lanes = variants[-1].plant is variants[-2].plant and self.plant.init == "none"
        for batch in batches(variants, lambda machine: width):
            # With `init: none`, no kernel of another width need be compiled.
            ready, starts, kernel = [], [], compiled(batch[0].machine.program, self.width)
            for variant in batch:
                try:
                    machine = variant.machine
                    starts.append(
                        first_memory(machine, kernel, 1) if machine.init == "none" else start_of(machine, self.tick)
                    )
                    ready.append(variant)
                except RunError as error:
                    self.problem = self.problem or error.problem
            if ready:
                yield ready, starts

    def _at_record_times(self, stack: Stack) -> Floats:
        """Straight lines between steps."""
        clock = stack.machine.clock
        steps = [np.clip(np.round(target.seconds / clock.dt, 6), 0, clock.steps - 1) for target in self.targets]
        outs, before = [np.full((stack.group.size, len(wanted)), np.nan) for wanted in steps], None
        for first, piece in stack.every_step([target.signal for target in self.targets]):
            if before is not None:
                first, piece = first - 1, np.concatenate([before, piece], axis=2)
            before, last = piece[:, :, -1:], first + piece.shape[2] - 1
            for signal, (wanted, out) in enumerate(zip(steps, outs, strict=True)):
                rows = slice(np.searchsorted(wanted, first), np.searchsorted(wanted, last, side="right"))
                below = wanted[rows].astype(int)
                out[:, rows] = found = piece[:, signal].take(below - first, axis=1)
                if (share := wanted[rows] - below).any():
                    out[:, rows] += share * (piece[:, signal].take(below - first + (share > 0), axis=1) - found)
            if last >= max(wanted[-1] for wanted in steps):
                break
        return np.concatenate(outs, axis=1)


class FilterTrials(Trials):
    """`noise` has, for each signal without noise of its own, the place of the parameter that gives its size.

    `initial` has the doubts about states at the start.
    """

    def __init__(self, plain: Trials, noise: Mapping[str, int], initial: Mapping[str, float]) -> None:
        self.initial, self.smooths = initial, False
        self._structure: tuple[object, Structure | None] = None, None  # the latest, with the equations that it is of
        self._smoothed: tuple[bytes, Smoother] | None = None  # the latest point that was filtered alone
        self.readings, self.noise = Readings.of(plain.targets, plain.plant.dt), noise
        super().__init__(plain.variants, plain.plant, plain.columns, self.readings.targets, plain.tick)
        self.width = _WIDE

    def run(self, values: Floats, on_trial: bool = False) -> Floats:
        """[point, 2, row] of each reading's expected value given all before it, and the log of its deviation."""
        out = np.full((len(values), 2, self.rows), np.nan)
        present = np.isfinite(self.readings.values).T
        for ready, found, problems in self.filtered(values):
            parts = np.stack([self.readings.values - found.surprises, np.log(found.scales)], axis=1)
            out[[variant.index for variant in ready]] = parts.transpose(0, 1, 3, 2)[:, :, present]
            out[[ready[plant].index for plant in problems]] = np.nan
        return out

    def filtered(self, values: Floats) -> Iterator[tuple[list[Variant], Update, dict[int, Problem]]]:
        signals = [target.signal for target in self.targets]
        for ready, starts in self._started(values, _FILTERS_AT_ONCE):
            machines, variances = [each.machine for each in ready], self._variances(ready, values)
            if (lowered := machines[0].lowered) is not self._structure[0]:
                self._structure = lowered, find_structure(machines[0], signals, self.initial)
            assert self._structure[1]
            kalman = Filter(machines, starts, self._structure[1], signals, variances, Doubts(self.initial, {}))
            self._smoothed, smoother = (
                None,
                Smoother(kalman, values.shape[1]) if self.smooths and len(values) == 1 else None,
            )
            began, found = time.monotonic(), self.readings.filtered(kalman, self.tick)
            self.time_for_result = (time.monotonic() - began) / len(ready)
            self._smoothed = (values.tobytes(), smoother) if smoother else None
            self.problem = self.problem or next(iter(kalman.problems.values()), None)
            yield ready, found, kalman.problems
        self.has_free_lanes = False

    def changes(self, values: Floats) -> tuple[Floats, Floats] | None:
        """`Smoother.slopes` from the first point to the others, by [point, row]. None if they differ in shape."""
        if not self._smoothed or self._smoothed[0] != values[:1].tobytes():
            self.run(values[:1])
        ready, starts = next(self._started(values, len(values)), ([], []))
        self.has_free_lanes = False
        if len(ready) < len(values) or not self._smoothed:
            return None
        machines, deviations = [each.machine for each in ready], self._variances(ready, values) ** 0.5
        rows, logs = self._smoothed[1].slopes(machines, starts, deviations, self.tick)
        return rows.transpose(0, 2, 1)[:, np.isfinite(self.readings.values).T], logs

    def _variances(self, ready: Sequence[Variant], values: Floats) -> Floats:
        """[point, signal] of the noise that is added."""
        signals = [target.signal for target in self.targets]
        variances = np.array([[rounding_variance(each.plant, name) for name in signals] for each in ready])
        for name, column in self.noise.items():
            variances[:, signals.index(name)] += values[[each.index for each in ready], column] ** 2
        return variances
