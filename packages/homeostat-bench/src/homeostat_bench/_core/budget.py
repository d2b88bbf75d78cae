"""The money: it is reserved before each call, and charged before the reply is used."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from homeostat_bench._core.call import Assistant, Reply, Request, Stopped
from homeostat_bench._core.errors import BenchError, SandboxLost
from homeostat_bench._core.rows import Call, CallKind

FIRST_GUESS_USD: Mapping[CallKind, float] = {"question": 1.0, "coding": 3.0, "correction": 1.5, "judge": 0.3}
MARGIN = 1.5


def total_usd(amounts: Iterable[float]) -> float:
    """Rounded, so that 0.1 + 0.2 fits a budget of 0.3."""
    return round(math.fsum(amounts), 10)


@dataclass(eq=False)
class Reservation:
    """The money set aside for one trial, which no other may spend, and the calls charged to it."""

    held_usd: float
    jobs: int
    calling: bool = False
    calls: list[Call] = field(default_factory=list)


class Budget:
    """What one invocation may spend. Several threads may share it.

    A call is estimated at 1.5 times the dearest of its kind, here or in `earlier`, or else at its
    `first_guess_usd`. `call_cap_usd` caps every call but the judge's, and so their estimates too.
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
        self._charged_usd = 0.0
        self._reservations: set[Reservation] = set()
        self._changed = threading.Condition()
        for call in earlier:
            self._learn(call)

    @property
    def spent_usd(self) -> float:
        return total_usd((self.other_usd, self._charged_usd))

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.limit_usd)

    def most_for(self, kind: CallKind) -> float | None:
        """The cap for a call that runs alone, without a reservation."""
        most = min(max(self._left(), 0.0), self._cap(kind))
        return most if math.isfinite(most) else None

    def estimate(self, *kinds: CallKind) -> float:
        """What these calls may cost together."""
        usual = ((kind, MARGIN * self._dearest.get(kind, 0) or self._first_guess_usd[kind]) for kind in kinds)
        return total_usd(min(amount, self._cap(kind)) for kind, amount in usual)

    def require(self, *kinds: CallKind) -> None:
        """Raise `Stopped` unless these calls fit in what is left."""
        self.release(self.reserve(kinds, jobs=1))

    def ask(self, assistant: Assistant, request: Request, kind: CallKind) -> Reply:
        """Make the call if it fits, capped at what is left. The reply's `cost_usd` is what was charged."""
        reservation = self.reserve((kind,), jobs=1)
        try:
            return self.call(reservation, assistant.ask, request, kind)
        finally:
            self.release(reservation)

    # A study uses these directly, to hold a trial's money from its start to its end.

    def reserve(self, kinds: Sequence[CallKind], jobs: int) -> Reservation:
        with self._changed:
            reservation = Reservation(self.estimate(*kinds), jobs)
            if kinds and (refusal := self._refusal(reservation.held_usd, self._free_for(reservation))):
                raise refusal
            self._reservations.add(reservation)
            return reservation

    def release(self, reservation: Reservation) -> None:
        with self._changed:
            self._reservations.discard(reservation)
            self._changed.notify_all()

    def call(
        self, reservation: Reservation, ask: Callable[[Request], Reply], request: Request, kind: CallKind
    ) -> Reply:
        own_cap = min(request.max_usd or math.inf, self._cap(kind))
        with self._changed:
            share = self._share_for(reservation, kind)
            cap, estimate = min(share, own_cap), self.estimate(kind)
            for_later = max(0.0, reservation.held_usd - estimate)
            reservation.calling = True
            if self.is_limited:
                reservation.held_usd = max(cap, reservation.held_usd)
        try:
            reply = ask(replace(request, max_usd=cap if math.isfinite(cap) else None))
            # After a timeout, the request in flight is billed but never reported.
            complete = reply.cost_known and reply.error != "timeout"
            charged = self.charge(reservation, kind, reply.cost_usd, 0 if complete else estimate)
        except Stopped as stop:
            stop.cost_usd = self.charge(reservation, kind, stop.cost_usd, 0 if stop.cost_known else estimate)
            raise
        except SandboxLost as lost:
            raise Stopped("setup", str(lost), self.charge(reservation, kind, 0, estimate), cost_known=False) from None
        finally:
            with self._changed:
                reservation.held_usd, reservation.calling = for_later, False
                self._changed.notify_all()
        if reply.error == "error_max_budget_usd" and share < own_cap:
            # Scoring it would hold the end of our money against whichever arm came last.
            shared = f" Its share was ${share:.3f}; fewer --jobs give each call more." if reservation.jobs > 1 else ""
            raise Stopped("budget", f"The budget ran out in the middle of a call.{shared}", charged)
        return replace(reply, cost_usd=charged)

    def _share_for(self, reservation: Reservation, kind: CallKind) -> float:
        """An equal part of what no call in flight may spend. If that is too little, wait for one to end."""
        while refusal := self._refusal(self.estimate(kind), self._free_for(reservation)):
            if not any(other.calling for other in self._reservations):
                raise refusal
            self._changed.wait()
        calling = [other.held_usd for other in self._reservations if other.calling]
        equal = (self._left() - math.fsum(calling)) / max(1, reservation.jobs - len(calling))
        return min(self._free_for(reservation), max(equal, self.estimate(kind)))

    def _free_for(self, reservation: Reservation) -> float:
        return total_usd((self._left(), *(-other.held_usd for other in self._reservations if other is not reservation)))

    def _refusal(self, estimate: float, free: float) -> Stopped | None:
        if estimate <= free and free > 0:
            return None
        message = f"The next step is estimated at ${estimate:.3f}, and ${max(free, 0):.3f} of the budget is left."
        return Stopped("budget", message)

    def _cap(self, kind: CallKind) -> float:
        return math.inf if kind == "judge" else self._call_cap_usd or math.inf

    def _left(self) -> float:
        return total_usd((self.limit_usd, -self.spent_usd))

    def charge(self, reservation: Reservation, kind: CallKind, reported_usd: float, least_usd: float = 0) -> float:
        estimated = reported_usd < least_usd
        call = Call(kind=kind, cost_usd=max(reported_usd, least_usd), reported_usd=reported_usd if estimated else None)
        with self._changed:
            self.calls.append(call)
            reservation.calls.append(call)
            self._charged_usd += call.cost_usd
            self._learn(call)
        return call.cost_usd

    def _learn(self, call: Call) -> None:
        # An estimate must not feed the next one, or every timeout would raise it by half.
        if call.reported_usd is None:
            self._dearest[call.kind] = max(self._dearest.get(call.kind, 0), call.cost_usd)
