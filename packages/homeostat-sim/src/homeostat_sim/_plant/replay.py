"""Connects a `file` source to its data."""

from functools import lru_cache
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
    from homeostat_sim._historian import History


def replay_inputs(circuit: Circuit, name: str, block: Replay, place: Place, confine: bool) -> dict[str, Real]:
    from homeostat_sim._historian import HistoryError

    folder = circuit.findings.document.folder
    try:
        path = (folder / block.path).resolve()
        if confine and not path.is_relative_to(folder.resolve()):
            reason = f"{quote(block.path)} is outside the scenario's folder"
            raise Invalid("forbidden_path", reason, "Put the file beside the scenario.", "path")
        status = path.stat()
        history = _read(path, status.st_mtime_ns, status.st_size, block)
    except HistoryError as bad:
        where = f"{block.path}, line {bad.line}" if bad.line else block.path
        raise Invalid(
            "bad_history", f"{where}: {bad.reason}", f"{bad.fix[:1].upper()}{bad.fix[1:].rstrip('.')}.", "path"
        ) from None
    except Invalid:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        reason = f"cannot read {quote(block.path)}: {getattr(error, 'strerror', None) or error}"
        raise Invalid("unreadable", reason, "Give its path relative to the scenario file.", "path") from None
    for note in history.notes:
        circuit.findings.warn(place, "history", f"{block.path}: {note}", "Check that this is what you meant.")
    if (last := float(history.seconds[-1])) < circuit.clock.seconds((circuit.clock.rows - 1) * circuit.clock.every):
        reason = f"{block.path} ends at {format_duration(last)}, and its last value holds from then on"
        circuit.findings.warn(place, "history", reason, "Shorten `duration`, or export a longer period.")
    feed = Feed(name, "series", lambda seconds: np.interp(seconds, history.seconds, history.values))
    return {"series": Value("feed", (), feed), "first": Value("given", (), float(history.values[0]))}


@lru_cache(maxsize=8)
def _read(path: Path, modified: int, size: int, block: Replay) -> "History":
    """Cached, because every plant of a family reads the same file."""
    from homeostat_sim._historian import read_history

    return read_history(path, block.column, block.time, date_order=block.date_order, decimal=block.decimal)
