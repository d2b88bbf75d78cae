"""Connects the `file` sources of a plant to their data."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from homeostat_sim._blocks.sources import Replay
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._problems import Invalid, Place, quote
from homeostat_sim._program.trace import Feed
from homeostat_sim._program.values import Real, Value
from homeostat_sim._scenario.scalars import format_duration

if TYPE_CHECKING:
    from homeostat_sim._historian import Frame, History, Record

_ROUNDING = 1e-6  # of a step: a row at 0.3 s counts as reached after three steps of 0.1 s
_FASTER = 0.75  # of a step, so that a logger's jitter does not count


class Replays:
    """Opens each file once for all its tags. With `confine`, only files in the scenario's folder."""

    def __init__(self, circuit: Circuit, confine: bool) -> None:
        self.circuit, self.confine = circuit, confine
        self._records: dict[Path | Frame, Record] = {}

    def inputs(self, name: str, block: Replay, place: Place) -> dict[str, Real]:
        history, clock, findings = self._read(block), self.circuit.clock, self.circuit.findings
        for note in history.notes:
            findings.warn(place, "history", f"{block.path}: {note}", "Check that this is what you meant.")
        if (last := float(history.seconds[-1])) < clock.seconds((clock.rows - 1) * clock.every):
            reason = f"{block.path} ends at {format_duration(last)}, and its last value holds from then on"
            findings.warn(place, "history", reason, "Shorten `duration`, or export a longer period.")
        series = _per_step(history.seconds, history.values, clock.seconds(1), block.interpolation == "hold")
        first = float(series(np.zeros(1))[0])
        return {"series": Value("feed", (), Feed(name, "series", series)), "first": Value("given", (), first)}

    def _read(self, block: Replay) -> "History":
        frames = self.circuit.findings.document._frames
        return read_history(
            block, frames[block.path] if block.path in frames else self._resolve(block.path), self._records
        )

    def _resolve(self, written: str) -> Path:
        folder = self.circuit.findings.document.folder
        try:
            path = (folder / written).resolve()
            if not self.confine or path.is_relative_to(folder.resolve()):
                path.stat()
                return path
        except (OSError, ValueError, RuntimeError) as error:
            reason = f"cannot read {quote(written)}: {getattr(error, 'strerror', None) or error}"
            raise Invalid("unreadable", reason, "Give its path relative to the scenario file.", "path") from None
        reason = f"{quote(written)} is outside the scenario's folder"
        raise Invalid("forbidden_path", reason, "Put the file beside the scenario.", "path")


def _per_step(times: Floats, values: Floats, dt: float, holds: bool) -> Callable[[Floats], Floats]:
    """The value for the steps that start at some times.

    It is the record's value at that moment, except in a step that touches rows closer together than the steps are.
    One sample of those could be any of them, so that step gets the record's mean over it.
    """
    slack, gaps = _ROUNDING * dt, np.diff(times)
    changes, is_close = times[1:] - slack, gaps < _FASTER * dt

    def sample(seconds: Floats) -> Floats:
        return values[np.searchsorted(changes, seconds, side="right")] if holds else np.interp(seconds, times, values)

    if not is_close.any():
        return sample
    close_before = np.r_[0, np.cumsum(is_close), is_close.sum()]
    level = float(values.mean())  # taken out, so that the areas of a long record keep their digits
    areas = np.r_[0, np.cumsum(gaps * ((values[:-1] if holds else (values[:-1] + values[1:]) / 2) - level))]

    def area_until(seconds: Floats) -> Floats:
        row = np.searchsorted(times[1:], seconds, side="right")
        height = values[row] if holds else (values[row] + sample(seconds)) / 2
        return np.asarray(areas[row] + (seconds - times[row]) * (height - level))

    def sample_or_mean(seconds: Floats) -> Floats:
        first, last = (np.searchsorted(times, at, side="right") for at in (seconds + slack, seconds + dt - slack))
        is_fast = (last > first) & (close_before[last] > close_before[np.maximum(first - 1, 0)])
        return np.where(is_fast, level + (area_until(seconds + dt) - area_until(seconds)) / dt, sample(seconds))

    return sample_or_mean


def read_history(block: Replay, source: "Path | Frame", records: "dict[Path | Frame, Record]") -> "History":
    """`records` keeps the files that have been opened. Raises Invalid."""
    from homeostat_sim._historian import HistoryError, Query, Record

    where = tuple((column, tuple(values)) for column, values in (block.where or {}).items())
    missing = None if block.missing is None else tuple(block.missing)
    keys = block.model_dump(exclude={"path", "where", "missing", "interpolation"})
    query = Query(**keys, where=where, missing=missing)
    try:
        if source not in records:
            records[source] = Record(source)
        return records[source].read(query)
    except HistoryError as bad:
        place = f"{block.path}, line {bad.line}" if bad.line else block.path
        fix = f"{bad.fix[:1].upper()}{bad.fix[1:].rstrip('.')}."
        raise Invalid("bad_history", f"{place}: {bad.reason}", fix, "path") from None
