"""An export, read once for all its tags."""

import hashlib
import stat
from functools import cached_property, lru_cache
from pathlib import Path

from homeostat_sim._encoding import decode
from homeostat_sim._historian import names
from homeostat_sim._historian.csv_table import CsvTable
from homeostat_sim._historian.frames import Frame
from homeostat_sim._historian.header import Head, Header
from homeostat_sim._historian.model import History, HistoryError, Query, quote
from homeostat_sim._historian.series import Series

MAX_BYTES = 200 * 2**20
_SAVE_AS_CSV = "save it as CSV, in UTF-8"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how a zip archive and an older Office file begin


class Record:
    """A CSV, Parquet or workbook file as it was when this was made, or a DataFrame's `Frame`. Raises HistoryError."""

    def __init__(self, source: Path | Frame) -> None:
        self._source = source if isinstance(source, Frame) else _read_bytes(source)
        digest = self._source.digest if isinstance(self._source, Frame) else hashlib.sha256(self._source).hexdigest()
        self._histories = _histories_of(digest)

    def read(self, query: Query) -> History:
        """Raises HistoryError instead of guessing."""
        if query not in self._histories:
            self._histories[query] = self._series_for(query).read(query)
        return self._histories[query]

    def _series_for(self, query: Query) -> Series:
        content = self._content
        if isinstance(content, dict):
            return _choose_sheet(content, query).series(query)
        if query.sheet is not None:
            raise HistoryError("the file is not a workbook, so it has no sheets", "remove `sheet`")
        return content if isinstance(content, Series) else content.series(query)

    @cached_property
    def _content(self) -> "Series | _Text | dict[str, _Text]":
        source = self._source
        if isinstance(source, Frame):
            return Series(source)
        if source.startswith(b"PAR1") and b"\0" in source:
            return Series(Frame.from_parquet(source))
        if source.startswith(_WORKBOOKS):
            from homeostat_sim._historian.workbook import read_sheets

            return {name: _Text(text) for name, text in read_sheets(source).items()}
        return _Text(_plain_text(source))


class _Text:
    """A CSV file or a sheet. Which row is its header depends on the column that is asked for."""

    def __init__(self, text: bytes) -> None:
        self._text, self._head = text, Head(text)
        self._series: dict[Header, Series] = {}

    def series(self, query: Query) -> Series:
        header = self._head.find_header(query)
        if header not in self._series:
            table = CsvTable(self._text, header.separator, list(header.names), header.after_line, header.line)
            if header.has_row_names:
                table.notes.append("each row has one cell more than the header, so its first is read as the row's name")
            self._series[header] = Series(table)
        return self._series[header]

    def has(self, query: Query) -> bool:
        try:
            return self.series(query).has(query)
        except HistoryError:
            return False


def _choose_sheet(sheets: dict[str, _Text], query: Query) -> _Text:
    """The one that is named, or else the only one that has the tag."""
    titles = list(sheets)
    if query.sheet is not None:
        if not (found := names.find(titles, query.sheet)):
            raise names.unknown_name("sheet", query.sheet, titles, None, "sheet")
        return sheets[titles[found[0]]]
    possible = titles if len(titles) == 1 else [title for title in titles if sheets[title].has(query)]
    if len(possible) != 1:
        reason = f"{len(possible)} sheets have" if possible else "no sheet has"
        fix = f"set `sheet` to one of {names.listed(possible or titles)}"
        raise HistoryError(f"{reason} a history of {quote(query.column)}", fix)
    return sheets[possible[0]]


def _plain_text(source: bytes) -> bytes:
    """In UTF-8, with plain line ends."""
    if source.startswith(b"\x1f\x8b"):
        raise HistoryError("this is an archive, not a CSV file", "unpack it")
    is_plain = source.isascii() and b"\0" not in source  # then no copy is needed
    text = (source if is_plain else decode(source).encode()).rstrip(b"\0\x1a")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := text.find(b"\0")) >= 0 or (not text and source.strip(b"\0\x1a\xef\xbb\xbf\xfe\xff")):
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
            raise HistoryError("this is not a regular file", "set `path` to a CSV file, a Parquet file or a workbook")
        if status.st_size > MAX_BYTES:
            raise HistoryError(f"the file is over {MAX_BYTES >> 20} MB", "export fewer tags or a shorter period")
        with path.open("rb") as file:
            return file.read(status.st_size)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        fix = "check `path`, which is relative to the scenario"
        raise HistoryError(f"the file cannot be read ({why})", fix) from None
