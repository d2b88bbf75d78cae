"""The running plants behind an environment, one in each lane."""

from collections.abc import Mapping
from copy import copy, deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.separate_lanes import SeparateLanes
from homeostat_sim._gym.task import LARGEST, Task
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.faults import fault_address
from homeostat_sim._plant.plant import machine_of
from homeostat_sim._problems import RunError, ScenarioError, quote
from homeostat_sim._studies.episodes import Episode

_ENDLESS = 2**31
_DRAWS = 20  # members in a row that may fail to start


class Plants:
    """Its arrays have a row for each lane, and are overwritten at each step. `seen` keeps the last value of a gap."""

    def __init__(self, task: Task, count: int) -> None:
        self.task, self.lanes = task, SeparateLanes(count, task.actions, task.signals, task.stride)
        self.seen, self.members = np.zeros((count, task.seen)), np.zeros((count, 2), np.int64)
        self.faults = np.zeros((count, len(task.faults)), bool)
        self.terminated, self.truncated = np.zeros(count, bool), np.zeros(count, bool)
        self.reasons: dict[int, str] = {}  # why lanes were terminated
        self._episodes: dict[int, Episode] = {}
        machine = machine_of(task.episodes.plant)
        self.clock = machine.clock
        self._never_missing = np.array([name in machine.trace.must_be_finite for name in task.signals])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Plants":
        """Built plants never change, so a copy shares them."""
        memo.update({id(episode): episode for episode in self._episodes.values()})
        twin = copy(self)
        twin.__dict__ = deepcopy(self.__dict__, memo)
        return twin

    def start(self, lane: int, random: np.random.Generator, options: Mapping[str, Any] | None = None) -> None:
        """Raises ScenarioError or RunError."""
        episode = self._episodes[lane] = self._draw(random, _member(options or {}))
        self.lanes.start(lane, episode.machine, episode.start)
        self.members[lane], self.terminated[lane], self.truncated[lane] = episode.machine.member, False, False
        self.seen[lane] = 0
        self.reasons.pop(lane, None)
        self._label(lane)

    def advance(self, actions: Floats) -> None:
        """Lanes whose episode is over stand still."""
        task, lanes = self.task, self.lanes
        np.minimum(np.maximum(actions, task.low, out=lanes.inputs), task.high, out=lanes.inputs)
        for lane in lanes.advance():
            self._label(lane)
            self._see_if_over(lane)
        self.look()

    def look(self) -> None:
        rows, seen = self.lanes.rows, self.task.seen
        if np.abs(rows).max() <= LARGEST:
            self.seen[...] = rows[:, :seen]
            return
        is_finite = np.isfinite(rows)
        for lane in np.flatnonzero((self._never_missing & ~is_finite).any(axis=1) & ~self.terminated).tolist():
            self.lanes.end_if_row_failed(lane)
            self._see_if_over(lane)
        np.copyto(self.seen, np.clip(rows[:, :seen], -LARGEST, LARGEST), where=is_finite[:, :seen])

    def checked(self, actions: Any, shape: tuple[int, ...]) -> Floats:
        names = self.task.actions
        try:
            array: Floats = np.asarray(actions, float)
        except (TypeError, ValueError):
            raise TypeError(f"an action must be an array of numbers for {', '.join(names)}") from None
        if array.shape != shape:
            raise ValueError(f"the action has the shape {array.shape}, not {shape}; it sets {', '.join(names)}")
        if not np.isfinite(array).all():
            *lane, column = where = np.argwhere(~np.isfinite(array))[0].tolist()
            place = f"{names[column]} in environment {lane[0]}" if lane else names[column]
            raise ValueError(f"the action for {place} is {array[tuple(where)]}. Give a finite number.")
        return array

    def observations(self) -> NDArray[np.float32]:
        seen, bounds = self.seen[:, : len(self.task.observations)].astype(np.float32), self.task.bounds
        return seen if bounds is None else np.minimum(np.maximum(seen, bounds[0]), bounds[1])

    def _see_if_over(self, lane: int) -> None:
        ending, lanes = self.lanes.ending(lane), self.lanes
        if ending:
            self.terminated[lane], self.truncated[lane], self.reasons[lane] = True, False, ending.problem.reason
            lanes.steps[lane] = ending.step
            self._label(lane)
        elif lanes.steps[lane] + self.task.stride > self._episodes[lane].machine.clock.steps:
            self.truncated[lane] = True
        else:
            return
        lanes.rest(lane)

    def _label(self, lane: int) -> None:
        if self.task.faults:
            now = self.clock.seconds(int(self.lanes.steps[lane]))
            faults = (f for f in self._episodes[lane].plant.faults if 0 in f.lanes and f.at <= now)
            in_force = {fault_address(f.part, f.kind) for f in faults if f.ends is None or now < f.ends}
            self.faults[lane] = [address in in_force for address in self.task.faults]

    def _draw(self, random: np.random.Generator, chosen: Mapping[str, int]) -> Episode:
        first, tries = self.task.episodes.plant, 0
        plants = first.family[0] if first.family[0] > 1 else _ENDLESS
        while True:
            plant = chosen.get("plant", int(random.integers(plants)) if first.draws else first.member[0])
            history = chosen.get("history", int(random.integers(_ENDLESS)))
            try:
                episode = self.task.episodes.episode(first.seed, (plant, history))
                break
            except (RunError, ScenarioError):
                tries += 1
                if tries == _DRAWS or "plant" in chosen or not first.draws:
                    raise
        if episode.plant is not first and first.draws:
            if missing := [name for name in self.task.signals if name not in episode.plant.signals]:
                fix = "List only signals that all members have under `output.signals`."
                raise ValueError(f"plant {plant} of the family has no signal {missing[0]}. {fix}")
            if episode.plant.dt != first.dt or episode.machine.clock.steps < self.task.stride:
                raise ValueError(f"plant {plant} of the family has another dt, or is shorter than one step. Fix both.")
        return episode


def _member(options: Mapping[str, Any]) -> dict[str, int]:
    for key, value in options.items():
        if key not in {"plant", "history"} or not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
            raise ValueError(f"options takes `plant` and `history`, each 0 or more, not {quote(key)}: {quote(value)}")
    return {key: int(value) for key, value in options.items()}
