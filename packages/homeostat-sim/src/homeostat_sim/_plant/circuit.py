"""The plant while it is being put together: its names, ports and blocks."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from homeostat_sim._blocks.block import Block, Port
from homeostat_sim._library.model_reader import Model
from homeostat_sim._library.own_unit import OwnUnit
from homeostat_sim._parts import Instrument, Loop, Operator, Role, Signal, Unit, Wire
from homeostat_sim._problems import AlreadyReported, Invalid, Place, quote, suggest
from homeostat_sim._program.values import Real
from homeostat_sim._scenario.clock import Clock, whole
from homeostat_sim._scenario.document import Findings
from homeostat_sim._scenario.entry import Entry, keys_of
from homeostat_sim._scenario.scalars import format_duration

E = TypeVar("E", bound=Entry)
T = TypeVar("T")


@dataclass
class Node:
    """A block to trace. Unless it is a unit, its output is the signal of its name."""

    name: str
    block: Block
    place: Place
    inputs: dict[str, Real] = field(default_factory=dict)
    stride: int = 1
    is_unit: bool = False


@dataclass(frozen=True)
class Part:
    """Something that can fail, age or be maintained. `block` is where in the equations that happens."""

    name: str
    owner: str
    block: str
    instrument: Instrument | None = None


@dataclass
class Circuit:
    findings: Findings
    clock: Clock
    signals: dict[str, Signal] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)  # of every signal and id
    wired_at: dict[str, Place] = field(default_factory=dict)
    port_keys: set[str] = field(default_factory=set)  # the ports' names without their owners'
    ports: dict[str, Port] = field(default_factory=dict)
    drivers: dict[str, str] = field(default_factory=dict)  # what drives a port, in words
    definitions: dict[str, Real] = field(default_factory=dict)  # signals that need no block
    used: set[str] = field(default_factory=set)
    broken: set[str] = field(default_factory=set)
    nodes: dict[str, Node] = field(default_factory=dict)
    units: dict[str, Unit] = field(default_factory=dict)
    loops: dict[str, Loop] = field(default_factory=dict)
    instruments: dict[str, Instrument] = field(default_factory=dict)
    parts: dict[str, dict[str, Part]] = field(default_factory=dict)  # by target, then by kind of part
    sources: list[Operator] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    models: set[str] = field(default_factory=set)
    terms: int = 0

    def entries(self, model: type[E], items: list[Any], *place: str) -> Iterator[tuple[Place, E]]:
        for i, item in enumerate(items):
            if entry := self.findings.parse(model, item, (*place, i)):
                yield (*place, i), entry
            else:
                self.give_up_on(item)

    def split(self, model: type[E], item: Any, place: Place, theirs: Collection[str] = ()) -> tuple[E | None, Any]:
        """Parse the keys that `model` knows, except `theirs`, and return the others as they are."""
        if not isinstance(item, dict):
            return self.findings.parse(model, item, place), {}
        ours = keys_of(model).keys() - set(theirs)
        entry = self.findings.parse(model, {k: v for k, v in item.items() if k.lower() in ours}, place)
        if entry is None:
            self.give_up_on(item)
        return entry, {k: v for k, v in item.items() if k.lower() not in ours}

    def give_up_on(self, item: Any) -> None:
        if isinstance(item, dict):
            self.broken.update(str(value) for name, value in item.items() if name.lower() in {"id", "tag"})

    def claim(self, name: str, place: Place) -> None:
        if name in self.places:
            line = self.findings.document.line(*self.places[name])
            reason = f"the name `{name}` is already taken" + (f" by the entry on line {line}" if line else "")
            raise Invalid("duplicate_name", reason, "Give this entry another name, or another number in its tag.")
        self.places[name] = place

    def declare(self, name: str, unit: str, role: Role, place: Place) -> None:
        self.claim(name, place)
        self.signals[name] = Signal(name, unit, role)

    def add_port(self, name: str, port: Port, place: Place, role: Role = "input") -> None:
        self.declare(name, port.unit, role, place)
        self.ports[name] = port
        self.port_keys.add(name.rpartition(".")[2])

    def add_instrument(self, device: Instrument, unit: str, place: Place, installed: bool = True) -> None:
        self.declare(device.tag, unit, "reading", place)
        self.add_port(f"{device.tag}.installed", Port(installed, "0 while the sensor is out.", kind="switch"), place)
        self.instruments[device.tag] = device
        for target in (device.tag, device.owner):
            self.parts.setdefault(target, {}).setdefault("sensor", Part(device.tag, device.owner, device.tag, device))

    def drive(self, port: str, driver: str) -> None:
        if port in self.drivers:
            fix = "Keep one. To add two signals, join them with a `sum` under `custom` and wire that in."
            raise Invalid("conflict", f"`{port}` is already driven by {self.drivers[port]}", fix, "target")
        self.drivers[port] = driver
        self.used.add(port)

    def stride(self, period: float | None, place: Place) -> int:
        steps = max(self.clock.step(period or 0), 1)
        if period and period > self.clock.dt and whole(period / self.clock.dt) is None:
            used = format_duration(self.clock.seconds(steps))
            self.findings.warn(place, "off_grid", f"this is no multiple of dt, so {used} is used", f"Write {used}.")
        return steps

    def model_of(self, unit: str) -> Model | None:
        """For a unit of one of the user's own models."""
        block = self.nodes[unit].block if unit in self.nodes else None
        return block.model if isinstance(block, OwnUnit) else None

    def place_in_model(self, unit: str, signal: str) -> Place:
        """Where the model of a unit declares one of its signals."""
        model = self.model_of(unit)
        return model.places[signal[len(unit) + 1 :]] if model else self.places[signal]

    def owner(self, name: str) -> str:
        """The id that an address starts with, which may have dots of its own."""
        stems = [name[:i] for i, letter in enumerate(name + ".") if letter == "."]
        return next((s for s in reversed(stems) if s in self.units or s in self.broken), stems[0])

    def match_case(self, name: str, known: Collection[str]) -> str:
        """Our part of an address, after a library unit's id, may be in any letter case."""
        unit = self.owner(name)
        if name in known or unit not in self.units or self.units[unit].template in self.models:
            return name
        return next((k for k in known if k.startswith(unit) and k.lower() == name.lower()), name)

    def signal(self, name: str, *place: str | int) -> str:
        """The signal that a user's reference means."""
        name = self.match_case(name.strip(), self.signals)
        if name not in self.signals:
            self.skip_if_broken(name)
            near = [s for s in self.signals if s.startswith(self.owner(name) + ".")]
            fix = f"Did you mean `{name}.cv`?" if name in self.loops else suggest(name, near or self.signals)
            raise Invalid("unknown_signal", f"there is no signal {quote(name)}", fix, *place)
        self.used.add(name)
        return name

    def skip_if_broken(self, name: str) -> None:
        stem = self.owner(name)
        if {name, stem} & self.broken or any(stem.partition("-")[2] == b.partition("-")[2] != "" for b in self.broken):
            raise AlreadyReported


def lookup(name: object, registry: Mapping[str, T], what: str, *place: str | int) -> tuple[str, T]:
    for spelling in (str(name).strip(), str(name).strip().lower()):
        if spelling in registry:
            return spelling, registry[spelling]
    raise Invalid(f"unknown_{what}", f"there is no {what} {quote(name)}", suggest(str(name), registry), *place)
