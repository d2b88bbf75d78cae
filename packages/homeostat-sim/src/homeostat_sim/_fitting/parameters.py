"""The parameters of a fit, and the unit box in which it searches for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Invalid, quote, wrong_argument
from homeostat_sim._scenario.document import Findings
from homeostat_sim._scenario.scalars import parse_number, parse_signed_duration

_DECADES = 30  # a ratio beyond which values are searched by their logarithm
_PRIOR_RANGE = 10  # standard deviations to either side, where no range is given
_FACTORS_RANGE = 4  # the same, for a prior that is known to a factor


@dataclass(frozen=True)
class Parameter:
    """`record` counts from 0, and is None for one that all records share. `prior` is a mean and a deviation.

    With `by_factor`, it is a median and the deviation of the log.
    """

    name: str
    address: str
    low: float
    high: float
    guess: float = math.nan
    prior: tuple[float, float] | None = None
    record: int | None = None
    by_factor: bool = False

    def starting_at(self, value: float) -> "Parameter":
        """Where that is out of range, at the prior's mean, or else in the middle."""
        inside = (x for x in (value, *(self.prior or ())[:1]) if self.low <= x <= self.high)
        middle = math.sqrt(self.low * self.high) if self.spans_decades else self.low / 2 + self.high / 2
        return replace(self, guess=next(inside, middle))

    @property
    def beside_guess(self) -> float:
        return self.guess + 1e-9 * ((self.low if self.guess == self.high else self.high) - self.guess)

    @property
    def spans_decades(self) -> bool:
        return self.low > 0 and self.high >= _DECADES * self.low

    @property
    def scale(self) -> float:
        """The size below which the search moves it by differences, and above which by ratios."""
        if self.spans_decades:
            return self.low / 100
        is_loose = self.high - self.low > _DECADES * abs(self.guess) > 0 and not self.prior
        return 3 * abs(self.guess) if is_loose else 1e4 * max(abs(self.low), abs(self.high))


class Box:
    """Maps shares from 0 to 1 onto the ranges, evenly in asinh(value / scale), so that a loose bound costs little."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters, self.names = parameters, [each.name for each in parameters]
        self.low, self.high, self._scale, guess = (
            np.array([getattr(each, name) for each in parameters], float) for name in ("low", "high", "scale", "guess")
        )
        self._first = np.arcsinh(self.low / self._scale)
        self._width = np.arcsinh(self.high / self._scale) - self._first
        self.guess = np.clip((np.arcsinh(guess / self._scale) - self._first) / self._width, 0, 1)
        self.zero = np.clip(-self._first / self._width, 0, 1)
        self.with_prior = np.array([each.prior is not None for each in parameters], bool)
        self.means, self.deviations = np.reshape([each.prior for each in parameters if each.prior], (-1, 2)).T
        self._by_factor = np.array([each.by_factor for each in parameters if each.prior], bool)

    def values(self, shares: Floats) -> Floats:
        inside = np.clip(self._scale * np.sinh(self._first + self._width * shares), self.low, self.high)
        return np.where(shares <= 0, self.low, np.where(shares >= 1, self.high, inside))

    def slopes(self, shares: Floats) -> Floats:
        return np.asarray(self._scale * self._width * np.cosh(self._first + self._width * shares))

    def prior_residuals(self, shares: Floats) -> Floats:
        values, logged = self.values(shares)[..., self.with_prior], self._by_factor
        apart = values - self.means
        apart[..., logged] = np.log(values[..., logged] / self.means[logged])
        return np.asarray(apart / self.deviations)

    def prior_jacobian(self, shares: Floats) -> Floats:
        sizes = self.deviations * np.where(self._by_factor, self.values(shares)[self.with_prior], 1)
        return np.asarray(np.diag(self.slopes(shares))[self.with_prior] / sizes[:, None])


def read_parameters(ranges: Any, priors: Any, findings: Findings, record: int | None = None) -> list[Parameter]:
    """A `record`'s own are named `address@1` and so on. Problems go to `findings`."""
    spans = _pairs("parameters", ranges, "(low, high)", "Give the lowest and the highest value.", findings)
    factors = {str(address) for address, pair in priors.items() if _is_factor(pair)} if hasattr(priors, "items") else ()
    if factors:
        priors = {address: (pair[0], pair[1][1:]) if _is_factor(pair) else pair for address, pair in priors.items()}
    beliefs = _pairs("priors", priors, "(mean, standard deviation)", "Give a mean and a standard deviation.", findings)
    found = []
    for address in {**spans, **beliefs}:
        mean, deviation = beliefs.get(address, (0.0, 1.0))
        low, high = spans.get(address, (mean - _PRIOR_RANGE * deviation, mean + _PRIOR_RANGE * deviation))
        if address in factors:
            low, high = spans.get(
                address, (mean / max(deviation, 2) ** _FACTORS_RANGE, mean * deviation**_FACTORS_RANGE)
            )
            beliefs[address] = mean, math.log(max(deviation, 1))
        if address in factors and (min(mean, low) <= 0 or deviation <= 1):
            reason = "a prior that is known to a factor needs a value and a range above 0, and a factor above 1"
            fix = 'Write one such as (4, "x2"), or a mean and a standard deviation such as (0, 0.5).'
            findings.error((f"priors[{address}]",), "out_of_range", reason, fix)
        elif mean + deviation <= mean:
            reason = f"a prior with a standard deviation of {deviation:g} has no width"
            fix = "Give a deviation above 0. To hold the parameter at one value, set it in the scenario instead."
            findings.error((f"priors[{address}]",), "out_of_range", reason, fix)
        elif low >= high:
            reason = f"{low:g} is not below {high:g}"
            findings.error((f"parameters[{address}]",), "out_of_range", reason, "Give the lowest value first.")
        name = address if record is None else f"{address}@{record + 1}"
        found.append(
            Parameter(name, address, low, high, prior=beliefs.get(address), record=record, by_factor=address in factors)
        )
    return found


def _is_factor(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[1], str) and pair[1].startswith("x")


def number_or_time(value: object) -> float:
    """Raises Invalid."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return parse_number(float(value))
    try:
        return parse_number(value)  # which, unlike a time, may be as large as 1e20
    except Invalid:
        return parse_signed_duration(value)


def _pairs(key: str, given: Any, form: str, fix: str, findings: Findings) -> dict[str, tuple[float, float]]:
    if not isinstance(given, Mapping | None):
        raise wrong_argument(key, f"a mapping from address to {form}", given)
    pairs = {}
    for address, pair in (given or {}).items():
        with findings.at((f"{key}[{address}]",)):
            if np.shape(pair) != (2,):
                raise Invalid("wrong_type", f"{quote(pair)} is not a {'prior' if key == 'priors' else 'range'}", fix)
            pairs[str(address)] = number_or_time(pair[0]), number_or_time(pair[1])
    return pairs
