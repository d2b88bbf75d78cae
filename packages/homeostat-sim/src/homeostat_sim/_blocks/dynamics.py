"""Linear dynamics. Each is exact for an input that is held over the step."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from homeostat_sim._blocks.block import ONE_INPUT, OPERATORS, Block, Port, register
from homeostat_sim._blocks.nonlinear import Bounded
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._problems import Invalid
from homeostat_sim._program.values import Real, Value, clip, exp, total, where
from homeostat_sim._scenario.clock import whole
from homeostat_sim._scenario.entry import key
from homeostat_sim._scenario.scalars import Duration, Number

Floats = NDArray[np.float64]
TIME_UNITS = {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_Rows = list[list[float]]


def approach(t: Scope, name: str, target: Real, tau: Real, initial: Real = 0.0) -> Value:
    """A first-order lag towards `target`. `tau` may itself vary."""
    y = t.state(name, initial)
    y.next = y + (1 - exp(-t.h / tau)) * (target - y)
    return t.in_continuous_time(y, (target - y) / tau)


def split_delay(seconds: float, dt: float) -> tuple[int, float]:
    """Whole steps, and the seconds left over."""
    exact = whole(seconds / dt)
    steps = math.floor(seconds / dt) if exact is None else exact
    return steps, seconds - steps * dt if exact is None else 0.0


def history(t: Scope, name: str, u: Value, steps: int, fill: Real) -> Callable[[int], Value]:
    """A dead time of `steps`: the result maps k (0 or 1) to the value of `u` steps + k ago."""
    head = t.state(f"{name}_head", settles=False)
    head.next = head + 1
    ring = t.ring(steps + 1, fill, steps * t.dt)
    ring.write(head, u)

    def past(k: int) -> Value:
        return t.linearised(ring.read(head - t.given(steps + k)), t.late(u, (steps + k) * t.dt)) if steps + k else u

    return past


@register("first_order", OPERATORS)
class FirstOrder(Block):
    """tau·dy/dt = K·u − y."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    K: Number = key(1.0, "The gain.")
    tau: Duration = key(1.0, "The time constant; 0 makes it a plain gain.")
    initial: Number = key(0.0, "The first output.")

    def step(self, t: Scope) -> Value:
        target = t.param("K") * t.input("u")
        return approach(t, "y", target, t.param("tau"), self.initial) if self.tau else target


@register("lag", OPERATORS)
class Lag(Block):
    """tau·dy/dt = u − y, starting at its input."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    tau: Duration = key(0.0, "The time constant; 0 passes the input through.")

    def step(self, t: Scope) -> Value:
        u = t.input("u")
        return approach(t, "y", u, t.param("tau"), u) if self.tau else u


@register("fopdt", OPERATORS)
class Fopdt(Block):
    """tau·dy/dt = K·u(t − theta) − y. The dead time need not be a multiple of the step."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    K: Number = key(1.0, "The gain.")
    tau: Duration = key(1.0, "The time constant.", gt=0)
    theta: Duration = key(0.0, "The dead time.")
    initial: Number = key(0.0, "The first output; the input is taken to have held it there before.")

    def step(self, t: Scope) -> Value:
        gain, tau, y = t.param("K"), t.param("tau"), t.state("y", self.initial)
        steps, rest = split_delay(self.theta, t.dt)
        past = history(t, "input", t.input("u"), steps, self.initial / self.K if self.K else 0.0)
        late = exp(-t.given(t.dt - rest) / tau)
        y.next = y + (1 - late) * (gain * past(0) - y)
        if rest:  # the older sample acts during the first `rest` seconds of the step
            y.next = y.next + (late - exp(-t.h / tau)) * (gain * past(1) - y)
        return t.in_continuous_time(y, (gain * t.late(t.input("u"), self.theta) - y) / tau)


@register("integrator", OPERATORS)
class Integrator(Bounded):
    """dy/dt = k·u, with y kept between lo and hi. Unless it feeds back to its own input, it starts at `initial`."""

    k: Number = key(1.0, "The gain.", "1/s")
    initial: Number = key(0.0, "The first output.")

    def step(self, t: Scope) -> Value:
        low, high = self.bounds(t)
        y = t.state("y", clip(self.initial, low, high))
        t.context.trace.integrators[y] = u = t.input("u")
        y.next = where(t.is_held(y), y, clip(y + t.param("k") * t.h * u, low, high))
        return y


