"""What an environment's arguments say, checked against its plant."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box

from homeostat_sim._estimation.formula import Formula
from homeostat_sim._estimation.mpc_setup import read_range
from homeostat_sim._plant.faults import fault_address
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import quote, suggest, wrong_argument
from homeostat_sim._program.trace import Knob
from homeostat_sim._run.tables import columns_of
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._studies.episodes import Episodes, steps_in

Actions: TypeAlias = Mapping[str, tuple[float | str, float | str]]
Observations: TypeAlias = Sequence[str] | Mapping[str, tuple[float, float]]
Reward: TypeAlias = str | Callable[[Mapping[str, Any]], Any]
LARGEST = float(np.finfo(np.float32).max)


class Task:
    """`signals` are read at each step. The agent and the reward see the first `seen` of them."""

    def __init__(
        self,
        scenario: "Scenario | Plant",
        actions: Actions,
        observations: Observations,
        reward: Reward,
        every: float | str | None,
        on_arrays: bool,
    ) -> None:
        if not isinstance(actions, Mapping) or not actions:
            raise wrong_argument("actions", "a mapping from at least one address to its (low, high)", actions)
        if isinstance(observations, str) or not isinstance(observations, Sequence | Mapping) or not observations:
            raise wrong_argument("observations", "a list of at least one signal", observations)
        if not (isinstance(reward, str) or callable(reward)):
            raise wrong_argument("reward", "a formula or a function", reward)
        self.episodes = Episodes(scenario, list(actions))
        plant, findings = self.episodes.plant, Findings(Document.read({}))
        machine = machine_of(plant)
        self.stride = machine.clock.every if every is None else steps_in(every, machine.clock, "every")
        if not 0 < self.stride <= machine.clock.steps:
            ends = f"dt, {format_duration(plant.dt)}, and the duration, {format_duration(plant.duration)}"
            raise ValueError(f"every: it must be between {ends}")

        ranges = []
        for name, span in actions.items():
            with findings.at((f"actions[{name}]",)):
                ranges.append(read_range(machine.trace.knobs[machine.inputs[name]], span))
        for i, name in enumerate(observations):
            if name not in plant.signals:
                reason = f"there is no signal {quote(name)}"
                findings.error(("observations", i), "unknown_signal", reason, suggest(str(name), plant.signals))
            elif name in list(observations)[:i]:
                findings.error(("observations", i), "duplicate_key", f"{name} is named twice", "Keep one.")
        bounds = []
        for name, span in observations.items() if isinstance(observations, Mapping) else ():
            with findings.at((f"observations[{name}]",)):
                bounds.append(read_range(Knob(name, 0.0), span))
        self.bounds = np.array(bounds, np.float32).T if bounds else None
        self.reward: Callable[[Mapping[str, Any]], Any]
        rewarded: Sequence[str] = plant.recorded
        with findings.at(("reward",)):
            if isinstance(reward, str):
                formula = Formula(reward, dict.fromkeys([*plant.signals, *actions, "shutdown"]), on_arrays)
                self.reward, rewarded = formula.of, formula.names
            else:
                self.reward = reward
        findings.raise_errors()

        self.actions, self.observations, (self.low, self.high) = tuple(actions), tuple(observations), np.array(ranges).T
        seen = list(dict.fromkeys(name for name in (*observations, *rewarded) if name in plant.signals))
        self.truth = columns_of(plant, plant.recorded, "truth")
        self.seen, self.signals = len(seen), list(dict.fromkeys([*seen, *self.truth]))
        self.truth_columns = np.array([*map({name: i for i, name in enumerate(self.signals)}.get, self.truth)], int)
        self.faults = sorted(fault_address(*pair) for pair in machine.possible_faults)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Task":
        return self  # it never changes

    def spaces(self) -> "tuple[Box[Any], Box[Any]]":
        """Of one action and one observation."""
        actions = Box(self.low.astype(np.float32), self.high.astype(np.float32))
        if self.bounds is None:  # wrappers take any finite bound for the signal's scale
            return actions, Box(-np.inf, np.inf, (len(self.observations),))
        return actions, Box(*self.bounds)


def check_render_mode(render_mode: str | None) -> None:
    if render_mode is not None:
        raise ValueError(f"render_mode must be None, not {quote(render_mode)}: a plant has no picture.")
