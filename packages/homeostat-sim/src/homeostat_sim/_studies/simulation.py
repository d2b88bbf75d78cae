"""A run that the caller advances."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._engine.group import Lane
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.stepper import Saved, Stepper
from homeostat_sim._kernel.kernel import Floats, Memory
from homeostat_sim._parts import Event
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.overrides import Overridden
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._plant.targets import read_value
from homeostat_sim._problems import Invalid, Problem, RunError, ScenarioError, quote, suggest, wrong_argument
from homeostat_sim._program.trace import Knob
from homeostat_sim._scenario.document import Document
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._studies.episodes import Episodes, steps_in


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All of a `Simulation` at one `time`. It can be pickled, for the same release to restore."""

    time: float
    _scenario: str = field(repr=False)
    _inputs: tuple[str, ...] = field(repr=False)
    _seed: int = field(repr=False)
    _saved: Saved = field(repr=False)
    # The plant as it was loaded and as it runs, and where its rings are. This saves loading it, and is not pickled.
    _built: tuple[Plant, Plant, NDArray[np.int64]] | None = field(default=None, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.time, self._scenario, self._inputs, self._seed, self._saved)


class Simulation:
    """Steps a scenario from t = 0 to its `duration`, and sets the addresses named in `inputs` on the way.

    It gives the numbers of `simulate` on a scenario that has those settings as its last `interventions`.
    Raises ScenarioError, or RunError if the plant cannot start.
    """

    def __init__(self, scenario: "Scenario | Plant", *, inputs: Sequence[str] = ()) -> None:
        self._episodes = Episodes(scenario, inputs)
        self._strides: dict[object, int] = {}
        self._begin(self._episodes.plant.seed)

    def __repr__(self) -> str:
        return f"<Simulation at {format_duration(self.time)} of {format_duration(self.plant.duration)}>"

    def __getitem__(self, signal: str) -> Any:
        """What a row at this time would hold: a float, or with lanes an array."""
        if (slot := self._slots.get(signal)) is None:
            raise KeyError(f"there is no signal {quote(signal)}. {suggest(str(signal), self._slots)}")
        stepper = self._stepper
        row = stepper.row()
        return row.item(slot) if stepper.count == 1 else row[:, slot].flatten()[: stepper.count]

    def __contains__(self, signal: object) -> bool:
        return signal in self._slots

    @property
    def plant(self) -> Plant:
        return self._plant

    @property
    def time(self) -> float:
        """In seconds."""
        return self._stepper.machine.clock.seconds(self._stepper.step)

    @property
    def events(self) -> tuple[Event, ...]:
        """What the scenario and its alarms did before this time, in all lanes. Inputs are not logged."""
        logged = (event for running in self._stepper.lanes for event in running.progress.log)
        return tuple(sorted((event for event in logged if event.time < self.time), key=lambda event: event.time))

    @property
    def ended(self) -> Mapping[int, Problem]:
        """The lanes that have shut down or failed, each with the reason."""
        return {lane: ending.problem for lane, ending in sorted(self._stepper.endings.items())}

    def step(self, seconds: float | str, inputs: Mapping[str, Any] | None = None) -> None:
        """Set some inputs, then advance by a multiple of dt. With lanes, a value may be an array.

        A bad argument changes nothing. Raises RunError once every lane has failed; `restore` and `reset` still work.
        """
        stepper = self._stepper
        clock = stepper.machine.clock
        steps = self._strides.get(seconds) if type(seconds) in (float, int, str) else None
        if steps is None:
            steps = steps_in(seconds, clock, "the step")
            self._strides = {seconds: steps}
        if stepper.step + steps > clock.steps:
            end = f"a step of {format_duration(clock.seconds(steps))} from {format_duration(self.time)} passes the end"
            raise ValueError(f"{end}, {format_duration(self.plant.duration)}. Lengthen `duration`, or call `reset`.")
        if inputs is not None:
            if not isinstance(inputs, dict | Mapping):
                raise wrong_argument("inputs", "a mapping from address to value", inputs)
            for address, value in [self._checked(name, value) for name, value in inputs.items()]:
                stepper.set(address, value)
        stepper.advance(steps)
        if len(stepper.endings) == stepper.count and all(ending.failed for ending in stepper.endings.values()):
            raise RunError(stepper.endings[0].problem)

    def snapshot(self) -> Snapshot:
        episodes, saved = self._episodes, self._stepper.save()
        built = episodes.plant, self._plant, self._stepper.groups[0].memory.rings
        return Snapshot(self.time, self._identity, episodes.inputs, self._plant.seed, saved, built)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back, or forward, to a snapshot of any simulation of the same scenario and inputs."""
        if not isinstance(snapshot, Snapshot):
            raise wrong_argument("a snapshot", "what `snapshot()` returned", snapshot)
        if set(snapshot._inputs) != set(self._episodes.inputs) or snapshot._scenario != self._identity:
            raise _of_another_plant(snapshot)
        if snapshot._seed != self._plant.seed:
            self._begin(snapshot._seed)
        self._stepper.restore(snapshot._saved)

    def reset(self, seed: int | None = None) -> None:
        """Go back to t = 0. A `seed` takes the place of the scenario's from now on."""
        if seed is not None and (not isinstance(seed, Integral) or isinstance(seed, bool) or seed < 0):
            raise ValueError(f"the seed must be a whole number of 0 or more, not {quote(seed)}")
        self._begin(self._plant.seed if seed is None else int(seed))

    def _begin(self, seed: int) -> None:
        episode = self._episodes.episode(seed, self._episodes.plant.member)
        plant, machine = episode.plant, episode.machine
        lanes = [Lane(i) for i in range(plant.lanes)]
        self._stepper = Stepper([machine] * len(lanes), lanes, [episode.start] * len(lanes))
        if plant.seed != seed:
            document = Overridden(plant.document, {"seed": seed}).document
            plant = replace(plant, seed=seed, document=document, _machine=machine)
        self._plant = plant
        self._slots = {name: machine.layout.signals[name] for name in plant.signals}
        self._knobs = {name: machine.trace.knobs[address] for name, address in machine.inputs.items()}

    def _checked(self, name: str, value: Any) -> tuple[str, float | Floats]:
        if (knob := self._knobs.get(name)) is None:
            known = f"The inputs are {', '.join(self._knobs)}" if self._knobs else "It has no inputs"
            raise KeyError(f"{quote(name)} is not an input of this simulation. {known}; name it in `inputs=[...]`.")
        if (
            isinstance(value, float)
            and knob.kind in ("number", "state")
            and knob.low <= value <= knob.high
            and math.isfinite(value)
        ):
            return knob.address, value
        try:
            return knob.address, _read(knob, value, self._stepper.count)
        except Invalid as bad:
            raise ValueError(f"{name}: {bad.reason}. {bad.fix}") from None

    @cached_property
    def _identity(self) -> str:
        plant = self._episodes.plant
        data = {key: value for key, value in plant.document.data.items() if key.lower() != "seed"}
        # With draws, the layout depends on the seed.
        layout = () if plant.draws else (machine_of(plant).layout.signals, machine_of(plant).layout.states)
        return hashlib.sha256(repr((data, plant.member, layout)).encode()).hexdigest()


