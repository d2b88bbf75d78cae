"""Predictive control of a running plant from its rows."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from homeostat_sim._estimation.mpc import MPC, Future
from homeostat_sim._estimation.threads import one_thread
from homeostat_sim._greybox.equations import NAME
from homeostat_sim._greybox.log import Row, Rows, listed, number_in
from homeostat_sim._greybox.model import UNIT, GreyBox
from homeostat_sim._problems import quote, suggest
from homeostat_sim._program.expressions import FUNCTIONS
from homeostat_sim._scenario.scalars import parse_duration
from homeostat_sim._studies.simulation import Simulation

_Turn = tuple[Mapping[str, float], Future, Mapping[str, float]]  # the arguments of `MPC.step`


class _RewindingMPC(MPC):
    """A result that comes late is put in the row of its sample, and the rows since are filtered again.

    That is exact, and far cheaper than a state for each step of each analyser's delay.
    """

    def replay(self, turns: Sequence[_Turn], first: int, saved: dict[int, Any], keep: int) -> dict[str, float]:
        """Take the rows from `first` on, and move at the last. `saved` is the filter before the last `keep`."""
        plan, last = self._memory.plan, first + len(turns) - 1
        if first in saved:
            filtered, self._memory = saved[first]
            self._kalman.restore(filtered)
        for row, turn in enumerate(turns, first):
            if row >= last - keep:
                saved[row] = self._kalman.save(), copy(self._memory)
            if row < last:
                self.observe(*turn)
        for row in [row for row in saved if row < last - keep]:
            del saved[row]
        self._memory.plan = plan
        return self.step(*turns[-1])


class Controller:
    """An `MPC` on a `GreyBox`. It catches up on the rows that it has not seen, and on the model's latest fit.

    `cost` is a formula over the model's names, added up over the `horizon`. Any other word in it is read from the
    latest row. `announced={"target": ("order", "30min")}` says that it takes another column's value after a time.
    `limits` are (low, high), and `move_cost` weighs the square of each change. Both are by name, or one for all.
    """

    def __init__(
        self,
        model: GreyBox,
        *,
        cost: str,
        limits: tuple[float, float] | Mapping[str, tuple[float, float]],
        horizon: float | str,
        move_cost: float | Mapping[str, float] = 0.0,
        announced: Mapping[str, tuple[str, float | str]] | None = None,
        moves: int | None = None,
        iterations: int = 1,
    ) -> None:
        self.model, own = model, set(model.names)
        self._words = sorted(set(NAME.findall(cost)) - own - {*FUNCTIONS, "if", "else", "and", "or", "not"})
        self._announced = {
            word: (column, round(parse_duration(notice) / model.every))
            for word, (column, notice) in (announced or {}).items()
        }
        self._arguments: dict[str, Any] = {
            "cost": NAME.sub(lambda word: f"{UNIT}.{word[0]}" if word[0] in own else word[0], " ".join(cost.split())),
            "inputs": self._by_input("limits", limits),
            "move_cost": self._by_input("move_cost", move_cost),
            "known": [*(f"{UNIT}.{name}" for name in model.measured), *self._words],
            "readings": list(model.delays),
            "horizon": horizon,
            "moves": moves,
            "iterations": iterations,
        }
        if isinstance(limits, Mapping) and (missing := [name for name in model.moved if name not in limits]):
            raise KeyError(f"`limits` lacks {', '.join(missing)}. Give every moved input its (low, high).")
        for word in (word for word in self._announced if word not in self._words):
            raise KeyError(f"{quote(word)} is announced, but the cost does not use it. {suggest(word, self._words)}")
        self._mpc: _RewindingMPC | None = None
        self._log, self._values, self._saved = model.new_log(), dict(model.values), dict[int, Any]()

    @property
    def mpc(self) -> MPC | None:
        """That of the latest move, for its `plan`, `estimates` and `innovations`."""
        return self._mpc

    @one_thread()
    def step(self, rows: Rows, future: Future | None = None) -> dict[str, float]:
        """From all the rows so far, the moves to hold until the next, by tag. Raises ScenarioError or RunError.

        `future` gives words of the cost a value, or a list for now and the rows to come, in place of the row's.
        """
        model, rows = self.model, listed(rows)
        told = {word: self._foreseen(word, rows) for word in self._words if word not in (future or {})} | {
            **(future or {})
        }
        if self._values != model.values or len(rows) < len(self._log.inputs):
            self._forget()
        try:
            if self._mpc is None:
                plant, doubts = model.plant(rows)
                self._mpc = _RewindingMPC(plant, initial=doubts, **self._arguments)
            first = min(self._log.extend(rows), len(rows) - 1)
            turns = [self._turn(row, told if row == len(rows) - 1 else {}) for row in range(first, len(rows))]
            moves = self._mpc.replay(turns, first, self._saved, max(model.delays.values(), default=0))
        except BaseException:  # the filter may be anywhere among the rows
            self._forget()
            raise
        return {tag: moves[f"{UNIT}.{name}"] for name, tag in model.moved.items()}

    def rehearse(
        self, rows: Rows, factors: Mapping[str, float] | None = None, future: Future | None = None
    ) -> list[dict[str, Any]]:
        """The rows as they might have been under this controller, on the model with some values times `factors`.

        Measured inputs, targets and the times of samples are those of `rows`. The upsets and the noise are new.
        """
        model, rows, twin = self.model, listed(rows), copy(self)
        for name in (name for name in factors or {} if name not in model.values):
            raise KeyError(f"{quote(name)} is not a parameter. {suggest(name, model.values)}")
        twin._forget()
        (log := model.new_log()).extend(rows)
        tags = {f"{UNIT}.{name}": tag for name, tag in (model.moved | model.measured).items()}
        values = {name: model.values[name] * factor for name, factor in (factors or {}).items()}
        plant = Simulation(model.plant(rows, values=values)[0], inputs=list(tags))
        found, sampled = [dict(rows[0])], [{tag: plant[tag] for tag in model.delays}]
        for number, row in enumerate(rows[1:], 1):
            moves = twin.step(found, future)
            plant.step(model.every, {address: (log.inputs[number - 1] | moves)[tag] for address, tag in tags.items()})
            sampled.append({tag: plant[tag] for tag in model.delays})
            found.append({**row, **moves})
            for tag, delay in model.delays.items():
                is_new = number >= delay and math.isfinite(log.readings[number - delay][tag])
                found[-1][tag] = sampled[number - delay][tag] if is_new else found[-2].get(tag) if delay else None
        return found

    def _forget(self) -> None:
        self._mpc = None
        self._log, self._values, self._saved = self.model.new_log(), dict(self.model.values), {}

    def _turn(self, row: int, told: Future) -> _Turn:
        model, inputs = self.model, self._log.inputs[row]
        measured, moved = (
            {f"{UNIT}.{name}": inputs[tag] for name, tag in x.items()} for x in (model.measured, model.moved)
        )
        return self._log.readings[row], {**measured, **told}, moved

    def _foreseen(self, word: str, rows: Sequence[Row]) -> list[float]:
        column, notice = self._announced.get(word, (word, 0))
        for name in (name for name in (word, column) if name not in rows[-1]):
            hint = suggest(name, [*self.model.names, *map(str, rows[-1])])
            raise KeyError(f"{quote(name)} is no state, signal or input of the model, and is not in the rows. {hint}")
        now, coming = number_in(rows[-1], word), range(len(rows) - notice, len(rows))
        return [now, *(number_in(rows[row], column) if row >= 0 else now for row in coming)]

    def _by_input(self, what: str, given: Any) -> dict[str, Any]:
        moved = self.model.moved
        named = given if isinstance(given, Mapping) else dict.fromkeys(moved, given)
        for name in (name for name in named if name not in moved):
            raise KeyError(f"{quote(name)} in `{what}` is not a moved input. Those are {', '.join(moved)}.")
        return {f"{UNIT}.{name}": each for name, each in named.items()}
