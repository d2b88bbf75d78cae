"""How well each loop controls, measured on every step of a run in memory that does not grow with it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from homeostat_sim._engine.engine import Options, check_limits
from homeostat_sim._engine.group import Lane
from homeostat_sim._engine.stack import Stack, start_of, width_for
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._parts import Event
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import RunError
from homeostat_sim._scenario.scalars import MODES

MEASURES = ("iae", "ise", "itae", "overshoot", "settling_time", "valve_travel", "time_at_limit")
_OF_ERROR, _OF_RESPONSES = ("iae", "ise", "itae"), {"overshoot", "settling_time"}
_BAND = 0.02  # of the change: settled means staying this close to the new setpoint


@dataclass(frozen=True)
class SetpointResponse:
    """`overshoot` is in % of the change. `settling_time` runs from `at` until the true value is within 2 % of the
    change for good, and is infinite if it is not there by the next change or the end."""

    at: float
    before: float
    after: float
    overshoot: float
    settling_time: float


@dataclass(frozen=True)
class LoopMeasures:
    """The error is the setpoint less the true value. Times are in seconds.

    `overshoot` and `settling_time` are the worst among `responses`, or None if the setpoint never changes.
    """

    iae: float
    ise: float
    itae: float
    overshoot: float | None
    settling_time: float | None
    valve_travel: float
    time_at_limit: float
    responses: tuple[SetpointResponse, ...]


@dataclass(frozen=True)
class Controller:
    """The signals of a loop or of a `pid` operator. Each is a signal's name, or a knob that never changes."""

    setpoint: str
    value: str
    output: str
    valve: str
    mode: str
    remote: str | None  # to be followed in CAS, where `setpoint` does not do so itself
    limits: tuple[float, float]
    changed_by: Mapping[str, bool]  # the addresses that move its setpoint, each with whether it does so in CAS


def controllers(plant: Plant) -> dict[str, Controller]:
    origins = {wire.target: wire.origin for wire in plant.wires}

    def addresses(signal: str, in_cascade: bool) -> dict[str, bool]:
        origin = origins.get(signal, signal)
        return dict.fromkeys((origin, f"{origin}.value"), in_cascade)

    found = {}
    for name, loop in plant.loops.items():
        changed_by = addresses(f"{name}.rsp", True) | {loop.setpoint: False}
        valve = loop.valve or loop.output
        found[name] = Controller(
            loop.setpoint, loop.true_value, loop.output, valve, loop.mode, None, (0, 100), changed_by
        )
    for operator in plant.operators:
        if operator.kind == "pid":
            name, limits = operator.id, (operator.parameters["lo"], operator.parameters["hi"])
            sp, pv, mode, rsp = (
                signal if isinstance(signal := operator.inputs[port], str) else f"{name}.{port}"
                for port in ("sp", "pv", "mode", "rsp")
            )
            value = plant.instruments[pv].measures if pv in plant.instruments else pv
            is_fed = rsp in plant.signals or not math.isnan(plant.initial[rsp])
            changed_by = addresses(rsp, True) | addresses(sp, False)
            found[name] = Controller(sp, value, name, name, mode, rsp if is_fed else None, limits, changed_by)
    return found


class LoopMeter:
    """Adds up one controller's `wanted` measures in the lanes of a stack that has not yet run."""

    def __init__(self, controller: Controller, stack: Stack, wanted: Collection[str] = MEASURES) -> None:
        machines = stack.machines
        self.controller, self.machines, self.wanted = controller, machines, wanted
        self.clock = machines[0].clock
        self.sums = {name: np.zeros(len(machines)) for name in ("valve_travel", "time_at_limit")}
        self._last_valve: Floats | None = None
        follows = not _OF_RESPONSES.isdisjoint(wanted)
        self._responses = [_Responses(controller) for _ in machines] if follows else []

        c = controller
        needs = ([c.valve] if "valve_travel" in wanted else []) + ([c.output] if "time_at_limit" in wanted else [])
        self.signals = [name for name in [*needs, *[c.value, c.mode] * follows] if name in machines[0].signals]
        if not set(_OF_ERROR).isdisjoint(wanted):
            self._error_sums = stack.sum_error(c.setpoint, c.value, *([c.remote, c.mode] if c.remote else []))

    def add(self, first: int, rows: Mapping[str, Floats], steps: int, logs: Sequence[Sequence[Event]]) -> None:
        """`rows` has [lane, step] for each of `signals`, from step `first`."""
        c, wanted, sums, dt = self.controller, self.wanted, self.sums, self.clock.dt

        def read(name: str) -> Floats:
            if name in rows:
                return rows[name]
            constants = [[machine.trace.knobs[name].value] for machine in self.machines]
            return np.broadcast_to(constants, (len(constants), steps))

        if "valve_travel" in wanted:
            valve = read(c.valve)
            before = valve[:, :1] if self._last_valve is None else self._last_valve
            sums["valve_travel"] += np.nansum(np.abs(np.diff(valve, prepend=before)), axis=1)
            self._last_valve = valve[:, -1:]
        if "time_at_limit" in wanted:
            output, (low, high) = read(c.output), c.limits
            sums["time_at_limit"] += ((output <= low) | (output >= high)).sum(axis=1) * dt
        for lane, responses in enumerate(self._responses):
            responses.add(self.clock.step, first, read(c.value)[lane], read(c.mode)[lane], logs[lane])

    def measure(self, lane: int, name: str) -> Any:
        if name in _OF_ERROR:
            return float(self._error_sums()[_OF_ERROR.index(name), lane]) * self.clock.dt ** (1 + (name == "itae"))
        if name in _OF_RESPONSES:
            responses = self._responses[lane].results(self.clock.seconds)
            return max((getattr(response, name) for response in responses), default=None)
        return float(self.sums[name][lane])

    def result(self, lane: int) -> LoopMeasures:
        measures = {name: self.measure(lane, name) for name in MEASURES}
        return LoopMeasures(**measures, responses=self._responses[lane].results(self.clock.seconds))


