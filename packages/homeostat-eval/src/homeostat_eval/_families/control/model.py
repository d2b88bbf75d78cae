"""The design plant as differential equations alone, which the reference design linearises and runs as its observer."""

from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from homeostat_eval._families.control.process import ANALYSER_MINUTES, WANDER_HOURS, Process
from homeostat_eval._families.flowsheet.sheet import PLANT
from homeostat_eval._generated.family import Rejected
from homeostat_eval._generated.text import Floats

_STAGES = 2  # lags in series that stand for a dead time
_LASTING_HOURS = 50  # an estimated upset also holds the error as built, so it fades slowly
_NUDGE = 1e-6


class Model:
    """A point is a row of `states`, then the valves' positions. The states from `settling` on are disturbances."""

    def __init__(self, process: Process) -> None:
        sheet = self.sheet = process.sheet
        self.rates, self.start = dict(sheet.rates), {name: keys["initial"] for name, keys in sheet.states.items()}
        outlets = {origin: port for port, origin in sheet.ports.items()}
        for pipe in sheet.operators:
            inlet, rate = (pipe["inputs"][port].removeprefix(f"{PLANT}.") for port in ("u", "rate"))
            self._add_delay(outlets[pipe["id"]], inlet, f"3600 * {rate}", pipe["initial"])
        self.readings = {tag: tag.replace("-", "") for tag in process.noise} | {p.tag: p.state for p in process.points}
        for point in (point for point in process.points if point.quantity in "AB"):
            # A result is held, so on average it is half a period older than its delay.
            self.readings[point.tag] = f"{point.state}_read"
            self._add_delay(f"{point.state}_read", point.state, f"{60 / (1.5 * ANALYSER_MINUTES):g}", 1)
        self.settling = len(self.rates)
        self.spreads = dict.fromkeys(sheet.upsets, sheet.upset)
        self.rates |= {name: f"-{name} / {_LASTING_HOURS}" for name in sheet.upsets}
        self.start |= dict.fromkeys(sheet.upsets, 0)
        for feed in process.feeds:
            name = outlets[feed.tag]
            self.rates[name], self.start[name] = f"({feed.nominal:g} - {name}) / {WANDER_HOURS}", feed.nominal
            self.spreads[name] = process.wander(feed)
        self.states, self.ports = list(self.rates), [outlets[tag] for tag in process.valves]
        code = {name: compile(text, name, "eval") for name, text in sheet.signals.items()}
        order = TopologicalSorter({name: set(each.co_names) & set(code) for name, each in code.items()})
        self._signals = {name: code[name] for name in order.static_order()}
        self._rates = compile(f"({', '.join(self.rates.values())},)", "rates", "eval")

    def _add_delay(self, name: str, inlet: str, per_hour: str, start: float) -> None:
        for stage in [*(f"{name}_{i}" for i in range(1, _STAGES)), name]:
            self.rates[stage], self.start[stage] = f"{_STAGES} * {per_hour} * ({inlet} - {stage})", start
            inlet = stage

    def linearised(self, points: Floats) -> tuple[Floats, Floats]:
        """The rates per hour as [point, state], and their slopes as [point, state, variable]."""
        size = points.shape[1]
        nudged = points.T[..., None] + _NUDGE * np.eye(size, size + 1, 1)[:, None]
        names: dict[str, Any] = {"exp": np.exp, "sqrt": np.sqrt, **self.sheet.actual}
        names |= zip([*self.states, *self.ports], nudged, strict=True)
        with np.errstate(all="ignore"):
            # These expressions are the generator's own. No answer's text comes here.
            for name, code in self._signals.items():
                names[name] = eval(code, names)
            rates = np.array(eval(self._rates, names)).swapaxes(0, 1)
        if not np.isfinite(rates).all():
            raise Rejected("the plant has no steady state for some feed and grade")
        return rates[..., 0], (rates[..., 1:] - rates[..., :1]) / _NUDGE

    def steady(self) -> Floats:
        """The point at rest with every valve at 50 %, by implicit Euler steps of growing length."""
        point, n = np.array([*(self.start[name] for name in self.states), *[50.0] * len(self.ports)]), self.settling
        for hours in np.geomspace(0.02, 1000, 40):
            (rates,), (slopes,) = self.linearised(point[None])
            point[:n] += np.linalg.solve(np.eye(n) / hours - slopes[:n, :n], rates[:n])
        if abs(rates).max() > 1e-6 or np.linalg.eigvals(slopes[:n, :n]).real.max() > -0.2:
            raise Rejected("the plant does not come to rest")
        return point
