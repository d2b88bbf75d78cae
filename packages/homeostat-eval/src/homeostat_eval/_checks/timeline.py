"""Checks on what happens, and when: changes, faults, ageing, transitions and maintenance."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Protocol, TypeVar

from homeostat_eval._checks import names
from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import Check, Lookup, Outcome, register, with_evidence
from homeostat_eval._checks.trajectories import trajectories
from homeostat_eval._checks.values import Setting, format_ramp, format_time, format_value, same, same_ramp, same_time
from homeostat_eval._checks.wiring import claim_start, trajectory_of
from homeostat_sim import parts
from homeostat_sim.reading import Duration, Number, Text, key

_FACTORS = {"sensor_gain", "sensor_noise", "fouling"}
# Installing a sensor replaces the one that was there. A gap before it is a removal, which is judged by itself.
_SAME_TASK = {"install_sensor": "replace_sensor"}


class _Timed(Protocol):
    @property
    def at(self) -> float: ...


T = TypeVar("T", bound=_Timed)


def _best_match(found: Sequence[T], at: float, fits: Callable[[T], bool]) -> T:
    """One that fits, or else the nearest in time, which is the one to tell the user about."""
    return min(found, key=lambda each: (not fits(each), abs(each.at - at)))


@register("initial")
class Initial(Check):
    """A setting has a value at t = 0, whether from its unit, from the first regime or from a step at 0."""

    refers: ClassVar[Mapping[str, Lookup]] = {"target": names.address}

    target: Text = key(..., "A setpoint, mode, port or parameter, such as FIC-101.sp.")
    value: Setting = key(..., "A number, a duration or a mode.")

    def evaluate(self, case: Case) -> Outcome:
        target = names.address(case.plant, self.target)
        claim_start(case, target)
        claim_start(case, target, "setting")
        start = trajectory_of(case, target).start
        found = f"{target} starts at {format_value(target, start)}"
        if case.plant.lanes > 1:
            found += f" in lane {case.lane}"
        return with_evidence(found, format_value(target, self.value), same(start, self.value))


@register("change")
class Change(Check):
    """A setting moves to a value, at a given time, as a step or a straight ramp.

    It may be set, shifted or scaled, by an intervention, a transition or a maintenance task.

    Events on one step count as one, and so do the pieces of one straight ramp. A ramp of a single step counts
    as a step. A port that is a function of a `clock` alone is judged by its recorded rows.
    """

    refers: ClassVar[Mapping[str, Lookup]] = {"target": names.address}

    target: Text = key(..., "A setpoint, mode, port or parameter, such as FIC-101.sp.")
    at: Duration = key(..., "When it starts to move.")
    to: Setting = key(..., "The value that it reaches.")
    over: Duration = key(0.0, "The length of the ramp; 0 is a step.")
    by: Literal["intervention", "transition", "maintenance", "interlock"] | None = key(
        None, "What makes it: intervention, transition, maintenance or interlock; by default any."
    )

    def evaluate(self, case: Case) -> Outcome:
        target, dt = names.address(case.plant, self.target), case.plant.dt
        wanted = f"{format_value(target, self.to)} at {format_time(self.at)}, {format_ramp(self.over)}"
        case.claim("input", target)
        trajectory = trajectory_of(case, target)
        moves = [move for move in trajectory.moves if not (self.at and move.sets_the_start)]
        if not moves:
            return with_evidence(f"{target} stays at {format_value(target, trajectory.start)}", wanted, False)
        fitting = [
            move
            for move in moves
            if same_time(move.at, self.at, dt) and same_ramp(move.over, self.over, dt) and same(move.after, self.to)
        ]
        move = _best_match(moves, self.at, fitting.__contains__)
        case.claim("move", case.lane, move.address, move.at, move.over)
        if fitting and self.by and self.by not in move.by:
            return False, f"{move.describe(target)}, but no {self.by} makes it do so"
        return with_evidence(move.describe(target), wanted, bool(fitting))


def describe_fault(kind: str, part: str, size: float | None, at: float, over: float, ends: float | None) -> str:
    text = f"{kind}{'' if size is None else f' of {size:g}'} on {part} at {format_time(at)}, {format_ramp(over)}"
    return text + (", to the end" if ends is None else f", until {format_time(ends)}")


@register("fault")
class Fault(Check):
    """A fault comes at a given time, with a given size and shape, and lasts as long as asked.

    Faults of one kind that come and go together count as one. An abrupt `sensor_drift` counts as a
    `sensor_bias`, and a ramped bias as a drift.
    """

    fault: Text = key(..., "The kind of fault.")
    target: Text = key(..., "The unit, or its instrument or valve.")
    at: Duration = key(..., "When it starts.")
    magnitude: Number | None = key(None, "Its size; by default any.")
    over: Duration = key(0.0, "The length of its ramp; 0 is abrupt.")
    until: Duration | None = key(None, "When it ends, by itself or by a repair; by default it lasts to the end.")

    def evaluate(self, case: Case) -> Outcome:
        wanted = describe_fault(self.fault, self.target, self.magnitude, self.at, self.over, self.until)
        # Faults that come and go together act as one.
        together = defaultdict(list)
        for fault in case.plant.faults:
            there = case.lane in fault.lanes and self.target in {fault.target, fault.part}
            if there and names.is_fault(fault, self.fault):
                together[fault.part, fault.at, fault.over, fault.ends].append(fault)
        if not together:
            return with_evidence(f"there is no {self.fault} on {self.target}", wanted, False)
        merged = {_combine_faults(faults): faults for faults in together.values()}
        best = _best_match(list(merged), self.at, lambda fault: self._fits(fault, case.plant.dt))
        for fault in merged[best]:
            case.claim("fault", case.lane, fault)
        found = describe_fault(best.kind, best.part, best.magnitude, best.at, best.over, best.ends)
        return with_evidence(f"there is {found}", wanted, self._fits(best, case.plant.dt))

    def _fits(self, fault: parts.Fault, dt: float) -> bool:
        ends, until = fault.ends, self.until
        return (
            same_time(fault.at, self.at, dt)
            and same_ramp(fault.over, self.over, dt)
            and (self.magnitude is None or (fault.magnitude is not None and same(fault.magnitude, self.magnitude)))
            and (ends is until if ends is None or until is None else same_time(ends, until, dt))
        )


def _combine_faults(faults: list[parts.Fault]) -> parts.Fault:
    sizes = [fault.magnitude for fault in faults if fault.magnitude is not None]
    total = math.prod(sizes) if faults[0].kind in _FACTORS else sum(sizes)
    return replace(faults[0], magnitude=total if sizes else None)


@register("degradation")
class Degradation(Check):
    """A unit or instrument ages in a given way, at a given rate."""

    degradation: Text = key(..., "The kind of ageing, such as fouling.")
    target: Text = key(..., "The unit, or its instrument or valve.")
    rate: Number | None = key(None, "The rate per day, as in `degradation`; by default any.")
    t_ref: Number | None = key(None, "The temperature at which it has that rate; by default its own t_ref.", gt=0)

    def evaluate(self, case: Case) -> Outcome:
        kind = self.degradation.lower()
        found = [x for x in case.plant.degradation if x.kind == kind and self.target in {x.target, x.part}]
        if not found:
            return False, f"{self.target} has no {kind} under `degradation`"
        ageing, every = found[0], trajectories(case.run)
        case.claim("degradation", ageing.signal)
        rate, t_ref = ageing.parameters["rate"], ageing.parameters.get("t_ref")
        if trajectory := every.get(f"{ageing.signal}.rate"):
            rate = trajectory.start
        if trajectory := every.get(f"{ageing.signal}.t_ref"):
            t_ref = trajectory.start
        if self.t_ref and t_ref:
            energy = ageing.parameters.get("E", 0.0)
            exponent = min(energy * (1 / (t_ref + 273.15) - 1 / (self.t_ref + 273.15)), 700)
            rate, t_ref = rate * (math.exp(exponent) if energy else self.t_ref / t_ref), self.t_ref
        text = f"{ageing.part} has {kind} of {rate:.6g} a day" + (f" at {t_ref:g} degC" if t_ref else "")
        return with_evidence(text, f"{self.rate or 0:g}", self.rate is None or same(rate, self.rate))


@register("transition")
class Transition(Check):
    """The production plan has a transition at a given time, of a given length."""

    at: Duration = key(..., "When it starts.")
    over: Duration = key(0.0, "The length of its ramp.")
    to: Text | None = key(None, "The regime that it leads to; by default any.")

    def evaluate(self, case: Case) -> Outcome:
        wanted = f"one{f' to {self.to}' if self.to else ''} at {format_time(self.at)}, {format_ramp(self.over)}"
        if not case.plant.transitions:
            return with_evidence("the run has no transition of a production plan", wanted, False)

        def fits(move: parts.Transition) -> bool:
            dt = case.plant.dt
            return (
                same_time(move.at, self.at, dt) and same_ramp(move.over, self.over, dt) and self.to in {None, move.to}
            )

        move = _best_match(case.plant.transitions, self.at, fits)
        return with_evidence(
            f"the plan moves to {move.to} at {format_time(move.at)}, {format_ramp(move.over)}", wanted, fits(move)
        )


def describe_maintenance(task: str, part: str, at: float, duration: float | None) -> str:
    return f"{task} on {part} at {format_time(at)}" + (f", for {format_time(duration)}" if duration else "")


@register("maintenance")
class Maintenance(Check):
    """A maintenance task is done at a given time.

    An `install_sensor` counts as a `replace_sensor`.
    """

    task: Text = key(..., "The task, such as clean.")
    target: Text = key(..., "The unit, or its instrument or valve.")
    at: Duration = key(..., "When it is done.")
    duration: Duration | None = key(None, "How long it lasts, for a task that takes time; by default any.")

    def evaluate(self, case: Case) -> Outcome:
        plant, wanted = case.plant, describe_maintenance(self.task, self.target, self.at, self.duration)
        there = [job for job in plant.maintenance if self.target in {job.target, job.part}]
        jobs = [job for job in there if self.task.lower() in {job.task, _SAME_TASK.get(job.task)}]
        if not jobs:
            return with_evidence(f"there is no {self.task} on {self.target}", wanted, False)

        def fits(job: parts.Maintenance) -> bool:
            lasts = self.duration is None or same_time(job.duration or 0, self.duration, plant.dt)
            return lasts and same_time(job.at, self.at, plant.dt)

        job = _best_match(jobs, self.at, fits)
        case.claim("maintenance", plant.maintenance.index(job))  # by position, so that a double is left over
        if job.task in _SAME_TASK and not trajectory_of(case, f"{job.part}.installed").moves:
            for removal in (x for x in there if x.task == "remove_sensor" and x.at == job.at):
                case.claim("maintenance", plant.maintenance.index(removal))
        return with_evidence(
            f"there is {describe_maintenance(job.task, job.part, job.at, job.duration)}", wanted, fits(job)
        )
