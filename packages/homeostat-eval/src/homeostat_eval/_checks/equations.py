"""The check that recorded signals obey an equation."""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from homeostat_eval._checks import names
from homeostat_eval._checks.case import CannotEvaluate, Case
from homeostat_eval._checks.check import Check, Lookup, Outcome, Reference, register
from homeostat_eval._checks.values import Window, format_time
from homeostat_sim.reading import Invalid, Number, Text, evaluate_formula, key

_SECONDS = {"s": 1, "min": 60, "h": 3600}


@register("equation")
class Equation(Check):
    """On every row a signal, or its rate of change, equals an expression of other signals.

    A rate is the slope between two rows, and must lie between the expression's values on those rows, give or take
    the tolerance. Rows in which an input is missing are skipped.
    """

    refers: ClassVar[Mapping[str, Lookup]] = {"signal": names.signal}

    signal: Text = key(..., "The signal.")
    equals: Text = key(..., "An expression of the names under `inputs`, as in a `formula`.")
    inputs: dict[Text, Text] = key({}, "The signal that each name stands for.")
    rate: Literal["s", "min", "h"] | None = key(None, "Judge the signal's rate of change, per s, min or h.")
    tolerance: Number = key(1e-6, "The largest difference that passes.", ge=0)
    window: Window | None = key(None, "The rows [from, to) that count; by default all.")

    @model_validator(mode="after")
    def _is_an_expression(self) -> Self:
        try:
            evaluate_formula(self.equals, dict.fromkeys(self.inputs, 1.0))
        except Invalid as bad:
            raise Invalid(bad.code, bad.reason, bad.fix, "equals") from None
        return self

    def _references(self) -> Iterator[Reference]:
        yield from super()._references()
        for name, signal in self.inputs.items():
            yield ("inputs", name), names.signal, signal

    def evaluate(self, case: Case) -> Outcome:
        case.claim("input", names.signal(case.plant, self.signal))
        found, subject = case.values(self.signal, self.window), self.signal
        inputs = {name: case.values(signal, self.window) for name, signal in self.inputs.items()}
        low = high = np.broadcast_to(evaluate_formula(self.equals, inputs), found.shape)
        known = ~np.isnan(sum(inputs.values(), np.zeros(len(found))))
        if self.rate:
            found, subject = (
                np.diff(found) * _SECONDS[self.rate] / case.plant.every,
                f"the rate of {subject} per {self.rate}",
            )
            low, high, known = np.minimum(low[:-1], low[1:]), np.maximum(low[:-1], low[1:]), known[:-1] & known[1:]
        if not known.any():
            raise CannotEvaluate("there is no row with all the inputs")
        nearest = np.clip(found, low, high)
        gaps = np.where(known, np.nan_to_num(np.abs(found - nearest), nan=np.inf), 0)
        row = int(gaps.argmax())
        formula = re.sub(r"\w+", lambda name: self.inputs.get(name[0], name[0]), self.equals)
        if gaps[row] <= self.tolerance:
            return True, f"{subject} equals {formula} on all {known.sum():,} rows, to within {gaps[row]:.2g}"
        when = format_time(case.run.seconds[case.rows(self.window)][row])
        return (
            False,
            f"at {when} {subject} is {found[row]:.6g}; wanted {formula}"
            + (f", which is {nearest[row]:.6g}" if inputs else ""),
        )
