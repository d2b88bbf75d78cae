"""Many plants as one Gymnasium vector environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from homeostat_sim._gym.plants import Plants
from homeostat_sim._gym.task import Actions, Observations, Reward, Task, check_render_mode
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import quote


class PlantVectorEnv(VectorEnv[NDArray[np.float32], NDArray[Any], NDArray[Any]]):
    """`num_envs` of `PlantEnv`, with the same numbers. A `reward` function is called once a step, with arrays.

    An environment whose episode is over is reset by the next step, which ignores its action and gives it no reward.
    """

    def __init__(
        self,
        scenario: "Scenario | Plant",
        *,
        actions: Actions,
        observations: Observations,
        reward: Reward,
        every: float | str | None = None,
        num_envs: int = 1,
        render_mode: str | None = None,
    ) -> None:
        check_render_mode(render_mode)
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise ValueError(f"num_envs must be a whole number of 1 or more, not {quote(num_envs)}")
        self._task = Task(scenario, actions, observations, reward, every, on_arrays=True)
        self.num_envs, self.metadata = int(num_envs), {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self._plants, self._is_running = Plants(self._task, self.num_envs), False
        self._truth_masks = [f"_{name}" for name in self._task.truth]
        self.single_action_space, self.single_observation_space = singles = self._task.spaces()
        self.action_space, self.observation_space = (batch_space(space, self.num_envs) for space in singles)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """`options` may name the `plant` and the `history` of every environment's first episode."""
        super().reset(seed=seed)
        for lane in range(self.num_envs):
            self._plants.start(lane, self.np_random, options)
        self._plants.look()
        self._is_running = True
        return self._plants.observations(), self._info()

    def step(
        self, actions: NDArray[Any]
    ) -> tuple[NDArray[np.float32], Floats, NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]:
        plants = self._plants
        if not self._is_running:
            raise ResetNeeded("no episode is running. Call `reset` first.")
        over = np.flatnonzero(plants.terminated | plants.truncated).tolist()
        plants.advance(plants.checked(actions, plants.lanes.inputs.shape))
        for lane in over:
            plants.start(lane, self.np_random)
        if over:
            plants.look()
        rewards = self._rewards(over)
        return plants.observations(), rewards, plants.terminated.copy(), plants.truncated.copy(), self._info()

    def _rewards(self, just_reset: list[int]) -> Floats:
        task, plants = self._task, self._plants
        values = dict(zip(task.actions, plants.lanes.inputs.T.copy(), strict=True), shutdown=plants.terminated * 1.0)
        values.update(zip(task.signals, plants.seen.T.copy(), strict=False))
        with np.errstate(all="ignore"):
            given = np.asarray(task.reward(values), float)
        if given.shape not in {(), (self.num_envs,)}:
            raise ValueError(f"the reward has the shape {given.shape}. Give one number for each environment.")
        rewards = np.full(self.num_envs, given)
        rewards[just_reset] = 0
        if not np.isfinite(rewards).all():
            lane = int(np.argmin(np.isfinite(rewards)))
            reason = f"the reward is {rewards[lane]} in environment {lane}"
            raise ValueError(f"{reason}. Guard its divisions, roots and logs.")
        return rewards

    def _info(self) -> dict[str, Any]:
        task, plants, everywhere = self._task, self._plants, np.ones(self.num_envs, bool)

        def with_masks(entries: Mapping[str, Any]) -> dict[str, Any]:
            return {**entries, **{f"_{key}": everywhere for key in entries}}

        plant, history = plants.members.T.copy()
        values = plants.lanes.rows.T[task.truth_columns]
        truth = dict(zip(task.truth, values, strict=True))
        truth.update(zip(self._truth_masks, ~np.isnan(values), strict=True))
        faults = with_masks(dict(zip(task.faults, plants.faults.T.copy(), strict=True)))
        time = plants.clock.times_of(plants.lanes.steps)
        info = with_masks({"time": time, "plant": plant, "history": history, "truth": truth, "faults": faults})
        if plants.reasons:
            info["ended"], info["_ended"] = np.full(self.num_envs, None), plants.terminated.copy()
            info["ended"][list(plants.reasons)] = list(plants.reasons.values())
        return info
