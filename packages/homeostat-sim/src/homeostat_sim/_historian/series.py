"""From a table's rows to one tag's history."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from homeostat_sim._historian import columns, order, quality, tags, times
from homeostat_sim._historian.cells import Cells
from homeostat_sim._historian.model import Floats, History, HistoryError, Ints, Query, quote
from homeostat_sim._historian.numbers import Convention, find_gaps, read_numbers
from homeostat_sim._historian.table import ExportTable
from homeostat_sim._historian.times import Times


@dataclass(frozen=True)
class _Samples:
    """Some of the rows that have a time: their `positions` in `times`, their `rows` in the table, and their seconds."""

    table: ExportTable
    times: Times
    positions: Ints
    rows: Ints
    seconds: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Ints | slice) -> "_Samples":
        return _Samples(self.table, self.times, self.positions[some], self.rows[some], self.seconds[some])

    def locate(self, sample: int) -> tuple[int, str]:
        return self.table.line(self.rows[sample]), self.times.written.text(self.positions[sample])


class Series:
    """Reads any number of tags from one table, and each time column only once."""

    def __init__(self, table: ExportTable) -> None:
        self.table = table
        self._times: dict[tuple[tuple[int, ...], Query], Times] = {}

    def read(self, query: Query) -> History:
        table, notes = self.table, list(self.table.notes)
        if not len(table.first_rows):
            raise HistoryError(
                "there are no rows under the header", "export a period that has values", table.header_line
            )
        value, picks = tags.find_values(table, query)
        picked = np.logical_and.reduce(list(picks.values())) if picks else None
        if query.sample_period:
            time_columns: tuple[int, ...] = ()
            own = np.arange(len(table)) if picked is None else np.flatnonzero(picked)
            when = times.evenly_spaced(table, own, query.sample_period)
            notes += ["`time` is not used, since `sample_period` gives the times"] if query.time else []
        else:
            time_columns = columns.time_columns(table, value, query)
            when = self._shared_times(time_columns, query)
            self._check_rows_without_time(when, time_columns, value, notes)
            when = self._from_the_files_zero(when, time_columns, value, query)
        notes += when.notes
        samples = _Samples(table, when, np.arange(len(when.rows)), when.rows, when.seconds)
        if picked is not None and not len(samples := samples[np.flatnonzero(picked.take(when.rows))]):
            raise HistoryError("no row with a time fits both `column` and `where`", "correct them", table.header_line)
        table.check_width(when.rows)
        tags.check_named_tags(table, value, samples.rows, picks, notes)
        values = self._values(value, samples.rows, picks, query, notes)
        gaps = np.isnan(values)
        if order.is_newest_first(samples.seconds[~gaps] if gaps.any() and when.repeats is None else samples.seconds):
            samples, values, gaps = samples[::-1], values[::-1], gaps[::-1]
        if when.repeats is not None:  # a row without a value still shows where the clocks went back
            unfolded = order.unfold(samples.seconds, when.repeats[samples.positions], samples.locate, notes)
            samples = replace(samples, seconds=unfolded)
        if gaps.any():
            samples, values = samples[np.flatnonzero(~gaps)], values[~gaps]
        tags.check_unnamed_tags(table, samples.rows, samples.seconds, {value, *time_columns, *picks}, notes)
        kept = order.in_order(samples.seconds, values, when.start, samples.locate, notes)
        seconds, values = np.ascontiguousarray(samples.seconds[kept]), np.ascontiguousarray(values[kept])
        seconds.flags.writeable = values.flags.writeable = False
        if seconds[0] > 0:
            notes.append(f"the first value comes {seconds[0]:,.10g} s after the file's earliest row")
        return History(seconds, values, when.start, tuple(notes), when.origin)

    def has(self, query: Query) -> bool:
        """Whether the tag and its times are here, sound or not. May raise HistoryError where they are not."""
        value, _ = tags.find_values(self.table, query)
        timed = query.sample_period or query.time or columns.blocks_of_times(self.table, value)
        return bool(timed or self.table.kinds[columns.time_columns(self.table, value, query)[0]])

    def _from_the_files_zero(self, when: Times, time_columns: tuple[int, ...], value: int, query: Query) -> Times:
        """Where each tag has times of its own, all count from the earliest in any of those columns."""
        blocks, first, lead = columns.blocks_of_times(self.table, value), when, 0.0
        for block in blocks if time_columns in blocks else ():
            if self.table.kinds[block[0]] and block != time_columns:
                other = self._shared_times(block, query)
                # A date that is the same on most rows, such as that of the last calibration, is no tag's time.
                advances = 2 * np.count_nonzero(np.diff(other.seconds)) >= len(other.seconds) - 1
                if advances and (ahead := other.lead_over(when) or 0.0) > lead:
                    first, lead = other, ahead
        return replace(when, seconds=when.seconds + lead, start=first.start, origin=first.origin)

    def _shared_times(self, time_columns: tuple[int, ...], query: Query) -> Times:
        key = time_columns, replace(query, column="", time=None, where=(), missing=None)
        if key not in self._times:
            self._times[key] = times.read_times(self.table, time_columns, query)
        return self._times[key]

    def _check_rows_without_time(
        self, when: Times, time_columns: tuple[int, ...], value: int, notes: list[str]
    ) -> None:
        """Units, repeated headers and footers are left out. A value among the data must have a time."""
        table = self.table
        if len(when.rows) == len(table):
            return
        rows = np.setdiff1d(np.arange(len(table)), when.rows, assume_unique=True)
        rows = rows[~table.blank(rows)]
        has_value, written = ~find_gaps(table.column(value, rows)), times.time_cells(table, time_columns, rows)
        wrong = (rows > when.rows[0]) & (rows < when.rows[-1])
        for layout in written.layouts() if isinstance(written, Cells) else ():
            wrong[layout.rows] |= layout.example[:1].isdigit()
        for index in np.flatnonzero(wrong & has_value)[:1]:
            raise times.not_a_time(written.text(index), table.line(rows[index]))
        if len(rows := rows[has_value | (rows > when.rows[0])]):
            notes.append(f"rows without a time are left out: {len(rows):,}, from line {table.line(rows[0])}")

    def _values(self, value: int, rows: Ints, picked: Collection[int], query: Query, notes: list[str]) -> Floats:
        """With NaN for a gap."""
        table, bad = self.table, quality.bad_rows(self.table, value, rows)
        chosen: Ints | slice = rows[~bad] if bad.any() or len(rows) < len(table) else slice(None)
        convention, number_notes = Convention(query.decimal, lambda: table.marks, table.separator), list[str]()
        values = read_numbers(table.column(value, chosen), table.lines[chosen], convention, number_notes)
        if bad.any():
            good, values = values, np.full(len(rows), np.nan)
            values[~bad] = good
        values[quality.are_missing(values, query.missing or ())] = np.nan
        if (gaps := np.isnan(values)).any():
            labels, positions = table.column(value, rows[gaps & ~bad]).distinct()
            counts = dict(zip(labels, np.bincount(positions).tolist(), strict=True))
            counts["Bad"] = counts.get("Bad", 0) + int(bad.sum())
            common = sorted((pair for pair in counts.items() if pair[1]), key=lambda pair: -pair[1])[:3]
            found = ", ".join(f"{count:,} {quote(text) if text else 'empty'}" for text, count in common)
            line = table.line(rows[gaps.argmax()])
            if gaps.all():
                fix = "set `column` to a tag with numbers, or write states as 0 and 1"
                if not any(labels) and not bad.any():
                    fix = "export it again; if a workbook has formulas here, save it in a spreadsheet program first"
                raise HistoryError(f"{quote(query.column)} holds no numbers ({found})", fix, line)
            notes.append(
                f"rows without a number are left out: {gaps.sum():,} of {len(rows):,} ({found}), from line {line}"
            )
        kept: Ints | slice = np.flatnonzero(~gaps) if gaps.any() else slice(None)
        notes += [*number_notes, *quality.check_qualities(table, value, rows[kept], picked)]
        if query.missing != () and (doubt := quality.find_markers(values[kept], lambda i: table.line(rows[kept][i]))):
            if query.missing is None:
                raise doubt
            notes.append(f"{doubt.reason} too, on line {doubt.line}, but is not listed under `missing`")
        return values
