"""Runs that stream: to a summary, and to a folder of tables, in memory that does not grow with their length."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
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
from homeostat_sim._run.meta import describe_run
from homeostat_sim._run.statistics import Accumulator, Statistics
from homeostat_sim._run.tables import TABLES, columns_of
from homeostat_sim._run.writers import WRITERS

_LANES_AT_ONCE = 32  # each holds three files open
_TABLE_FILE = re.compile(rf"({'|'.join(TABLES)})(\.lane\d+)?\.({'|'.join(WRITERS)})")


@dataclass(frozen=True)
class Summary:
    """`statistics` has a mapping from signal to its statistics for each lane. `files` are those written."""

    plant: Plant
    rows: int
    statistics: Sequence[Mapping[str, Statistics]]
    events: tuple[Event, ...]
    warnings: tuple[Problem, ...]
    files: tuple[Path, ...] = ()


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

    Raises ScenarioError, RunError or OSError.
    """
    if format not in WRITERS:
        raise ValueError(f"format must be one of {', '.join(WRITERS)}, not {format!r}")
    plant = scenario if isinstance(scenario, Plant) else load(scenario)
    with _staged(Path(folder)) as stage:
        summary, start = _stream(plant, options or Options(), stage, format)
        names = [path.name for path in summary.files]
        meta = describe_run(plant, plant.recorded, start, summary.events, summary.warnings, names)
        (stage / "meta.json").write_text(json.dumps(meta, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return replace(summary, files=tuple(Path(folder, name) for name in [*names, "meta.json"]))


def _stream(plant: Plant, options: Options, stage: Path | None, format: str) -> tuple[Summary, dict[str, float]]:
    check_limits(machine_of(plant), options, plant.lanes, min(plant.lanes, _LANES_AT_ONCE), 0)
    clock, signals = machine_of(plant).clock, plant.recorded
    batches = range(0, plant.lanes, _LANES_AT_ONCE)
    statistics: list[Mapping[str, Statistics]] = []
    events: list[Event] = []
    files: list[Path] = []
    warnings = dict.fromkeys(plant.warnings)
    for number, first_lane in enumerate(batches):
        lanes = [Lane(i) for i in range(first_lane, min(first_lane + _LANES_AT_ONCE, plant.lanes))]
        engine = Engine(machine_of(plant), lanes, signals, _as_part(options, number, len(batches)))
        accumulator = Accumulator(len(lanes), len(signals))
        with ExitStack() as stack:
            writers = []
            for lane in lanes if stage else ():
                suffix = f".lane{lane.index}.{format}" if plant.lanes > 1 else f".{format}"
                tables = {Path(stage or "", table + suffix): columns_of(plant, signals, table) for table in TABLES}
                writers.append(stack.enter_context(closing(WRITERS[format](plant, tables))))
                files += tables
            for first_row, piece in engine.stream():
                accumulator.add(piece)
                seconds: Floats = clock.times(first_row, piece.shape[2], clock.every) if writers else np.empty(0)
                for writer, rows in zip(writers, piece, strict=False):
                    writer.write(seconds, dict(zip(signals, rows, strict=True)))
        statistics += accumulator.results(signals)
        events += [event for log in engine.events() for event in log]
        warnings |= dict.fromkeys(engine.warnings())
    events.sort(key=lambda event: event.time)
    return Summary(plant, clock.rows, statistics, tuple(events), tuple(warnings), tuple(files)), engine.start


def _as_part(options: Options, number: int, count: int) -> Options:
    if (progress := options.progress) is None:
        return options
    return replace(options, progress=lambda done, total: progress(number * total + done, count * total))


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """Files are written to a hidden folder and moved in at the end, meta.json last."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            yield Path(name)
            for stale in _earlier_run(folder):
                stale.unlink(missing_ok=True)
            for path in sorted(Path(name).iterdir(), key=lambda path: path.name == "meta.json"):
                path.replace(folder / path.name)
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def _earlier_run(folder: Path) -> list[Path]:
    """Tables that an earlier run wrote here, which would otherwise pass for part of this one."""
    try:
        names = json.loads((folder / "meta.json").read_bytes())["files"]
        return [folder / "meta.json", *(folder / name for name in names if _TABLE_FILE.fullmatch(name))]
    except (OSError, ValueError, KeyError, TypeError):
        return []
