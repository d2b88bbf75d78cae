"""Model predictive control, with the Kalman filter inside."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from homeostat_sim._estimation.estimate import Deviations
from homeostat_sim._estimation.kalman import Update
from homeostat_sim._estimation.mpc_setup import Limits, set_up
from homeostat_sim._estimation.threads import one_thread
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Problem, RunError, quote, suggest, wrong_argument
from homeostat_sim._scenario.scalars import format_duration, parse_duration
from homeostat_sim._studies.simulation import Simulation

Future = Mapping[str, float | Sequence[float]]
_FIRST_ITERATIONS = 30  # with no earlier plan to start from


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`signals` has the inputs, the readings and what the cost names, at each move. `cost` is the sum over them.

    `move_time` is the mean CPU time of a move in seconds. `ended` says why, if the plant shut down or failed.
    """

    cost: float
    move_time: float
    ended: Problem | None
    seconds: Floats = field(repr=False)
    signals: Mapping[str, Floats] = field(repr=False)


@dataclass
class _Memory:
    """What a controller carries from one move to the next, beside its filter."""

    inputs: Floats
    known: Floats  # [stage, name]
    plan: Floats | None = None
    predicted: Floats | None = None
    update: Update | None = None


class MPC:
    """Chooses `inputs` within their (low, high), once in `every`, for the least `cost` over the `horizon`.

    `cost` is a formula over signals, inputs and `known` names, and is added up over the horizon's steps. `move_cost`
    adds a weight times the square of each change of an input. The scenario is the model. Its random sources, with
    `noise`, `initial` and `drift` as for `estimate`, say how to correct it by the `readings`. Raises ScenarioError.
    """

    @one_thread()
    def __init__(
        self,
        scenario: "Scenario | Plant",
        *,
        inputs: Limits,
        cost: str,
        horizon: float | str,
        every: float | str | None = None,
        readings: Sequence[str] = (),
        known: Sequence[str] = (),
        move_cost: Mapping[str, float] | None = None,
        noise: Deviations = None,
        initial: Deviations = None,
        drift: Deviations = None,
        moves: int | None = None,
        iterations: int = 3,
    ) -> None:
        if not isinstance(iterations, int) or iterations < 1:
            raise ValueError(f"iterations must be a whole number of 1 or more, not {quote(iterations)}")
        self._setup = setup = set_up(
            scenario, inputs, cost, horizon, every, readings, known, move_cost, noise, initial, drift, moves
        )
        self._planner, self._kalman, self._iterations = setup.planner, setup.planner.horizon.kalman, iterations
        self._stride, stages = setup.planner.horizon.stride, setup.planner.horizon.stages
        self._memory = _Memory(setup.first_inputs, np.tile(setup.first_known, (stages + 1, 1)))

    @property
    def every(self) -> float:
        """The seconds between moves."""
        return self._kalman.machines[0].clock.seconds(self._stride)

    @property
    def time(self) -> float:
        """Of the latest readings, on the scenario's clock. The first are at 0."""
        return self._kalman.machines[0].clock.seconds(self._kalman.step)

    @property
    def estimates(self) -> dict[str, float]:
        """The model's states and recorded signals, given the readings so far."""
        update = self._memory.update
        return dict(zip(self._setup.watched, update.values[0].tolist(), strict=True)) if update else {}

    @property
    def innovations(self) -> dict[str, float]:
        """How far each of the latest readings was from its prediction, in standard deviations."""
        if (update := self._memory.update) is None:
            return {}
        sizes = zip(self._setup.readings, (update.surprises / update.scales)[0].tolist(), update.used[0], strict=True)
        return {name: size for name, size, used in sizes if used}

    @property
    def plan(self) -> dict[str, Floats]:
        """The inputs and what the cost names, as the latest move expects them now and after each step."""
        memory, planner = self._memory, self._planner
        if memory.plan is None or memory.predicted is None:
            return {}
        inputs = (planner.low + planner.span * memory.plan[planner.move_of]).T
        return dict(zip([*planner.cost.names, *self._setup.inputs], [*memory.predicted, *inputs], strict=True))

    @one_thread()
    def step(
        self, readings: Mapping[str, Any], future: Future | None = None, applied: Mapping[str, float] | None = None
    ) -> dict[str, float]:
        """Take the readings of this moment, and return the inputs to hold until the next call, `every` later.

        `future` gives a `known` name one value, or a list of them for now and the steps to come; the last one holds.
        `applied` are the inputs that were really in force since the last call, where those were not the ones returned.
        A missing or NaN reading is a gap. A bad argument changes nothing. Raises RunError if the model fails.
        """
        self._learn(readings, future, applied, needs_known=True)
        memory, planner = self._memory, self._planner
        last = (memory.inputs - planner.low) / planner.span
        iterations = max(self._iterations, _FIRST_ITERATIONS if memory.plan is None else 0)
        start = np.tile(np.clip(last, 0, 1), (len(planner.firsts), 1)) if memory.plan is None else memory.plan
        planner.horizon.look_ahead()
        with np.errstate(all="ignore"):
            plan, predicted = planner.improve(start, last, memory.known, iterations)
        if predicted is None:
            reason = (
                f"at {format_duration(self.time)}, the model or the cost has no value under any plan that was tried"
            )
            fix = "Shorten the horizon, narrow the inputs' limits, or guard the divisions, roots and logs."
            raise RunError(Problem("not_finite", "cost", None, reason, fix))
        memory.plan, memory.predicted = plan, predicted
        memory.inputs = np.minimum(planner.low + planner.span * plan[0], self._setup.high)
        return dict(zip(self._setup.inputs, memory.inputs.tolist(), strict=True))

    @one_thread()
    def observe(
        self, readings: Mapping[str, Any], future: Future | None = None, applied: Mapping[str, float] | None = None
    ) -> None:
        """Like `step`, but it only estimates: for the time in which something else is in control."""
        self._learn(readings, future, applied, needs_known=False)
        self._memory.plan = self._memory.predicted = None

    def rehearse(
        self,
        plant: "Simulation | Scenario | Plant",
        duration: float | str | None = None,
        future: Callable[[float], Future] | None = None,
    ) -> Rehearsal:
        """Control a simulated plant for `duration`, or to its end. The controller itself is left as it was.

        `future(seconds)` gives what `step` takes. A `known` name that it leaves out is read from the plant.
        """
        setup, kalman = self._setup, self._kalman
        simulation = plant if isinstance(plant, Simulation) else Simulation(plant, inputs=setup.inputs)
        left = simulation.plant.duration - simulation.time
        count = math.floor(min(left, left if duration is None else parse_duration(duration)) / self.every + 1e-9)
        if simulation.plant.lanes > 1 or not count:
            raise ValueError(f"a rehearsal needs one lane, and time for a move of {format_duration(self.every)}")
        saved = kalman.save(), copy(self._memory), self._planner.damping
        rows, seconds, spent, ended = list[dict[str, float]](), [], 0.0, None
        try:
            while len(rows) < count and not ended:
                readings = {name: simulation[name] for name in setup.readings}
                given = {name: simulation[name] for name in setup.known if name in simulation}
                given |= future(simulation.time) if future else {}
                began = time.process_time()
                moves = self.step(readings, given)
                spent += time.process_time() - began
                simulation.step(0, moves)
                row = {name: values[0] for name, values in self.plan.items()}  # for what the plant does not have
                rows.append(row | {name: simulation[name] for name in row if name in simulation} | readings | moves)
                seconds.append(simulation.time)
                try:
                    simulation.step(self.every)
                    ended = simulation.ended.get(0)
                except RunError as error:
                    ended = error.problem
        finally:
            kalman.restore(saved[0])
            _, self._memory, self._planner.damping = saved
        signals = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        costs = self._planner.cost(np.array([signals[name] for name in self._planner.cost.names]))
        changes = np.diff([signals[name] for name in setup.inputs], prepend=self._memory.inputs[:, None])
        total = costs.sum() + self._planner.weights @ np.square(changes / self._planner.span[:, None]).sum(axis=1)
        return Rehearsal(float(total), spent / len(rows), ended, np.array(seconds), signals)

    def _learn(self, readings: Any, future: Any, applied: Any, needs_known: bool) -> None:
        setup, memory, kalman = self._setup, self._memory, self._kalman
        has_begun = memory.update is not None
        seen, inputs = self._seen(readings), memory.inputs.copy()
        for i, values in _by_position("applied", applied, setup.inputs, most=1).items():
            inputs[i] = values[0]
        known = np.concatenate([memory.known[1:], memory.known[-1:]]) if has_begun else memory.known.copy()
        for i, values in _by_position("future", future, setup.known).items():
            known[:, i] = values[np.minimum(np.arange(len(known)), len(values) - 1)]
        for i in np.flatnonzero(np.isnan(known[0]))[: int(needs_known)]:
            raise ValueError(f"{setup.known[i]} has no value yet. Give it in `future`.")

        slots = self._planner.horizon.settings
        kalman.means[0, slots] = np.concatenate([inputs, memory.known[0]])[: len(slots)]
        if has_begun:
            kalman.advance(kalman.step + self._stride)
        kalman.means[0, slots] = np.concatenate([inputs, known[0]])[: len(slots)]
        memory.update, memory.inputs, memory.known = kalman.correct(seen), inputs, known
        if kalman.problems:
            raise RunError(kalman.problems[0])
        if memory.plan is not None:
            memory.plan = self._planner.shifted(memory.plan)

    def _seen(self, readings: Any) -> Floats:
        """Other keys are ignored, so that a whole row of a plant can be passed."""
        names = self._setup.readings
        if not hasattr(readings, "get"):
            raise wrong_argument("readings", "a mapping from signal to value", readings)
        if names and len(readings) and not any(name in readings for name in names):
            raise KeyError(f"none of these is a reading of this controller. Its readings are {', '.join(names)}.")
        try:
            return np.array([readings.get(name) for name in names], float).reshape(len(names))
        except (TypeError, ValueError):
            raise TypeError(f"each of {', '.join(names)} must be a number, or None for a gap") from None


def _by_position(what: str, given: Any, names: Sequence[str], most: float = math.inf) -> dict[int, Floats]:
    if not isinstance(given, Mapping | None):
        raise wrong_argument(what, "a mapping from name to value", given)
    found = {}
    for name, value in (given or {}).items():
        if name not in names:
            raise KeyError(f"{quote(name)} cannot be in `{what}`. {suggest(str(name), names, 'Name it in `known`.')}")
        found[names.index(name)] = values = np.atleast_1d(np.asarray(value, float))
        if values.ndim > 1 or not 0 < len(values) <= most or not np.isfinite(values).all():
            raise ValueError(f"{what}: {name} must be a finite number{'' if most == 1 else ', or a list of them'}")
    return found