@dataclass
class _Response:
    first: int
    before: float
    after: float
    settled_from: int
    until: int
    furthest: float = 0.0  # past the new setpoint


class _Responses:
    """Follows one lane's true value after each logged change of its setpoint."""

    def __init__(self, controller: Controller) -> None:
        self.changed_by, self.events_read = controller.changed_by, 0
        self.found: list[_Response] = []

    def add(
        self, step_of: Callable[[float], int], first: int, value: Floats, mode: Floats, log: Sequence[Event]
    ) -> None:
        since = first
        for event in log[self.events_read :]:
            if event.kind != "change" or event.target not in self.changed_by or event.before == event.after:
                continue
            step = step_of(event.time)
            in_cascade = mode[step - first] == MODES["CAS"]
            if event.before is None or event.after is None or in_cascade != self.changed_by[event.target]:
                continue
            self._follow(since, value[since - first : step - first])
            before = self.found.pop().before if self.found and self.found[-1].first == step else event.before
            self.found.append(_Response(step, before, event.after, step, step))
            since = step
        self._follow(since, value[since - first :])
        self.events_read = len(log)

    def _follow(self, first: int, value: Floats) -> None:
        value = value[~np.isnan(value)]  # a lane that has ended
        if self.found and len(value):
            response = self.found[-1]
            change = response.after - response.before
            past = (value - response.after) * math.copysign(1, change)
            response.furthest, response.until = max(response.furthest, float(past.max())), first + len(value)
            if len(outside := np.flatnonzero(np.abs(past) > _BAND * abs(change))):
                response.settled_from = first + int(outside[-1]) + 1

    def results(self, seconds: Callable[[int], float]) -> tuple[SetpointResponse, ...]:
        return tuple(
            SetpointResponse(
                at=seconds(r.first),
                before=r.before,
                after=r.after,
                overshoot=100 * r.furthest / abs(r.after - r.before),
                settling_time=seconds(r.settled_from - r.first) if r.settled_from < r.until else math.inf,
            )
            for r in self.found
            if r.after != r.before
        )


def measure_loops(plant: Plant, lanes: Sequence[Lane], options: Options) -> list[dict[str, LoopMeasures]]:
    """Runs the lanes, since the rows that were recorded may be too few.

    Raises RunError if one fails. With `keep_going`, that lane has no measures.
    """
    machine, loops, width = machine_of(plant), controllers(plant), width_for(len(lanes))
    if not loops:
        return [{} for _ in lanes]
    check_limits(machine, options, len(lanes), width, 0)
    done, total = 0, len(lanes) * machine.clock.steps

    def tick() -> None:
        if options.progress:
            options.progress(done, total)

    start, results = start_of(machine, tick), []
    for first in range(0, len(lanes), width):
        some = lanes[first : first + width]
        stack = Stack([machine] * len(some), some, [start] * len(some), width, tick)
        meters = {name: LoopMeter(controller, stack) for name, controller in loops.items()}
        signals = list(dict.fromkeys(signal for meter in meters.values() for signal in meter.signals))
        for step, piece in stack.every_step(signals):
            done += len(some) * piece.shape[2]
            rows = dict(zip(signals, piece.swapaxes(0, 1), strict=True))
            for meter in meters.values():
                meter.add(step, rows, piece.shape[2], [progress.log for progress in stack.progress])
        for lane, progress in enumerate(stack.progress):
            if not (progress.ending and progress.ending.failed):
                results.append({name: meter.result(lane) for name, meter in meters.items()})
            elif options.keep_going:
                results.append({})
            else:
                raise RunError(progress.ending.problem)
    return results
