"""What the entries of a scenario say will happen, gathered as they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from homeostat_sim import _limits
from homeostat_sim._library.ageing import Ageing
from homeostat_sim._library.faults import FaultKind
from homeostat_sim._parts import Alarm, Change, Degradation, Fault, Maintenance, Transition
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._problems import Invalid, Place
from homeostat_sim._scenario.clock import whole
from homeostat_sim._scenario.document import value_at
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._scenario.sections import CampaignsEntry, MaintenanceEntry, RandomFaultsEntry

Rule = CampaignsEntry | MaintenanceEntry | RandomFaultsEntry  # an entry that makes events again and again


@dataclass
class Timeline:
    circuit: Circuit
    lanes: tuple[int, ...]
    rng: Callable[..., np.random.Generator]  # a stream for this history, by name
    start: str | None = None
    initial: dict[str, float] = field(default_factory=dict)
    changes: list[tuple[Place, Change]] = field(default_factory=list)
    faults: list[tuple[Place, Fault]] = field(default_factory=list)
    possible_faults: dict[tuple[str, str], FaultKind] = field(default_factory=dict)  # by part and kind, drawn or not
    transitions: list[tuple[Place, Transition]] = field(default_factory=list)
    maintenance: list[tuple[Place, Maintenance]] = field(default_factory=list)
    degradation: list[tuple[Place, Degradation]] = field(default_factory=list)
    ageing: dict[str, Ageing] = field(default_factory=dict)  # the law of each degradation, by its signal
    alarms: list[tuple[Place, Alarm]] = field(default_factory=list)
    # By target and the time of a step: the times that its changes were written with, each with its lanes.
    written_times: dict[tuple[str, float], dict[float, set[int]]] = field(default_factory=dict)
    between_steps: list[tuple[Place, float, str]] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    count: int = 0

    @property
    def end(self) -> float:
        """Just past the last step: a random event before this still takes effect."""
        clock = self.circuit.clock
        return clock.seconds(clock.steps - 1) + 1e-10 * clock.dt

    def in_time(self, at: float, place: Place) -> bool:
        """Whether a time falls inside the run, with a warning if it does not."""
        clock = self.circuit.clock
        if 0 < clock.steps <= clock.step(at):
            reason = f"{format_duration(at)} is not before the end, {format_duration(clock.seconds(clock.steps))}"
            self.circuit.findings.warn(place, "after_end", reason, "Move it earlier, or lengthen `duration`.")
        return clock.step(at) < clock.steps

    def happens(self, at: float, place: Place, effects: int = 1) -> bool:
        """Whether an event falls inside the run. One that does not is dropped with a warning."""
        if not self.in_time(at, (*place, "at")):
            return False
        self.count += max(effects, 1)
        if self.count > _limits.EVENTS or self.count * len(self.lanes) > _limits.LANE_EVENTS:
            reason = f"the run is past the limit of {_limits.EVENTS:,} events, or {_limits.LANE_EVENTS:,} in all lanes"
            raise TooMany(Invalid("limit", reason, "Use fewer events or lanes.", *place))
        return True

    def scripted(self, time: float, place: Place) -> float:
        """The time of the step at which a time that the user wrote takes effect. If that is later, it is noted."""
        clock = self.circuit.clock
        on_grid = clock.on_grid(time)
        is_written = isinstance(value_at(self.circuit.findings.document.data, place), str | int | float)  # or drawn
        if is_written and whole(time / clock.dt) is None:
            reason = f"{format_duration(time)} falls between steps, so it acts at {format_duration(on_grid)}"
            self.between_steps.append((place, time, reason))
        return on_grid

    def warn_of_times_between_steps(self) -> None:
        """Once, with a step that would suit them all."""
        if self.between_steps:
            place, _, reason = self.between_steps[0]
            if (count := len({place for place, _, _ in self.between_steps})) > 1:
                reason += f" ({count} times in all are moved to the next step)"
            fix = self.circuit.clock.finer_step(*(time for _, time, _ in self.between_steps))
            self.circuit.findings.warn(place, "off_grid", reason, f"{fix} Or write times that are multiples of dt.")

    def chosen_lanes(self, lanes: Sequence[int] | None) -> tuple[int, ...]:
        for lane in lanes or ():
            if not 0 <= lane < len(self.lanes):
                fix = f"Set `lanes: {abs(lane) + 1}` at the top, or use a lane from 0 to {len(self.lanes) - 1}."
                raise Invalid("out_of_range", f"there is no lane {lane}", fix, "lanes")
        return self.lanes if lanes is None else tuple(sorted(set(lanes)))

    def ramp(self, profile: str | None, over: float | None, default: float | None) -> float:
        """The length of a change: `over` alone means a ramp, and `over: 0` a step."""
        if profile == "step" and over:
            raise Invalid("conflict", "a step takes no time", "Remove `over`, or make the profile a ramp.", "over")
        if profile == "ramp" and over is None and not default:
            raise Invalid("missing_key", "a ramp needs a length", "Add `over`, such as 30min.", "profile")
        return self.circuit.clock.on_grid(0 if profile == "step" else (default or 0) if over is None else over)


class TooMany(Exception):
    """Ends the build at once, where an `Invalid` would be reported and passed over."""

    def __init__(self, problem: Invalid) -> None:
        self.problem = problem
