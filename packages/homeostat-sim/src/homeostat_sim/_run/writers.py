"""A lane's three tables as CSV or Parquet, written a piece at a time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.plant import Plant
from homeostat_sim._run.tables import is_utc, require, time_column

_ROW_GROUP_VALUES = 2**18


class Writer(Protocol):
    def __init__(self, plant: Plant, tables: Mapping[Path, list[str]]) -> None: ...

    def write(self, seconds: Floats, columns: Mapping[str, Floats]) -> None: ...

    def close(self) -> None: ...


class CsvWriter:
    """Numbers read back exactly, and a missing value is an empty cell. No name needs quoting: see `parse_name`."""

    def __init__(self, plant: Plant, tables: Mapping[Path, list[str]]) -> None:
        self.plant, self.tables = plant, tables
        for path, names in tables.items():
            path.write_bytes((",".join([time_column(plant, np.empty(0))[0], *names]) + "\n").encode())

    def write(self, seconds: Floats, columns: Mapping[str, Floats]) -> None:
        rows = max(2**17 // (len(columns) + 1), 16)  # text takes ten times the memory of numbers
        for part in (slice(first, first + rows) for first in range(0, len(seconds), rows)):
            times, cells = self._times(seconds[part]), {name: _cells(x[part]) for name, x in columns.items()}
            for path, names in self.tables.items():
                with path.open("ab") as file:
                    lines = map(",".join, zip(times, *(cells[name] for name in names), strict=True))
                    file.write(("\n".join(lines) + "\n").encode())

    def close(self) -> None:
        pass

    def _times(self, seconds: Floats) -> list[str]:
        start = self.plant.start_time
        if start is None:
            return _cells(seconds)
        times, zone = time_column(self.plant, seconds)[1], "UTC" if is_utc(self.plant) else "naive"
        unit: Any = "us" if self.plant.every % 1 or start.microsecond else "s"
        return list(np.datetime_as_string(times, unit=unit, timezone=zone).tolist())  # type: ignore[call-overload]


def _cells(values: Floats) -> list[str]:
    """Formatting is the slow part, and readings, setpoints and modes take few distinct values."""
    distinct, position = np.unique(values, return_inverse=True)
    text = np.array(list(map(repr, distinct.tolist())), dtype=object)
    text[np.isnan(distinct)] = ""
    return list(text[position].tolist())


class ParquetWriter:
    def __init__(self, plant: Plant, tables: Mapping[Path, list[str]]) -> None:
        self.arrow, self.parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
        self.plant, self.tables = plant, tables
        self.files: dict[Path, Any] = {}
        self.pending: list[tuple[Floats, Mapping[str, Floats]]] = []

    def write(self, seconds: Floats, columns: Mapping[str, Floats]) -> None:
        self.pending.append((seconds, {name: values.copy() for name, values in columns.items()}))
        if sum(len(times) for times, _ in self.pending) * (len(columns) + 1) >= _ROW_GROUP_VALUES:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
        finally:
            for file in self.files.values():
                file.close()

    def _flush(self) -> None:
        pieces, self.pending = self.pending, []
        if not pieces:
            return
        label, times = time_column(self.plant, np.concatenate([seconds for seconds, _ in pieces]))
        time = self.arrow.array(times, self.arrow.timestamp("us", "UTC") if is_utc(self.plant) else None)
        for path, names in self.tables.items():
            columns = {name: np.concatenate([piece[name] for _, piece in pieces]) for name in names}
            table = self.arrow.table({label: time, **columns})
            if path not in self.files:
                self.files[path] = self.parquet.ParquetWriter(path, table.schema, use_dictionary=False)
            self.files[path].write_table(table)


WRITERS: dict[str, type[Writer]] = {"csv": CsvWriter, "parquet": ParquetWriter}
