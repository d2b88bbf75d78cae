"""What a sweep can measure by name: LOOP.iae and the like, or SIGNAL.mean and the like."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from homeostat_sim._engine.stack import Stack
from homeostat_sim._plant.plant import Plant
from homeostat_sim._problems import Problem, ScenarioError, quote, suggest
from homeostat_sim._run.loops import MEASURES, LoopMeter, controllers
from homeostat_sim._run.statistics import Accumulator
from homeostat_sim._studies.points import Variant

STATISTICS = ("mean", "std", "min", "max", "final")


def check_measures(plant: Plant, measures: Mapping[str, str]) -> None:
    loops, problems = controllers(plant), []
    for name, text in measures.items():
        owner, _, kind = text.rpartition(".")
        if (kind in MEASURES and owner in loops) or (kind in STATISTICS and owner in plant.signals):
            continue
        if kind in MEASURES:
            reason, fix = f"there is no loop {quote(owner)}", suggest(owner, loops, "This plant has none.")
        elif kind in STATISTICS:
            reason, fix = f"there is no signal {quote(owner)}", suggest(owner, plant.signals)
        else:
            reason = f"{quote(text)} is not a measure"
            fix = f"Write LOOP.{{{','.join(MEASURES)}}} or SIGNAL.{{{','.join(STATISTICS)}}}."
        problems.append(Problem("unknown_measure", f"measures[{quote(name)[1:-1]}]", None, reason, fix))
    if problems:
        raise ScenarioError(problems)


def take_measures(stack: Stack, variants: Sequence[Variant], texts: Sequence[str]) -> list[list[float]]:
    """Runs the stack. Returns each lane's measures, which mean nothing if it failed."""
    parts = [text.rpartition(".")[::2] for text in texts]
    wanted: dict[str, set[str]] = defaultdict(set)
    for owner, kind in parts:
        if kind in MEASURES:
            wanted[owner].add(kind)
    plants = {plant: controllers(plant) for plant in dict.fromkeys(v.plant for v in variants)} if wanted else {}
    # Variants may differ in a controller's limits. Each meter sees all lanes, and a lane reads the one that fits it.
    meters: list[LoopMeter] = []
    meter_of: dict[tuple[Plant, str], LoopMeter] = {}
    for plant, loops in plants.items():
        for name, kinds in wanted.items():
            if not (meter := next((known for known in meters if known.controller == loops[name]), None)):
                meters.append(meter := LoopMeter(loops[name], stack, kinds))
            meter_of[plant, name] = meter
    watched = list(dict.fromkeys(owner for owner, kind in parts if kind in STATISTICS and kind != "final"))
    finals = [owner for owner, kind in parts if kind == "final"]
    signals = list(dict.fromkeys([*watched, *(signal for meter in meters for signal in meter.signals)]))
    accumulator = Accumulator(len(variants), len(watched))

    with np.errstate(all="ignore"):  # a point may be on its way to blowing up
        for first, piece in stack.every_step(signals):
            rows, progress = dict(zip(signals, piece.swapaxes(0, 1), strict=True)), stack.progress
            for meter in meters:
                meter.add(first, rows, piece.shape[2], [lane.log for lane in progress])
            if watched:
                accumulator.add(piece[:, : len(watched)])
        statistics = accumulator.results(watched) if watched else []
    final = stack.final(finals) if finals else np.empty(0)

    def value(lane: int, owner: str, kind: str) -> float:
        if kind == "final":
            return float(final[lane, finals.index(owner)])
        if kind in STATISTICS:
            found = getattr(statistics[lane][owner], kind)
        else:
            found = meter_of[variants[lane].plant, owner].measure(lane, kind)
        return math.nan if found is None else float(found)

    return [[value(lane, *part) for part in parts] for lane in range(len(variants))]
