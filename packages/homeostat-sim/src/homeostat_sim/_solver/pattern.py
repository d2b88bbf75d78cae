"""Where a system's Jacobian is not zero, in the tables that the implicit method reads.

A set of states is an int with one bit for each.
"""

import heapq
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from homeostat_sim._program.graphs import members, transposed

_MOST_ENTRIES = 250_000  # a full matrix of 500 states


class Pattern(NamedTuple):
    """The entries of the LU factors, row by row, and the groups of columns that can be differenced together."""

    row_start: tuple[int, ...]
    diagonal: tuple[int, ...]  # the entry on each row's diagonal
    column: tuple[int, ...]  # of each entry
    colour: tuple[int, ...]  # of each column
    colour_start: tuple[int, ...]  # into the next two
    coloured_entry: tuple[int, ...]
    coloured_row: tuple[int, ...]


@lru_cache(maxsize=64)
def sparse_layout(uses: tuple[int, ...]) -> tuple[tuple[int, ...], Pattern]:
    """Given the states that each rate uses: an order of the states that keeps the factors sparse, and their pattern."""
    n = len(uses)
    if sum(row.bit_count() for row in uses) <= _MOST_ENTRIES:
        order = _least_degree_first(uses)
        bit = {state: 1 << place for place, state in enumerate(order)}
        rows = [sum(bit[state] for state in members(uses[row])) for row in order]
        filled = _with_fill(rows)
        if filled:
            return order, _pattern(rows, filled, _colours(rows))
    # Too full to factorise. Newton's iteration then makes do with the rows that are short.
    kept = [1 << i | (row if row.bit_count() * n <= _MOST_ENTRIES else 0) for i, row in enumerate(uses)]
    return tuple(range(n)), _pattern(kept, kept, range(n))


def _least_degree_first(rows: Sequence[int]) -> tuple[int, ...]:
    """Eliminating a state links all its neighbours, so the one with the fewest goes first."""
    neighbours = {
        i: (row | column) & ~(1 << i) for i, (row, column) in enumerate(zip(rows, transposed(rows), strict=True))
    }
    queue = sorted((linked.bit_count(), i) for i, linked in neighbours.items())
    order = []
    while neighbours:
        degree, i = heapq.heappop(queue)
        if i not in neighbours or degree != neighbours[i].bit_count():
            continue
        if degree == len(neighbours) - 1:  # all that are left are linked
            break
        linked = neighbours.pop(i)
        order.append(i)
        for j in members(linked):
            neighbours[j] = (neighbours[j] | linked) & ~(1 << i | 1 << j)
            heapq.heappush(queue, (neighbours[j].bit_count(), j))
    return (*order, *neighbours)


def _with_fill(rows: Sequence[int]) -> list[int] | None:
    filled: list[int] = []
    entries = 0
    for i, own in enumerate(rows):
        row, passed = own | 1 << i, 0
        while (k := next(members(row >> passed << passed))) < i:
            row, passed = row | filled[k] >> k << k, k + 1
        filled.append(row)
        if (entries := entries + row.bit_count()) > _MOST_ENTRIES:
            return None
    return filled


def _colours(rows: Sequence[int]) -> list[int]:
    """Each column takes the first colour whose columns share no row with it."""
    taken: list[int] = []
    colours = []
    for column in transposed(rows):
        colour = next((c for c, used in enumerate(taken) if not used & column), len(taken))
        taken[colour : colour + 1] = [column | (taken[colour] if colour < len(taken) else 0)]
        colours.append(colour)
    return colours


def _pattern(rows: Sequence[int], filled: Sequence[int], colours: Sequence[int]) -> Pattern:
    entries = [(i, j) for i, row in enumerate(filled) for j in members(row)]
    by_colour: list[list[int]] = [[] for _ in range(max(colours) + 1)]
    for entry, (i, j) in enumerate(entries):
        if rows[i] >> j & 1:
            by_colour[colours[j]].append(entry)
    coloured = tuple(entry for group in by_colour for entry in group)
    return Pattern(
        row_start=tuple(accumulate((row.bit_count() for row in filled), initial=0)),
        diagonal=tuple(entry for entry, (i, j) in enumerate(entries) if i == j),
        column=tuple(j for _, j in entries),
        colour=tuple(colours),
        colour_start=tuple(accumulate(map(len, by_colour), initial=0)),
        coloured_entry=coloured,
        coloured_row=tuple(entries[entry][0] for entry in coloured),
    )