def _cancelled(num: list[float], den: list[float]) -> tuple[Floats, Floats]:
    """Without the common factors that do not decay. They never show in the output, but would keep it from settling."""
    top, bottom = np.trim_zeros(np.array(num, float), "f"), np.array(den, float)
    while len(top) > 1 and len(bottom) > 1 and np.isfinite(bottom / bottom[0]).all():
        poles = (pole for pole in np.roots(bottom) if pole.real >= -1e-9 * abs(pole))
        shared = (pole for pole in poles if abs(np.polyval(top, pole)) <= 1e-12 * np.polyval(np.abs(top), abs(pole)))
        if (pole := next(shared, None)) is None:
            break
        factor = np.poly([pole, pole.conjugate()] if pole.imag and len(top) > 2 else [pole.real]).real
        top, bottom = np.polydiv(top, factor)[0], np.polydiv(bottom, factor)[0]
    return top, bottom


@register("transfer_function", OPERATORS)
class TransferFunction(Block):
    """num(s)/den(s)·exp(−delay·s), starting at rest. Coefficients run from the highest power of s down."""

    ports: ClassVar[Mapping[str, Port]] = ONE_INPUT
    num: list[Number] = key(..., "The numerator, such as [12.8].", min_length=1, max_length=11)
    den: list[Number] = key(..., "The denominator, such as [16.7, 1].", min_length=1, max_length=11)
    delay: Duration = key(0.0, "The dead time, with its own unit.")
    time: Literal["s", "min", "h"] = key("s", "The unit of time in the coefficients.")

    @model_validator(mode="after")
    def _proper(self) -> Self:
        if self.den[0] == 0:
            raise Invalid("out_of_range", "the leading coefficient is zero", "Remove leading zeros.", "den")
        if any(self.num[: max(len(self.num) - len(self.den), 0)]):
            fix = "Add a fast lag to the denominator."
            raise Invalid("out_of_range", "the numerator's order is above the denominator's", fix, "num")
        return self

    def step(self, t: Scope) -> Value:
        steps, rest = split_delay(self.delay, t.dt)
        past = history(t, "input", t.input("u"), steps, 0.0)
        motion, readout, direct, rates = self._discretise(t.dt, rest)
        states = [t.state(f"x{i}") for i in range(len(readout))]
        terms = [*states, past(0), past(1)] if rest else [*states, past(0)]
        for state, row in zip(states, motion, strict=True):
            state.next = total([t.given(weight) * term for weight, term in zip(row, terms, strict=False)])
        output = total([t.given(weight) * state for weight, state in zip(readout, states, strict=True)])
        late = t.late(t.input("u"), self.delay)
        for state, row in zip(states, rates, strict=True):
            t.in_continuous_time(state, total([w * term for w, term in zip(row, [*states, late], strict=True) if w]))
        return t.in_continuous_time(output + t.given(direct) * terms[-1], output + direct * late) if direct else output

    def _discretise(self, dt: float, rest: float) -> tuple[_Rows, list[float], float, _Rows]:
        """Rows of [state weights, newer input, older input], the output weights, the direct term, and the rates."""
        from scipy.linalg import expm

        with np.errstate(all="ignore"):
            top, bottom = _cancelled(self.num, self.den)
            n = len(bottom) - 1
            num, den = np.concatenate([np.zeros(n + 1), top])[-n - 1 :] / bottom[0], bottom / bottom[0]
            # Time is measured in the system's own scale, which keeps the companion matrix well conditioned.
            speed = max(np.abs(den[1:]) ** (1 / np.arange(1, n + 1)), default=0) or 1.0
            num, den = (p / speed ** np.arange(n + 1) for p in (num, den))
            system = np.eye(n + 1, k=-1)  # the states, then the held input
            system[n], system[0] = 0, [*-den[1:], 1]
            early, late = (system * speed * span / TIME_UNITS[self.time] for span in (rest, dt - rest))
            if not np.isfinite([*num, *early.flat, *late.flat]).all():
                raise Invalid("out_of_range", "the coefficients are too far apart in size", "Rescale them.", "den")
            early, late = expm(early)[:n], expm(late)[:n]
            motion = np.column_stack([late[:, :n] @ early[:, :n], late[:, n], late[:, :n] @ early[:, n]])
            rates = system[:n] * speed / TIME_UNITS[self.time]
            return motion.tolist(), (num[1:] - num[0] * den[1:]).tolist(), float(num[0]), rates.tolist()
