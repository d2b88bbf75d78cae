"""The margins of a scenario's loops, for the command and for assistants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from homeostat_cli.render.outcome import Outcome, succeeded
from homeostat_cli.render.scenario import Source, label
from homeostat_cli.text import table
from homeostat_sim import Margins, Options, Problem, RunError, load, margins

_GUIDE = "A robust loop is stable, with a gain margin above 2, a phase margin above 45° and Ms below 2."


def run_margins(source: Source, loops: Sequence[str], overrides: Mapping[str, Any], options: Options) -> Outcome:
    """Of the named loops, or else of all that are closed. Raises ScenarioError or RunError."""
    plant = load(source, overrides=overrides or None)
    names = list(loops or [*plant.loops, *(block.id for block in plant.operators if block.kind == "pid")])
    if not names:
        raise RunError(Problem("no_loop", "", None, "this plant has no loop", "Add a loop, or a `pid` operator."))
    found, warnings = dict[str, Margins](), list(plant.warnings)
    for done, name in enumerate(names):
        if options.progress:
            options.progress(done, len(names))
        try:
            found[name] = margins(plant, name)
        except RunError as error:
            if loops or error.problem.code != "open_loop":
                raise
            warnings.append(error.problem)
    rows = [["loop", "", "gain margin", "at rad/s", "phase margin", "at rad/s", "Ms"]]
    for name, each in found.items():
        gain = [_number(each.gain_margin), _number(each.phase_crossover)]
        phase = [_number(each.phase_margin, "°"), _number(each.gain_crossover)]
        rows.append([name, "stable" if each.stable else "UNSTABLE", *gain, *phase, _number(each.ms)])
    head = f"{label(source)}: margins at the start, each with the other loops closed"
    data = {name: asdict(each) for name, each in found.items()}
    return succeeded(label(source), [[head], table(rows, "<<>>>>>"), [_GUIDE]], warnings, margins=data)


def _number(value: float | None, unit: str = "") -> str:
    return "-" if value is None else "infinite" if math.isinf(value) else f"{value:.3g}{unit}"
