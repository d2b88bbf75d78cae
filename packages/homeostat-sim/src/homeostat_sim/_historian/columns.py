"""Finds the columns that hold a tag's values, times and quality."""

from collections.abc import Sequence

from homeostat_sim._historian import names
from homeostat_sim._historian.model import HistoryError, Query, quote
from homeostat_sim._historian.stamps import Kind
from homeostat_sim._historian.table import ExportTable


def matching(table: ExportTable, name: str) -> list[int]:
    """The columns of this name, or else the one at this position."""
    position = table.position(name)
    return names.find(table.names, name) or ([] if position is None else [position])


def only_column(table: ExportTable, key: str, name: str) -> int:
    found = matching(table, name)
    if not found:
        raise names.unknown_name(key, name, table.names, table.header_line)
    if len(found) > 1:
        fix = f"set `{key}` to one's full name or its position, such as {found[0] + 1}"
        raise HistoryError(f"{len(found)} columns match {quote(name)}", fix, table.header_line)
    return found[0]


def time_columns(table: ExportTable, value: int, query: Query) -> tuple[int, ...]:
    """One column, or a date's and a clock's."""
    times = _find_times(table, value, query.time)
    if value in times:
        raise HistoryError(
            f"{quote(query.column)} is the time column", "set `column` to a tag's name", table.header_line
        )
    dates = [index for index in names.like(table.names, names.DATE) if index not in times]
    if dates and table.kinds[times[0]] == Kind.CLOCK:
        reason = f"the column {quote(table.names[dates[0]])} holds no dates that can be read"
        raise HistoryError(reason, "format it as dates, such as 2024-01-31, before saving", table.header_line)
    return times


def _find_times(table: ExportTable, value: int, time: str | None) -> tuple[int, ...]:
    kinds = table.kinds
    if time is not None:
        candidates = matching(table, time)
        if not candidates:
            raise names.unknown_name("time", time, table.names, table.header_line)
    else:
        candidates = _time_like(table, value)
    groups = sorted({_with_partner(index, kinds) for index in candidates})
    if len(groups) == 1:
        return groups[0]
    # Some exports give every tag its own times, in the column to its left.
    beside = [group for group in groups if max(group) == value - 1]
    if beside and not any(max(group) == min(beside[0]) - 1 for group in groups):
        return beside[0]
    others = [table.names[index] or str(index + 1) for index in candidates or range(len(kinds)) if index != value]
    fixes = [f"set `time` to one of {names.listed(others)}"] if others else []
    fixes += [] if groups else ["set `sample_period` to the time between rows"]
    reason = "several columns could hold the time" if groups else "no column looks like a time"
    raise HistoryError(reason, ", or ".join(fixes), table.header_line)


def blocks_of_times(table: ExportTable, value: int) -> list[tuple[int, ...]]:
    """The time columns that stand to the left of values, as they do where each tag has times of its own."""
    groups = sorted({_with_partner(index, table.kinds) for index in _time_like(table, value)})
    times = {index for group in groups for index in group}
    return [group for group in groups if max(group) + 1 < len(table.names) and max(group) + 1 not in times]


def _time_like(table: ExportTable, value: int) -> list[int]:
    """Dates speak for themselves. Bare numbers are times only if the header says so."""
    dated = [index for index, kind in enumerate(table.kinds) if kind > Kind.NUMBER]
    named = [index for index in names.like(table.names, names.TIME) if index != value]
    return [i for i in dated if i in named] or dated or [i for i in named if table.kinds[i]] or named


def _with_partner(index: int, kinds: Sequence[Kind]) -> tuple[int, ...]:
    """A date column and the nearest clock column belong together."""
    wanted = {Kind.DATE: Kind.CLOCK, Kind.CLOCK: Kind.DATE}.get(kinds[index])
    partners = [other for other, kind in enumerate(kinds) if kind == wanted]
    if not partners:
        return (index,)
    lean = 0.5 if wanted == Kind.CLOCK else -0.5  # the date usually comes first
    partner = min(partners, key=lambda other: abs(other - index - lean))
    return (index, partner) if wanted == Kind.CLOCK else (partner, index)
