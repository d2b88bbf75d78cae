"""Tables whose columns already have types: Parquet files and pandas DataFrames."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from homeostat_sim._historian.cells import Cells, Column, Typed
from homeostat_sim._historian.model import HistoryError, Ints
from homeostat_sim._historian.table import MAX_CELLS, ExportTable, check_size


class Frame(ExportTable):
    """A private copy of a table. Its rows count as lines, from 1."""

    def __init__(self, columns: list[tuple[str, Column]], rows: int) -> None:
        super().__init__([name.strip() for name, _ in columns], None, np.arange(1, rows + 1))
        self._columns = [column for _, column in columns]

    @classmethod
    def from_pandas(cls, frame: Any) -> "Frame":
        """The index counts as a column if it has a name or holds times."""
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        levels = [level.to_timestamp() if hasattr(level, "to_timestamp") else level for level in levels]  # periods
        named = [(level.name, level.to_series()) for level in levels if level.name or level.dtype.kind in "mM"]
        return cls([_from_series(name, series) for name, series in [*named, *frame.items()]], len(frame))

    @classmethod
    def from_parquet(cls, data: bytes) -> "Frame":
        import pyarrow.parquet as pq

        try:
            file = pq.ParquetFile(pa.BufferReader(data))
            check_size(file.metadata.num_rows, file.metadata.num_columns, most_lines=MAX_CELLS)
            table = file.read(use_threads=False)
            return cls([_from_arrow(*pair) for pair in zip(table.column_names, table.columns, strict=True)], len(table))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise HistoryError(f"this is not a valid Parquet file ({error})", "export it again") from None

    def column(self, index: int, rows: Ints | slice = slice(None)) -> Column:
        return self._columns[index][rows]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.names).encode())
        for column in self._columns:
            if isinstance(column, Cells):
                data, offsets = column.data()
                digest.update(data.tobytes() + offsets.tobytes())
            else:
                digest.update(column.values.dtype.str.encode() + column.values.tobytes() + column.zone.encode())
        return digest.hexdigest()


def _from_series(name: object, series: Any) -> tuple[str, Column]:
    name, kind = "" if name is None else str(name), series.dtype.kind
    if kind in "biuf":
        # Whole numbers stay whole, since a float cannot hold nanoseconds since 1970.
        values = (
            series.to_numpy(np.int64)
            if kind in "bi" and not series.hasnans
            else series.to_numpy(float, na_value=np.nan)
        )
        return name, Typed(values.copy())
    if kind == "m":
        return _duration(name, series.dt.total_seconds().to_numpy(float, na_value=np.nan))
    if kind == "M" and (isinstance(series.dtype, np.dtype) or hasattr(series.dtype, "tz")):
        zoned = series.dt.tz is not None
        return name, Typed(
            (series.dt.tz_convert(None) if zoned else series).to_numpy("M8[us]").copy(), ("Z" if zoned else "")
        )
    return name, _from_objects(series.astype(object).where(series.notna(), None).tolist())


def _from_arrow(name: str, column: Any) -> tuple[str, Column]:
    kind, name = column.type, "" if name.startswith("__index_level_") else name
    if pa.types.is_timestamp(kind):
        return name, Typed(column.to_numpy().astype("M8[us]"), ("Z" if kind.tz else ""))
    if pa.types.is_duration(kind):
        return _duration(name, column.to_numpy() / np.timedelta64(1, "s"))
    if pa.types.is_signed_integer(kind) and not column.null_count:
        return name, Typed(column.to_numpy().astype(np.int64))
    if any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    ):
        return name, Typed(column.cast(pa.float64(), safe=False).to_numpy())
    return name, _from_objects(column.to_pylist())


def _duration(name: str, seconds: Any) -> tuple[str, Column]:
    """Named so that it is found as the time, in the unit that it now has."""
    return f"{name} (elapsed s)".strip(), Typed(seconds)


def _from_objects(values: list[Any]) -> Column:
    """Numbers among words, as in a column with some `Bad`, must not be asked about their decimal mark."""
    return Cells.of("" if x is None else f"{x:.17e}" if isinstance(x, float) else str(x) for x in values)
