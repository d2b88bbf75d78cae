"""When each fault of a lane shows in the observed signals."""

from dataclasses import dataclass

from homeostat_sim._engine.engine import Options
from homeostat_sim._engine.group import Lane
from homeostat_sim._labels.visibility import visibility
from homeostat_sim._parts import Fault
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._run.run import run_lanes
from homeostat_sim._run.tables import columns_of

# The test compares whole signals, a run against four twins. A long run takes its signals a few at a time.
_VALUES_AT_ONCE = 2**21
_TWINS_AT_ONCE = 4


@dataclass(frozen=True)
class Onset:
    """`index` is the fault's place in the plant's faults. `shows` has a time, or None, for each observed signal."""

    index: int
    fault: Fault
    shows: dict[str, float | None]

    @property
    def first(self) -> tuple[float, str] | tuple[None, None]:
        times = ((at, signal) for signal, at in self.shows.items() if at is not None)
        return min(times, key=lambda pair: pair[0], default=(None, None))


def find_onsets(plant: Plant, lane: int, options: Options) -> list[Onset]:
    onsets = [Onset(i, fault, {}) for i, fault in enumerate(plant.faults) if lane in fault.lanes]
    observed = columns_of(plant, plant.recorded, "observed") if onsets else []
    width = max(_VALUES_AT_ONCE // machine_of(plant).clock.rows, 1)
    for first in range(0, len(observed), width):
        run = run_lanes(plant, [Lane(lane)], observed[first : first + width], options)
        for i in range(0, len(onsets), _TWINS_AT_ONCE):
            batch = {id(onset.fault): onset for onset in onsets[i : i + _TWINS_AT_ONCE]}
            for label in visibility(run, faults=[onset.fault for onset in batch.values()]):
                batch[id(label.fault)].shows[label.signal] = label.at
        del run
    return onsets
