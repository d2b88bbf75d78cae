"""The request for controllers."""

import json
from collections.abc import Iterable

from homeostat_eval._families.control.cost import ENERGY, OFF_SPEC, TRIP
from homeostat_eval._families.control.drawing import PLANTS, ControlProblem
from homeostat_eval._families.control.process import AFTER_HOURS, ANALYSER_MINUTES, FREE_HOURS, GRADE_HOURS, HOURS
from homeostat_eval._generated.text import in_words, markdown_table

_TEXT = """\
# Better control for our plant

Our product is off its target too often. Please design new controllers, of any structure that a scenario can hold.

## What you have

`plant.yaml` is the plant as designed, as a Homeostat scenario with its disturbances, instruments and cost, but without
controllers. The vessels are, in order: {vessels}. `present.yaml` holds the controllers that we have now.
`python try.py present.yaml` runs the two together and prints the cost.

{instruments_and_cost}
{answer_and_score}"""

_INSTRUMENTS_AND_COST = """\
A controller can read these instruments. They are scanned each minute, but an analyser (AT) takes a sample every
{analyser} minutes and reports it {analyser} minutes later.

{readings}

It can also read the orders and targets below. At time 0 and every {grade} hours after, a coin decides whether each
order is high or low.
{notice}

{products}

It moves these valves, each from 2 to 100 %:

{valves}

## The cost

{cost}. It is the sum of:

- off-spec product: {off_spec} times the square of each product's distance from its target, in units of its tolerance;
- energy: {energy} times the square of position / 50, for each valve but a tank's outlet;
- travel, at the prices in the table;
- trips: {trip} for each of these that is outside its limits: {limits}.
"""

_ANSWER_AND_SCORE = """\
## Your answer

Write a YAML file like `present.yaml`, which defines a signal under the tag of each valve. We add its `models`, `units`,
`custom` and `exogenous` to the plant, and read no other section. It may use no signal of `plant.yaml` but the readings,
orders and targets above, and its own names must differ from those in `plant.yaml`.
The plants run together as lanes of one simulation, which may take 30 s of CPU. It may use a `clock`.

## The score

We run your controllers for {hours} hours on each of {plants} plants as built, with disturbances and noise from another
seed. {as_built}
{after}

We take the mean cost over all runs, without their first {free} hours. The present controllers score 0, and the best
design that we know, which was made without sight of those plants, scores 1. The first cost {ratio:.1f} times as much as
the second. The score goes with the logarithm of the cost, so every tenth that you save is worth the same. It can pass
1, and 0.8 is a success.
"""

_TRY = '''\
"""Usage: python try.py ANSWER.yaml. Prints the cost of those controllers on the plant as designed."""

import sys
from pathlib import Path

import homeostat_sim
import numpy as np
import yaml

scenario = yaml.safe_load(Path(__file__).with_name("plant.yaml").read_text())
answer = yaml.safe_load(Path(sys.argv[1]).read_text())
scenario["models"].update(answer.get("models", {{}}))
for section in ("units", "custom", "exogenous"):
    scenario[section] += answer.get(section, [])
parts = {parts}
run = homeostat_sim.simulate(scenario | {{"lanes": {plants}}}, signals=parts)
for part in parts:
    print(f"{{part}}: {{np.mean([run.lane(i)[part][{free}:] for i in range({plants})]):.1f}}")
'''
_TRY_SHUTDOWNS = """\
for i in range({plants}):
    if event := run.lane(i).shutdown:
        print(f"run {{i}} was shut down, so the costs are nan: {{event}}")
"""


def trial_script(parts: Iterable[str], plants: int, shutdowns: bool = False) -> str:
    text = _TRY + _TRY_SHUTDOWNS if shutdowns else _TRY
    return text.format(parts=json.dumps([*parts, "cost"]), plants=plants, free=60 * FREE_HOURS)


def request(problem: ControlProblem, ratio: float) -> str:
    as_built = (
        "In each, every parameter of the unit `plant` is off by a factor whose logarithm has a standard deviation of "
        f"{problem.process.level.tolerance:g}."
    )
    after = f"The present controllers then take the valves back for {AFTER_HOURS} hours, which count too."
    cost = "The signal `cost` is the cost for an hour, from the true values"
    return _TEXT.format(
        vessels=", ".join(problem.process.sheet.vessels),
        instruments_and_cost=instruments_and_cost(problem, cost),
        answer_and_score=answer_and_score(PLANTS, as_built, after, ratio),
    )


def answer_and_score(plants: int, as_built: str, after: str, ratio: float) -> str:
    return _ANSWER_AND_SCORE.format(
        hours=HOURS, plants=plants, as_built=as_built, after=after, free=FREE_HOURS, ratio=ratio
    )


def instruments_and_cost(problem: ControlProblem, cost: str) -> str:
    """`cost` is the sentence that introduces the cost."""
    process, products, prices = problem.process, problem.products, problem.prices
    sheet, notice = process.sheet, process.level.notice
    described = {each.tag: (each.meaning, each.unit) for each in process.feeds}
    described |= {point.tag: (point.meaning, point.unit) for point in process.points}
    grades = [
        (p.point.meaning, p.order, p.target, f"{p.usual:g} ± {p.step:g} {p.point.unit}", p.tolerance) for p in products
    ]
    valves = [(tag, sheet.inputs[tag].meaning.removeprefix("signal to "), x) for tag, x in prices.travel.items()]
    limits = (f"the {described[tag][0]} ({low:g} to {high:g})" for tag, (low, high) in prices.limits.items())
    return _INSTRUMENTS_AND_COST.format(
        cost=cost,
        analyser=ANALYSER_MINUTES,
        readings=markdown_table(
            ["Reading", "Meaning", "Unit", "Noise (sd)"],
            [(tag, *described[tag], x) for tag, x in process.noise.items()],
        ),
        grade=GRADE_HOURS,
        notice=f"An order becomes the target {f'{notice} minutes later' if notice else 'at once'}.",
        products=markdown_table(["Product", "Order", "Target", "Values", "Tolerance"], grades),
        valves=markdown_table(["Valve", "Meaning", "Price of 1 % of travel"], valves),
        off_spec=OFF_SPEC,
        energy=ENERGY,
        trip=TRIP,
        limits=in_words(limits),
    )
