"""Runs that stream: to a summary, and to a folder of tables, in memory that does not grow with their length."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from homeostat_sim._engine.engine import Engine, Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._parts import Event
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem
from homeostat_sim._run.folder import META, sha256, staged
from homeostat_sim._run.loops import LoopMeasures, measure_loops
from homeostat_sim._run.meta import describe_run
from homeostat_sim._run.statistics import Accumulator, Statistics
from homeostat_sim._run.tables import TABLES, columns_of
from homeostat_sim._run.writers import WRITERS

_LANES_AT_ONCE = 32  # each holds three files open


@dataclass(frozen=True)
class Summary:
    """`statistics` has a mapping from signal to its statistics for each lane. `files` are those written."""

    plant: Plant
    rows: int
    statistics: Sequence[Mapping[str, Statistics]]
    events: tuple[Event, ...]
    warnings: tuple[Problem, ...]
    files: tuple[Path, ...] = ()

    def loop_measures(self, *, options: Options | None = None) -> list[dict[str, LoopMeasures]]:
        """For each lane, as `loop_measures` gives them. The plant is run again."""
        return measure_loops(self.plant, [Lane(i) for i in range(self.plant.lanes)], options or Options())


def summarize(scenario: "Scenario | Plant", *, options: Options | None = None) -> Summary:
    """Run a scenario without keeping its rows. Raises ScenarioError or RunError."""
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    return _stream(plant, options or Options(), None, "csv")[0]


def export(
    scenario: "Scenario | Plant",
    folder: str | os.PathLike[str],
    *,
    format: Literal["csv", "parquet"] = "csv",
    options: Options | None = None,
) -> Summary:
    """Run a scenario into `folder`, replacing an earlier run there. A run that fails leaves the folder as it was.

    Raises ScenarioError, OSError or RunError. The last has the code `would_overwrite` if any other file is in the way.
    """
    if format not in WRITERS:
        raise ValueError(f"format must be one of {', '.join(WRITERS)}, not {format!r}")
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    names = [name for lane in range(plant.lanes) for name in _file_names(plant, lane, format).values()]
    with staged(Path(folder), names, plant.document) as stage:
        summary, start = _stream(plant, options or Options(), stage, format)
        meta = describe_run(plant, plant.recorded, start, summary.events, summary.warnings, names)
        meta["sha256"] = {name: sha256(stage / name) for name in names}
        (stage / META).write_text(json.dumps(meta, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return replace(summary, files=tuple(Path(folder, name) for name in [*names, META]))


def _file_names(plant: Plant, lane: int, format: str) -> dict[str, str]:
    return {table: f"{table}.lane{lane}.{format}" if plant.lanes > 1 else f"{table}.{format}" for table in TABLES}


def _stream(plant: Plant, options: Options, stage: Path | None, format: str) -> tuple[Summary, dict[str, float]]:
    check_limits(machine_of(plant), options, plant.lanes, min(plant.lanes, _LANES_AT_ONCE), 0)
    clock, signals = machine_of(plant).clock, plant.recorded
    batches = range(0, plant.lanes, _LANES_AT_ONCE)
    statistics: list[Mapping[str, Statistics]] = []
    events: list[Event] = []
    warnings = dict.fromkeys(plant.warnings)
    for number, first_lane in enumerate(batches):
        lanes = [Lane(i) for i in range(first_lane, min(first_lane + _LANES_AT_ONCE, plant.lanes))]
        engine = Engine(machine_of(plant), lanes, signals, _as_part(options, number, len(batches)))
        accumulator = Accumulator(len(lanes), len(signals))
        with ExitStack() as stack:
            writers = []
            for lane in lanes if stage else ():
                names = _file_names(plant, lane.index, format)
                tables = {Path(stage or "", name): columns_of(plant, signals, table) for table, name in names.items()}
                writers.append(stack.enter_context(closing(WRITERS[format](plant, tables))))
            for first_row, piece in engine.stream():
                accumulator.add(piece)
                seconds: Floats = clock.times(first_row, piece.shape[2], clock.every) if writers else np.empty(0)
                for writer, rows in zip(writers, piece, strict=False):
                    writer.write(seconds, dict(zip(signals, rows, strict=True)))
        statistics += accumulator.results(signals)
        events += [event for log in engine.events() for event in log]
        warnings |= dict.fromkeys(engine.warnings())
    events.sort(key=lambda event: event.time)
    return Summary(plant, clock.rows, statistics, tuple(events), tuple(warnings)), engine.start


def _as_part(options: Options, number: int, count: int) -> Options:
    if (progress := options.progress) is None:
        return options
    return replace(options, progress=lambda done, total: progress(number * total + done, count * total))
