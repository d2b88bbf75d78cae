"""A Kalman filter whose model is the plant's own kernel.

It is the first-order divided-difference filter of Nørgaard, Poulsen and Ravn (Automatica 36, 2000), with one-sided
differences. One copy of the plant starts at the mean, one more is moved along each column of the covariance's square
root, and one more gets each random draw. How the copies differ after some steps gives the joint covariance of the
readings and the next states, so lags, dead times, sampling and feedback of noise need no code here. One Cholesky
factorisation of it is both the update and the next square root. On a linear plant this is the Kalman filter itself.

A parameter in doubt usually multiplies a state, and slopes alone miss the product of their two errors. After a rough
first guess the filter would grow sure of a wrong value. So further copies measure that product, and its variance is
added as noise, as in a second-order filter (Jazwinski 1970, chapter 9).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.group import Lane, Progress, Running
from homeostat_sim._engine.machine import Machine
from homeostat_sim._estimation.copies import LONGEST_RUN, WIDTH, Copies, groups_for
from homeostat_sim._estimation.structure import Structure
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._problems import Problem, RunError

_REACH = 0.25  # standard deviations by which a copy is moved; far enough to drown the solver's own error
_EXACT_STEPS = 8  # between readings, up to which each step's draws get copies of their own
_REDUNDANT = 1e-5  # of a reading's largest deviation, below which it follows from what is known already
_PAIRS = 8  # of directions, along which products of errors are measured with three copies each
_LASTING = 2.0  # such a product counts for more than white noise would, since it keeps its sign for some rows
_HOUR = 3600.0
Saved = tuple[int, Floats, Floats, Floats, list[Progress], dict[int, Problem]]


@dataclass(frozen=True)
class Doubts:
    """Standard deviations by knob or state: at the start, and gained in an hour of wandering."""

    initial: Mapping[str, float]
    drift: Mapping[str, float]


@dataclass(frozen=True)
class Update:
    """Arrays are [plant, signal]. `predicted` and `deviations` are of each reading before any of them was seen.

    `surprises` and `scales` are the errors and deviations of each given those before it, which are independent. They
    are 0 and 1 for a reading that was not `used`. `values` and `errors` are of the watched signals after all of them.
    """

    predicted: Floats
    deviations: Floats
    surprises: Floats
    scales: Floats
    used: NDArray[np.bool_]
    values: Floats
    errors: Floats

    def log_likelihood(self, plant: int) -> float:
        errors, scales = self.surprises[plant][self.used[plant]], self.scales[plant][self.used[plant]]
        return -float((np.square(errors / scales) / 2 + np.log(scales * np.sqrt(2 * np.pi))).sum())


@dataclass(frozen=True)
class Stage:
    """One run of the first plant's copies and the update after it, for a smoother.

    Independent draws of size 1, one for each column of `spread`, move the states from their `mean` by `root`, and set
    the noise by `draws` [noise, step, column]. `factor` is the Cholesky factor of the readings and the next states.
    """

    start: int
    stop: int
    mean: Floats
    root: Floats
    draws: Floats
    spread: Floats
    factor: Floats
    surprises: Floats  # in standard deviations
    used: NDArray[np.bool_]
    is_row: bool


class Filter:
    """For several plants of one shape at once, as a fit tries them. `variances` [plant, reading] are added noise."""

    def __init__(
        self,
        machines: Sequence[Machine],
        starts: Sequence[Memory],
        structure: Structure,
        readings: Sequence[str],
        variances: Floats,
        doubts: Doubts,
        watched: Sequence[str] = (),
    ) -> None:
        self.machines, self.structure, self.variances = machines, structure, variances
        machine, size = machines[0], len(structure.slots) + len(structure.cells)
        parameters = [a for a in doubts.initial if a not in {state.signal for state in machine.trace.continuous}]
        self._pairs = _PAIRS if parameters else 0
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, size, self._pairs))
        self._moved = size + 3 * self._pairs  # copies
        most = 1 + self._moved + len(structure.passing) + len(structure.lasting) * len(_blocks(LONGEST_RUN, True))
        self.copies = copies = Copies(machine, starts[0], most, structure.noise)
        self.means = np.array([copies.flat(start) for start in starts])
        self.places = np.concatenate([structure.slots, copies.first_cell + structure.cells])
        self.roots = np.zeros((len(machines), size, size))
        self._factor = self.roots  # of the latest update
        self.step = -machine.clock.burn_in
        self.problems: dict[int, Problem] = {}  # by plant; the numbers of one that has failed mean nothing
        self.running = [
            Running(each, Lane(0), copies.as_memory(mean[:, None]), 0)
            for each, mean in zip(machines, self.means, strict=True)
        ]
        layout = machine.layout
        seen, shown = ([self._slot_of(name) for name in names] for names in (readings, watched))
        self.wanted = np.array([*seen, *self.places, *shown], np.int64)
        self.on_stage: Callable[[Stage], None] | None = None
        self._largest = np.zeros(variances.shape)
        self._patterns: dict[tuple[int, bool], Floats] = {}
        self._is_limited = bool(np.isfinite([structure.low, structure.high]).any())
        self._row_of = {a: self.places.tolist().index(layout.knobs[a].first) for a in (*doubts.initial, *doubts.drift)}
        self._parameters = [self._row_of[address] for address in parameters]
        self._drift = np.zeros(size)
        for address, deviation in doubts.drift.items():
            self._drift[self._row_of[address]] = deviation**2 * machine.clock.dt / _HOUR
        if machine.init == "steady" and structure.lasting:
            self._stir()
        if doubts.initial:
            rows, doubted = [self._row_of[address] for address in doubts.initial], np.zeros(size)
            self.roots[:, rows], doubted[rows] = 0, np.square(list(doubts.initial.values()))
            self.roots = _square_root(self.roots @ self.roots.transpose(0, 2, 1), doubted)

    def advance(self, stop: int, readings: Floats | None = None) -> Update | None:
        """Run the steps before `stop`. The `readings` are those in the row of the last one, with NaN for a gap."""
        while True:
            until = min(stop, self.step + LONGEST_RUN, self.apply_events())
            steps, start, self.step = until - self.step, self.step, until
            is_first, seen = start == -self.machines[0].clock.burn_in, readings if until == stop else None
            mean, root = self.means[0, self.places], self.roots[0]
            centre, spread = self._propagate(start, until, is_first)
            if self.on_stage and seen is None:  # a smoother takes it as a row of gaps
                seen = np.full(self.variances.shape[1], np.nan)
            update = self._update(centre, spread, seen, steps)
            if self.on_stage and update:
                pattern = self._pattern(steps, is_first).transpose(1, 3, 0, 2)
                draws = pattern.reshape(*pattern.shape[:2], spread.shape[2] + 1)[:, :, 1:] / _REACH
                learnt = self._factor[0], update.surprises[0] / update.scales[0], update.used[0]
                self.on_stage(Stage(start, until, mean, root, draws, spread[0], *learnt, until == stop))
            if until == stop:
                return update

    def correct(self, readings: Floats) -> Update:
        """Learn from the row of the next step without taking that step, whose inputs are still to be chosen."""
        self.apply_events()
        means, count, size = self.means.copy(), len(readings), len(self.places)
        centre, spread = self._propagate(self.step, self.step + 1, is_first=False)
        self.means[...] = means
        centre[:, count : count + size] = means[:, self.places]
        spread[:, count : count + size] = 0
        spread[:, count : count + size, :size] = self.roots
        update = self._update(centre, spread, readings, 0)
        assert update is not None
        return update

    def apply_events(self) -> int:
        """Those that are due. Returns the step of the next."""
        due = 2**62
        for plant, running in enumerate(self.running):
            if running.next_action() <= self.step and plant not in self.problems:
                done, knobs = running.progress.done, running.machine.layout.knobs
                try:
                    running.apply_due(self.step)
                except RunError as error:
                    self.problems[plant] = error.problem
                for action in running.machine.actions[done : running.progress.done]:
                    if action.op == "set" and action.address in knobs:  # what has been set is known
                        self.roots[plant, self.places == knobs[action.address].first] = 0
            if plant not in self.problems:
                due = min(due, running.next_action())
        return due

    def save(self) -> Saved:
        progress = [running.progress.copy() for running in self.running]
        return self.step, self.means.copy(), self.roots.copy(), self._largest.copy(), progress, dict(self.problems)

    def restore(self, saved: Saved) -> None:
        """Once only, since it takes the arrays over."""
        self.step, self.means[...], self.roots, self._largest, progress, self.problems = saved
        for running, each in zip(self.running, progress, strict=True):
            running.progress = each

    def _slot_of(self, name: str) -> int:
        machine = self.machines[0]
        if name in machine.layout.signals:
            return machine.layout.signals[name]
        return machine.layout.knobs[machine.inputs[name]].first

    def _stir(self) -> None:
        """A running plant is never quite at rest: let the noise act on the covariance for a while before the start."""
        longest_ring = max((length for length, _ in self.machines[0].layout.rings), default=1)
        wanted = min(max(self.machines[0].clock.steps // 8, longest_ring, 64), 4 * LONGEST_RUN)
        # A power of two, so that the buffers of dead times come round to where they began.
        steps, means = 1 << (wanted - 1).bit_length(), self.means.copy()
        for start in range(-steps, 0, LONGEST_RUN):
            self._update(*self._propagate(start, min(start + LONGEST_RUN, 0), is_first=start == -steps), None, 0)
        self.means[...] = means

    def _propagate(self, start: int, stop: int, is_first: bool) -> tuple[Floats, Floats]:
        """The mean [plant, wanted] of the readings, states and watched signals, and a square root of their spread."""
        copies, structure, size = self.copies, self.structure, len(self.places)
        pattern = self._pattern(stop - start, is_first)
        groups, feeds = len(pattern), copies.feeds(start, stop)[: len(pattern)]
        moved = np.zeros((len(self.means), size, groups * WIDTH))
        np.multiply(self.roots, _REACH, out=moved[:, :, 1 : 1 + size])
        if self._pairs:
            moved[:, :, 1 + size : 1 + self._moved] = self._paired_moves()
        moved += self.means[:, self.places, None]
        if self._is_limited:
            np.clip(moved, structure.low[:, None], structure.high[:, None], out=moved)
        by_group = moved.reshape(len(moved), size, groups, WIDTH).transpose(0, 2, 1, 3)
        found = np.zeros((len(moved), len(self.wanted), groups * WIDTH))
        feeds[:, structure.noise] = pattern
        memory = copies.memory[:groups]
        for plant, machine in enumerate(self.machines):
            if plant not in self.problems:
                memory[...] = self.means[plant, :, None]
                memory[:, self.places] = by_group[plant]
                copies.run(machine, start, stop, groups)
                if copies.problem:
                    self.problems[plant] = copies.problem
                else:
                    found[plant], self.means[plant] = copies.read(self.wanted, groups), memory[0, :, 0]
        spread = (found[:, :, 1:] - found[:, :, :1]) * (1 / _REACH)
        if self._pairs:
            one, other, both = np.split(spread[:, :, size : self._moved], 3, axis=2)
            both[...] = (both - one - other) * (_LASTING / (_REACH * self._pairs**0.5))
            one[...] = other[...] = 0
        if not np.isfinite(spread.sum()):  # a copy that has left the model's domain says nothing
            spread[~np.isfinite(spread)] = 0
        return found[:, :, 0], spread

    def _paired_moves(self) -> Floats:
        """[plant, place, copy]: moves of the parameters alone, then of everything, and then the sums of the two."""
        rows = self._parameters
        one, other = np.zeros((*self.roots.shape[:2], self._pairs)), _REACH * self.roots @ self._signs[1]
        one[:, rows] = _REACH * self.roots[:, rows] @ self._signs[0]
        # A move that is cut short at a parameter's limit would pass for a product.
        means = self.means[:, self.places[rows], None]
        room = np.minimum(means - self.structure.low[rows, None], self.structure.high[rows, None] - means)
        one[:, rows] *= np.abs(one[:, rows]) + np.abs(other[:, rows]) <= room
        return np.concatenate([one, other, one + other], axis=2)

    def _pattern(self, steps: int, is_first: bool) -> Floats:
        """The draws [group, noise, lane, step] that the copies get."""
        if (steps, is_first) not in self._patterns:
            structure = self.structure
            draws = [(feed, block) for feed in structure.lasting for block in _blocks(steps, is_first)]
            draws += [(feed, range(steps - 1, steps)) for feed in structure.passing]
            first = 1 + self._moved
            pattern = np.zeros((groups_for(first + len(draws)), len(structure.noise), WIDTH, steps))
            for copy, (feed, block) in enumerate(draws, first):
                place = copy // WIDTH, structure.noise.index(feed), copy % WIDTH, slice(block.start, block.stop)
                pattern[place] = _REACH / len(block) ** 0.5
            if len(self._patterns) > 2 * _EXACT_STEPS:
                self._patterns.clear()
            self._patterns[steps, is_first] = pattern
        return self._patterns[steps, is_first]

    def _update(self, centre: Floats, spread: Floats, readings: Floats | None, steps: int) -> Update | None:
        count, size = self.variances.shape[1], len(self.places)
        states, drift = slice(count, count + size), self._drift * steps
        if readings is None:
            self.roots = _square_root(spread[:, states] @ spread[:, states].transpose(0, 2, 1), drift)
            return None
        joint = spread[:, : count + size] @ spread[:, : count + size].transpose(0, 2, 1)
        diagonal = np.einsum("pii->pi", joint)
        diagonal[:, :count] += self.variances
        diagonal[:, states] += drift
        deviations, errors = np.sqrt(diagonal[:, :count]), readings - centre[:, :count]
        np.maximum(self._largest, deviations, out=self._largest)
        used = np.isfinite(errors) & (deviations > _REDUNDANT * self._largest + 1e-140)
        while True:
            if not used.all():  # such a reading becomes one that is independent of everything
                plants, unused = np.nonzero(~used)
                joint[plants, unused] = joint[plants, :, unused] = errors[plants, unused] = 0
                joint[plants, unused, unused] = 1
            factor = _square_root(joint.copy())
            scales = np.einsum("pii->pi", factor)[:, :count]
            # As when an analyser repeats its last result, or a controller's output follows from its reading.
            if not (redundant := used & (scales <= _REDUNDANT * self._largest + 1e-140)).any():
                break
            used &= ~redundant
        shown = spread[:, count + size :]
        shared = (spread[:, :count] * used[:, :, None]) @ shown.transpose(0, 2, 1)
        solved = np.linalg.solve(factor[:, :count, :count], np.concatenate([errors[:, :, None], shared], axis=2))
        surprises, gains = solved[:, :, :1], solved[:, :, 1:]
        corrected = centre[:, states] + (factor[:, states, :count] @ surprises)[:, :, 0]
        self.means[:, self.places] = np.minimum(np.maximum(corrected, self.structure.low), self.structure.high)
        self.roots, self._factor = factor[:, states, states], factor
        values = remaining = centre[:, count + size :]
        if values.size:
            values = values + (gains * surprises).sum(axis=1)
            remaining = np.sqrt(np.maximum((shown * shown).sum(axis=2) - (gains * gains).sum(axis=1), 0))
        return Update(centre[:, :count], deviations, surprises[:, :, 0] * scales, scales, used, values, remaining)


def _square_root(covariances: Floats, added: Floats | float = 0.0) -> Floats:
    """Lower triangular. A hair is added to the diagonal, in place, since a covariance here is often singular."""
    diagonal = np.einsum("pii->pi", covariances)
    diagonal *= 1 + 2e-15 * (10 + diagonal.shape[1])
    diagonal += added + 1e-290
    return np.asarray(np.linalg.cholesky(covariances), np.float64)


def _blocks(steps: int, is_first: bool) -> list[range]:
    """The stretches of steps whose draws are moved together.

    Over many steps they grow by half going back from the last, as a plant forgets detail with age. That keeps all but a
    few percent of the variance. At a run's first step, a wander draws its whole starting value.
    """
    if steps <= _EXACT_STEPS:
        return [range(step, step + 1) for step in range(steps)]
    edges = {0, int(is_first), steps, *(max(steps - int(1.5**power), 0) for power in range(20))}
    return [range(*pair) for pair in pairwise(sorted(edges))]
