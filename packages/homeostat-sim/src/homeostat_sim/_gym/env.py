"""One plant as a Gymnasium environment."""

import math
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from homeostat_sim._gym.plants import Plants
from homeostat_sim._gym.task import Actions, Observations, Reward, Task, check_render_mode
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant


class PlantEnv(Env[NDArray[np.float32], NDArray[Any]]):
    """A step sets the `actions`, clipped to their ranges, and advances by `every` (by default `output.every`).

    `reward` is a formula over signals, actions and `shutdown`, or a function of a mapping of them. An episode is
    truncated at the scenario's duration, and terminated by a shutdown or a failure, on which `shutdown` is 1. Each
    reset draws a new history, and a new plant if the scenario has draws. Raises ScenarioError.
    """

    def __init__(
        self,
        scenario: "Scenario | Plant",
        *,
        actions: Actions,
        observations: Observations,
        reward: Reward,
        every: float | str | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_render_mode(render_mode)
        self._task = Task(scenario, actions, observations, reward, every, on_arrays=False)
        self._plants, self._is_running = Plants(self._task, 1), False
        self.action_space, self.observation_space = self._task.spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """`options` may name the `plant` and the `history`, as `load` takes them."""
        super().reset(seed=seed)
        self._plants.start(0, self.np_random, options)
        self._plants.look()
        self._is_running = True
        return self._plants.observations()[0], self._info()

    def step(self, action: NDArray[Any]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        task, plants = self._task, self._plants
        if not self._is_running:
            raise ResetNeeded("no episode is running. Call `reset` first.")
        plants.advance(plants.checked(action, task.low.shape))
        terminated, truncated = plants.terminated.item(), plants.truncated.item()
        self._is_running = not (terminated or truncated)
        values = dict(zip(task.actions, plants.lanes.inputs[0].tolist(), strict=True), shutdown=float(terminated))
        values.update(zip(task.signals, plants.seen[0].tolist(), strict=False))
        reward, info = float(task.reward(values)), self._info()
        if not math.isfinite(reward):
            raise ValueError(f"the reward is {reward} at {info['time']:g} s. Guard its divisions, roots and logs.")
        return plants.observations()[0], reward, terminated, truncated, info

    def _info(self) -> dict[str, Any]:
        task, plants = self._task, self._plants
        plant, history = plants.members[0].tolist()
        truth = zip(task.truth, plants.lanes.rows.take(task.truth_columns).tolist(), strict=True)
        info = {
            "time": plants.clock.seconds(plants.lanes.steps.item()),
            "plant": plant,
            "history": history,
            "truth": {name: value for name, value in truth if value == value},  # NaN would make equal infos differ
            "faults": dict(zip(task.faults, plants.faults[0].tolist(), strict=True)),
        }
        return info | {"ended": plants.reasons[0]} if plants.reasons else info
