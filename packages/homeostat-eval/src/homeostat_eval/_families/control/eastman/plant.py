"""The Tennessee Eastman plant without its controllers, and with orders, disturbances and a cost drawn at random."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import yaml

from homeostat_eval._families.control.cost import OFF_SPEC
from homeostat_eval._families.control.process import HOURS, delayed, position, scanned
from homeostat_eval._generated.text import rounded
from homeostat_sim.reference import Reference

PLANTS = 8  # as built
NOTICE, GRADE_HOURS = 60, 4  # minutes from an order to its target, and hours between orders
SHUTDOWN = 5000  # for each hour that is left of a run
RATE, SHARE = 22.949, 53.724  # the base case: m3/h of product, and mol % of G in it
VALVES = {
    f"XMV-{i}": meaning
    for i, meaning in enumerate(
        (
            *("D feed", "E feed", "A feed", "A+C feed", "compressor spill-back", "purge", "separator underflow"),
            *("product", "stripper steam", "reactor cooling water", "condenser cooling water", "agitator speed"),
        ),
        1,
    )
}
# The standard deviation of each parameter as built. These are the steps among Downs and Vogel's disturbances.
AS_BUILT = {
    "A_in_4": 0.008,
    "extra_B": 0.001,
    "D_feed_temp": 2,
    "reactor_water_temp": 2,
    "condenser_water_temp": 2,
    "A_supply": 0.03,
    "C_supply": 0.02,
}
# Their random disturbances, with the greatest strength that a task gives each.
_DISTURBANCES = {
    "varies_composition": 0.8,
    "varies_kinetics": 0.6,
    "varies_D_temp": 1,
    "varies_C_temp": 1,
    "varies_reactor_water": 0.8,
    "varies_condenser_water": 0.8,
    "fouls_reactor": 0.2,
    "fouls_condenser": 0.15,
    "chokes_vapour": 0.15,
}
_ACTIVE = 5
_PRICES = {1: 2.206, 3: 6.177, 4: 22.06, 5: 14.56, 6: 17.89, 7: 30.44, 8: 22.94}  # theirs, in $/kmol by component
_TRAVEL = 0.05  # for each % that a valve moves


@dataclass(frozen=True)
class Product:
    """Its target is `usual` plus or minus `step`."""

    name: str
    meaning: str
    signal: str
    unit: str
    usual: float
    step: float
    tolerance: float


@dataclass(frozen=True)
class Eastman:
    disturbances: Mapping[str, float]
    products: tuple[Product, Product]
    travel: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Eastman":
        def between(low: float, high: float, digits: int = 2) -> float:
            return rounded(rng.uniform(low, high), digits)

        rate = ("rate", "flow of product", "TE.product", "m3/h", between(21.5, 23, 3), between(0.8, 1.5), 0.5)
        share = (
            "G",
            "share of G in the product",
            "TE.product_percent[7]",
            "mol %",
            between(50, 57, 3),
            between(2, 4),
            1.5,
        )
        active = rng.choice(list(_DISTURBANCES), _ACTIVE, replace=False)
        strengths = {name: between(most / 2, most) for name, most in _DISTURBANCES.items() if name in active}
        return cls(strengths, (Product(*rate), Product(*share)), between(_TRAVEL / 2, 2 * _TRAVEL))

    def scenario(self) -> dict[str, Any]:
        model = {name: value for name, value in _example()["models"]["eastman"].items() if name != "faults"}
        model["parameters"] = model["parameters"] | dict(self.disturbances)
        custom: list[dict[str, Any]] = []
        for tag in VALVES:
            clipped = f"clipped_{tag.replace('-', '')}"
            custom += [{"id": clipped, "op": "clip", "lo": 0, "hi": 100, "inputs": {"u": tag}}]
            custom += [scanned(position(tag), clipped), delayed(f"last_{position(tag)}", position(tag), 1)]
        for p in self.products:
            levels = {"low": rounded(p.usual - p.step, 4), "high": rounded(p.usual + p.step, 4)}
            custom.append({"id": f"order_{p.name}", "op": "prbs", **levels, "hold": f"{GRADE_HOURS}h"})
            custom.append(delayed(f"target_{p.name}", f"order_{p.name}", NOTICE))
        commands = [{"target": f"TE.command[{i}]", "from": position(tag)} for i, tag in enumerate(VALVES, 1)]
        return {
            "duration": f"{HOURS}h",
            "dt": "1min",
            "init": "none",
            "models": {"eastman": model},
            "units": [{"id": "TE", "template": "eastman"}],
            "instruments": instruments(),
            "custom": [*custom, *self._costs()],
            "exogenous": [*commands, *(entry for entry in _example()["exogenous"] if "source" in entry)],
            "alarms": shutdowns(),
        }

    def _costs(self) -> list[dict[str, Any]]:
        inputs = {name: f"TE.{name}" for name in ("purge", "product", "power", "steam")}
        inputs |= {f"y{i}": f"TE.purge_percent[{i}]" for i in _PRICES}
        inputs |= {f"x{i}": f"TE.product_percent[{i}]" for i in (4, 5, 6)}
        purge, product = (" + ".join(f"{_PRICES[i]} * {z}{i}" for i in _PRICES if f"{z}{i}" in inputs) for z in "yx")
        running = f"0.4479 * purge * ({purge}) + 0.0921 * product * ({product}) + 0.0536 * power + 0.0318 * steam"
        off = " + ".join(f"(({p.name} - target_{p.name}) / {p.tolerance}) ** 2" for p in self.products)
        targets = {p.name: p.signal for p in self.products} | _same(*(f"target_{p.name}" for p in self.products))
        now = list(map(position, VALVES))
        moves = " + ".join(f"abs({x} - last_{x})" for x in now)
        parts = {
            "cost_off_spec": (f"{OFF_SPEC} * ({off})", targets),
            "cost_running": (running, inputs),
            "cost_travel": (f"60 * {self.travel} * ({moves})", _same(*now, *(f"last_{x}" for x in now))),
        }
        parts["cost"] = (" + ".join(parts), _same(*parts))
        return [{"id": name, "op": "formula", "formula": text, "inputs": used} for name, (text, used) in parts.items()]


def as_built(rng: np.random.Generator) -> dict[str, Any]:
    """A lane for each plant, and a seed for their disturbances."""
    design = _example()["models"]["eastman"]["parameters"]
    changes = [
        {"at": 0, "target": f"TE.{name}", "value": rounded(design[name] + rng.normal(0, spread), 4), "lanes": [lane]}
        for lane in range(PLANTS)
        for name, spread in AS_BUILT.items()
    ]
    return {"seed": int(rng.integers(2**62)), "lanes": PLANTS, "interventions": changes}


def instruments() -> list[dict[str, Any]]:
    """All 41, in Downs and Vogel's order. In the example, 19 of them are part of a loop."""
    found = list(_example()["instruments"])
    for loop in (unit for unit in _example()["units"] if "measures" in unit):
        keys = {name: loop[name] for name in ("measures", "sensor", "span")} | {"noise": loop["sensor_noise"]}
        timing = {name: loop[f"sensor_{name}"] for name in ("period", "delay") if "sensor_period" in loop}
        found.append({"tag": loop["id"].replace("IC-", "T-")} | keys | timing)
    return sorted(found, key=lambda each: int(each["tag"].partition("-")[2]))


def shutdowns() -> list[dict[str, Any]]:
    return [alarm for alarm in _example()["alarms"] if alarm.get("shutdown")]


def base_positions() -> dict[str, float]:
    return {tag: round(x, 3) for tag, x in zip(VALVES, _example()["models"]["eastman"]["states"]["valve"], strict=True)}


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


@cache
def _example() -> dict[str, Any]:
    data: dict[str, Any] = yaml.safe_load(Reference({}).example("tennessee_eastman").text)
    return data
