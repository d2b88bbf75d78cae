"""The slopes of a filter's likelihood against many parameters, for the price of about two filters.

Differences would take a whole filter for each parameter. But the cost has two parts. The squared innovations are the
least sum of squared draws that explains the record, so their slopes are those along the smoothed path with its draws
held fixed (variable projection; Kaufman, BIT 15, 1975). That takes one copy of the plant for each parameter, corrected
by the filter's own gains. The other part is the log of the innovations' deviations. Its slope is a trace at each row
(Koopman and Shephard, Biometrika 79, 1992), which a few more copies sample along directions of random signs
(Hutchinson, 1989). The signs are rows of a Hadamard matrix, so that their errors cancel from row to row.

The smoother works in the filter's own coordinates: at each stage, independent draws of size 1 for the columns of its
square root and for the noise. A rotation turns these into the innovations and the next stage's columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.stack import Tick
from homeostat_sim._estimation.copies import WIDTH
from homeostat_sim._estimation.followers import Followers
from homeostat_sim._estimation.kalman import Filter, Stage
from homeostat_sim._kernel.kernel import Floats, Memory

_REACH = 0.1  # standard deviations by which a probe moves each column
_MOST_BYTES = 2e8  # of stages kept; beyond that, the older half is smoothed without the rows to come


@dataclass(frozen=True)
class _Smoothed:
    """The last axis of `states`, `draws` and `added` is the smoothed path, and then each probe's move from it."""

    start: int
    stop: int
    states: Floats
    draws: Floats  # [noise, step, ...]
    added: Floats  # the draws of the noise that is added to each reading
    weights: Floats  # [reading and state, probe]: what a change in a probe's effect adds to the cost
    whitening: Floats  # from the readings' errors to independent ones of size 1
    gains: Floats  # from those to the states
    is_row: bool


class Smoother:
    """Make it before the filter runs, which must be of one plant. Few `parameters` leave room for more probes."""

    def __init__(self, kalman: Filter, parameters: int) -> None:
        self._probes = 8 if parameters < WIDTH else 4 if parameters < 2 * WIDTH else 2
        self.kalman, kalman.on_stage = kalman, self._keep
        self._waiting: list[Stage] = []
        self._done: list[_Smoothed] = []

    def slopes(
        self, machines: Sequence[Machine], starts: Sequence[Memory], deviations: Floats, tick: Tick
    ) -> tuple[Floats, Floats]:
        """How far each machine differs from the first, which is the filter's. `deviations` are their added noise.

        Returns the changes [machine, row, reading] in the predictions, as shares of the innovations' deviations, and
        those [machine] in the sum of the logs of these deviations.
        """
        self._smooth(len(self._waiting))
        kalman, structure, count = self.kalman, self.kalman.structure, deviations.shape[1]
        followers = Followers(machines, starts, structure.noise, self._probes)
        copies, groups, size = followers.copies, followers.groups, len(kalman.places)
        memory = copies.memory.reshape(1 + self._probes, groups, -1, WIDTH)
        added = np.zeros((count, 1, groups * WIDTH))
        added[:, 0, : len(machines)] = deviations.T
        rows, logs, apart = [], np.zeros(groups * WIDTH), None
        for number, stage in enumerate(self._done):
            if not number % 16:
                tick()
            if apart is not None:
                memory[0][:, kalman.places] = apart.reshape(size, groups, WIDTH).transpose(1, 0, 2)
            followers.apply_events(stage.start)
            own = memory[0][:, kalman.places]
            memory[1:] = memory[0]
            states = own - own[0, :, :1] + _from_path(stage.states).T[:, None, :, None]
            memory[:, :, kalman.places] = np.clip(states, structure.low[:, None], structure.high[:, None])
            draws = np.repeat(_from_path(stage.draws).transpose(2, 0, 1), groups, axis=0)
            copies.feeds(stage.start, stage.stop)[:, structure.noise] = draws[:, :, None]
            copies.run(machines[0], stage.start, stage.stop, len(copies.memory))
            found = copies.read(kalman.wanted, len(copies.memory)).reshape(count + size, 1 + self._probes, -1)
            found[:count] += added * _from_path(stage.added)[:, :, None]
            changes = np.nan_to_num(found - found[:, :, :1], posinf=0, neginf=0)
            logs += np.einsum("op,opm->m", stage.weights, changes[:, 1:] - changes[:, :1])
            surprises = stage.whitening @ changes[:count, 0]
            apart = found[count:, 0] - stage.gains @ surprises
            if stage.is_row:
                rows.append(surprises)
        return np.transpose(rows, (2, 0, 1))[1 : len(machines)], logs[1 : len(machines)]

    def _keep(self, stage: Stage) -> None:
        self._waiting.append(stage)
        if len(self._waiting) * (stage.spread.nbytes + 2 * stage.factor.nbytes) > _MOST_BYTES:
            self._smooth(len(self._waiting) // 2)

    def _smooth(self, wanted: int) -> None:
        """Go back through the waiting stages, and finish the first of them."""
        from scipy.linalg.blas import dtrsm

        size, count = len(self.kalman.places), self.kalman.variances.shape[1]
        # What the later rows say of the next stage's columns: their mean, and the share of their variance explained.
        later, explained, found = np.zeros(size), np.zeros((size, size)), []
        for number, stage in reversed(list(enumerate(self._waiting))):
            spread = np.concatenate([stage.spread, np.eye(count + size, count) * self.kalman.variances**0.5], axis=1)
            spread[:count] *= stage.used[:, None]
            rotation, columns = dtrsm(1.0, stage.factor.T, spread.T, side=1).T, spread.shape[1]
            path = np.concatenate([stage.surprises, later]) @ rotation
            weighted = np.concatenate([rotation[:count], explained @ rotation[count:]])
            later, explained = path[:size], rotation[:, :size].T @ weighted[:, :size]
            if number >= wanted:
                continue
            order = 1 << (columns - 1).bit_length()
            cycle, turn = divmod((len(self._done) + number) * self._probes, order)
            signs = _signs(order, cycle)[:columns, turn : turn + self._probes]
            moves = np.column_stack([path, _REACH * signs])
            states = stage.root @ moves[:size]
            states[:, 0] += stage.mean
            found.append(
                _Smoothed(
                    stage.start,
                    stage.stop,
                    states,
                    draws=stage.draws @ moves[:-count],
                    added=moves[-count:],
                    weights=dtrsm(1 / (_REACH * self._probes), stage.factor.T, weighted @ signs),
                    whitening=np.linalg.inv(stage.factor[:count, :count]) * stage.used,
                    gains=stage.factor[count:, :count].copy(),
                    is_row=stage.is_row,
                )
            )
        self._done += reversed(found)
        del self._waiting[:wanted]


def _from_path(moves: Floats) -> Floats:
    """The path itself, and then the path with each probe's move."""
    return np.concatenate([moves[..., :1], moves[..., :1] + moves[..., 1:]], axis=-1)


@lru_cache(maxsize=4)
def _signs(order: int, cycle: int) -> Floats:
    """Shuffled anew for each cycle, or they would keep in step with an analyser's samples and bias the sum."""
    from scipy.linalg import hadamard

    random = np.random.default_rng(cycle)
    shuffled = random.permutation(random.permutation(hadamard(order)), axis=1)
    return np.asarray(shuffled * random.choice([-1.0, 1.0], (order, 1)))
