"""The check on a production plan that is drawn at random."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import model_validator

from homeostat_eval._checks import names
from homeostat_eval._checks.case import CannotEvaluate, Case
from homeostat_eval._checks.check import Check, Outcome, register
from homeostat_eval._checks.values import (
    Setting,
    Window,
    format_list,
    format_ramp,
    format_time,
    format_value,
    same,
    same_ramp,
)
from homeostat_sim import Plant, ScenarioError, load
from homeostat_sim.parts import Transition
from homeostat_sim.reading import Duration, Invalid, Number, Text, key, suggest

_CAMPAIGNS = 2000
_CAMPAIGNS_ON_REDRAW = 10_000
_MAX_EVENTS = 15_000
# A right plan fails each statistical test less often than this.
_FALSE_ALARM_RATE = 1e-9
# Shares that are less likely than this get the second, longer draw.
_REDRAW_BELOW = 0.05


@register("campaigns")
class Campaigns(Check):
    """The production plan is drawn by given rules: which regime follows which, and after how long.

    One run holds too few campaigns to tell, so the plan alone is drawn on to about 2,000 of them.

    Where the shares look doubtful, it is drawn on to about 10,000. A right plan fails each statistical test
    with a chance below one in a billion. In return, a share that is off by less than 0.1, among three regimes,
    may pass.
    """

    regimes: dict[Text, dict[Text, Setting]] = key(..., "Each regime's {address: value}.", min_length=1)
    start: Text = key(..., "The first regime.")
    next: dict[Text, dict[Text, Number]] = key(..., "For each regime, the weights of the others that may follow it.")
    campaign: Window = key(..., "The time between transitions is uniform in [shortest, longest].")
    over: Duration = key(0.0, "The length of each ramp.")

    @model_validator(mode="after")
    def _is_a_chain(self) -> Self:
        for name in (self.start, *self.next, *(to for weights in self.next.values() for to in weights)):
            if name not in self.regimes:
                raise Invalid("unknown_regime", f"`{name}` is not among `regimes`", suggest(name, self.regimes))
        for name in self.regimes:
            weights = self.next.get(name, {})
            if name in weights or min(weights.values(), default=0) <= 0:
                fix = "Give weights above 0 to the other regimes that may follow it."
                raise Invalid("out_of_range", f"`{name}` needs another regime to follow it", fix, "next")
        return self

    def evaluate(self, case: Case) -> Outcome:
        if wrong := list(self._wrong_regimes(case)):
            return False, format_list(wrong)
        plant = self._longer_plan(case.plant, _CAMPAIGNS)
        moves = [move for move in plant.transitions if move.at]
        if not moves or plant.duration - moves[-1].at > self.campaign[1] + 2 * plant.dt:
            last = f"its last transition is at {format_time(moves[-1].at)}" if moves else "it has no transition"
            return False, f"the plan is no rule that goes on: in a run of {format_time(plant.duration)}, {last}"
        wrong = [
            f"a transition goes {format_ramp(m.over)}" for m in moves if not same_ramp(m.over, self.over, plant.dt)
        ][:1]
        wrong += self._wrong_lengths(np.diff([0, *(move.at for move in moves)]), plant.dt)
        if (
            not wrong
            and any(self._wrong_order(moves, _REDRAW_BELOW))
            and not any(self._wrong_order(moves, _FALSE_ALARM_RATE))
        ):
            with suppress(CannotEvaluate):  # a plan with too many events for that is judged on the first draw
                moves = [move for move in self._longer_plan(case.plant, _CAMPAIGNS_ON_REDRAW).transitions if move.at]
        wrong += self._wrong_order(moves, _FALSE_ALARM_RATE)
        return not wrong, format_list(wrong) or f"{len(moves):,} campaigns have the right order, lengths and ramps"

    def _wrong_regimes(self, case: Case) -> Iterator[str]:
        plant = case.plant
        if plant.start_regime != self.start:
            yield f"the plan starts in {plant.start_regime or 'no regime'}, not in {self.start}"
        for name, values in self.regimes.items():
            wanted = {names.address(plant, address): value for address, value in values.items()}
            for address in wanted:
                case.claim("planned", address)
            if name not in plant.regimes:
                yield f"there is no regime {name}"
                continue
            for address in {**wanted, **plant.regimes[name]}:
                found, value = (
                    plant.regimes[name].get(address, math.nan),
                    wanted.get(address, plant.initial.get(address)),
                )
                if value is not None and not same(found, value):
                    yield f"in {name}, {address} is {format_value(address, found)}, not {format_value(address, value)}"

    def _longer_plan(self, plant: Plant, campaigns: int) -> Plant:
        count = min(campaigns, _MAX_EVENTS // max(1, *map(len, plant.regimes.values())))
        data = {
            name: x for name, x in plant.document.data.items() if name.lower() not in {"duration", "faults", "output"}
        }
        data["duration"] = plant.duration * math.ceil(count * sum(self.campaign) / 2 / plant.duration)
        try:
            member, history = plant.member
            return load(replace(plant.document, data=data), plant=member, history=history, confine=True)
        except ScenarioError as error:
            raise CannotEvaluate(f"the plan could not be drawn on: {error.errors[0].reason}") from None

    def _wrong_lengths(self, lengths: "np.typing.NDArray[np.float64]", dt: float) -> list[str]:
        """The Kolmogorov-Smirnov test, and a test of the shortest and longest length, which is more sensitive."""
        (low, high), n = self.campaign, len(lengths)
        shares, grid = (np.sort(lengths) - low) / (high - low), dt / (high - low)
        distance = np.abs(shares - (np.arange(n) + 0.5) / n).max()
        fits = distance <= math.sqrt(math.log(2 / _FALSE_ALARM_RATE) / (2 * n)) + grid
        reaches = all(-grid <= gap <= grid - math.log(_FALSE_ALARM_RATE) / n for gap in (shares[0], 1 - shares[-1]))
        quartiles = ", ".join(map(format_time, np.percentile(lengths, [0, 25, 50, 75, 100], method="nearest")))
        wanted = f"uniform from {format_time(low)} to {format_time(high)}"
        return (
            [] if fits and reaches else [f"the lengths' extremes and quartiles are {quartiles}, which is not {wanted}"]
        )

    def _wrong_order(self, moves: list[Transition], chance: float) -> Iterator[str]:
        """Tests each transition's share with the Chernoff bound, at a false-alarm rate of `chance`."""
        counts = Counter((move.origin or "", move.to) for move in moves)
        for origin in dict.fromkeys(origin for origin, _ in counts):
            weights = self.next.get(origin, {})
            seen = {to: count for (before, to), count in counts.items() if before == origin}
            n = sum(seen.values())
            for to in {**weights, **seen}:
                found, wanted = seen.get(to, 0) / n, weights.get(to, 0) / (sum(weights.values()) or 1)
                if n * _divergence(found, wanted) > math.log(2 / chance):
                    yield f"{to} follows {origin} in {found:.0%} of {n} cases, not {wanted:.0%}"


def _divergence(found: float, wanted: float) -> float:
    """The Kullback-Leibler divergence between two Bernoulli distributions."""
    return sum(p * math.log(p / q) if q else math.inf for p, q in ((found, wanted), (1 - found, 1 - wanted)) if p)
