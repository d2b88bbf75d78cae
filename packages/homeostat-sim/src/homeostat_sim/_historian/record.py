"""An export, read once for all its tags."""

import hashlib
import stat
from functools import cached_property, lru_cache
from pathlib import Path

from homeostat_sim._encoding import decode
from homeostat_sim._historian.csv_table import CsvTable
from homeostat_sim._historian.frames import Frame
from homeostat_sim._historian.header import Head, Header
from homeostat_sim._historian.model import History, HistoryError, Query
from homeostat_sim._historian.series import Series

MAX_BYTES = 200 * 2**20
_SAVE_AS_CSV = "save it as CSV, in UTF-8"
_NOT_UNICODE = "the file is not Unicode, and is read as Windows-1252"


class Record:
    """A CSV or Parquet file as it was when this was made, or a DataFrame's `Frame`. Raises HistoryError."""

    def __init__(self, source: Path | Frame) -> None:
        self._source = source if isinstance(source, Frame) else _read_bytes(source)
        digest = self._source.digest if isinstance(self._source, Frame) else hashlib.sha256(self._source).hexdigest()
        self._histories = _histories_of(digest)
        self._series: dict[Header | None, Series] = {}
        self._notes: list[str] = []

    def read(self, query: Query) -> History:
        """Raises HistoryError instead of guessing."""
        if query not in self._histories:
            try:
                self._histories[query] = self._series_for(query).read(query)
            except HistoryError as error:
                if _NOT_UNICODE not in self._notes or query.column.isascii():
                    raise
                fix = f"{error.fix}. If names look garbled, {_SAVE_AS_CSV}: {_NOT_UNICODE}"
                raise HistoryError(error.reason, fix, error.line) from None
        return self._histories[query]

    def _series_for(self, query: Query) -> Series:
        source = self._source
        if isinstance(source, Frame) or (source.startswith(b"PAR1") and b"\0" in source):
            if None not in self._series:
                self._series[None] = Series(source if isinstance(source, Frame) else Frame.from_parquet(source))
            return self._series[None]
        header = self._head.find_header(query)
        if header not in self._series:
            table = CsvTable(self._text, header.separator, list(header.names), header.after_line, header.line)
            table.notes += self._notes
            if header.has_row_names:
                table.notes.append("each row has one cell more than the header, so its first is read as the row's name")
            self._series[header] = Series(table)
        return self._series[header]

    @cached_property
    def _head(self) -> Head:
        return Head(self._text)

    @cached_property
    def _text(self) -> bytes:
        """In UTF-8, with plain line ends."""
        assert isinstance(self._source, bytes)
        if self._source.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise HistoryError("this is a workbook or an archive, not a CSV file", _SAVE_AS_CSV)
        decoded, is_unicode = decode(self._source)
        self._notes += [] if is_unicode else [_NOT_UNICODE]
        is_ascii = decoded.isascii() and len(decoded) == len(self._source)  # then no copy is needed
        text = (self._source if is_ascii else decoded.encode()).rstrip(b"\0\x1a")
        del decoded
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (nul := text.find(b"\0")) >= 0 or (not text and self._source.strip(b"\0\x1a\xef\xbb\xbf\xfe\xff")):
            line = text.count(b"\n", 0, nul) + 1
            fix = f"remove it, as a logger may leave some after a power cut; if this is not a text file, {_SAVE_AS_CSV}"
            raise HistoryError("there is a NUL character here", fix, line)
        if not text or text.isspace():
            raise HistoryError("the file is empty", "export it again, with a header row and the values")
        return text


@lru_cache(maxsize=4)
def _histories_of(digest: str) -> dict[Query, History]:
    """Every plant of a family reads the same file. It is known by its content, since a rewrite may keep its date."""
    return {}


def _read_bytes(path: Path) -> bytes:
    try:
        # Opening a pipe or a device could wait for ever.
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise HistoryError("this is not a regular file", "set `path` to a CSV or Parquet file")
        if status.st_size > MAX_BYTES:
            raise HistoryError(f"the file is over {MAX_BYTES >> 20} MB", "export fewer tags or a shorter period")
        with path.open("rb") as file:
            return file.read(status.st_size)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        fix = "check `path`, which is relative to the scenario"
        raise HistoryError(f"the file cannot be read ({why})", fix) from None
