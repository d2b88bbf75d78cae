"""Lays equipment out in a train."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from homeostat_eval._families.flowsheet import equipment
from homeostat_eval._families.flowsheet.sheet import Sheet

_VESSELS = {
    "tank": equipment.tank,
    "heater": equipment.heater,
    "cooler": equipment.cooler,
    "reactor": equipment.reactor,
}


@dataclass(frozen=True)
class Layout:
    """Each of `vessels` is one kind, or several to choose from as `tank|cooler`. They come in a random order.

    With `fixed_end`, the last stays last.
    """

    vessels: Sequence[str]
    varied: Collection[str]
    pipes: int = 0
    doses: int = 0
    recycle: bool = False
    upset: float = 0
    fixed_end: bool = False


def build_sheet(layout: Layout, rng: np.random.Generator) -> Sheet:
    free = len(layout.vessels) - layout.fixed_end
    order = [*rng.permutation(list(layout.vessels[:free])), *layout.vessels[free:]]
    kinds = [str(rng.choice(choices.split("|"))) for choices in order]
    sheet, reactive = Sheet(rng, layout.varied, float(rng.integers(10, 25)), layout.upset), "reactor" in kinds
    later = np.arange(1, len(kinds))
    piped, dosed = rng.choice(later, layout.pipes, replace=False), rng.choice(later, layout.doses, replace=False)
    rejoins = rng.integers(len(kinds) // 2) if layout.recycle else None
    stream = equipment.feed(sheet, reactive)
    for i, kind in enumerate(kinds):
        n = 10 * (i + 1) + 10
        inlets = [equipment.pipe(sheet, n - 10, stream) if i in piped else stream]
        if i in dosed:
            inlets.append(equipment.dosing(sheet, n))
        if i == rejoins:
            inlets.append(equipment.recycle(sheet, 10 * len(kinds) + 10, "TAB" if reactive else "T"))
        stream = _VESSELS[kind](sheet, n, inlets)
    return sheet
