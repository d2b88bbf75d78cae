"""The reference method: a nonlinear observer with a Kalman gain, and linear-quadratic feedback that looks ahead.

A quadratic feedforward, fitted to steady states, makes up for the curvature that the linear gains miss. Everything
here is made from the design plant.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from homeostat_eval._families.control.model import Model
from homeostat_eval._families.control.process import ANALYSER_MINUTES, WANDER_HOURS, Process, Product, delayed, scanned
from homeostat_eval._generated.text import Floats, rounded

OBSERVER = "observer"
MOVE_WEIGHT = 0.03  # of the square of a valve's move in % in one minute, where a product at its tolerance weighs 1
_VALVE_BAND, _LEVEL_BAND, _REACTOR_BAND = 45.0, 0.5, 10.0  # departures that weigh 1: in %, of the level, in K
_MODEL_ERROR = 0.005  # a state's unexplained change in a minute, as a share of it and of the tolerance as built
_SAMPLES = 48
_NEWTON_STEPS = 8


class Design:
    def __init__(self, process: Process, model: Model, steady: Floats, products: Sequence[Product]) -> None:
        self.process, self.model, self.steady, self.products = process, model, steady, products
        self.n, self.size = len(model.states), len(steady)
        slopes = model.linearised(steady[None])[1][0]
        # One minute on, with the valves held; and the effect of a held addition to each rate.
        whole = np.zeros((self.size + self.n, self.size + self.n))
        whole[: self.n] = np.hstack([slopes, np.eye(self.n)])
        self.step, self.pushed = np.split(expm(whole / 60)[: self.size], [self.size], axis=1)
        self.weights, self.aims = self._objective()

    def controllers(self) -> dict[str, Any]:
        model, n, correction, feedback = self.model, self.n, self._kalman_gain(), self._feedback()
        estimates = [f"{OBSERVER}.{name}" for name in model.states]
        errors = [f"error_{name}" for name in model.readings.values()]
        held = [f"held_{port}" for port in model.ports]
        custom = []
        for error, (tag, name) in zip(errors, model.readings.items(), strict=True):
            custom += [_weighted(f"gap_{name}", {tag: 1, f"{OBSERVER}.{name}": -1}), scanned(error, f"gap_{name}")]
        pushes = np.linalg.solve(self.pushed[:n], self.step[:n, :n] @ correction)
        custom += [
            _weighted(f"push_{x}", dict(zip(errors, row, strict=True)))
            for x, row in zip(model.states, pushes, strict=True)
        ]
        previews = self._previews(feedback[:, self.size :], custom)
        curves, curve_gains = self._curvature(feedback[:, : self.size], custom)
        inputs = [*estimates, *held, *errors, *curves]
        gains = np.hstack([-feedback[:, : self.size], -feedback[:, :n] @ correction, curve_gains])
        usual = np.concatenate([self.steady, np.zeros(len(errors) + len(curves))])
        for valve, port, row, ahead in zip(self.process.valves, model.ports, gains, previews, strict=True):
            move, limits = f"move_{port}", {"lo": 2, "hi": 100}
            terms, zero = list(zip(inputs, row, strict=True)), dict(zip(inputs, usual, strict=True))
            parts = dict.fromkeys([f"feedback_{port}", *ahead], 1.0)
            custom += [
                # In parts, since a sum takes at most 100 terms.
                _weighted(f"feedback_{port}", dict(terms[: self.size]), zero),
                _weighted(move, parts | dict(terms[self.size :]), zero | dict.fromkeys(parts, 0)),
                {"id": f"held_{port}", "op": "integrator", "k": 1 / 60, "initial": 50, "inputs": {"u": move}} | limits,
                _formula(f"next_{port}", "clip(held + move, 2, 100)", held=f"held_{port}", move=move),
                scanned(valve, f"next_{port}"),
            ]
        return self._observer() | {"custom": custom}

    def _observer(self) -> dict[str, Any]:
        model, sheet = self.model, self.model.sheet
        wires = dict(zip(model.ports, self.process.valves, strict=True)) | {
            f"push_{x}": f"push_{x}" for x in model.states
        }
        starts = zip(model.states, self.steady.tolist(), strict=False)
        definition = {
            "time": "h",
            "parameters": sheet.actual,
            "ports": dict.fromkeys(wires, 0),
            "states": {name: sheet.states.get(name, {}) | {"initial": rounded(x, 5)} for name, x in starts},
            "signals": sheet.signals,
            "rates": {name: f"{rate} + push_{name}" for name, rate in model.rates.items()},
        }
        return {
            "models": {"estimate": definition},
            "units": [{"id": OBSERVER, "template": "estimate"}],
            "exogenous": [{"target": f"{OBSERVER}.{port}", "from": origin} for port, origin in wires.items()],
        }

    def _objective(self) -> tuple[Floats, Floats]:
        """What is minimised is the square of `weights` @ point - `aims` @ targets, as departures from the usual."""
        unit, index = np.eye(self.size), self.model.states.index
        rows = [unit[index(product.point.state)] / product.tolerance for product in self.products]
        for point in self.process.limited:
            i = index(point.state)
            rows.append(unit[i] / (_LEVEL_BAND * self.steady[i] if point.quantity == "h" else _REACTOR_BAND))
        weights = np.vstack([*rows, unit[self.n :] / _VALVE_BAND])
        return weights, np.eye(len(weights), len(self.products)) / [product.tolerance for product in self.products]

    def _kalman_gain(self) -> Floats:
        model, noise = self.model, self.process.noise
        seen = np.eye(self.n)[[model.states.index(name) for name in model.readings.values()]]
        # An analyser repeats each sample, which is then worth that much less.
        variances = np.diag([noise[tag] ** 2 * (ANALYSER_MINUTES if tag[0] == "A" else 1) for tag in model.readings])
        wander = [2 * model.spreads[name] ** 2 / (60 * WANDER_HOURS) for name in model.states[model.settling :]]
        unexplained = (_MODEL_ERROR * self.process.level.tolerance * self.steady[: model.settling]) ** 2
        spread = solve_discrete_are(
            self.step[: self.n, : self.n].T, seen.T, np.diag([*unexplained, *wander]), variances
        )
        return np.asarray(spread @ seen.T @ np.linalg.inv(seen @ spread @ seen.T + variances))

    def _feedback(self) -> Floats:
        """The valves' moves are minus this, times the point and then each minute's coming targets."""
        moved, q = self.step[:, self.n :], self.weights.T @ self.weights
        r = MOVE_WEIGHT * np.eye(moved.shape[1])
        value = solve_discrete_are(self.step, moved, q, r)
        inverse = np.linalg.inv(r + moved.T @ value @ moved)
        gain = inverse @ moved.T @ value @ self.step
        closed, pull, ahead = (self.step - moved @ gain).T, self.weights.T @ self.aims, []
        for _ in range(self.process.level.notice):
            ahead.append(-inverse @ moved.T @ pull)
            pull = closed @ pull
        # The latest order is taken to hold for good.
        ahead.append(-inverse @ moved.T @ np.linalg.solve(np.eye(self.size) - closed, pull))
        return np.hstack([gain, *ahead])

    def _previews(self, ahead: Floats, custom: list[dict[str, Any]]) -> list[list[str]]:
        """Adds what each product's coming targets ask of each valve. Gives those signals' names, by valve."""
        notice, ports = self.process.level.notice, self.model.ports
        by_minute = ahead.reshape(len(ports), notice + 1, len(self.products))
        # The target of k + 1 minutes ahead was ordered this long ago.
        ages = np.maximum(notice - 1 - np.arange(notice + 1), 0)
        for i, product in enumerate(self.products):
            taps = {f"{product.order}_{age}": age for age in np.unique(ages).tolist()}
            custom += [delayed(name, product.order, age) for name, age in taps.items()]
            usual = dict.fromkeys(taps, self.steady[self.model.states.index(product.point.state)])
            for port, gains in zip(ports, by_minute[..., i], strict=True):
                weights = {name: -gains[ages == age].sum() for name, age in taps.items()}
                custom.append(_weighted(f"{product.order}_{port}", weights, usual))
        return [[f"{product.order}_{port}" for product in self.products] for port in ports]

    def _curvature(self, feedback: Floats, custom: list[dict[str, Any]]) -> tuple[list[str], Floats]:
        """Adds products of the feed's conditions and the targets. Gives their names and gains."""
        model, index = self.model, self.model.states.index
        feeds = model.states[-len(self.process.feeds) :]
        scales = {f"{OBSERVER}.{name}": (self.steady[index(name)], model.spreads[name]) for name in feeds}
        scales |= {p.target: (self.steady[index(p.point.state)], p.step) for p in self.products}
        samples = model.sheet.rng.uniform(-1, 1, (_SAMPLES, len(scales)))
        samples[:, : len(feeds)] *= 1.5
        departures = samples * [spread for _, spread in scales.values()]
        points = np.tile(self.steady, (_SAMPLES, 1))
        linear = points + self._newton_step(points, departures)
        points = linear.copy()
        for _ in range(_NEWTON_STEPS):
            points[:, self.n :] = points[:, self.n :].clip(5, 100)
            points += 0.7 * self._newton_step(points, departures)
        names = [f"scaled_{i}" for i in range(len(scales))]
        for name, (signal, (usual, spread)) in zip(names, scales.items(), strict=True):
            custom.append(_weighted(name, {signal: 1 / spread}, {signal: usual}))
        pairs = list(combinations_with_replacement(range(len(scales)), 2))
        custom += [_formula(f"pair_{i}_{j}", "a * b", a=names[i], b=names[j]) for i, j in pairs]
        terms = np.column_stack([samples, *(samples[:, i] * samples[:, j] for i, j in pairs)])
        gains = np.linalg.lstsq(terms, (points - linear) @ feedback.T)[0].T
        return [*names, *(f"pair_{i}_{j}" for i, j in pairs)], gains

    def _newton_step(self, points: Floats, departures: Floats) -> Floats:
        """Towards the best steady state for each row of departures: the feed's conditions, then the targets."""
        k, feeds = self.model.settling, len(self.process.feeds)
        rates, slopes = self.model.linearised(points)
        step, by_valve = np.zeros(points.shape), np.tile(np.eye(self.size)[:, self.n :], (len(points), 1, 1))
        step[:, self.n - feeds : self.n] = (self.steady - points)[:, self.n - feeds : self.n] + departures[:, :feeds]
        unbalanced = rates[:, :k, None] + slopes[:, :k] @ step[..., None]
        solved = -np.linalg.solve(slopes[:, :k, :k], np.concatenate([unbalanced, slopes[:, :k, self.n :]], axis=2))
        step[:, :k], by_valve[:, :k] = solved[..., 0], solved[..., 1:]
        missed = (points + step - self.steady) @ self.weights.T - departures[:, feeds:] @ self.aims.T
        moves = -np.linalg.pinv(self.weights @ by_valve) @ missed[..., None]
        return np.asarray(step + (by_valve @ moves)[..., 0])


def _weighted(name: str, gains: Mapping[str, float], usual: Mapping[str, float] | None = None) -> dict[str, Any]:
    """The sum of each signal's gain times its departure from the usual."""
    weights = {signal: rounded(gain, 5) for signal, gain in gains.items()}
    bias = -sum(weight * usual[signal] for signal, weight in weights.items()) if usual else 0
    inputs = {f"in{i}": signal for i, signal in enumerate(weights)}
    return {"id": name, "op": "sum", "weights": list(weights.values()), "bias": rounded(bias, 9), "inputs": inputs}


def _formula(name: str, formula: str, **inputs: str) -> dict[str, Any]:
    return {"id": name, "op": "formula", "formula": formula, "inputs": inputs}
