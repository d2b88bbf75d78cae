"""The plant to be controlled: its feed, instruments, valves and product grades."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_eval._families.control.levels import ControlLevel
from homeostat_eval._families.flowsheet.layout import build_sheet
from homeostat_eval._families.flowsheet.operation import NOISE, place_instruments
from homeostat_eval._families.flowsheet.sheet import Input, Point, Sheet
from homeostat_eval._families.sections import merged
from homeostat_eval._generated.text import rounded

HOURS, FREE_HOURS = 24, 2  # the length of a run, and of its start, which costs nothing
AFTER_HOURS = 3  # that the present controllers run on after it, and that count too
WANDER_HOURS = 3  # the correlation time of the feed and of the upsets
GRADE_HOURS = 3  # between orders
ANALYSER_MINUTES = 10  # between samples, and from a sample to its result
_FEED_WANDER = {"FT-100": 0.07, "TT-100": 0.07, "AT-100": 0.025}  # as shares of the usual
_FEED_NOISE = {"FT-100": 0.05, "TT-100": 0.06}  # the feed's concentration is not measured


@dataclass(frozen=True)
class Product:
    """A quality of the outflow. Its target is `usual` plus or minus `step`."""

    point: Point
    usual: float
    step: float
    tolerance: float

    @property
    def order(self) -> str:
        return f"order_{self.point.quantity}"

    @property
    def target(self) -> str:
        return f"target_{self.point.quantity}"


@dataclass(frozen=True)
class Process:
    level: ControlLevel
    sheet: Sheet
    points: list[Point]

    @classmethod
    def draw(cls, level: ControlLevel, rng: np.random.Generator) -> "Process":
        sheet = build_sheet(level.layout, rng)
        points = place_instruments(sheet, level.measured)
        return cls(level, sheet, [point for point in sheet.points if point in points or point.valve])

    @property
    def valves(self) -> list[str]:
        return [tag for tag, each in self.sheet.inputs.items() if each.valve]

    @property
    def feeds(self) -> list[Input]:
        return [each for each in self.sheet.inputs.values() if not each.valve]

    @property
    def noise(self) -> dict[str, float]:
        """The standard deviation of each reading."""
        return _FEED_NOISE | {point.tag: NOISE[point.quantity] for point in self.points}

    @property
    def limited(self) -> list[Point]:
        """The levels, and the temperatures in reactors."""
        return [p for p in self.points if p.quantity == "h" or (p.quantity == "T" and " R-" in p.meaning)]

    def wander(self, feed: Input) -> float:
        return rounded(self.level.swing * _FEED_WANDER[feed.tag] * feed.nominal, 2)

    def products(self, steady: Mapping[str, float]) -> list[Product]:
        last = {point.quantity: point for point in self.points}
        products = [Product(last["T"], round(steady[last["T"].state]), rounded(2.5 * self.level.swing, 2), 0.3)]
        if "B" in last:
            usual = rounded(steady[last["B"].state])
            step = rounded(0.05 * self.level.swing * usual, 2)
            products.append(Product(last["B"], usual, step, rounded(0.008 * usual, 2)))
        return products

    def scenario(self, steady: Mapping[str, float], products: list[Product]) -> dict[str, Any]:
        """All but the controllers and the cost. It starts from `steady`."""
        data = self.sheet.scenario(self.sheet.actual, f"{WANDER_HOURS}h")
        states = {name: keys | {"initial": rounded(steady[name], 5)} for name, keys in self.sheet.states.items()}
        data["models"]["process"]["states"] = states
        data["custom"] = [pipe | {"initial": rounded(steady[_outlet(pipe)], 5)} for pipe in data["custom"]]
        inner = {tag: position(tag) if each.valve else true_feed(tag) for tag, each in self.sheet.inputs.items()}
        data["exogenous"] = [e | {"from": inner[e["from"]]} if e.get("from") in inner else e for e in data["exogenous"]]
        custom: list[dict[str, Any]] = []
        for tag in self.valves:
            clipped = f"clipped_{tag.replace('-', '')}"
            custom.append({"id": clipped, "op": "clip", "lo": 2, "hi": 100, "inputs": {"u": tag}})
            custom.append(scanned(position(tag), clipped))
        for feed in self.feeds:
            wander = {"mean": feed.nominal, "std": self.wander(feed), "tau": f"{WANDER_HOURS}h"}
            custom.append({"id": true_feed(feed.tag), "op": "ou", **wander})
        for product in products:
            low, high = (rounded(product.usual + sign * product.step, 4) for sign in (-1, 1))
            custom.append({"id": product.order, "op": "prbs", "low": low, "high": high, "hold": f"{GRADE_HOURS}h"})
            custom.append(delayed(product.target, product.order, self.level.notice))
        measured = {tag: true_feed(tag) for tag in _FEED_NOISE} | {point.tag: point.signal for point in self.points}
        custom += [op for tag, signal in measured.items() for op in _instrument(tag, signal, self.noise[tag])]
        return merged({"duration": f"{HOURS}h", "dt": "1min", "init": "none"}, data, {"custom": custom})


def position(valve: str) -> str:
    return f"position_{valve.replace('-', '')}"


def true_feed(tag: str) -> str:
    return f"feed_{tag.replace('-', '')}"


def delayed(name: str, signal: str, minutes: int) -> dict[str, Any]:
    return {"id": name, "op": "delay", "delay": f"{minutes}min", "inputs": {"u": signal}}


def scanned(name: str, signal: str, minutes: int = 1) -> dict[str, Any]:
    """Without it, the simulator would let equations follow the signal within a step."""
    return {"id": name, "op": "sample_hold", "period": f"{minutes}min", "inputs": {"u": signal}}


def _outlet(pipe: Mapping[str, Any]) -> str:
    number, _, quantity = pipe["id"].removeprefix("P").partition("_")
    return f"{quantity}_piped{number}"


def _instrument(tag: str, signal: str, noise: float) -> list[dict[str, Any]]:
    name = tag.replace("-", "")
    noisy = {"id": f"noisy_{name}", "op": "white_noise", "std": noise, "inputs": {"u": signal}}
    if not tag.startswith("A"):
        return [noisy, scanned(tag, f"noisy_{name}")]
    sample = scanned(f"sample_{name}", f"noisy_{name}", ANALYSER_MINUTES)
    return [noisy, sample, delayed(tag, f"sample_{name}", ANALYSER_MINUTES)]
