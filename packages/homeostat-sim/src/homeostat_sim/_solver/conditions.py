"""Turns the comparisons in a system's equations into switches, whose modes the integrator sets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from homeostat_sim._program.elements import Element
from homeostat_sim._program.operations import CONDITIONS
from homeostat_sim._program.trace import State
from homeostat_sim._program.values import Value, clip, equal, floor, is_nan, lift, where
from homeostat_sim._program.walk import Visit
from homeostat_sim._solver.extraction import Dependence, Extraction, field
from homeostat_sim._solver.system import SLIDING

UNLOCKED, _PROBING = field("unlocked"), field("probing")


@dataclass
class Switch:
    """`mode` is a field of the workspace. It gets its index once all switches are known."""

    mode: Value
    gap: Value


class SwitchExtraction(Extraction):
    """A comparison becomes a share: 0 or 1, or something between while it slides.

    The plant's own signals get the same shares, so that a sliding thermostat records its mean power.
    """

    def __init__(self, dependence: Dependence, group: int, variables: Mapping[Value, Value], name: str) -> None:
        super().__init__(dependence, group, variables)
        self.name = name
        self.comparisons: list[Switch] = []
        self.layers: list[tuple[State, State]] = []  # the edge and width of each comparison, for the step program
        self.corners: list[Switch] = []  # min, max and abs: the rates do not jump there
        self.stops: list[Switch] = []  # limits, and the steps of floor
        self.floors: list[Value] = []
        self.finds_corners = True
        self.shares: set[Value] = set()

    def visit(self, value: Value) -> Visit[Value]:
        if not isinstance(value, Element) and value.op == "where" and _is_min_or_max(value) and self.varies(value):
            smaller, larger = value.args[0].args
            gap = (yield larger) - (yield smaller)
            return where(self.corner(gap), (yield value.args[1]), (yield value.args[2]))
        return (yield from super().visit(value))

    def copy(self, value: Value, args: list[Value]) -> Value:
        are_shares = [arg in self.shares for arg in args]
        if value.op in {"lt", "le", "eq"} and not all(
            share or not self.varies(arg) for share, arg in zip(are_shares, value.args, strict=True)
        ):
            return super().copy(value, args) if value.op == "eq" else self.comparison(value, *args)
        if are_shares[0] if value.op == "where" else value.op in CONDITIONS and any(are_shares):
            result = _on_shares(value.op, args, are_shares)
            self.trace.replacements[value] = _on_shares(value.op, value.args, are_shares)
            if value.op != "where":
                self.shares.add(result)
            return result
        if value.op == "abs":
            return where(self.corner(args[0]), args[0], -args[0])
        if value.op == "floor" and self.finds_corners:
            return self.whole_part(args[0])
        return super().copy(value, args)

    def corner(self, gap: Value) -> Value:
        if not self.finds_corners or any(arg.op == "const" and math.isinf(arg.info) for arg in gap.args):
            return gap > 0
        self.corners.append(Switch(field("mode"), gap))
        return where(UNLOCKED, gap > 0, self.corners[-1].mode)

    def whole_part(self, u: Value) -> Value:
        """`floor(u)` keeps its level, and a sub-step ends where `u` leaves that at either side."""
        level = field("level", len(self.floors))
        self.floors.append(floor(u))
        self.stops += [Switch(field("mode"), u - level - 1), Switch(field("mode"), level - u)]
        return where(UNLOCKED, self.floors[-1], level)

    def limit(self, beyond: Value, rate: Value, outward: Value) -> Value:
        """The rate of a state that is `beyond` its limit by so much. It rests there while the rate points outward."""
        resting = field("mode")
        self.stops.append(Switch(resting, where(resting, where(beyond < 0, -1, outward), beyond)))
        return where(resting, 0, rate)

    def comparison(self, value: Value, a: Value, b: Value) -> Value:
        """A gap is strictly above zero where its switch is on, so `a <= b` is taken as `not b < a`."""
        j, sign = len(self.comparisons), 1 if value.op == "lt" else -1
        mode, gap = field("mode", j), sign * (b - a)
        self.comparisons.append(Switch(mode, gap))
        sliding = where(_PROBING, 0.5, (gap - field("edge", j)) / field("width", j))
        share = where(UNLOCKED, gap > 0, where(equal(mode, SLIDING), sliding, mode))
        share = share if sign > 0 else (1 - share) * equal(gap, gap)
        self.shares.add(share)

        edge, width = (State(f"{self.name}:{what}{j}", 0, 0, settles=False) for what in ("edge", "width"))
        self.layers.append((edge, width))
        recorded = clip((sign * (value.args[1] - value.args[0]) - edge) / width, 0, 1)
        sharp = Value(value.op, value.args)
        self.trace.replacements[value] = where(width > 0, recorded if sign > 0 else 1 - recorded, sharp)
        return share


class JumpExtraction(Extraction):
    """The conditions and new values of jumps. Each part keeps its true value, and a switch only locates its change."""

    def __init__(self, of_rates: SwitchExtraction, variables: Mapping[Value, Value]) -> None:
        super().__init__(of_rates.dependence, of_rates.group, variables)
        self.of_rates = of_rates
        self.triggers: list[Switch] = []
        self.locates = True

    def copy(self, value: Value, args: list[Value]) -> Value:
        if self.locates and value.op in {"lt", "le"}:
            self.triggers.append(Switch(field("mode"), args[1] - args[0] if value.op == "lt" else args[0] - args[1]))
        elif self.locates and value.op == "abs":  # or a sub-step could pass over the window `abs(t - 7) < 0.01`
            self.triggers.append(Switch(field("mode"), args[0]))
        elif self.locates and value.op == "floor":
            self.of_rates.whole_part(args[0])
        return super().copy(value, args)


def _is_min_or_max(choice: Value) -> bool:
    condition, *options = choice.args
    return condition.op == "lt" and set(options) == set(condition.args)


def _blend(share: Value, a: Value, b: Value) -> Value:
    """A branch may be NaN on the other side of its threshold, as in `sqrt(d) if d > 0 else -sqrt(-d)`.

    While the switch slides, such a branch counts as 0, which is what a root comes to at its threshold.
    """
    mixed = where(is_nan(b), share * a, where(is_nan(a), (1 - share) * b, b + share * (a - b)))
    return where(equal(share, 1), a, where(equal(share, 0), b, mixed))


def _on_shares(op: str, args: Sequence[Value], are_shares: Sequence[bool]) -> Value:
    """A choice or a condition, of arguments that may lie between false and true."""
    if op == "where":
        return _blend(*args)

    def outcome(known: tuple[Value, ...]) -> Value:
        if len(known) == len(args):
            return Value(op, known)
        if not are_shares[len(known)]:
            return outcome((*known, args[len(known)]))
        return _blend(args[len(known)], outcome((*known, lift(1))), outcome((*known, lift(0))))

    return outcome(())
