"""A sweep, for the command and for assistants: its best points, its table and its plot."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from homeostat_cli import addresses
from homeostat_cli.files import PLOT_SIGNATURE, save_output
from homeostat_cli.render.outcome import Outcome, check_file, check_plot, draw, misuse, succeeded, writing
from homeostat_cli.render.scenario import Source, label
from homeostat_cli.text import counted, table
from homeostat_sim import Options, Sweep, sweep

_SHOWN_POINTS, _SHOWN_PROBLEMS = 20, 3
_SIGNATURE = b",failed,problem\r\n"
_MOST_POINTS = 1_000_000


def run_sweep(
    source: Source,
    vary: Mapping[str, Any],
    measures: Sequence[str],
    overrides: Mapping[str, Any],
    options: Options,
    out: Path | None = None,
    plot: Path | None = None,
) -> Outcome:
    """Raises ScenarioError or RunError."""
    grid = {address: addresses.values(address, given) for address, given in vary.items()}
    if not 0 < (count := math.prod(map(len, grid.values()))) <= _MOST_POINTS:
        raise misuse("--vary", f"the grid has {count:,} points", f"Make it from 1 to {_MOST_POINTS:,}.")
    if out and out.suffix.lower() != ".csv":
        raise misuse("--out", f"{out} is not the name of a CSV file", "End it in .csv.")
    check_file("--out", out, _SIGNATURE, [source])
    check_plot(plot, [source])
    named = addresses.pairs("--measure", [m if "=" in m else f"{m}={m}" for m in measures], "[NAME=]MEASURE")
    found = sweep(addresses.with_overrides(source, overrides, grid), grid, measures=named, options=options)

    columns = {name: found[name].tolist() for name in found}
    picture = draw(found, plot, options) if plot else b""
    if out:
        with writing("--out", out):
            save_output(out, _csv(found, columns), _SIGNATURE)
    if plot:
        with writing("--plot", plot):
            save_output(plot, picture, PLOT_SIGNATURE)
    files = [str(path) for path in (out, plot) if path]
    return succeeded(
        label(source),
        [*_sections(label(source), found, columns), [f"Wrote {file}" for file in files]],
        found.warnings,
        addresses=found.addresses,
        measures=found.measures,
        shape=found.shape,
        columns=columns,
        failed=found.failed.tolist(),
        problems=[{"row": row, **asdict(problem)} for row, problem in found.problems.items()],
        files=files,
    )


def _sections(name: str, found: Sweep, columns: Mapping[str, list[Any]]) -> Iterator[list[str]]:
    def point(row: int) -> str:
        return ", ".join(f"{address}={_cell(columns[address][row])}" for address in found.addresses)

    def lowest_first(measure: str) -> list[int]:
        whole = (row for row, x in enumerate(columns[measure]) if row not in found.problems and x < math.inf)
        return sorted(whole, key=columns[measure].__getitem__)

    rows, is_cut = list(range(len(found))), len(found) > _SHOWN_POINTS
    if is_cut:
        rows = lowest_first(found.measures[0])[:_SHOWN_POINTS]
    head = f"{name}: {counted(len(found), 'point')}"
    yield [
        head + (f"; the {len(rows)} with the lowest {found.measures[0]}" if is_cut else "") + "; times are in seconds"
    ]
    notes = ["failed" if found.failed[row] else ("shut down" if row in found.problems else "") for row in rows]
    cells = [
        [*(_cell(column[row]) for column in columns.values()), note] for row, note in zip(rows, notes, strict=True)
    ]
    yield table([[*columns, ""], *cells], ">" * len(columns) + "<")
    best = {measure: lowest_first(measure)[:1] for measure in found.measures}
    yield [f"Lowest {m}: {_cell(columns[m][row])} at {point(row)}" for m, first in best.items() for row in first]
    for code, count in Counter(problem.code for problem in found.problems.values()).most_common(_SHOWN_PROBLEMS):
        row, problem = next(item for item in found.problems.items() if item[1].code == code)
        yield [
            f"{counted(count, 'point')} ended early or never ran [{code}], such as {point(row)}:",
            f"  {problem.reason}",
        ]


def _cell(value: Any) -> str:
    return str(value) if not isinstance(value, float) else "-" if math.isnan(value) else f"{value:.5g}"


def _csv(found: Sweep, columns: Mapping[str, list[Any]]) -> bytes:
    def inert(cell: Any) -> Any:
        """A spreadsheet would take such text for a formula."""
        if isinstance(cell, str):
            return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
        return "" if cell != cell else cell

    reasons = [found.problems[row].reason if row in found.problems else "" for row in range(len(found))]
    rows = zip(*columns.values(), found.failed.tolist(), reasons, strict=True)
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in [[*columns, "failed", "problem"], *rows])
    return text.getvalue().encode()
