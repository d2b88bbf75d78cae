"""Find the faults in a plant's history: their kind, place, time and size."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from homeostat_eval._families.diagnose.analysis import Analysis, Replay
from homeostat_eval._families.diagnose.grading import as_json, from_json, grade_diagnosis
from homeostat_eval._families.diagnose.levels import LEVELS, DiagnoseLevel
from homeostat_eval._families.diagnose.request import request
from homeostat_eval._families.diagnose.search import RAMPS, SHORTEST, Search
from homeostat_eval._families.diagnose.sites import HEALTHY_HOURS, HOURS, LARGEST, TYPICAL, Fault, Site, find_sites
from homeostat_eval._families.flowsheet import operation
from homeostat_eval._families.flowsheet.layout import build_sheet
from homeostat_eval._families.flowsheet.operation import HISTORY, NOISE
from homeostat_eval._families.flowsheet.sheet import Point
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.family import FAIR, Family, Grade, Instance, Rejected
from homeostat_eval._generated.text import GUIDE, Floats, csv_text, rounded, yaml_text
from homeostat_sim import RunError, simulate
from homeostat_sim.reading import Document

_WANDER = "8min"
_SPANS = {"h": [0, 8], "T": [0, 150], "A": [-1, 7], "B": [-1, 7]}
_HISTORIES = 6  # tried on one plant, whose analysis is the costly part


class Diagnose(Family):
    name = "diagnose"
    version = 2

    def draw(self, level: int, rng: np.random.Generator) -> Instance:
        try:
            with tempfile.TemporaryDirectory() as folder:
                return _Plant(LEVELS[level], rng, Path(folder)).draw()
        except RunError as failure:
            raise Rejected(failure.problem.reason) from None

    def grade(self, truth: Mapping[str, Any], answer: Document) -> Grade:
        return grade_diagnosis(truth, answer)

    def spoil(self, truth: Mapping[str, Any], solution: Mapping[str, Any], degree: float) -> Mapping[str, Any]:
        faults = map(from_json, truth["reference"])
        return _answer([replace(fault, size=fault.size * (1 - 0.8 * degree**2)) for fault in faults])


class _Plant:
    """A design, the way that it is run, and what the reference method makes of both."""

    def __init__(self, level: DiagnoseLevel, rng: np.random.Generator, folder: Path) -> None:
        self.level, self.rng, self.folder = level, rng, folder
        self.sheet = sheet = build_sheet(level.layout, rng)
        self.points = operation.place_instruments(sheet, level.measured)
        self.controlled = operation.pick_loops(sheet, self.points, level.closed_loops)
        self.scales = {site: _scale(site, self.points) for site in find_sites(sheet, self.points)}
        self.tolerances = {site: rounded(level.tolerance * x * _varies(site), 2) for site, x in self.scales.items()}
        self.instruments = {
            "instruments": [
                {"tag": p.tag, "measures": p.signal, "sensor": "ideal", "span": _SPANS[p.quantity]} for p in self.points
            ]
        }
        moves, quiet = operation.random_moves(sheet, HOURS, 0.8), sheet.scenario(sheet.actual)
        inputs = operation.replayed(sheet, HOURS)
        self.design = merged(inputs, sheet.scenario(sheet.actual, _WANDER), self.instruments)
        documents = [replace(Document.read(data), folder=folder) for data in (merged(inputs, quiet), self.design)]
        self.replay = Replay(documents[0], documents[1], self.points)
        self.export(operation.sampled(moves, HOURS))
        open_loop = operation.check_levels(simulate(self.replay.quiet), sheet)
        self.operation = operation.closed_loops(sheet, moves, {p: p.tag for p in self.controlled}, open_loop)
        planned = simulate(merged(sheet.scenario(sheet.actual, _WANDER), self.instruments, self.operation))
        self.export({tag: planned[tag] for tag in sheet.inputs})
        self.analysis = Analysis(self.replay, self.tolerances, rng)

    def export(self, columns: Mapping[str, Floats]) -> str:
        text = csv_text(np.arange(0, 3600 * HOURS, 60, dtype=float), columns)
        (self.folder / HISTORY).write_text(text, "utf-8")
        return text

    def draw(self) -> Instance:
        for _ in range(_HISTORIES):
            faults = self.random_faults()
            export, residuals = self.record(faults)
            search = Search(self.analysis, residuals, [fault.site for fault in faults], self.rng)
            found = search.faults()
            truth = {
                "parameters": self.design["models"]["process"]["parameters"],
                "conditions": list(self.sheet.conditions),
                "tags": [point.tag for point in self.points],
                "faults": [[as_json(fault)] for fault in faults],
                "reference": list(map(as_json, found)),
            }
            if grade_diagnosis(truth, Document.read(_answer(found))).score < FAIR:
                continue
            for alike, others in zip(truth["faults"], search.look_alikes(), strict=True):
                alike.extend(map(as_json, others))
            every = [Fault(site, 0.05 * x * (site.sign or 1), HOURS / 2) for site, x in self.scales.items()]
            return Instance(
                title=f"Find the faults in a train of {len(self.level.layout.vessels)} vessels",
                request=request(self.sheet, self.points, self.controlled, self.tolerances, self.level) + GUIDE,
                files={HISTORY: export, "plant.yaml": yaml_text(self.design)},
                truth=truth,
                solution=_answer(found),
                lazy={"the given file": self.design, "every fault": _answer(every)},
            )
        raise Rejected("the reference method misjudges the faults")

    def random_faults(self) -> list[Fault]:
        """Each is sized to be as clear as the level asks, beside all the others."""
        rng, sites, faults = self.rng, list(self.scales), list[Fault]()
        wanted = rng.uniform(*self.level.clarity, rng.integers(*self.level.faults, endpoint=True))
        for site in (sites[i] for i in rng.permutation(len(sites))):
            if any(site.place == fault.site.place for fault in faults):
                continue
            trial = [*faults, Fault(site, site.sign or float(rng.choice([-1, 1])), *self.random_times())]
            factors = wanted[: len(trial)] / self.analysis.clarity(trial)
            trial = [replace(f, size=rounded(f.size * factor)) for f, factor in zip(trial, factors, strict=True)]
            if all(abs(fault.size) <= LARGEST * self.scales[fault.site] for fault in trial):
                faults = trial
            if len(faults) == len(wanted):
                return faults
        raise Rejected("too few faults can be seen")

    def random_times(self) -> tuple[float, float, float | None]:
        kind, at = self.rng.random(), int(self.rng.integers(6 * HEALTHY_HOURS + 6, 6 * (HOURS - 14))) / 6
        if kind < self.level.ramps:
            return at, int(self.rng.integers(RAMPS[0], min(RAMPS[-1], int(HOURS - at) - 3), endpoint=True)), None
        lasts = int(self.rng.integers(2 * SHORTEST, min(24, int(HOURS - at) - 3)))
        return at, 0, at + lasts if kind < self.level.ramps + self.level.ends else None

    def record(self, faults: Sequence[Fault]) -> tuple[str, Floats]:
        """The history of a plant as built, and the residuals that the design leaves in it."""
        rng, sheet = self.rng, self.sheet
        built = {site: rng.normal(0, tolerance) for site, tolerance in self.tolerances.items() if tolerance}
        values = sheet.actual | {s.place: s.sound + x for s, x in built.items() if s.kind == "parameter"}
        events = [entry for fault in faults for entry in fault.interventions(values.get(fault.site.place))]
        keys = {"seed": int(rng.integers(2**62)), "interventions": events}
        run = simulate(merged(sheet.scenario(values, _WANDER), self.instruments, self.operation, keys))
        operation.check_levels(run, sheet)
        readings = {
            p.tag: (run[p.tag] + rng.normal(built.get(Site("offset", p.tag), 0), NOISE[p.quantity], 60 * HOURS)).round(
                4
            )
            for p in self.points
        }
        export = self.export({tag: run[tag].round(4) for tag in sheet.inputs} | readings)
        return export, self.analysis.residuals(np.array(list(readings.values())).T - self.replay.run()[0])


def _scale(site: Site, points: Sequence[Point]) -> float:
    return next(TYPICAL[p.quantity] for p in points if p.tag == site.place) if site.kind == "offset" else 1.0


def _varies(site: Site) -> bool:
    """Whether it differs from the design as built."""
    return site.kind == "offset" or (site.kind == "parameter" and site.sound == 1)


def _answer(faults: Sequence[Fault]) -> dict[str, Any]:
    return {"interventions": [entry for fault in faults for entry in fault.interventions()]}


FAMILY = Diagnose()