def _read(knob: Knob, value: Any, lanes: int) -> float | Floats:
    if np.ndim(value) == 0:
        value = value.item() if isinstance(value, np.generic | np.ndarray) else value
        return float(value) if knob.kind == "switch" and value in (0, 1) else read_value(knob, value)
    values = np.asarray(value)
    if values.shape != (lanes,):
        fix = f"Give one number{f', or {lanes}' if lanes > 1 else ''}."
        raise Invalid("wrong_type", f"an array of shape {values.shape} does not fit {lanes} lane(s)", fix)
    if values.dtype.kind not in "fiu" or knob.kind in {"mode", "switch"}:
        return np.array([_read(knob, item, 1) for item in values.tolist()])
    knob.check(values.min())
    knob.check(values.max())
    return values.astype(float)


def first_lane_of(scenario: "Scenario | Plant", snapshot: Snapshot) -> tuple[Plant, Machine, Memory, int]:
    """With its step."""
    if not isinstance(snapshot, Snapshot):
        raise wrong_argument("a snapshot", "what `snapshot()` returned", snapshot)
    scenario = scenario if isinstance(scenario, Plant | Document) else Document.read(scenario)
    if snapshot._built and _is_loaded_from(snapshot._built[0], scenario):
        (_, plant, rings), saved = snapshot._built, snapshot._saved
        if ending := saved.progress[0][0].ending:
            raise RunError(ending.problem)
        return plant, machine_of(plant), Memory(saved.slots[0], saved.heap[0], rings), saved.step
    try:
        simulation = Simulation(scenario, inputs=snapshot._inputs)
    except ScenarioError:
        reload(scenario)  # raises if it is the scenario's own fault
        raise _of_another_plant(snapshot) from None
    simulation.restore(snapshot)
    stepper = simulation._stepper
    if ending := stepper.endings.get(0):
        raise RunError(ending.problem)
    return simulation.plant, stepper.machine, stepper.groups[0].memory, stepper.step


def _is_loaded_from(plant: Plant, scenario: Plant | Document) -> bool:
    document, member = (scenario.document, scenario.member) if isinstance(scenario, Plant) else (scenario, (0, 0))
    return plant.member == member and (plant.document.data, plant.document.folder) == (document.data, document.folder)


def _of_another_plant(snapshot: Snapshot) -> ValueError:
    return ValueError(
        "this snapshot is of another plant. Restore it in a Simulation of the same scenario, overrides and "
        f"release, with inputs={list(snapshot._inputs)}."
    )
