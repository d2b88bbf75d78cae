"""A flowsheet as it is built up: one model, its inputs, and the points where an instrument may go."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from homeostat_eval._families.flowsheet.laws import TOPICS, Law
from homeostat_eval._generated.text import rounded

PLANT = "plant"  # the id of the model's one unit
_SPREAD = 0.2  # of a parameter's logarithm around its typical value


@dataclass(frozen=True)
class Input:
    """A valve's signal, or a condition of the feed. It is usually within `swing` of `nominal`."""

    tag: str
    meaning: str
    unit: str
    nominal: float
    swing: float
    valve: bool = False


@dataclass(frozen=True)
class Point:
    """What an instrument could read. `quantity` is h, T, A or B; `valve` would usually control it, with this `sign`."""

    tag: str
    signal: str
    quantity: str
    meaning: str
    unit: str
    valve: str | None = None
    sign: int = 0

    @property
    def state(self) -> str:
        return self.signal.removeprefix(f"{PLANT}.")


@dataclass(frozen=True)
class Stream:
    """Expressions for a flow in m3/h and for what it carries: T in degC, A and B in kmol/m3."""

    flow: str
    usual: float  # the flow at the design point
    carries: Mapping[str, str]


@dataclass
class Sheet:
    """Time in the rates is in hours. Only the `varied` topics may follow a law other than their plainest.

    With an `upset`, equipment has `conditions` that may change, and flows and reactions wander by that share.
    """

    rng: np.random.Generator
    varied: Collection[str]
    design_flow: float
    upset: float = 0
    unlisted: bool = False  # whether laws that no request lists may be drawn
    typical: dict[str, float] = field(default_factory=dict)
    actual: dict[str, float] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    equipment: dict[str, str] = field(default_factory=dict)  # in words, by name
    conditions: dict[str, str] = field(default_factory=dict)  # parameters, with their meanings
    upsets: list[str] = field(default_factory=list)  # signals
    laws: dict[tuple[str, str], str] = field(default_factory=dict)  # by equipment and topic
    states: dict[str, dict[str, float]] = field(default_factory=dict)
    signals: dict[str, str] = field(default_factory=dict)
    rates: dict[str, str] = field(default_factory=dict)
    ports: dict[str, str] = field(default_factory=dict)  # the signal that feeds each
    operators: list[dict[str, Any]] = field(default_factory=list)

    @property
    def vessels(self) -> list[str]:
        return [name for name in self.equipment if name[:2] in ("V-", "H-", "E-", "R-")]

    def parameter(self, name: str, typical: float, spread: float = _SPREAD) -> str:
        self.typical[name] = rounded(typical)
        self.actual[name] = rounded(typical * np.exp(spread * np.clip(self.rng.normal(), -2, 2)), 4)
        return name

    def state(self, name: str, initial: float, rate: str, least: float | None = None) -> str:
        self.states[name] = {"initial": initial} | ({} if least is None else {"min": least})
        self.rates[name] = rate
        return name

    def signal(self, name: str, expression: str) -> str:
        self.signals[name] = expression
        return name

    def port(self, name: str, origin: str) -> str:
        self.ports[name] = origin
        return name

    def input(self, new: Input) -> str:
        self.inputs[new.tag] = new
        return self.port(new.tag.replace("-", ""), new.tag)

    def condition(self, kind: str, equipment: str, meaning: str, wanders: bool = False) -> str:
        """A further factor for an expression. A `leak` is 0 by design, and any other condition 1."""
        if not self.upset:
            return ""
        name = f"{kind}_{equipment.replace('-', '')}"
        self.conditions[name], self.typical[name] = meaning, float(kind != "leak")
        self.actual[name] = self.typical[name]
        if not wanders:
            return f" * {name}"
        self.upsets.append(upset := name.replace(kind, "upset"))
        return f" * {name} * (1 + {self.port(upset, upset)})"

    def choose(self, equipment: str, topic: str) -> str:
        laws = [*TOPICS[topic].laws, *(TOPICS[topic].unlisted if self.unlisted else ())]
        self.laws[equipment, topic] = law = laws[self.rng.integers(len(laws)) if topic in self.varied else 0]
        return law

    def factor(self, equipment: str, topic: str, **variables: str) -> str:
        """The expression of a law chosen at random."""
        laws, suffix = {**TOPICS[topic].laws, **TOPICS[topic].unlisted}, equipment.replace("-", "")
        law = laws[self.choose(equipment, topic)]
        names = {name: self.parameter(f"{name}_{suffix}", x, _SPREAD / 2) for name, x in law.parameters.items()}
        return law.formula.format(**names, **variables)

    def integral(self, equipment: str, topic: str, **variables: str) -> str:
        """That of the law which `factor` chose, if it has one."""
        law = TOPICS[topic].unlisted.get(self.laws[equipment, topic], Law(""))
        return law.integral.format(**{x: f"{x}_{equipment.replace('-', '')}" for x in law.parameters}, **variables)

    def address(self, parameter: str) -> str:
        """Where an event changes it."""
        return f"{parameter}.width" if parameter.startswith("play_") else f"{PLANT}.{parameter}"

    def scenario(self, values: Mapping[str, float], wander: str | None = None) -> dict[str, Any]:
        """The sections that make the plant with these parameters. Something else must define each input's tag.

        `wander` is the correlation time of the upsets, which are off without it.
        """
        upset = {"kind": "ou", "std": self.upset, "tau": wander} if wander else {"kind": "constant", "value": 0}
        model = {
            "time": "h",
            "parameters": {name: x for name, x in values.items() if not name.startswith("play_")},
            "ports": dict.fromkeys(self.ports, 0),
            "states": self.states,
            "signals": self.signals,
            "rates": self.rates,
        }
        return {
            "models": {"process": model},
            "units": [{"id": PLANT, "template": "process"}],
            "custom": [op | ({"width": values[op["id"]]} if op["id"] in values else {}) for op in self.operators],
            "exogenous": [
                *({"target": name, "source": upset} for name in self.upsets),
                *({"target": f"{PLANT}.{port}", "from": origin} for port, origin in self.ports.items()),
            ],
        }
