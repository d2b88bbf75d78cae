"""Connects the `file` sources of a plant to their data."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from homeostat_sim._blocks.sources import Replay
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._problems import Invalid, Place, quote
from homeostat_sim._program.trace import Feed
from homeostat_sim._program.values import Real, Value
from homeostat_sim._scenario.scalars import format_duration

if TYPE_CHECKING:
    from homeostat_sim._historian import Frame, History, Record

_ROUNDING = 1e-6  # of a step: a row at 0.3 s counts as reached after three steps of 0.1 s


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
        times, values = history.seconds, history.values
        if block.interpolation == "hold":
            changes = times[1:] - _ROUNDING * clock.seconds(1)
            feed = Feed(name, "series", lambda seconds: values[np.searchsorted(changes, seconds, side="right")])
        else:
            feed = Feed(name, "series", lambda seconds: np.interp(seconds, times, values))
        return {"series": Value("feed", (), feed), "first": Value("given", (), float(values[0]))}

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


def read_history(block: Replay, source: "Path | Frame", records: "dict[Path | Frame, Record]") -> "History":
    """`records` keeps the files that have been opened. Raises Invalid."""
    from homeostat_sim._historian import HistoryError, Query, Record

    where = tuple((column, tuple(values)) for column, values in (block.where or {}).items())
    query = Query(**block.model_dump(exclude={"path", "where", "interpolation"}), where=where)
    try:
        if source not in records:
            records[source] = Record(source)
        return records[source].read(query)
    except HistoryError as bad:
        place = f"{block.path}, line {bad.line}" if bad.line else block.path
        fix = f"{bad.fix[:1].upper()}{bad.fix[1:].rstrip('.')}."
        raise Invalid("bad_history", f"{place}: {bad.reason}", fix, "path") from None
