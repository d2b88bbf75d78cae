"""The values that checks are written in, how they are compared, and how they read in evidence."""

import math
from contextlib import suppress
from functools import cache
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError, WithJsonSchema, model_validator

from homeostat_sim.reading import Duration, Entry, Invalid, Number, format_duration, key

MODES = {"MAN": 0.0, "AUTO": 1.0, "CAS": 2.0}
# Wide enough for a factor typed to five digits, and far below any difference that a request would state.
_RELATIVE_TOLERANCE = 1e-4


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise Invalid("wrong_type", "a list of two values belongs here", "Write [from, to], such as [1h, 2h].")
    return value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise Invalid("out_of_range", "the second value is not above the first", "Write [from, to], lowest first.")
    return pair


@cache
def _number_parsers() -> list[TypeAdapter[float]]:
    return [TypeAdapter(Number), TypeAdapter(Duration)]


def number_in(value: object) -> float | None:
    """What a number, a duration or the name of a mode stands for."""
    for reader in _number_parsers():
        with suppress(ValidationError):
            return reader.validate_python(value)
    return MODES.get(str(value).strip().upper())


def _setting(value: object) -> object:
    number = number_in(value)
    return value if number is None else number


Window = Annotated[tuple[Duration, Duration], BeforeValidator(_pair), AfterValidator(_ordered)]
Range = Annotated[tuple[Number, Number], BeforeValidator(_pair), AfterValidator(_ordered)]
Setting = Annotated[Number, BeforeValidator(_setting), WithJsonSchema({"type": ["number", "string"]})]


class Bounds(Entry):
    """A range, open at one end or neither."""

    at_least: Number | None = key(None, "The lowest value that passes.")
    at_most: Number | None = key(None, "The highest value that passes.")

    @model_validator(mode="after")
    def _can_fail_and_pass(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise Invalid("missing_key", "without a bound this would always hold", "Add `at_least` or `at_most`.")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise Invalid("out_of_range", "`at_least` is above `at_most`", "Swap them.", "at_least")
        return self

    def admits(self, value: ArrayLike) -> NDArray[np.bool_]:
        """For a number, or each of many. Rounding error does not take a value out of bounds."""
        low = -math.inf if self.at_least is None else self.at_least - 1e-12 * abs(self.at_least)
        high = math.inf if self.at_most is None else self.at_most + 1e-12 * abs(self.at_most)
        return np.greater_equal(value, low) & np.less_equal(value, high)

    def wanted(self) -> str:
        if self.at_least is None or self.at_most is None:
            return f"at most {self.at_most:g}" if self.at_least is None else f"at least {self.at_least:g}"
        return f"{self.at_least:g}" if self.at_least == self.at_most else f"{self.at_least:g} to {self.at_most:g}"


def same(found: float, wanted: float) -> bool:
    return math.isclose(found, wanted, rel_tol=_RELATIVE_TOLERANCE, abs_tol=1e-9)


def same_time(found: float, wanted: float, dt: float) -> bool:
    """A time off the grid takes effect at the next step."""
    return -1e-6 * dt <= found - wanted < dt * (1 - 1e-6)


def same_ramp(found: float, wanted: float, dt: float) -> bool:
    """A ramp of one step has no value in between, so it is a step."""
    return same_time(found, wanted, dt) or max(found, wanted) <= dt * (1 + 1e-6)


def format_time(seconds: float) -> str:
    return format_duration(round(seconds, 3 if seconds >= 1 else 6))


def format_window(window: tuple[float, float] | None) -> str:
    return "over the whole run" if window is None else f"from {format_time(window[0])} to {format_time(window[1])}"


def format_ramp(over: float) -> str:
    return f"over {format_time(over)}" if over else "at once"


def format_value(address: str, value: float) -> str:
    if math.isnan(value):
        return "unset"
    modes = {number: name for name, number in MODES.items()} if address.endswith(".mode") else {}
    return modes.get(value, f"{value:.6g}")


def format_list(items: list[str], most: int = 6) -> str:
    return "; ".join(items[:most]) + (f"; and {len(items) - most:,} more" if len(items) > most else "")
