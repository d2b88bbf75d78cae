"""meta.json: what a run's tables mean, and what makes them again."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from homeostat_sim._parts import Event
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Problem
from homeostat_sim._program.causality import causal_edges

FORMAT = "homeostat-run/1"


def jsonable(value: Any) -> Any:
    """Records become objects, and NaN becomes null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: jsonable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value.total_seconds() if hasattr(value, "total_seconds") else str(value)


def versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("homeostat-sim", "numpy", "llvmlite")}


def timeline(plant: Plant) -> dict[str, Any]:
    parts = ("start_regime", "regimes", "changes", "faults", "transitions", "maintenance", "degradation", "alarms")
    return {name: jsonable(getattr(plant, name)) for name in parts}


def describe_run(
    plant: Plant,
    signals: Sequence[str],
    start: Mapping[str, float],
    events: Sequence[Event],
    warnings: Sequence[Problem],
    files: Iterable[str],
) -> dict[str, Any]:
    meta = {
        "format": FORMAT,
        "files": list(files),
        "duration_s": plant.duration,
        "dt_s": plant.dt,
        "every_s": plant.every,
        "start": plant.start_time and plant.start_time.isoformat(),
        "rows": machine_of(plant).clock.rows,
        "lanes": plant.lanes,
        "noise_keys": plant.noise_keys,
        "signals": [plant.signals[name] for name in signals],
        "loops": list(plant.loops.values()),
        "instruments": list(plant.instruments.values()),
        "graph": {"nodes": list(signals), "edges": causal_edges(machine_of(plant).lowered, signals, start)},
        "events": list(events),
        "timeline": timeline(plant),
        "draws": plant.draws,
        "warnings": list(warnings),
        "reproduce": {
            "scenario": plant.document.data,
            "seed": plant.seed,
            "plant": plant.member[0],
            "history": plant.member[1],
            "versions": versions(),
        },
    }
    return dict(jsonable(meta))
