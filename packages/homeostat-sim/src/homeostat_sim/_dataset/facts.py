"""The small tables: their columns, and one member's rows of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from homeostat_sim._dataset.onsets import Onset
from homeostat_sim._parts import Event
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._program.causality import causal_edges
from homeostat_sim._run.tables import columns_of

Row = dict[str, Any]
INT, NUMBER, TEXT, FLAG = pa.int32(), pa.float64(), pa.string(), pa.bool_()
_EDGE = {"cause": TEXT, "effect": TEXT, "lag_s": NUMBER, "lag_varies": FLAG}

# Each table starts with `plant` and `history`.
FACTS: dict[str, dict[str, pa.DataType]] = {
    "faults": {
        "lane": INT,
        "fault": INT,
        "id": TEXT,
        "target": TEXT,
        "part": TEXT,
        "kind": TEXT,
        "magnitude": NUMBER,
        "start_s": NUMBER,
        "over_s": NUMBER,
        "end_s": NUMBER,
        "visible_s": NUMBER,
        "visible_on": TEXT,
    },
    "visibility": {"lane": INT, "fault": INT, "signal": TEXT, "visible_s": NUMBER},
    "events": {
        "lane": INT,
        "time_s": NUMBER,
        "kind": TEXT,
        "target": TEXT,
        "detail": TEXT,
        "before": NUMBER,
        "after": NUMBER,
        "over_s": NUMBER,
        "id": TEXT,
    },
    "signals": {"signal": TEXT, "unit": TEXT, "role": TEXT, "observed": FLAG, "measures": TEXT},
    "graph": _EDGE,
    "observed_graph": _EDGE,
}


def lane_facts(lane: int, onsets: Sequence[Onset], events: Sequence[Event]) -> Iterator[tuple[str, Row]]:
    for onset in onsets:
        fault = onset.fault
        what = (fault.id, fault.target, fault.part, fault.kind, fault.magnitude)
        yield _row("faults", lane, onset.index, *what, fault.at, fault.over, fault.ends, *onset.first)
        for signal, at in onset.shows.items():
            yield _row("visibility", lane, onset.index, signal, at)
    for e in events:
        yield _row("events", lane, e.time, e.kind, e.target, e.detail, e.before, e.after, e.over, e.id)


def plant_facts(plant: Plant, start: Mapping[str, float]) -> Iterator[tuple[str, Row]]:
    for name in plant.recorded:
        signal, device = plant.signals[name], plant.instruments.get(name)
        yield _row("signals", name, signal.unit, signal.role, signal.observed, device and device.measures)
    for table, nodes in (("graph", plant.recorded), ("observed_graph", columns_of(plant, plant.recorded, "observed"))):
        for edge in causal_edges(machine_of(plant).lowered, nodes, start):
            yield _row(table, edge.cause, edge.effect, edge.lag, edge.varies)


def _row(table: str, *values: Any) -> tuple[str, Row]:
    return table, dict(zip(FACTS[table], values, strict=True))
