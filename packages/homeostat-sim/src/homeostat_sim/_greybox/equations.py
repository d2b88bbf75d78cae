"""Writes `lag(x, time)` and `delay(x, time)` as states of a model, and finds where those start."""

import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from homeostat_sim._estimation.formula import Formula
from homeostat_sim._problems import Invalid, quote

NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_CALL = re.compile(r"(?<![\w.])(lag|delay)\s*\(")
_USUAL_ORDER, _HIGHEST_ORDER = 3, 8
_QUICKEST = 0.5  # steps for each order; a quicker chain would slow the solver
_AT_ONCE = 0.15  # steps: a lag that is over by the next row


class Equations:
    """`step` is the time between rows, in the unit of the rates. `follows` has what each new state trails."""

    def __init__(self, step: float) -> None:
        self.step = step
        self.signals: dict[str, str] = {}
        self.rates: dict[str, str] = {}
        self.follows: dict[str, str] = {}
        self._outputs: dict[tuple[str, str, int], str] = {}

    def expanded(self, text: str) -> str:
        """Raises Invalid."""
        while calls := list(_CALL.finditer(text)):
            call = calls[-1]  # which holds no other
            arguments, end = _arguments(text, call.end())
            is_lag, last = call[1] == "lag", arguments[2:] or [str(_USUAL_ORDER)]
            if not 2 <= len(arguments) <= (2 if is_lag else 3) or last[0] not in map(str, range(1, _HIGHEST_ORDER + 1)):
                fix = f"Write lag(x, time), delay(x, time), or delay(x, time, order) up to order {_HIGHEST_ORDER}."
                raise Invalid("wrong_type", f"{quote(text[call.start() : end])} has the wrong arguments", fix)
            key = arguments[0], arguments[1], 1 if is_lag else int(last[0])
            if key not in self._outputs:
                self._outputs[key] = self._chain(f"{call[1]}_{len(self._outputs) + 1}_", *key)
            text = text[: call.start()] + self._outputs[key] + text[end:]
        return text

    def value_of(self, name: str, known: Mapping[str, float], within: tuple[str, ...] = ()) -> float:
        """With every lag and delay at rest. Raises Invalid."""
        if name in known:
            return known[name]
        if name in within:
            raise Invalid("circular", f"{name} depends on itself", "Put a state of your own in the loop.")
        text = self.follows.get(name) or self.signals[name]
        formula = Formula(text, {*known, *self.signals, *self.follows}, on_arrays=True)
        with np.errstate(all="ignore"):
            return float(formula.of({each: self.value_of(each, known, (*within, name)) for each in formula.names}))

    def solved(self, name: str, wanted: float, unknown: str, known: Mapping[str, float]) -> tuple[float, float]:
        """The value of `unknown` that gives a signal the `wanted` one, and the slope there, by Newton's method."""
        x, slope = known[unknown], math.nan
        for _ in range(6):
            nudge = 1e-6 * (1 + abs(x))
            here, beside = (self.value_of(name, {**known, unknown: each}) for each in (x, x + nudge))
            x += (wanted - here) / (slope := (beside - here) / nudge)
        return x, slope

    def reach(self, name: str, among: Collection[str], at_rest: bool) -> set[str]:
        """Those of the names that a signal depends on at once, or also through lags and delays that are `at_rest`."""
        seen, waiting = {name}, [name]
        while waiting:
            each = waiting.pop()
            new = set(NAME.findall(self.signals.get(each) or (self.follows.get(each, "") if at_rest else ""))) - seen
            seen |= new
            waiting += new
        return seen & set(among)

    def a_moment_ago(self, signal: str) -> str:
        """A state that has the signal's value from before the moves of its own step."""
        state = f"{signal}_before"
        self.rates[state], self.follows[state] = f"({signal} - {state}) / {_AT_ONCE * self.step!r}", signal
        return state

    def _chain(self, name: str, source: str, time: str, order: int) -> str:
        """The Padé approximant of a dead time, with one zero fewer than poles; of order 1, that is a lag.

        Unlike a buffer, it has a slope against its time, which may change with a flow. Every state of this form equals
        the input at rest: each integrates the difference between the one before it and the last.
        Where the time is less than a step or so, a slower chain is mixed with the input, which keeps the mean delay.
        """
        poles = [math.comb(order, k) / math.perm(2 * order - 1, k) for k in range(order + 1)]
        zeros = [(-1) ** k * math.comb(order - 1, k) / math.perm(2 * order - 1, k) for k in range(order)]
        of_states = [[pole / poles[i] for pole in poles[i:]] + [0] * (i - 1) for i in range(1, order + 1)]
        weights = np.linalg.solve(np.transpose(of_states), zeros).tolist()
        states = [f"{name}{i + 1}" for i in range(order)]
        self.signals[f"{name}in"] = source
        self.signals[f"{name}speed"] = f"1 / sqrt(sqrt(({time}) ** 4 + {(_QUICKEST * order * self.step) ** 4!r}))"
        late = " + ".join(f"{w!r} * {x}" for w, x in zip(weights, states, strict=True))
        self.signals[f"{name}out"] = f"{name}in + ({time}) * {name}speed * ({late} - {name}in)"
        for i, (before, state) in enumerate(zip([f"{name}in", *states], states, strict=False)):
            self.rates[state] = f"{poles[i] / poles[i + 1]!r} * {name}speed * ({before} - {states[-1]})"
            self.follows[state] = f"{name}in"
        return f"{name}out"


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """Those of the call whose bracket opens before `start`, and where it ends."""
    found, depth = [], 0
    for i in range(start, len(text)):
        if depth == 0 and text[i] in ",)":
            found.append(text[start:i].strip())
            start = i + 1
            if text[i] == ")":
                return found, start
        depth += (text[i] in "([") - (text[i] in ")]")
    raise Invalid("syntax", f"a bracket is not closed in {quote(text)}", "Close it.")
