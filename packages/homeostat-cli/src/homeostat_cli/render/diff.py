"""`homeostat diff`: how two plants are built differently, and what that does to their signals."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from homeostat_cli.render.problems import problem_lines
from homeostat_cli.render.scenario import Rendered
from homeostat_cli.text import counted, table
from homeostat_sim import Options, Plant, RunError, ScenarioError, Summary, load, summarize
from homeostat_sim.authoring import Difference, diff, signal_changes

_MOST_STEPS = 50_000_000
_SHOWN_DIFFERENCES, _SHOWN_SIGNALS = 100, 12


def compare_scenarios(a: Path, b: Path, progress: Callable[[int, int], None]) -> Rendered:
    plants, errors, lines = [], [], []
    for file in (a, b):
        try:
            plants.append(load(file))
        except ScenarioError as error:
            errors += [{"file": str(file), **asdict(problem)} for problem in error.errors]
            lines += problem_lines(str(file), error.errors)
    data: dict[str, Any] = {"ok": not errors, "a": str(a), "b": str(b), "errors": errors}
    if errors:
        return Rendered("\n".join(lines), data)

    differences = diff(*plants)
    signals, not_run = _run_both(plants, Options(max_steps=_MOST_STEPS, progress=progress))
    same = not differences and not signals
    data |= {"same": same, "differences": [*map(asdict, differences)], "signals": signals, "not_run": not_run}
    if same:
        return Rendered(f"{a} and {b} build the same plant." + (f" {not_run}" if not_run else ""), data)
    effects = [not_run] if not_run else _signal_lines(signals, plants[0].lanes > 1)
    return Rendered("\n".join([f"A: {a}", f"B: {b}", *_difference_lines(differences), "", *effects]), data)


def _run_both(plants: list[Plant], options: Options) -> tuple[list[dict[str, Any]], str | None]:
    """The signals whose statistics differ, the largest change first; or why there was no run."""
    summaries: list[Summary] = []
    for side, plant in zip("AB", plants, strict=True):
        try:
            summaries.append(summarize(plant, options=options))
        except RunError as error:
            return [], f"Their signals were not compared. In {side}, {error.problem.reason}."
    if not set(plants[0].recorded) & set(plants[1].recorded):
        return [], "They record no signal in common."
    return [*map(asdict, signal_changes(*summaries))], None


def _difference_lines(differences: list[Difference]) -> Iterator[str]:
    for section, members in groupby(differences[:_SHOWN_DIFFERENCES], lambda each: each.section):
        yield from ("", section.capitalize())
        for each in members:
            if section == "timeline":
                yield from (f"  {side}: {words}" for side, words in (("A", each.a), ("B", each.b)) if words)
            elif each.a is None or each.b is None:
                yield f"  {each.subject}: {each.a or each.b}, only in {'B' if each.a is None else 'A'}"
            else:
                yield f"  {each.subject}: {each.a} -> {each.b}"
    if len(differences) > _SHOWN_DIFFERENCES:
        yield f"  ... and {counted(len(differences) - _SHOWN_DIFFERENCES, 'more difference')}; --json has them all"


def _signal_lines(signals: list[dict[str, Any]], lanes: bool) -> list[str]:
    if not signals:
        return ["In a run of each, the signals that both record have the same mean, spread and range."]
    measures = [(name, side) for name in ("mean", "std", "min", "max") for side in "ab"]
    rows = [["signal", *(f"{name} {side.upper()}" for name, side in measures)]]
    for each in signals[:_SHOWN_SIGNALS]:
        cells = ["-" if each[side][name] is None else f"{each[side][name]:.5g}" for name, side in measures]
        rows.append([each["signal"] + (f", lane {each['lane']}" if lanes else ""), *cells])
    more = len(signals) - _SHOWN_SIGNALS
    lines = table(rows, "<" + ">" * len(measures))
    if more > 0:
        lines.append(f"... and {more:,} more; --json has them all")
    return ["Signals that differ in a run of each", *(f"  {line}" for line in lines)]
