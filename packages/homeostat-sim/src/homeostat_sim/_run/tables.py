"""Which signal goes in which table, and the tables' time column."""

import importlib
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.plant import Plant

if TYPE_CHECKING:
    import pandas as pd

TABLES = ("observed", "measured", "truth")


def columns_of(plant: Plant, signals: Sequence[str], table: str) -> list[str]:
    if table == "observed":
        return [name for name in signals if plant.signals[name].observed]
    return [name for name in signals if (plant.signals[name].role == "reading") == (table == "measured")]


def time_column(plant: Plant, seconds: Floats) -> tuple[str, NDArray[Any]]:
    """Seconds, or with `output.start` the calendar times: in UTC if the start has an offset."""
    start = plant.start_time
    if start is None:
        return "time_s", seconds
    origin = np.datetime64((start.astimezone(UTC) if start.tzinfo else start).replace(tzinfo=None), "us")
    return "timestamp", origin + np.round(seconds * 1e6).astype("timedelta64[us]")


def is_utc(plant: Plant) -> bool:
    return plant.start_time is not None and plant.start_time.tzinfo is not None


def frame(plant: Plant, seconds: Floats, columns: Mapping[str, Floats]) -> "pd.DataFrame":
    pandas = require("pandas", "pandas")
    name, times = time_column(plant, seconds)
    index = pandas.Index(times, name=name)
    table: pd.DataFrame = pandas.DataFrame(columns, index=index.tz_localize("UTC") if is_utc(plant) else index)
    return table


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs {module}: install homeostat-sim with its `{extra}` extra"
        raise ModuleNotFoundError(message, name=module) from error
