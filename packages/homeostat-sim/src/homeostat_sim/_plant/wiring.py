"""`exogenous`, `custom`, `instruments` and `alarms`: the blocks between units, and what they connect."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from homeostat_sim._blocks import OPERATORS, SOURCES
from homeostat_sim._blocks.arithmetic import Formula
from homeostat_sim._blocks.block import Block
from homeostat_sim._blocks.control import Threshold
from homeostat_sim._blocks.scope import Scope
from homeostat_sim._blocks.sources import Replay
from homeostat_sim._library.controller import Controller
from homeostat_sim._library.sensors import adjusted, instrument, read, sensor_name
from homeostat_sim._parts import Operator, Wire
from homeostat_sim._plant.circuit import Circuit, Node, lookup
from homeostat_sim._plant.replay import Replays
from homeostat_sim._problems import AlreadyReported, Invalid, Place, closest, quote, suggest
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Value, is_nan, unless_circular
from homeostat_sim._scenario.entry import keys_of
from homeostat_sim._scenario.scalars import parse_mode, parse_number
from homeostat_sim._scenario.sections import AlarmEntry, CustomEntry, ExogenousEntry, Head, InstrumentEntry, Measured


class _Standalone(Block):
    device: Any

    def step(self, t: Scope) -> Value:
        return read(t, self.device)


@dataclass
class Wiring:
    """Declares every name first and resolves references after, so that entries may come in any order."""

    circuit: Circuit
    confine: bool
    alarms: list[tuple[Place, AlarmEntry]] = field(default_factory=list)
    later: list[tuple[Place, Callable[[], None]]] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)  # signals that take their unit of measure from another

    @cached_property
    def replays(self) -> Replays:
        return Replays(self.circuit, self.confine)

    def declare(self, head: Head) -> None:
        circuit, at = self.circuit, self.circuit.findings.at
        for i, item in enumerate(head.custom):
            with at(("custom", i)):
                self.custom(item, ("custom", i))
        for place, device in circuit.entries(InstrumentEntry, head.instruments, "instruments"):
            with at(place):
                self.instrument(device, device.measures, place)
        for place, entry in circuit.entries(ExogenousEntry, head.exogenous, "exogenous"):
            with at(place):
                for each in self.for_each_element(entry):
                    self.exogenous(each, place)
        for place, alarm in circuit.entries(AlarmEntry, head.alarms, "alarms"):
            with at(place):
                self.alarm(alarm, place)

    def connect(self) -> None:
        circuit, at = self.circuit, self.circuit.findings.at
        for place, resolve in self.later:
            with at(place):
                resolve()
        for node in circuit.nodes.values():
            if isinstance(node.block, Controller):
                with at(node.place):
                    self.controller(node, node.block)
        self.inherit_units()

    def custom(self, item: Any, place: Place) -> None:
        circuit = self.circuit
        op = next((v for k, v in item.items() if k.lower() == "op"), None) if isinstance(item, dict) else None
        own_keys = keys_of(OPERATORS.get(str(op).strip().lower(), Block))  # sample_hold has its own `period`
        entry, parameters = circuit.split(CustomEntry, item, place, own_keys)
        if entry is None:
            return
        circuit.declare(entry.id, entry.unit, "process", place)
        circuit.broken.add(entry.id)
        for name in [key for key in parameters if key.lower() in OPERATORS.get(entry.op.lower(), Block).ports]:
            fix = f"Move it under `inputs`: inputs: {{{name.lower()}: ...}}."
            circuit.findings.error((*place, name), "unknown_key", f"`{name}` is a port, not a parameter", fix)
            del parameters[name]
        kind, block = self.block(entry.op, OPERATORS, "operator", parameters, place, "op")
        ports = block.input_ports()
        if isinstance(block, Formula):
            ports, terms = block.ports_for(list(entry.inputs))
            circuit.terms += terms
        circuit.terms += len(ports) + 4 * sum(len(value) for _, value in block if isinstance(value, list))
        node = Node(entry.id, block, place, stride=circuit.stride(entry.period, (*place, "period")))
        inputs: dict[str, str | float] = {}
        given = {name if name in ports else name.lower(): text for name, text in entry.inputs.items()}
        for name in entry.inputs:
            if name in ports or name.lower() in ports:
                continue
            if isinstance(block, Formula):
                circuit.findings.warn(
                    (*place, "inputs", name), "no_effect", "the formula does not use it", "Remove it."
                )
            else:
                reason = f"this {kind} has no port {quote(name)}"
                circuit.findings.error((*place, "inputs", name), "unknown_port", reason, suggest(name, ports))
        for name, port in ports.items():
            if name in given and (number := _number(given[name], port.kind == "mode", circuit)) is None:
                self.refer(given[name], (*place, "inputs", name), self.connector(node, inputs, name))
                continue
            inputs[name] = signal = f"{entry.id}.{name}"
            if name in given and number is not None:
                port, inputs[name] = replace(port, default=number, optional=True), number
            circuit.add_port(signal, port, place)
            node.inputs[name] = wire(signal)
        circuit.nodes[entry.id] = node
        circuit.operators.append(Operator(entry.id, kind, block.model_dump(by_alias=True), inputs, entry.period))
        circuit.broken.discard(entry.id)

    @staticmethod
    def connector(node: Node, inputs: dict[str, str | float], port: str) -> Callable[[str], None]:
        def connect(signal: str) -> None:
            inputs[port], node.inputs[port] = signal, wire(signal)

        return connect

    def for_each_element(self, entry: ExogenousEntry) -> list[ExogenousEntry]:
        """A wire to an array of ports stands for one to each: from an array of that size, or from one signal."""
        circuit = self.circuit
        if entry.target in circuit.ports or not (ports := _elements(entry.target, circuit.ports)):
            return [entry]
        if entry.origin is None or entry.measured:
            fix = f"Target one element, such as {ports[0]}. Or give the source a name, and wire that in with `from`."
            raise Invalid("conflict", f"`{entry.target}` is an array, which takes only a wire", fix, "target")
        origins = _elements(entry.origin.strip(), circuit.signals) or [entry.origin] * len(ports)
        if len(origins) != len(ports):
            reason = f"`{entry.origin}` has {len(origins)} elements, and `{entry.target}` has {len(ports)}"
            raise Invalid("conflict", reason, "Give them one size, or wire the elements one by one.", "from")
        return [entry.model_copy(update={"target": a, "origin": b}) for a, b in zip(ports, origins, strict=True)]

    def exogenous(self, entry: ExogenousEntry, place: Place) -> None:
        circuit = self.circuit
        target = circuit.match_case(entry.target, circuit.ports)
        if target in circuit.ports:
            circuit.drive(target, f"`{entry.origin}`" if entry.origin else "a source")
            if entry.unit:
                circuit.signals[target] = replace(circuit.signals[target], unit=entry.unit)
        else:
            self.must_be_new(target)
            circuit.declare(target, entry.unit or "", "input", place)
        if entry.measured:
            with circuit.findings.at((*place, "measured")):
                self.instrument(entry.measured, target, (*place, "measured"))
        if (entry.source is None) == (entry.origin is None):
            fix = "Give either `source: {kind: ...}` or `from: SIGNAL`."
            raise Invalid("conflict", "exactly one of `source` and `from` is needed", fix)
        if entry.source is not None:
            with circuit.findings.at((*place, "source")):
                self.source(target, entry.source, (*place, "source"))
            return

        def connect(origin: str) -> None:
            circuit.definitions[target], circuit.wired_at[target], self.copies[target] = wire(origin), place, origin
            circuit.wires.append(Wire(target, origin))

        self.refer(entry.origin or "", (*place, "from"), connect)

    def must_be_new(self, target: str) -> None:
        """A misspelt port or unit must not quietly become a new signal."""
        circuit = self.circuit
        owner = circuit.owner(target)
        key = target[len(owner) + 1 :]
        circuit.skip_if_broken(target)
        if owner in circuit.loops and key.lower() == "sp":
            fix = f"Wire it to {owner}.rsp, and give the loop `mode: CAS`."
        elif owner in circuit.units or (key and owner in circuit.nodes and circuit.nodes[owner].block.input_ports()):
            ports = [name for name in circuit.ports if name.startswith(f"{owner}.")]
            fix = suggest(target, ports, "It has no free port; remove this entry.")
        elif key in circuit.port_keys and (meant := f"{closest(owner, circuit.units)}.{key}") in circuit.ports:
            fix = f"Did you mean `{meant}`?"
        else:
            return
        raise Invalid("unknown_port", f"{quote(target)} is not a port", fix, "target")

    def source(self, target: str, data: dict[str, Any], place: Place) -> None:
        circuit = self.circuit
        kind = next((value for name, value in data.items() if name.lower() == "kind"), None)
        if kind is None:
            raise Invalid("missing_key", "`kind` is missing", f"Add `kind`, one of: {', '.join(SOURCES)}.")
        parameters = {name: value for name, value in data.items() if name.lower() not in {"kind", "note"}}
        kind, block = self.block(kind, SOURCES, "source", parameters, place, "kind")
        inputs = self.replays.inputs(target, block, place) if isinstance(block, Replay) else {}
        circuit.nodes[target] = Node(target, block, place, inputs)
        circuit.sources.append(Operator(target, kind, block.model_dump(by_alias=True), {}))

    def block(
        self, kind: object, registry: Mapping[str, type[Block]], what: str, parameters: Any, place: Place, key: str
    ) -> tuple[str, Block]:
        name, definition = lookup(kind, registry, what, key)
        block = self.circuit.findings.parse(definition, parameters, place)
        if block is None:
            raise AlreadyReported
        return name, block

    def instrument(self, entry: Measured, measures: str, place: Place) -> None:
        circuit, sensor = self.circuit, "ideal"
        with circuit.findings.at((*place, "sensor")):
            sensor = sensor_name(entry.sensor)
        device = adjusted(instrument(entry.tag, measures, entry.tag, sensor, entry.span), entry)
        circuit.add_instrument(device, "", place, entry.installed)

        def connect(signal: str) -> None:
            circuit.instruments[entry.tag] = device = replace(circuit.instruments[entry.tag], measures=signal)
            circuit.nodes[entry.tag] = Node(entry.tag, _Standalone(device=device), place, is_unit=True)
            self.copies[entry.tag] = signal

        self.refer(measures, (*place, "measures"), connect)

    def alarm(self, entry: AlarmEntry, place: Place) -> None:
        self.circuit.declare(entry.id, "", "alarm", place)
        limit = entry.below if entry.above is None else entry.above
        if limit is None or None not in (entry.above, entry.below):
            raise Invalid("conflict", "exactly one of `above` and `below` is needed", "Write one alarm per limit.")
        above, acts = entry.above is not None, bool(entry.then) or entry.shutdown
        block = Threshold(limit=limit, above=above, deadband=entry.deadband, delay=entry.delay, acts=acts)

        def connect(signal: str) -> None:
            self.circuit.nodes[entry.id] = Node(entry.id, block, place, {"u": wire(signal)})
            self.alarms.append((place, entry.model_copy(update={"signal": signal})))

        self.refer(entry.signal, (*place, "signal"), connect)

    def controller(self, node: Node, block: Controller) -> None:
        signal, loop = self.circuit.signal(block.measures, "measures"), self.circuit.loops[node.name]
        node.block = block.model_copy(update={"measures": signal})
        if signal in self.circuit.instruments:
            node.inputs["present"] = unless_circular(~is_nan(wire(signal)), 1)
        self.circuit.wires.append(Wire(loop.true_value, signal))
        self.copies |= dict.fromkeys((loop.true_value, loop.reading, loop.setpoint), signal)

    def refer(self, name: str, place: Place, connect: Callable[[str], None]) -> None:
        self.later.append((place, lambda: connect(self.circuit.signal(name))))

    def inherit_units(self) -> None:
        signals = self.circuit.signals
        for name, origin in [*self.copies.items()] * 2:  # twice, for a copy of a copy that comes later
            signals[name] = replace(signals[name], unit=signals[name].unit or signals[origin].unit)


def _elements(array: str, names: Iterable[str]) -> list[str]:
    """In the order of their indices, however they were declared."""
    found = [name for name in names if name.startswith(f"{array}[")] if "." in array else []
    return sorted(found, key=lambda name: [int(index) for index in re.findall(r"\[(\d+)\]", name)])


def _number(text: str, is_mode: bool, circuit: Circuit) -> float | None:
    """An input that is a number rather than the name of a signal."""
    try:
        return None if text in circuit.signals else parse_mode(text) if is_mode else parse_number(text)
    except Invalid:
        return None
