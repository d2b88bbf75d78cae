"""The maintenance tasks. Faults and kinds of ageing name the tasks that repair them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from homeostat_sim._scenario.scalars import MODES


@dataclass(frozen=True)
class TaskKind:
    """`sets` are knobs of the part. If the task `lasts` a duration, they go back afterwards, or to `then`."""

    doc: str
    part: str
    sets: Mapping[str, float] = field(default_factory=dict)
    lasts: Literal["never", "optionally", "always"] = "never"
    then: Mapping[str, float] = field(default_factory=dict)


TASKS = {
    "clean": TaskKind("Removes fouling.", "heating"),
    "replace_catalyst": TaskKind("Restores the catalyst's activity.", "catalyst"),
    "calibrate": TaskKind("Removes a sensor's offset, drift and gain error.", "sensor"),
    "replace_sensor": TaskKind("Removes all of a sensor's faults and its drift.", "sensor"),
    "replace_valve": TaskKind("Removes all of a valve's faults and its wear.", "valve"),
    "repair_tank": TaskKind("Removes a tank's leaks.", "tank"),
    "repair": TaskKind("Removes the faults and the drift of a model's parameters.", "model"),
    "stop": TaskKind(
        "Puts the loop in MAN with the valve shut for `duration`, then in AUTO (CAS if it has a remote setpoint).",
        "loop",
        sets={"mode": MODES["MAN"], "man_out": 0.0},
        lasts="always",
        then={"mode": MODES["AUTO"]},
    ),
    "remove_sensor": TaskKind(
        "The reading is missing from now on, or for `duration`.", "sensor", {"installed": 0.0}, "optionally"
    ),
    "install_sensor": TaskKind("Puts in a new sensor, free of faults.", "sensor", {"installed": 1.0}),
}
