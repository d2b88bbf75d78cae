"""The two ends of the scale, both from the history alone: a linear model, and a fit that knows the structure."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from homeostat_eval._families.flowsheet.operation import HISTORY, replayed
from homeostat_eval._families.flowsheet.sheet import Point, Sheet
from homeostat_eval._families.sections import merged
from homeostat_eval._families.twin.experiments import History
from homeostat_eval._generated.family import Rejected
from homeostat_eval._generated.text import Floats, csv_text, rounded
from homeostat_sim import Options, simulate
from homeostat_sim.reading import Document

_LAGS = (4, 12, 30, 75)  # minutes
_RIDGE = 1e-3
_PRIOR = 0.3  # the standard deviation of a parameter's logarithm around its typical value
_LEAD_IN = 240  # minutes at the first inputs, in which a lane settles to its own parameters
_FIRST_MINUTES = 720  # the first Jacobian sees only so much of the history
_MOST_JACOBIANS = 4
_STEPS_PER_JACOBIAN = 5
_WORST_FIT = 1.2  # the mean square of the residuals, in units of the noise


def fit_linear(history: History, inputs: Mapping[str, Floats]) -> dict[str, Floats]:
    """Predict each reading from `inputs`, by ridge regression on the inputs passed through lags of order 1 and 2."""

    def features(columns: Mapping[str, Floats]) -> Floats:
        x = np.array([(columns[tag] - past.mean()) / past.std() for tag, past in history.inputs.items()])
        once = [_lagged(x, tau) for tau in _LAGS]
        return np.vstack([np.ones(x.shape[1]), *once, *map(_lagged, once, _LAGS)]).T

    past, future, predicted = features(history.inputs), features(inputs), {}
    for tag, values in history.readings.items():
        x, y = past[np.isfinite(values)], values[np.isfinite(values)]
        weights = np.linalg.solve(x.T @ x + _RIDGE * len(y) * np.eye(x.shape[1]), x.T @ (y - y.mean()))
        predicted[tag] = y.mean() + future @ weights
    return predicted


def _lagged(x: Floats, minutes: float) -> Floats:
    keep = np.exp(-1 / minutes)
    return np.asarray(x[:, :1] + lfilter([0, 1 - keep], [1, -keep], x - x[:, :1]))


def fit_parameters(sheet: Sheet, points: Sequence[Point], history: History) -> dict[str, float]:
    """Levenberg-Marquardt on the logarithms, from the typical values.

    A Jacobian takes a lane for each parameter, so each serves for several steps, which SciPy's solvers cannot do.
    """
    names, typical = list(sheet.typical), np.array(list(sheet.typical.values()))
    # A pipe delays by whole steps, so a small change of its volume would show nothing.
    nudges = np.array([0.02 if name.startswith("pipe") else 1e-3 for name in names])
    logs = np.zeros(len(names))

    def values() -> dict[str, float]:
        return dict(zip(names, (typical * np.exp(logs)).tolist(), strict=True))

    with tempfile.TemporaryDirectory() as folder:
        replay = _Replay(sheet, points, history, Path(folder))
        for round_ in range(_MOST_JACOBIANS):
            minutes = len(history.seconds) if round_ else _FIRST_MINUTES
            errors, *others = replay.residuals(values(), minutes, dict(zip(names, np.exp(nudges), strict=True)))
            jacobian, caution = (np.array(others) - errors).T / nudges, 1.0
            curvature = jacobian.T @ jacobian
            for _ in range(_STEPS_PER_JACOBIAN):
                # Far from the answer the misfit acts as noise, which keeps the early steps short.
                misfit, gradient = np.mean(errors**2), jacobian.T @ errors + logs / _PRIOR**2
                step = -np.linalg.solve(curvature + caution * misfit**1.5 / _PRIOR**2 * np.eye(len(names)), gradient)
                if round_ and -step @ gradient < len(names) and misfit < 1 + 4 * np.sqrt(2 / len(errors)):
                    logs += step
                    return {name: rounded(x, 6) for name, x in values().items()}
                logs += step
                (moved,) = replay.residuals(values(), minutes, {})
                if moved @ moved < errors @ errors:
                    errors, caution = moved, max(caution / 3, 1)
                else:
                    logs, caution = logs - step, caution * 30
    if np.mean(errors**2) > _WORST_FIT:
        raise Rejected("the reference fit does not converge")
    return {name: rounded(x, 6) for name, x in values().items()}


class _Replay:
    """Runs the plant on the history's inputs, which it keeps in `folder`."""

    def __init__(self, sheet: Sheet, points: Sequence[Point], history: History, folder: Path) -> None:
        self.sheet, self.folder, self.signals = sheet, folder, [point.signal for point in points]
        self.readings = np.array([history.readings[point.tag] for point in points])
        self.noise = np.array([[history.noise[point.tag]] for point in points])
        inputs = {tag: np.pad(values, (_LEAD_IN, 0), "edge") for tag, values in history.inputs.items()}
        (folder / HISTORY).write_text(
            csv_text(np.arange(0, 60 * (_LEAD_IN + len(history.seconds)), 60, dtype=float), inputs), "utf-8"
        )

    def residuals(self, values: Mapping[str, float], minutes: int, factors: Mapping[str, float]) -> list[Floats]:
        """In units of the noise: first for `values`, then for each of `factors` applied to its parameter alone."""
        changes = [
            {"at": 0, "target": self.sheet.address(name), "value": values[name] * factor, "lanes": [lane]}
            for lane, (name, factor) in enumerate(factors.items(), 1)
        ]
        lanes = {"lanes": len(changes) + 1, "interventions": changes}
        data = merged(replayed(self.sheet, (_LEAD_IN + minutes) // 60), self.sheet.scenario(values), lanes)
        document = replace(Document.read(data), folder=self.folder)
        run, readings = simulate(document, signals=self.signals, options=Options(threads=1)), self.readings[:, :minutes]
        predicted = (np.array([run.lane(i)[name][_LEAD_IN:] for name in self.signals]) for i in range(run.plant.lanes))
        return [((lane - readings) / self.noise)[np.isfinite(readings)] for lane in predicted]
