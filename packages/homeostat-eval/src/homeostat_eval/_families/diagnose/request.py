"""The request for a diagnosis."""

from collections.abc import Mapping, Sequence

from homeostat_eval._families.diagnose.grading import FULL_CREDIT, NO_CREDIT
from homeostat_eval._families.diagnose.levels import DiagnoseLevel
from homeostat_eval._families.diagnose.search import INDISTINCT, RAMPS, SHORTEST
from homeostat_eval._families.diagnose.sites import HEALTHY_HOURS, HOURS, LARGEST, TYPICAL, Site
from homeostat_eval._families.flowsheet.operation import HISTORY, NOISE
from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._generated.text import in_words, markdown_table

_TEXT = """\
# What went wrong in our plant?

Something has been off in the last {hours} hours. Please find each fault: what it is, where, when, and how large.

## What you have

`plant.yaml` is the plant as designed, as a Homeostat scenario. Its equations are right. The vessels are, in order:
{vessels}. It replays the feed and the valve signals from `{history}`, so `homeostat_sim.simulate` shows what a sound
plant would have done. Its `upset_` sources are the random wander of flows and reaction rates: the real plant has the
same kind and size of wander, but of course not the same values. Set their `std` to 0 for the expected response.

`{history}` has a row for each minute, and starts at steady state. The feed's conditions (tags that end in 100) and the
valve signals are exact, and hold until the next row.{loops} The readings have white noise:

{readings}

{as_built}

## What can go wrong

An instrument in that table can gain an offset. One of level or concentration can also change its gain. And any of these
parameters of the unit `plant` can change:

{conditions}

Nothing else can. No fault starts in the first {healthy} hours or the last {shortest}, and each parameter or
instrument has at most one. {shapes} Expect {fewest} to {most} faults.

Each fault's size is about {faintest:g} to {clearest:g} times the standard error with which this history shows it, once
all faults' places and times are known. None is above {largest:g} for a parameter or a gain, or above {offsets} for an
offset.

## Your answer

Write a YAML file with the faults as `interventions`, as they would stand in `plant.yaml`. We read no other section.
It must be valid there: a tag or parameter that the plant lacks makes the whole answer score 0.
Give sizes as changes from the design values, whatever the plant was as built. For example:

```yaml
interventions:
  - {{at: 11h, target: {tag}, fault: sensor_bias, magnitude: -0.4, until: 30h}}  # in the reading's unit
  - {{at: 20h, target: {gain}, fault: sensor_gain, magnitude: 1.03, over: 8h}}   # a ramp
  - {{at: 9h30min, target: plant.{parameter}, value: 0.94}}
  - {{at: 26h, target: plant.{parameter}, value: 1}}  # the same fault ends
```

## The score

A fault is a curve of size against time, for one parameter, one offset or one gain. Each such curve that your answer
moves after time 0 is one claim. Its overlap with the true fault is the area under both curves over the area under
either. A claim earns 0 up to an overlap of {none}, 1 from {full} on, and in proportion between. The score is F1:
twice the sum earned, over the number of true faults plus the number of claims. So a false alarm costs as much as a
miss. 0.8 is a success.

Where the data cannot tell a fault from another, either counts, but claim only one. That is so if the best fault at
another place, put in its stead, leaves a chi-square (twice the negative log-likelihood) that is worse by less than
{indistinct}. A claim at that place is then compared with that best fault.
"""
_WAYS = {1: "rises from 0", -1: "falls from 1", 0: "rises or falls from 1"}


def request(
    sheet: Sheet,
    points: Sequence[Point],
    controlled: Sequence[Point],
    tolerances: Mapping[Site, float],
    level: DiagnoseLevel,
) -> str:
    readings = [(p.tag, p.meaning, p.unit, NOISE[p.quantity], f"{tolerances[Site('offset', p.tag)]:g}") for p in points]
    conditions = [(name, words, _WAYS[Site("parameter", name).sign]) for name, words in sheet.conditions.items()]
    loops = in_words(f"{point.valve} to hold {point.tag}" for point in controlled)
    as_built = (
        "The plant as built differs from its design, which is no fault. From the start, each instrument has an offset "
        "of the size in the table, and each parameter below but the leaks is off by a standard deviation of "
        f"{level.tolerance:g}."
    )
    shapes = (
        f"A fault either comes at once, and then stays or ends at once after at least {SHORTEST} hours; or it grows "
        f"along a straight line for {RAMPS[0]} to {RAMPS[-1]} hours, and stays. Every ramp is complete before the "
        "history ends."
    )
    return _TEXT.format(
        hours=HOURS,
        history=HISTORY,
        vessels=", ".join(sheet.vessels),
        loops=f" Controllers moved {loops}, on changing setpoints.",
        readings=markdown_table(["Reading", "Meaning", "Unit", "Noise (sd)", "Offset as built (sd)"], readings),
        as_built=as_built if level.tolerance else "The plant was built exactly as designed.",
        conditions=markdown_table(["Parameter", "Meaning", "In a fault it"], conditions),
        healthy=HEALTHY_HOURS,
        shortest=SHORTEST,
        shapes=shapes if level.ramps else "Each fault comes at once, and stays.",
        faintest=level.clarity[0],
        clearest=level.clarity[1],
        largest=LARGEST,
        offsets=in_words({f"{LARGEST * TYPICAL[p.quantity]:g} {p.unit}": None for p in points}, "or"),
        indistinct=INDISTINCT,
        fewest=level.faults[0],
        most=level.faults[1],
        tag=next(point.tag for point in points if point.quantity == "T"),
        gain=next(point.tag for point in points if point.quantity != "T"),
        parameter=next(name for name in sheet.conditions if name.startswith("capacity")),
        none=NO_CREDIT,
        full=FULL_CREDIT,
    )
