"""Writes a project's papers."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np

from homeostat_eval._families.brief.amendments import Amendment
from homeostat_eval._families.brief.grading import SETTING_TOLERANCE, TOLERANCES, WINDOW_MINUTES
from homeostat_eval._families.brief.levels import BriefLevel
from homeostat_eval._families.brief.project import HOURS, Item, Project
from homeostat_eval._families.brief.quantities import QUANTITIES
from homeostat_eval._generated.text import in_words

_SHIFT_STARTS = 6  # o'clock
_IN_IO_LIST = ("flow_range", "bottom", "top", "gain", "reset", "lambda", "level_alarm", "alarm_margin")
_SETPOINTS = ("flow", "ratio", "level", "temperature")
_EVENTS = {
    "rate": "the setpoint of {loop} is ramped up by {size} of its value, over {length}",
    "setpoint": "the setpoint of {loop} is ramped up by {size}, over {length}",
    "cold": "the supply to {name} begins to cool steadily, by {size} over {length}, and then stays so",
    "leak": "{name} springs a leak that would lose {size} from a full tank; it is plugged after {length}",
    "level_bias": "the transmitter of {loop} suddenly reads low by {size} of its range, for {length}",
    "bias": "the transmitter of {loop} suddenly reads {size} too high, for {length}",
    "fouling": "{name} begins to foul, and steadily loses {size} of its heating over {length}, for good",
    "manual": "{loop} is put in manual for {length}, with its output 10 percentage points above the design opening, "
    "and then goes back to AUTO",
}

_REQUEST = """\
# A simulation of our new plant

We want to rehearse the first shift on a simulator. Please turn the project's papers into one Homeostat scenario, of the
plant as it stands after the last amendment.

- `design_basis.md`: how each kind of unit is modelled and sized. It holds throughout.
- `description.md`: the units, their routing and the steps of the shift, as first issued.
- `io_list.csv`: each loop's setpoint, range, tuning and alarm, as first issued.
- `amendments.md`: what has changed since.

## The score

The score is the share of these checks that hold, two for each of the {units} units; 0.8 is a success.

- **Settings.** There is a unit whose `id` is the loop's final tag, with the template and the keys that the design basis
  names, and its alarm if it has one. Each number is within {setting:g} %.
- **Behaviour.** We run your scenario for {hours} hours from steady state, with `dt: 2s` and our own seed. Every
  {window}-minute mean of the loop's true value and of its valve's position is close to that of our own model: within
  {F:g} % of the design flow, {L:g} % of level, {T:g} degC, and {valve:g} % of the valve's travel.

So a slip upstream can cost checks downstream. Keep at least four significant digits. The run may take 30 s of CPU.
"""

_BASIS = """\
# Design basis

The scenario works in m3/h, m, m3 and degC, with levels in % of a tank's height. A US gallon is 3.785411784 L, and a
barrel (bbl) is 42 of them. A unit and its loop share a number, as V-101 and LIC-101 do, and either tag stands for both.
The first digit is the area. A unit that is renumbered keeps its figures and its steps of the shift.
Whatever the papers do not give keeps the default of its template.

## Streams

Each unit sends its main outflow to one other unit or to storage. A tank may also have a side draw, which is a share of
its whole outflow; the main outflow is the rest. Streams that meet at an inlet add their flows, and mix their
temperatures in proportion to flow, at once. An exchanger or a reactor passes on its inlet flow at once, at its own true
temperature. A tank passes on its inlet temperature at once. Streams carry true values, never readings.

The design point is the steady state at which the shift starts, with every loop at its setpoint. A unit's design flow
is all that passes through it there.

## Units

| Kind | Template | Keys |
| --- | --- | --- |
| feed, additive | `flow_loop` | `K` is the valve capacity over 100 %, and `tau` the time constant. `span` runs from 0 \
to the top of range |
| tank | `level_loop` | An upright cylinder: `area`, `height`. `Kv` is such that the valve passes the design flow at \
its design opening |
| exchanger | `heat_exchanger` | `tau` is the time constant and `theta` the dead time. `F_nom` is the design flow. `K` \
is such that the valve is at its design opening at the design point. `span` is the range |
| reactor | `reactor` | As for an exchanger, and: `volume`; `base` is 0 and `Kd` is 1; `t_ref` is the setpoint at the \
design point |

An additive's loop is in CAS. Its remote setpoint is its ratio times the reading of the feed's flow in its own area.

## Controllers and alarms

Every loop is PI: `Kc`, `Ti`. In the papers a controller gain is in % of output for each % of the transmitter's range,
so the same gain acts differently on another range. A level's range is the tank's height. A proportional band is 100 %
over the gain, and a reset rate is 1 over the integral time.

