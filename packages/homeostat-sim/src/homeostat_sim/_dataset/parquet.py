"""A Parquet file written a piece at a time."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_ROW_GROUP_BYTES = 2**23


class Sink:
    """Small pieces are gathered, since tiny row groups are slow to read."""

    def __init__(self, path: Path) -> None:
        self.path, self.held = path, 0
        self.pending: list[pa.Table] = []
        self.file: Any = None

    def write(self, piece: pa.Table) -> None:
        self.pending.append(piece)
        self.held += piece.nbytes
        if self.held >= _ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
        finally:
            if self.file:
                self.file.close()

    def _flush(self) -> None:
        pieces, self.pending, self.held = self.pending, [], 0
        if not pieces:
            return
        table = pa.concat_tables(pieces)
        if self.file is None:
            # A dictionary of a noisy signal's values costs time and saves nothing.
            repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
            self.file = pq.ParquetWriter(self.path, table.schema, compression="zstd", use_dictionary=repetitive)
        self.file.write_table(table)
