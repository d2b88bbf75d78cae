"""The columns of a plant's record that a fit or an estimate is matched to, on the run's clock."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeostat_sim._blocks.sources import Replay
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.plant import Plant
from homeostat_sim._plant.replay import read_history
from homeostat_sim._problems import Invalid, quote, suggest, wrong_argument
from homeostat_sim._scenario.document import Document, Findings
from homeostat_sim._scenario.scalars import format_duration

if TYPE_CHECKING:
    from homeostat_sim._historian import Frame, History, Record

_READING_KEYS = ("time", "date_order", "decimal", "sample_period", "time_zone", "sheet", "missing")


@dataclass(frozen=True)
class Target:
    signal: str
    column: str
    seconds: Floats
    values: Floats


def check_arguments(record: object, match: object) -> None:
    if not isinstance(match, Mapping) or not match:
        raise wrong_argument("match", "a mapping from at least one signal to its column", match)
    if not (isinstance(record, str | os.PathLike) or hasattr(record, "columns")):
        raise wrong_argument("the record", "a path or a DataFrame", record)


def read_targets(
    plant: Plant, record: Any, match: Mapping[str, Any], offset: float | None, findings: Findings, whole: bool = False
) -> list[Target]:
    """Problems go to `findings`. With `whole`, rows past the end of the run are kept."""
    given = Document.read({"path": record, "match": match})
    path = given.data["path"]
    source = given._frames.get(path) or Path(os.fspath(path)).resolve()
    replays = [block.parameters for block in plant.sources if block.kind == "file"]
    # The scenario may have said already how this file is to be read.
    same = (
        keys for keys in replays if keys["path"] == path or (plant.document.folder / keys["path"]).resolve() == source
    )
    inherited = next(({key: keys[key] for key in _READING_KEYS} for keys in same), {})
    records: dict[Path | Frame, Record] = {}
    targets = []
    for signal, column in given.data["match"].items():
        place = (f"match[{signal}]",)
        keys = inherited | (column if isinstance(column, dict) else {"column": column})
        block = findings.parse(Replay, keys | {"path": path}, place)
        try:
            if signal not in plant.signals:
                raise Invalid("unknown_signal", f"there is no signal {quote(signal)}", suggest(signal, plant.signals))
            if block is None:
                continue
            history = read_history(block, source, records)
            shift = offset if offset is not None else 0.0 if replays else _first_row(history, plant.start_time)
            seconds = history.seconds + shift
            inside = (seconds >= -1e-6 * plant.dt) & (whole | (seconds <= plant.duration - (1 - 1e-6) * plant.dt))
            _check_overlap(plant, block.column, seconds, int(inside.sum()), findings, place)
        except Invalid as bad:
            findings.error(place, bad.code, bad.reason, bad.fix)
            continue
        for note in history.notes:
            findings.warn(place, "history", f"{path}: {note}", "Check that this is what you meant.")
        targets.append(Target(signal, block.column, seconds[inside], history.values[inside]))
    return targets


def _first_row(history: "History", start: datetime | None) -> float:
    """The time in the run of the record's earliest row."""
    if history.start is None or start is None:
        return history.origin
    if (history.start.tzinfo is None) != (start.tzinfo is None):
        reason = "of the record's times and `output.start`, only one has a time zone"
        raise Invalid("ambiguous", reason, "Write both alike, or give `offset`: the time in the run of the first row.")
    return history.start.timestamp() - start.timestamp() if start.tzinfo else (history.start - start).total_seconds()


def _check_overlap(
    plant: Plant, column: str, seconds: Floats, inside: int, findings: Findings, place: tuple[str]
) -> None:
    span = f"{column} runs from {format_duration(seconds[0])} to {format_duration(seconds[-1])}"
    run = f"the run from 0s to {format_duration(plant.duration)}"
    fix = "Change `duration`, or give `offset`: the time in the run of the record's first row."
    if not inside:
        raise Invalid("no_overlap", f"the record does not overlap the run: {span}, and {run}", fix)
    if len(seconds) - inside > 1:  # a row at `duration` itself is just past the last step
        findings.warn(place, "history", f"{len(seconds) - inside:,} rows are left out: {span}, and {run}", fix)
