"""The running plant. The server and the grader both step this one class, so a replay is the live run again."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from homeostat_eval._families.control.process import AFTER_HOURS, HOURS, delayed, position
from homeostat_eval._families.control.standby import added, automatic, with_standby
from homeostat_eval._families.sections import merged
from homeostat_sim import Simulation

MINUTES = 60 * HOURS
# What is done in one minute: under `valves` the positions of those taken over, and under `add` what is added to others.
Move: TypeAlias = Mapping[str, Mapping[str, float]]
Row: TypeAlias = dict[str, float]

_MOST_PERCENT = 1000  # beyond this a number is a mistake, or a controller that has blown up
_QUOTED = 40  # characters of a wrong value


class BadMove(ValueError):
    """The message holds nothing but what the caller sent and the valves' tags."""


def operable(
    plant: Mapping[str, Any], present: Mapping[str, Any], valves: Sequence[str], parts: Sequence[str]
) -> dict[str, Any]:
    """The plant with its present controllers, and a constant to set for each thing that a move can do."""
    usual = {name: value for tag in valves for name, value in ((tag, 50), (automatic(tag), 1), (added(tag), 0))}
    custom = [{"id": name, "op": "constant", "value": value} for name, value in usual.items()]
    # A minute's cost depends on its move, so it is read once the minute is over.
    custom += [delayed(f"last_{part}", part, 1) for part in parts]
    return merged(with_standby(plant, present, valves), {"custom": custom})


def checked_move(move: object, valves: Sequence[str]) -> Move:
    """Numbers may be text, as they are in a log that was read back."""
    if not isinstance(move, dict) or not set(move) <= {"valves", "add"}:
        raise BadMove(f"{_quoted(move)} is not a move. Give `valves`, `add`, both or neither.")
    checked = {key: _percentages(key, given, valves) for key, given in move.items() if given not in (None, {})}
    if both := checked.get("valves", {}).keys() & checked.get("add", {}).keys():
        raise BadMove(f"{min(both)} is in both `valves` and `add`. Take it over or add to it, not both.")
    return checked


def _percentages(key: str, given: object, valves: Sequence[str]) -> dict[str, float]:
    if not isinstance(given, dict):
        raise BadMove(f"`{key}` is {_quoted(given)}. Give a mapping such as {{{valves[0]!r}: 2.0}}.")
    numbers = {}
    for tag, value in given.items():
        if tag not in valves:
            raise BadMove(f"there is no valve {_quoted(tag)}. The valves are {', '.join(valves)}.")
        try:
            numbers[tag] = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            numbers[tag] = math.nan
        if not abs(numbers[tag]) <= _MOST_PERCENT:
            raise BadMove(f"{tag} is {_quoted(value)}. Give a number of %, of a size up to {_MOST_PERCENT}.")
    return numbers


def _quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _QUOTED else f"{text[:_QUOTED]}..."


class LivePlant:
    """`rows` is all that an operator has seen. `hidden` holds the true values of the signals named as `watch`."""

    def __init__(self, truth: Mapping[str, Any], watch: Sequence[str] = ()) -> None:
        self.valves: Sequence[str] = truth["valves"]
        self._shown = {name: name for name in truth["readable"]} | {v: f"last_{position(v)}" for v in self.valves}
        self._knobs = {v: [f"{name}.value" for name in (v, automatic(v), added(v))] for v in self.valves}
        self._simulation = Simulation(truth["plant"], inputs=[x for each in self._knobs.values() for x in each])
        self._paid = dict.fromkeys(truth["parts"], 0.0)
        self.rows: list[Row] = []
        self.hidden: dict[str, list[float]] = {name: [] for name in watch}
        self._read()

    @property
    def minute(self) -> int:
        return len(self.rows) - 1

    def step(self, move: Move) -> Row:
        """Run one minute on a move that was checked. Raises RunError if the plant cannot be simulated any further."""
        taken, more, inputs = move.get("valves", {}), move.get("add", {}), {}
        for valve, (own, is_automatic, addition) in self._knobs.items():
            inputs[own] = min(max(taken.get(valve, 50.0), 2.0), 100.0)
            inputs[is_automatic] = float(valve not in taken)
            inputs[addition] = more.get(valve, 0.0)
        self._simulation.step(60, inputs)
        for part in self._paid:
            self._paid[part] += self._simulation[f"last_{part}"]
        self._read()
        return self.rows[-1]

    def finish(self) -> dict[str, float]:
        """Leave the rest to the present controllers, and give each part's mean cost for an hour."""
        while self.minute < MINUTES + 60 * AFTER_HOURS:
            self.step({})
        return {part: paid / self.minute for part, paid in self._paid.items()}

    def _read(self) -> None:
        readings = {tag: self._simulation[signal] for tag, signal in self._shown.items()}
        self.rows.append({"minute": len(self.rows), **readings})
        for name, values in self.hidden.items():
            values.append(self._simulation[name])
