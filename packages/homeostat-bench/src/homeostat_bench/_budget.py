"""The money: every call is estimated before it is made and charged before its reply is used."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from homeostat_bench._assistant import Assistant, Reply, Request, Stopped
from homeostat_bench._errors import BenchError
from homeostat_bench._rows import Call, CallKind

FIRST_GUESS_USD: Mapping[CallKind, float] = {"question": 1.0, "coding": 3.0, "correction": 1.5, "judge": 0.3}
MARGIN = 1.5


def total_usd(amounts: Iterable[float]) -> float:
    """A sum without binary dust, so that 0.1 + 0.2 fits a budget of 0.3."""
    return round(math.fsum(amounts), 10)


class Budget:
    """What one invocation may spend.

    A call is estimated at 1.5 times the dearest of its kind, here or in `earlier`, or else at its
    `first_guess_usd`. `call_cap_usd` caps every call but the judge's.
    """

    def __init__(
        self,
        limit_usd: float,
        *,
        call_cap_usd: float | None = None,
        earlier: Iterable[Call] = (),
        first_guess_usd: Mapping[CallKind, float] | None = None,
    ) -> None:
        if not limit_usd > 0 or (call_cap_usd is not None and not call_cap_usd > 0):
            raise BenchError("The budget and the call cap must be above zero.")
        self.limit_usd = limit_usd
        self.calls: list[Call] = []
        """Every charge so far, cut calls included."""
        self.other_usd = 0.0
        """Spent outside any run."""
        self._call_cap_usd = call_cap_usd
        self._first_guess_usd = {**FIRST_GUESS_USD, **(first_guess_usd or {})}
        self._dearest: dict[CallKind, float] = {}
        for call in earlier:
            self._learn(call)

    @property
    def spent_usd(self) -> float:
        return total_usd((self.other_usd, *(call.cost_usd for call in self.calls)))

    def estimate(self, *kinds: CallKind) -> float:
        """What these calls may cost together."""
        return total_usd(MARGIN * self._dearest.get(kind, 0) or self._first_guess_usd[kind] for kind in kinds)

    def require(self, *kinds: CallKind) -> None:
        """Raise `Stopped` unless these calls fit in what is left."""
        left, estimate = self._left(), self.estimate(*kinds)
        if estimate > left or left <= 0:
            raise Stopped(
                "budget",
                f"The next step is estimated at ${estimate:.3f}, and ${max(left, 0):.3f} of the budget is left.",
            )

    def ask(self, assistant: Assistant, request: Request, kind: CallKind) -> Reply:
        """Make the call if it fits, capped at what is left. The reply's `cost_usd` is what was charged."""
        self.require(kind)
        left, estimate = self._left(), self.estimate(kind)
        call_cap = None if kind == "judge" else self._call_cap_usd
        own_cap = min(request.max_usd or math.inf, call_cap or math.inf)
        cap = min(left, own_cap)
        try:
            reply = assistant.ask(replace(request, max_usd=cap if math.isfinite(cap) else None))
        except Stopped as stop:
            stop.cost_usd = self._charge(kind, stop.cost_usd, 0 if stop.cost_known else estimate)
            raise
        # After a timeout, the request in flight is billed but never reported.
        reply = replace(reply, cost_usd=self._charge(kind, reply.cost_usd, estimate if reply.error == "timeout" else 0))
        if reply.error == "error_max_budget_usd" and left < own_cap:
            # Scoring it would hold the end of our money against whichever condition came last.
            raise Stopped("budget", "The budget ran out in the middle of a call.", reply.cost_usd)
        return reply

    def _left(self) -> float:
        return total_usd((self.limit_usd, -self.spent_usd))

    def _charge(self, kind: CallKind, reported_usd: float, least_usd: float) -> float:
        estimated = reported_usd < least_usd
        call = Call(kind=kind, cost_usd=max(reported_usd, least_usd), reported_usd=reported_usd if estimated else None)
        self.calls.append(call)
        self._learn(call)
        return call.cost_usd

    def _learn(self, call: Call) -> None:
        # An estimate must not feed the next one, or every timeout would raise it by half.
        if call.reported_usd is None:
            self._dearest[call.kind] = max(self._dearest.get(call.kind, 0), call.cost_usd)
