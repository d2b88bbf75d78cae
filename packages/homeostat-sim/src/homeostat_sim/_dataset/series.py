"""A lane's rows, as pieces of the tables that have one row per time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from homeostat_sim._dataset.onsets import Onset
from homeostat_sim._dataset.samples import Steps, sample_steps, sampled_instruments
from homeostat_sim._engine.group import Ending
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.faults import fault_address
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._run.tables import columns_of, is_utc, time_column

KEYS = ("plant", "history", "lane")


class Series:
    def __init__(self, plant: Plant, lane: int, onsets: Sequence[Onset]) -> None:
        self.plant, self.clock, self.onsets = plant, machine_of(plant).clock, onsets
        self.keys = dict(zip(KEYS, (*plant.member, lane), strict=True))
        self.sampled = sampled_instruments(plant)
        self.signals = [*plant.recorded, *(f"{device.tag}:material_age" for device in self.sampled)]
        self.observed, self.truth = (columns_of(plant, plant.recorded, table) for table in ("observed", "truth"))

        regimes, moves = list(plant.regimes), plant.transitions
        self.regimes = pa.array(regimes, pa.string())
        in_turn = [plant.start_regime, *(move.to for move in moves)]
        self.regime_codes = np.array([-1 if name is None else regimes.index(name) for name in in_turn], np.int32)
        self.moves = np.array([self.clock.step(move.at) for move in moves], np.int64)
        ramp_ends = [min(self.clock.step(move.at) + self.clock.step(move.over), self.clock.steps) for move in moves]
        self.moving_until = np.maximum.accumulate(np.array([0, *ramp_ends], np.int64))

    def pieces(self, first_row: int, piece: Floats, ending: Ending | None) -> Iterator[tuple[str, pa.Table]]:
        """`piece` is [run or twin, signal, row]. `ending` is that of the run."""
        count = piece.shape[2]
        steps = np.arange(first_row, first_row + count, dtype=np.int64) * self.clock.every
        index = self._index(self.clock.times(first_row, count, self.clock.every))
        taken = {device.tag: sample_steps(self.plant, device, steps) for device in self.sampled}
        before = np.maximum(steps - self.clock.every, -1)
        fresh = {device.tag: taken[device.tag] != sample_steps(self.plant, device, before) for device in self.sampled}
        for prefix, rows in zip(("", "twin_"), piece, strict=False):
            values = dict(zip(self.signals, rows, strict=True))
            flags = {f"{tag}:new_sample": new & ~np.isnan(values[tag]) for tag, new in fresh.items()}
            yield f"{prefix}observed", pa.table(index | {name: values[name] for name in self.observed} | flags)
            yield f"{prefix}truth", pa.table(index | {name: values[name] for name in self.truth})
            if not prefix:
                faults, sizes = self._faults(steps), self._severities(steps)
                if any(alarm.shutdown for alarm in self.plant.alarms):
                    over = steps > (ending.step if ending else self.clock.steps)
                    faults = {name: column & ~over for name, column in faults.items()} | {"shut_down": over}
                    sizes = {name: np.where(over, np.nan, column) for name, column in sizes.items()}
                yield "labels", pa.table(index | self._regime(steps) | faults | self._ages(taken, values))
                yield "severity", pa.table(index | sizes)

    def _index(self, seconds: Floats) -> dict[str, Any]:
        index: dict[str, Any] = {key: np.full(len(seconds), value, np.int32) for key, value in self.keys.items()}
        index["time_s"] = seconds
        if self.plant.start_time:
            kind = pa.timestamp("us", "UTC" if is_utc(self.plant) else None)
            index["timestamp"] = pa.array(time_column(self.plant, seconds)[1], kind)
        return index

    def _regime(self, steps: Steps) -> dict[str, Any]:
        begun = np.searchsorted(self.moves, steps, side="right")
        codes = self.regime_codes[begun]
        regime = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), self.regimes)
        return {"regime": regime, "in_transition": steps < self.moving_until[begun]}

    def _faults(self, steps: Steps) -> dict[str, Any]:
        """A column for every fault that could be drawn, so that all histories have the same columns."""
        names = ["faulty", "visible", *sorted(fault_address(*pair) for pair in machine_of(self.plant).possible_faults)]
        columns: dict[str, NDArray[np.bool_]] = {name: np.zeros(len(steps), bool) for name in names}

        def row(seconds: float | None) -> int:
            return len(steps) if seconds is None else int(np.searchsorted(steps, self.clock.step(seconds)))

        for onset in self.onsets:
            fault = onset.fault
            start, end = row(fault.at), row(fault.ends)
            columns["faulty"][start:end] = columns[fault_address(fault.part, fault.kind)][start:end] = True
            columns["visible"][max(start, row(onset.first[0])) : end] = True
        return columns

    def _severities(self, steps: Steps) -> dict[str, Floats]:
        """The size of each class of fault as the plant feels it: ramps count, and faults that overlap combine."""
        machine = machine_of(self.plant)
        knobs = {pair: machine.trace.knobs[fault_address(*pair)] for pair in sorted(machine.possible_faults)}
        sizes = {pair: np.full(len(steps), knob.value) for pair, knob in knobs.items()}
        for fault in (onset.fault for onset in self.onsets):
            first, ramp = self.clock.step(fault.at), self.clock.step(fault.over)
            last = self.clock.steps if fault.ends is None else self.clock.step(fault.ends)
            rows = slice(*np.searchsorted(steps, [first, last]))
            grown = np.minimum((steps[rows] - first) / ramp, 1) if ramp else 1.0
            full = 1.0 if fault.magnitude is None else fault.magnitude
            if knobs[fault.part, fault.kind].combine == "product":
                sizes[fault.part, fault.kind][rows] *= 1 + (full - 1) * grown
            else:
                sizes[fault.part, fault.kind][rows] += full * grown
        return {fault_address(*pair): column for pair, column in sizes.items()}

    def _ages(self, taken: Mapping[str, Steps], values: Mapping[str, Floats]) -> dict[str, Any]:
        columns = {}
        for tag, steps in taken.items():
            distinct, position = np.unique(steps, return_inverse=True)
            seconds = np.array([self.clock.seconds(step) for step in distinct.tolist()])[position]
            columns[f"{tag}:sampled_s"] = sampled = np.where(np.isnan(values[tag]), np.nan, seconds)
            columns[f"{tag}:made_s"] = sampled - values[f"{tag}:material_age"]
        return columns
