"""A finished run in memory."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from homeostat_sim._engine.engine import Engine, Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._parts import Event, Fault
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem, wrong_argument
from homeostat_sim._program.causality import Edge, causal_edges
from homeostat_sim._run.loops import LoopMeasures, measure_loops
from homeostat_sim._run.tables import TABLES, columns_of, frame

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Run:
    """The recorded rows of a plant. It shows lane 0; `lane(k)` gives the same view of another.

    `start` holds each signal's value before t = 0, without noise: the settled state, if the plant was settled.
    """

    plant: Plant
    signals: tuple[str, ...]
    warnings: tuple[Problem, ...]
    _start: Mapping[str, float] = field(repr=False)
    _data: Floats = field(repr=False)
    _lanes: Sequence[Lane] = field(repr=False)
    _events: Sequence[Sequence[Event]] = field(repr=False)
    _options: Options = field(repr=False)
    _shown: int = 0

    def __repr__(self) -> str:
        return f"<Run: {self._data.shape[2]} rows of {len(self.signals)} signals, lane {self.lane_index}>"

    def __getitem__(self, signal: str) -> Floats:
        if signal not in self._columns:
            raise KeyError(_unknown(signal, self.signals, "recorded"))
        return self._data[self._shown, self._columns[signal], :]

    def __contains__(self, signal: object) -> bool:
        return signal in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.signals)

    def lane(self, index: int) -> "Run":
        lanes = [lane.index for lane in self._lanes]
        if index not in lanes:
            raise IndexError(f"this run has no lane {index}; its lanes are {lanes[0]} to {lanes[-1]}")
        return replace(self, _shown=lanes.index(index))

    def twin(self, without: Iterable[Fault] | None = None) -> "Run":
        """This lane run again on the same noise, without some of `plant.faults` (by default all)."""
        return next(self._twins([self.plant.faults if without is None else without], self.signals))

    @property
    def lane_index(self) -> int:
        return self._lanes[self._shown].index

    @cached_property
    def seconds(self) -> Floats:
        clock = machine_of(self.plant).clock
        return clock.times(0, clock.rows, clock.every)

    @property
    def start(self) -> dict[str, float]:
        return {name: self._start[name] for name in self.plant.signals}

    @property
    def events(self) -> tuple[Event, ...]:
        """What happened in this lane, in order."""
        return tuple(self._events[self._shown])

    @property
    def shutdown(self) -> Event | None:
        """The alarm that ended this lane's run, if one did. Every signal is NaN in the rows after it."""
        return next((event for event in reversed(self.events) if event.kind == "shutdown"), None)

    @property
    def graph(self) -> list[Edge]:
        """The causal graph over the recorded signals."""
        return causal_edges(machine_of(self.plant).lowered, self.signals, self._start)

    @property
    def observed(self) -> "pd.DataFrame":
        """What a historian holds: the readings, and each loop's setpoint, mode and output."""
        return self._frame(TABLES[0])

    @property
    def measured(self) -> "pd.DataFrame":
        """The readings."""
        return self._frame(TABLES[1])

    @property
    def truth(self) -> "pd.DataFrame":
        """Every named signal but the readings."""
        return self._frame(TABLES[2])

    def _frame(self, table: str) -> "pd.DataFrame":
        columns = columns_of(self.plant, self.signals, table)
        return frame(self.plant, self.seconds, {name: self[name] for name in columns})

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.signals)}

    def _twins(self, omissions: Sequence[Iterable[Fault]], signals: Sequence[str]) -> Iterator["Run"]:
        """A few at a time, as the lanes of one vector."""
        own, index = self._lanes[self._shown], {id(fault): i for i, fault in enumerate(self.plant.faults)}
        lanes = [
            Lane(
                own.index,
                own.without | {index[id(f)] if id(f) in index else self.plant.faults.index(f) for f in faults},
            )
            for faults in omissions
        ]
        for first in range(0, len(lanes), 4):
            batch = run_lanes(self.plant, lanes[first : first + 4], signals, self._options)
            for i, lane in enumerate(batch._lanes):
                yield replace(batch, _data=batch._data[i : i + 1], _lanes=[lane], _events=[batch._events[i]])


def simulate(
    scenario: "Scenario | Plant", *, signals: Iterable[str] | None = None, options: Options | None = None
) -> Run:
    """Run a scenario given as a path, a mapping or a loaded plant. `signals` overrides `output.signals`.

    Raises ScenarioError if it is invalid, and RunError if it cannot be simulated.
    """
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    signals = [signals] if isinstance(signals, str) else signals
    names = plant.recorded if signals is None else tuple(dict.fromkeys(signals))
    for name in names:
        if name not in plant.signals:
            raise KeyError(_unknown(name, plant.signals, "such"))
    return run_lanes(plant, [Lane(i) for i in range(plant.lanes)], names, options or Options())


def loop_measures(run: Run) -> dict[str, LoopMeasures]:
    """For each loop and each `pid` operator, in the run's lane.

    They are taken on every step, whatever was recorded, so the lane is run again.
    """
    if not isinstance(run, Run):
        raise wrong_argument("run", "what `simulate` returned", run)
    return measure_loops(run.plant, [run._lanes[run._shown]], run._options)[0]


def run_lanes(plant: Plant, lanes: Sequence[Lane], signals: Sequence[str], options: Options) -> Run:
    check_limits(machine_of(plant), options, len(lanes), len(lanes), len(signals) * machine_of(plant).clock.rows)
    engine = Engine(machine_of(plant), lanes, signals, options)
    data = engine.run()
    data.flags.writeable = False  # labels are computed from these rows later
    warnings = (*plant.warnings, *engine.warnings())
    return Run(plant, tuple(signals), warnings, engine.start, data, lanes, engine.events(), options)


def _unknown(name: str, known: Iterable[str], adjective: str) -> str:
    near = difflib.get_close_matches(str(name), list(known), n=3)
    return f"no {adjective} signal: {name}" + (f"; did you mean {' or '.join(near)}?" if near else "")


def require_run(run: object) -> None:
    if not isinstance(run, Run):
        raise wrong_argument("`run`", "a Run, as simulate returns", run)