A loop that has a lambda has no gain or integral time on paper, so no amendment of those touches it. It is tuned last of
all: `Kc` = `tau` / (`K` (lambda + `theta`)), and `Ti` is the smaller of `tau` and 4 (lambda + `theta`).

Each tank and each reactor has a high alarm on its loop's reading, with no deadband, delay or action. A tank's level
setpoint and alarm are heights above its floor. A reactor's alarm is its margin above the setpoint at the design point.
"""

_AMENDMENTS = """\
# Amendments

Amendments apply in the order of their dates. Each speaks of the plant as the earlier ones left it: its tags, routing,
figures and design flows. It changes the figures that it names, once, and no others; what the design basis derives is
worked out at the end. A change for a group passes over any unit that has no such figure.{withdrawals}{ties}{reviews}

{lines}
"""
_WITHDRAWALS = (
    " A withdrawn amendment counts as never made, even for those dated before its withdrawal. A withdrawal can itself"
    " be withdrawn, and the first amendment then stands at its own date."
)
_TIES = (
    "\n\nA tie joins two units, whatever they are called later. After every amendment, the tied figure is set from the"
    " other unit's again, which undoes any other change to it. When the tie ends, the figure keeps its value."
)
_REVIEWS = (
    "\n\nA design review runs the whole shift on the plant as it stands at that date, as the score's check of behaviour"
    f" does. How far a loop strays is the largest gap between a {WINDOW_MINUTES}-minute mean of its true value and its"
    " setpoint at the design point. No loop is so near a review's limit that the seed matters."
)


def request(project: Project) -> str:
    tolerances = TOLERANCES | {"F": 100 * TOLERANCES["F"]}
    return _REQUEST.format(
        units=len(project.units), setting=100 * SETTING_TOLERANCE, hours=HOURS, window=WINDOW_MINUTES, **tolerances
    )


def papers(
    first: Project, amendments: Sequence[Amendment], level: BriefLevel, rng: np.random.Generator
) -> dict[str, str]:
    lines = "\n".join(f"- **A-{each.number}**, {each.day}. {each.words}" for each in amendments)
    return {
        "design_basis.md": _BASIS,
        "description.md": _description(first, rng),
        "io_list.csv": _io_list(sorted(first.units.values(), key=lambda unit: unit.loop)),
        "amendments.md": _AMENDMENTS.format(
            withdrawals=_WITHDRAWALS * level.indirect,
            ties=_TIES * level.standing,
            reviews=_REVIEWS * bool(level.reviews),
            lines=lines,
        ),
    }


def _description(project: Project, rng: np.random.Generator) -> str:
    parts, area = ["# Process description"], 0
    for unit in sorted(project.units.values(), key=lambda unit: unit.number):
        if unit.area != area:
            parts.append(f"## Area {(area := unit.area)}")
        keys = [key for key in unit.figures if key not in (*_IN_IO_LIST, *_SETPOINTS, "share")]
        facts = in_words(f"a {QUANTITIES[keys[i]].name} of {unit.figures[keys[i]]}" for i in rng.permutation(len(keys)))
        route = f"Its main outflow goes to {project.units[unit.to].name if unit.to else 'storage'}"
        if unit.side:
            route += f", and a side draw of {unit.figures['share']} to {project.units[unit.side].name}"
        parts.append(f"{unit.name} is {'an' if unit.kind[0] in 'ae' else 'a'} {unit.kind} with {facts}. {route}.")
    parts.append(f"## The shift\n\nIt starts at {_clock(0)}, which is time 0, and lasts {HOURS} hours.")
    return "\n\n".join([*parts, "\n".join(_step(project, event) for event in project.events.values())]) + "\n"


def _step(project: Project, event: Item) -> str:
    unit, size = project.units[event.of or 0], list(event.figures.values())[-1]
    words = _EVENTS[event.kind].format(loop=unit.loop, name=unit.name, size=size, length=event.figures["length"])
    return f"- Step {event.number}: at {_clock(event.values['start'])} {words}."


def _clock(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{_SHIFT_STARTS + hours:02}:{minutes:02}"


def _io_list(units: Iterable[Item]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["loop", "unit", "item", "value", "unit_of_measure"])
    for unit in units:
        for key in (key for key in (*_SETPOINTS, *_IN_IO_LIST) if key in unit.figures):
            figure = unit.figures[key]
            name = figure.unit.name or QUANTITIES[key].name
            writer.writerow([unit.loop, unit.name, name, f"{figure.number:g}", figure.unit.label])
    return text.getvalue()
