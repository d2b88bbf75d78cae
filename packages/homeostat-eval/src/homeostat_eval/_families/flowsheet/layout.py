"""Lays equipment out in a train."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from homeostat_eval._families.flowsheet import equipment
from homeostat_eval._families.flowsheet.sheet import Sheet, Stream

_VESSELS = {
    "tank": equipment.tank,
    "heater": equipment.heater,
    "cooler": equipment.cooler,
    "reactor": equipment.reactor,
}


@dataclass(frozen=True)
class VesselLayout:
    """Each of `vessels` is one kind, or several to choose from as `tank|cooler`. They come in a random order.

    With `fixed_end`, the last stays last. `bypasses` and `shared_walls` are not among the sheet's `equipment`.
    """

    vessels: Sequence[str]
    varied: Collection[str]
    pipes: int = 0
    doses: int = 0
    recycle: bool = False
    upset: float = 0
    fixed_end: bool = False
    unlisted: bool = False
    bypasses: int = 0
    shared_walls: int = 0


def build_sheet(layout: VesselLayout, rng: np.random.Generator) -> Sheet:
    free = len(layout.vessels) - layout.fixed_end
    order = [*rng.permutation(list(layout.vessels[:free])), *layout.vessels[free:]]
    kinds = [str(rng.choice(choices.split("|"))) for choices in order]
    sheet = Sheet(rng, layout.varied, float(rng.integers(10, 25)), layout.upset, layout.unlisted)
    reactive = "reactor" in kinds
    later = np.arange(1, len(kinds))
    piped, dosed = rng.choice(later, layout.pipes, replace=False), rng.choice(later, layout.doses, replace=False)
    rejoins = rng.integers(len(kinds) // 2) if layout.recycle else None
    bypassed = rng.choice(len(kinds) - 1, layout.bypasses, replace=False) if layout.bypasses else ()
    stream, arriving = equipment.feed(sheet, reactive), defaultdict[int, list[Stream]](list)
    for i, kind in enumerate(kinds):
        n = 10 * (i + 1) + 10
        if i in bypassed:
            stream, taken = equipment.bypass(sheet, n, stream)
            arriving[int(rng.integers(i + 1, len(kinds)))].append(taken)
        inlets = [equipment.pipe(sheet, n - 10, stream) if i in piped else stream, *arriving[i]]
        if i in dosed:
            inlets.append(equipment.dosing(sheet, n))
        if i == rejoins:
            inlets.append(equipment.recycle(sheet, 10 * len(kinds) + 10, "TAB" if reactive else "T"))
        stream = _VESSELS[kind](sheet, n, inlets)
    pairs = list(combinations(range(20, 10 * len(kinds) + 20, 10), 2))
    for _ in range(layout.shared_walls):
        equipment.shared_wall(sheet, *pairs.pop(rng.integers(len(pairs))))
    return sheet
