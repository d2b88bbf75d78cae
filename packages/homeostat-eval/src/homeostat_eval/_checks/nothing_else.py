"""The check that a plant holds nothing beyond what the other checks ask for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar

from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import Check, Outcome, register
from homeostat_eval._checks.timeline import describe_fault, describe_maintenance
from homeostat_eval._checks.trajectories import Trajectory, trajectories
from homeostat_eval._checks.values import MODES, format_list, format_value, same_time
from homeostat_eval._checks.wiring import generators, trajectory_of, upstream, varies
from homeostat_sim.reading import Duration, Entry, Text, key

# How far, in %, a `man_out` may be from the settled output and still leave the valve where it was.
_SAME_OUTPUT = 0.5


@dataclass(frozen=True)
class _Extra:
    text: str
    names: tuple[str, ...]
    start: float = 0.0
    end: float = math.inf


class Allowance(Entry):
    """Something that may be there, but need not."""

    what: Text = key(..., "An address, an id, or a kind of fault, ageing or task; `*` matches any text.")
    at: Duration | None = key(None, "Only if it starts at this time.")
    before: Duration | None = key(None, "Only if it is over by this time.")

    def covers(self, extra: _Extra, dt: float) -> bool:
        return (
            any(fnmatchcase(name, self.what) for name in extra.names)
            and (self.at is None or same_time(extra.start, self.at, dt))
            and (self.before is None or extra.end <= self.before)
        )


@register("nothing_else")
class NothingElse(Check):
    """In no lane is there a part or an event that the other checks do not ask for.

    That covers units, cascades, lanes, instruments, alarms, varying sources, wires into units, changes, faults,
    ageing and maintenance; and at the start a mode other than AUTO, a moved valve in MAN, valve friction and a
    missing sensor. Tuning, other parameters, constant inputs and events without any effect are free.

    A check asks for changes and faults in its own lane only. Tuning is free at t = 0, and later it is a change.
    Beside a `feasible` check, a step at t = 0 to the value that an `initial` asks for is a change too, since
    the plant settled at another value.

    An entry of `allow` has `what`: an address, an id, or a kind of fault, ageing or task, in which `*` matches
    any text. With `at` it must start then, and with `before` it must be over by then.
    """

    goes_last: ClassVar[bool] = True

    allow: list[Allowance] = key([], "What may be there although no check asks for it.")

    def evaluate(self, case: Case) -> Outcome:
        plant = case.plant
        extras = [(extra, "") for extra in _parts(case)]
        lanes = range(plant.lanes if case.is_claimed("lanes") else 1)
        for lane in lanes:
            view, where = case.in_lane(lane), (f" in lane {lane}" if len(lanes) > 1 else "")
            every = trajectories(view.run)
            every |= {name: trajectory_of(view, name) for name in plant.signals if case.is_claimed("timed", name)}
            extras += [(extra, where) for extra in (*_inputs(view), *_starts(view, every), *_events(view, every))]
        left = [x.text + where for x, where in extras if not any(rule.covers(x, plant.dt) for rule in self.allow)]
        if left:
            return False, f"not asked for: {format_list(left)}"
        return True, "there is no other unit, instrument, disturbance, change, fault, ageing or maintenance"


def _parts(case: Case) -> Iterator[_Extra]:
    plant = case.plant
    if plant.lanes > 1 and not case.is_claimed("lanes"):
        yield _Extra(f"{plant.lanes} lanes", ("lanes",))
    for unit in plant.units.values():
        if not case.is_claimed("unit", unit.id):
            yield _Extra(f"the {unit.template} {unit.id}", (unit.id,))
    for loop in plant.loops.values():
        if loop.inner and not case.is_claimed("parameter", loop.id, "cascade"):
            yield _Extra(f"a cascade from {loop.id} to {loop.inner}", (f"{loop.id}.cascade",))
    for tag, device in plant.instruments.items():
        if device.owner not in plant.units and not case.is_claimed("instrument", tag):
            yield _Extra(f"the instrument {tag} on {device.measures}", (tag,))
    for alarm in plant.alarms:
        if not case.is_claimed("alarm", alarm.id):
            yield _Extra(f"the alarm {alarm.id}", (alarm.id,))
    for name, block in generators(plant).items():
        if not case.is_claimed("source", name):
            yield _Extra(f"the {block.kind} source {name}", (name,))
    for ageing in plant.degradation:
        if not case.is_claimed("degradation", ageing.signal):
            yield _Extra(f"{ageing.kind} of {ageing.part}", (ageing.kind, ageing.signal))
    for i, job in enumerate(plant.maintenance):
        if not case.is_claimed("maintenance", i):
            text = describe_maintenance(job.task, job.part, job.at, job.duration)
            yield _Extra(text, (job.task, job.id or job.task), job.at, job.at + (job.duration or 0))


def _inputs(case: Case) -> Iterator[_Extra]:
    """The driven ports of units and instruments."""
    plant = case.plant
    origins = {wire.target: wire.origin for wire in plant.wires}
    outside = {*plant.initial, *(block.id for block in (*plant.sources, *plant.operators))}
    for port in (*origins, *(source.id for source in plant.sources)):
        owner, _, name = port.rpartition(".")
        if (owner not in plant.units and owner not in plant.instruments) or plant.signals[port].role == "true_value":
            continue
        # A constant can stand in for one of these settings, and then no event shows it.
        if name in {"mode", "installed", "man_out"} and not case.is_claimed("start", case.lane, port):
            first = case.values(port)[0]
            if first != 1 or name == "man_out":
                yield _Extra(f"{port} is held at {format_value(port, first)}", (port,), end=0)
        if port in origins and not case.is_claimed("input", port):
            from_a_unit = any(last and signal not in outside for signal, last in upstream(plant, port).items())
            if from_a_unit or varies(case, port):
                yield _Extra(f"{port} is fed by {origins[port]}", (port,))


def _starts(case: Case, every: dict[str, Trajectory]) -> Iterator[_Extra]:
    plant = case.plant
    usual = {f"{tag}.installed": 1.0 for tag in plant.instruments}
    for loop in plant.loops.values():
        usual[loop.mode] = MODES["AUTO"]
        for name in ("fs", "fd"):
            if not case.is_claimed("parameter", loop.id, name):
                usual[f"{loop.id}.valve.{name}"] = 0.0
        if _moves_the_valve(case, loop.id, every):
            usual[f"{loop.id}.man_out"] = math.nan
    for address, value in usual.items():
        trajectory = every.get(address)
        if trajectory is None or trajectory.start == value or case.is_claimed("start", case.lane, address):
            continue
        if not any(move.sets_the_start and move.by == {"maintenance"} for move in trajectory.moves):
            yield _Extra(f"{address} starts at {format_value(address, trajectory.start)}", (address,), end=0)


def _moves_the_valve(case: Case, loop: str, every: dict[str, Trajectory]) -> bool:
    """Whether the `man_out` that a loop starts with ever takes the valve from where it was."""
    mode, by_hand = every.get(f"{loop}.mode"), every.get(f"{loop}.man_out")
    if mode is None or by_hand is None or math.isnan(by_hand.start):
        return False
    if mode.start == MODES["MAN"]:
        return abs(by_hand.start - case.run.start[f"{loop}.out"]) > _SAME_OUTPUT
    taken = next((move.at for move in mode.moves if move.after == MODES["MAN"]), None)
    return taken is not None and not any(x.target == f"{loop}.man_out" and 0 < x.time <= taken for x in case.run.events)


def _events(case: Case, every: dict[str, Trajectory]) -> Iterator[_Extra]:
    for address, trajectory in every.items():
        # These are judged by the value that they start at, however they come by it.
        free_at_first = ".pid." in address or address.endswith((".mode", ".man_out", ".installed"))
        # A plant that settled at one setting and gets another at 0 does not start settled.
        unsettles = case.is_claimed("settled") and case.is_claimed("setting", case.lane, address)
        free_at_first |= case.is_claimed("start", case.lane, address) and not unsettles
        for move in trajectory.moves:
            if not (
                case.is_claimed("move", case.lane, address, move.at, move.over)
                or move.by <= {"maintenance", "interlock"}  # the check on the task or the alarm covers it
                or (move.by == {"transition"} and case.is_claimed("planned", address))
                or (move.sets_the_start and free_at_first)
            ):
                yield _Extra(move.describe(address), (address,), move.at, move.at + move.over)
    for fault in case.plant.faults:
        if case.lane in fault.lanes and not case.is_claimed("fault", case.lane, fault):
            text = describe_fault(fault.kind, fault.part, fault.magnitude, fault.at, fault.over, fault.ends)
            yield _Extra(text, (fault.kind, fault.id or fault.kind), fault.at, fault.ends or math.inf)
