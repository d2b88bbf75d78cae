"""The request for a twin."""

from collections.abc import Sequence

from homeostat_eval._families.flowsheet.laws import TOPICS
from homeostat_eval._families.flowsheet.operation import HISTORY
from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._families.twin.experiments import TRIAL_EVERY, TRIAL_HOURS, History
from homeostat_eval._families.twin.levels import TwinLevel
from homeostat_eval._generated.text import in_words, markdown_table

_TEXT = """\
# A model of our plant

We want to try new operating points on a model before we try them on the plant. Please build one, as a Homeostat
scenario, from the description below and {hours} hours of history.

## The plant

A liquid with the heat capacity of water (4180 kJ/m3/K, as has the coolant) passes through this equipment, in this
order; the feed enters the first vessel. Each vessel is well mixed unless said otherwise. Figures with "about" are from
the data sheets. The plant as built is mostly within a third of them, but can be off by a factor of two or more.

{equipment}

{laws}

Nothing else is at work: no unmeasured disturbance, no fault and no drift.

## The history

`{history}` has a row for each minute, and starts with the plant at steady state. The inputs are exact, and each holds
its value until the next row. The readings have white noise, but no offset, lag or delay. An empty cell is a missing
reading.{loops}

{inputs}

{readings}

## Your answer

Write one scenario. `start.yaml` shows the form, and runs on the history with `homeostat_sim.simulate`.

- It takes each input from the `exogenous` entry whose `target` is that input's tag, as in `start.yaml`.
- It defines a signal under the name of each scored tag, for example by `{{target: {example}, from: UNIT.STATE}}`.
- It holds no controller, and reads no file but for those inputs. Put the equations under `models`.

We replace the inputs' sources, `duration` and `output`, and keep the rest. Leave `dt` at 1min, which is the step of our
own simulation of the plant, or make it a fraction of that. The run may take 30 s of CPU.{operators}

## The score

We run your model from steady state through {trial} hours of new input steps, which reach further than those of the
history: see the table. For each scored tag we take the root mean square error against the true value, free of noise,
every {every} minutes. The tag earns 0 at the error of a linear model fitted to the history, and 1 at about twice the
error of a fit that knows the true equations (or a quarter of the tag's noise, if that is more). In between it goes with
the logarithm of the error, so every halving is worth the same. The score is the mean over the tags; 0.8 is a success.
"""
_UNDRAWN = (
    "Our drawings are out of date in two ways. There are {} bypasses. Each takes a fixed share of the feed or of a "
    "vessel's outflow, ahead of any pipe, and brings it at once to a vessel beyond the next. And {} pairs of vessels "
    "exchange heat, in proportion to the difference of their liquids' temperatures. We do not know which."
)
_PIPES = (
    "\n\nOur pipes are `variable_delay` operators, which do not interpolate: the liquid moves in slices of one step, "
    "so a delay is always a whole number of minutes. A warning `step_too_coarse` about them can be ignored. "
    "Backlash is the operator `backlash`."
)


def request(sheet: Sheet, points: Sequence[Point], scored: Sequence[str], history: History, level: TwinLevel) -> str:
    inputs = [
        (
            x.tag,
            x.meaning,
            x.unit,
            f"{x.nominal - level.reach * x.swing:.3g} to {x.nominal + level.reach * x.swing:.3g}",
        )
        for x in sheet.inputs.values()
    ]
    readings = [(p.tag, p.meaning, p.unit, history.noise[p.tag], "yes" if p.tag in scored else "no") for p in points]
    loops = [f"{point.valve} to hold {point.tag}" for point in history.controlled]
    return _TEXT.format(
        hours=level.hours,
        equipment="\n".join(f"- {name} {words}" for name, words in sheet.equipment.items()),
        laws=_laws(sheet, level),
        history=HISTORY,
        loops=f" A controller moved {in_words(loops)}; in our test all valves are in manual." if loops else "",
        inputs=markdown_table(["Input", "Meaning", "Unit", "Range in our test"], inputs),
        readings=markdown_table(["Reading", "Meaning", "Unit", "Noise (sd)", "Scored"], readings),
        example=scored[0],
        operators=_PIPES if level.layout.pipes else "",
        trial=TRIAL_HOURS,
        every=TRIAL_EVERY,
    )


def _laws(sheet: Sheet, level: TwinLevel) -> str:
    known, open_questions = [], []
    for name, topic in TOPICS.items():
        chosen = {equipment: law for (equipment, about), law in sheet.laws.items() if about == name}
        if chosen and sheet.unlisted:
            open_questions.append(f"- {topic.scope}")
            continue
        if name in sheet.varied and chosen and not level.told:
            open_questions.append(f"- {topic.subject}: {'; or '.join(law.words for law in topic.laws.values())}.")
            continue
        for law in dict.fromkeys(chosen.values()):
            which = in_words(equipment for equipment in chosen if chosen[equipment] == law)
            known.append(f"- {which}: {topic.subject[0].lower()}{topic.subject[1:]} {topic.laws[law].words}.")
    reacts = any(topic == "kinetics" for _, topic in sheet.laws)
    parts = [
        "Where a valve passes coolant, a dose or a recycle, the flow is proportional to its opening."
        + (
            " The reaction makes one B of each A, and gives off heat in proportion, by a figure of each reactor's own."
            if reacts
            else ""
        )
        + (" The feed holds no B." if reacts else "")
    ]
    if known:
        parts += ["We know this much:", "\n".join(known)]
    if open_questions:
        lead = "In each line, one choice holds for each piece of equipment on its own. We do not know which."
        if sheet.unlisted:
            lead = (
                "Each piece of equipment follows laws of its own, with a few constants each. This is all that we know:"
            )
        parts += [lead, "\n".join(open_questions)]
    if level.layout.bypasses:
        parts.append(_UNDRAWN.format(level.layout.bypasses, level.layout.shared_walls))
    return "\n\n".join(parts)
