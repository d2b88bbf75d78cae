"""Distributions in place of values, and the random streams that everything is drawn from."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_sim._problems import Invalid, Place, quote
from homeostat_sim._scenario.document import Findings
from homeostat_sim._scenario.scalars import Seconds, parse_number, parse_signed_duration

LAWS = {
    "normal": "{normal: {mean: 50, sd: 2}}",
    "lognormal": "{lognormal: {median: 10min, sigma: 0.3}}",
    "uniform": "{uniform: [40, 60]}",
    "loguniform": "{loguniform: [1min, 1h]}",
    "choice": "{choice: [a, b]} or {choice: {a: 0.7, b: 0.3}}",
}


def stream(*identity: object) -> np.random.Generator:
    """A generator that depends on `identity` and nothing else. Hashing text keeps huge seeds apart."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=32).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest, "little")))


def pick(rng: np.random.Generator, weights: list[float]) -> int:
    edges = np.cumsum(np.divide(weights, max(weights)))
    return int(np.searchsorted(edges, rng.random() * edges[-1], side="right"))


def parse_weights(value: object) -> dict[str, float]:
    """`{option: weight}`; a list or one name means equal weights."""
    if not isinstance(value, dict):
        value = dict.fromkeys(map(str, value if isinstance(value, list) else [value]), 1)
    weights = {name: parse_number(weight) for name, weight in value.items()}
    if not any(weights.values()) or min(weights.values()) < 0:
        raise Invalid("out_of_range", "weights must be 0 or more, and not all 0", "Write {a: 0.7, b: 0.3}.")
    return weights


@dataclass(frozen=True)
class Distribution:
    law: str
    numbers: tuple[float, ...]
    options: tuple[Any, ...] = ()

    def draw(self, rng: np.random.Generator) -> Any:
        if self.law == "choice":
            return self.options[pick(rng, list(self.numbers))]
        number = self._between(rng, *self.numbers)
        return Seconds(number) if any(isinstance(x, Seconds) for x in self.numbers) else number

    def _between(self, rng: np.random.Generator, a: float, b: float) -> float:
        if self.law == "normal":
            return a + b * rng.standard_normal()
        if self.law == "lognormal":
            return a * math.exp(min(b * rng.standard_normal(), 700))
        share = rng.random()
        return a + (b - a) * share if self.law == "uniform" else float(a ** (1 - share) * b**share)


def as_distribution(value: object) -> Distribution | None:
    if not isinstance(value, dict) or len(value) != 1:
        return None
    ((written, body),) = value.items()
    law = written.lower()
    if law not in LAWS:
        return None
    malformed = Invalid("bad_distribution", f"this {law} distribution is malformed", f"Write {LAWS[law]}.", written)
    if law == "choice":
        if isinstance(body, list) and body:
            return Distribution(law, (1.0,) * len(body), tuple(body))
        if not isinstance(body, dict):
            raise malformed
        weights = parse_weights(body)
        return Distribution(law, tuple(weights.values()), tuple(weights))
    names = {"normal": ("mean", "sd"), "lognormal": ("median", "sigma")}.get(law)
    if names:
        given = {name.lower(): item for name, item in body.items()} if isinstance(body, dict) else {}
        body = [given[name] for name in names] if set(given) == set(names) else None
    if not isinstance(body, list) or len(body) != 2:
        raise malformed
    a, b = map(_quantity, body)
    if (b < 0 if names else b < a) or (law.startswith("log") and a <= 0):
        rule = f"{names[1]} of 0 or more" if names else "the lower bound first"
        fix = f"Give {rule}{', and values above 0' if law.startswith('log') else ''}."
        raise Invalid("out_of_range", f"{law} cannot take {quote(body[0])} and {quote(body[1])}", fix, written)
    return Distribution(law, (a, b))


def _quantity(value: object) -> float:
    try:
        return parse_number(value)
    except Invalid:
        return Seconds(parse_signed_duration(value))


def _recurs(place: Place, entry: dict[str, Any]) -> bool:
    """Whether the value at `place` is drawn anew at each occurrence, rather than once for the plant."""
    match tuple(part.lower() if isinstance(part, str) else part for part in place):
        case ("plan", "production", "campaign" | "over") | ("faults", int(), "magnitude"):
            return True
        case ("plan", "maintenance", int(), "every" | "jitter" | "duration"):
            return any(name.lower() == "every" for name in entry)
    return False


def _names_are_users(place: Place) -> bool:
    """Where `{normal: ...}` is a regime or a model called "normal"."""
    match tuple(part.lower() if isinstance(part, str) else part for part in place):
        case () | ("regimes" | "models",) | ("plan", "production", "next", *_):
            return True
    return False


def draw_values(data: dict[str, Any], findings: Findings, rng_for: Callable[[str], Any]) -> tuple[Any, dict[str, Any]]:
    """Replace each distribution by a draw. Returns the new tree and the draws by address."""
    draws: dict[str, Any] = {}

    def visit(value: Any, place: Place, address: str, identity: str) -> Any:
        if isinstance(value, list):
            labels = [f"[{label}]" for label in _labels(value)]
            return [visit(x, (*place, i), address + labels[i], identity + labels[i]) for i, x in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if not _names_are_users(place):
            try:
                law = as_distribution(value)
            except Invalid as bad:
                findings.error((*place, *bad.place), bad.code, bad.reason, bad.fix)
                return None
            if law:
                drawn = visit(law.draw(rng_for(identity)), place, address + "'", identity + "'")
                draws[address] = drawn
                with suppress(Invalid):
                    draws[address] = float(_quantity(drawn))
                return drawn
        result, spellings = dict(value), Counter(name.lower() for name in value)
        for name, item in value.items():
            if not place and name.lower() not in {"expect", "seed", "family"}:
                result[name] = visit(item, (name,), name.lower(), name.lower())
            elif place and not _recurs((*place, name), value):
                # The letter case of a key changes no draw, unless it is all that tells two keys apart.
                folded = name.lower() if spellings[name.lower()] == 1 else name
                result[name] = visit(item, (*place, name), f"{address}.{name}", f"{identity}.{folded}")
        return result

    return visit(data, (), "", ""), draws


def _labels(entries: list[Any]) -> list[str]:
    """Entries are addressed by id or target, so that adding one leaves the draws of the others alone."""
    labels = []
    seen: dict[str, int] = {}
    for i, entry in enumerate(entries):
        folded = {name.lower(): value for name, value in entry.items()} if isinstance(entry, dict) else {}
        label = next((folded[name] for name in ("id", "tag", "target") if isinstance(folded.get(name), str)), str(i))
        seen[label] = seen.get(label, 0) + 1
        labels.append(label if seen[label] == 1 else f"{label}#{seen[label]}")
    return labels
