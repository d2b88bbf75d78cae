"""`models` and `units`: templates become named signals, ports, loops and parts."""

from dataclasses import replace
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._library import TEMPLATES
from homeostat_sim._library.loop import LoopTemplate
from homeostat_sim._library.model_reader import NAMED_GROUPS, Model, read_model, unit_parameters
from homeostat_sim._library.own_unit import OwnUnit
from homeostat_sim._library.template import Template
from homeostat_sim._parts import Unit, Wire
from homeostat_sim._plant.circuit import Circuit, Node, Part, lookup
from homeostat_sim._problems import AlreadyReported, Invalid, Place, quote, suggest
from homeostat_sim._program.trace import wire
from homeostat_sim._program.values import Value
from homeostat_sim._scenario.models import ModelEntry, parse_numbers
from homeostat_sim._scenario.scalars import MODES
from homeostat_sim._scenario.sections import Head, UnitEntry


def add_units(circuit: Circuit, head: Head) -> None:
    findings = circuit.findings
    models: dict[str, Model | None] = {}
    for name, data in head.models.items():
        if name.lower() in TEMPLATES:
            findings.error(("models", name), "duplicate_name", f"the library has a `{name}`", "Rename your model.")
        entry = findings.parse(ModelEntry, data, ("models", name))
        # With a group of names dropped for a bad value, each use of them would be reported as well.
        groups = (
            {key.lower() for key, value in data.items() if value} & {*NAMED_GROUPS, "rates", "jumps"}
            if entry
            else set()
        )
        whole = entry is not None and all(getattr(entry, group) for group in groups)
        models[name] = read_model(entry, {}, ("models", name), findings) if entry and whole else None
    circuit.models.update(models)

    parsed = []
    for i, item in enumerate(head.units):
        unit, parameters = circuit.split(UnitEntry, item, ("units", i))
        if unit:
            circuit.broken.add(unit.id)
            with findings.at(("units", i)):
                parsed.append((("units", i), unit, *_template(circuit, unit, parameters, models, ("units", i))))
    inner_loops = {block.cascade for *_, block in parsed if isinstance(block, LoopTemplate)}
    for place, unit, name, block in parsed:
        if unit.id in inner_loops and isinstance(block, LoopTemplate) and "mode" not in block.model_fields_set:
            block = block.model_copy(update={"mode": MODES["CAS"]})
        with findings.at(place):
            _add_unit(circuit, unit, name, block, place)
            circuit.broken.discard(unit.id)
    for loop in circuit.loops.values():
        with findings.at((*circuit.places[loop.id], "cascade")):
            _cascade(circuit, loop.id)
    for name in sorted(models.keys() - {name for _, _, name, _ in parsed}):
        if models[name]:
            findings.warn(
                ("models", name), "no_effect", "no unit uses this model", f"Add a unit with template: {name}."
            )


def _template(
    circuit: Circuit, unit: UnitEntry, parameters: dict[str, Any], models: dict[str, Model | None], place: Place
) -> tuple[str, Template]:
    name, definition = lookup(unit.template, {**TEMPLATES, **models}, "template", "template")
    block: Template | None = None
    if isinstance(definition, Model):
        _refuse_ports(circuit, unit, parameters, {key: key for key in definition.ports}, place)
        block = _own_unit(circuit, name, definition, parameters, place)
    elif isinstance(definition, type):
        ports = {key: key.lower() for key in parameters if key.lower() in definition.ports}
        _refuse_ports(circuit, unit, parameters, ports, place)
        block = circuit.findings.parse(definition, parameters, place)
    if block is None:
        raise AlreadyReported
    return name, block


def _own_unit(circuit: Circuit, name: str, model: Model, given: dict[str, Any], place: Place) -> OwnUnit | None:
    """A unit with sizes of its own has the model's arrays written out again."""
    sizes = {}
    for key in given.keys() & {size.partition("[")[0] for size in model.sizes}:
        with circuit.findings.at((*place, key)):
            sizes[key] = parse_numbers(given.pop(key))
    if circuit.terms > _limits.PLANT_TERMS:  # the build reports that
        return None
    sized = read_model(model.entry, sizes, ("models", name), circuit.findings) if sizes else model
    if sized is None:
        return None
    circuit.terms += sized.terms
    return OwnUnit(model=sized, values=unit_parameters(sized, given, place, circuit.findings))


def _refuse_ports(
    circuit: Circuit, unit: UnitEntry, parameters: dict[str, Any], ports: dict[str, str], place: Place
) -> None:
    """`ports` maps each spelling to its port."""
    for key in [key for key in parameters if key in ports]:
        fix = f"Under `exogenous`, add {{target: {unit.id}.{ports[key]}, source: {{kind: constant, value: ...}}}}."
        circuit.findings.error((*place, key), "unknown_key", f"`{key}` is a port, not a parameter", fix)
        del parameters[key]


def _add_unit(circuit: Circuit, unit: UnitEntry, template: str, block: Template, place: Place) -> None:
    name = unit.id
    circuit.claim(name, place)
    measured_in = block.measured_in if isinstance(block, LoopTemplate) else ""
    for device in block.instruments(name):
        circuit.add_instrument(device, measured_in if device.measures == f"{name}.cv" else "", place)
    parts = circuit.parts.setdefault(name, {})
    parts |= {kind: Part(name, name, name) for kind in block.parts}
    parameters = block.values if isinstance(block, OwnUnit) else dict(block)
    if isinstance(block, OwnUnit):
        circuit.places |= {f"{name}:{jump}": ("models", template, "jumps", jump) for jump in block.model.jumps}
    if isinstance(block, LoopTemplate):
        _add_loop(circuit, name, block, place)
        parameters |= dict(zip(("Kc", "Ti"), block.gains(), strict=True))
    for signal, output in block.output_signals().items():
        circuit.declare(f"{name}.{signal}", output.unit, "process", place)
    node = Node(name, block, place, stride=circuit.stride(unit.period, (*place, "period")), is_unit=True)
    for key, port in block.input_ports().items():
        is_mode = port.kind == "mode"
        port = replace(port, unit=measured_in) if key == "rsp" else port
        circuit.add_port(f"{name}.{key}", port, place, "mode" if is_mode else "input")
        node.inputs[key] = wire(f"{name}.{key}")
    circuit.nodes[name] = node
    circuit.units[name] = Unit(name, template, parameters, unit.period)
    if isinstance(block, LoopTemplate):
        circuit.loops[name] = block.loop(name)


def _add_loop(circuit: Circuit, name: str, block: LoopTemplate, place: Place) -> None:
    loop = block.loop(name)
    circuit.stride(block.scan, (*place, "scan"))
    circuit.declare(loop.setpoint, block.measured_in, "setpoint", place)
    circuit.declare(loop.output, "%", "output", place)
    circuit.declare(loop.true_value, block.measured_in, "true_value", place)
    circuit.parts[name]["loop"] = Part(name, name, name)
    if loop.valve:
        circuit.declare(loop.valve, "%", "valve", place)
        circuit.parts[name]["valve"] = Part(loop.valve, name, f"{name}.valve")
        circuit.parts[loop.valve] = {"valve": circuit.parts[name]["valve"]}
    if block.cv:
        circuit.declare(block.cv, block.measured_in, "true_value", place)
        circuit.definitions[block.cv] = wire(loop.true_value)
        circuit.wires.append(Wire(block.cv, loop.true_value))


def _cascade(circuit: Circuit, name: str) -> None:
    outer = circuit.loops[name]
    if outer.inner is None:
        return
    if outer.inner not in circuit.loops:
        circuit.skip_if_broken(outer.inner)
        fix = suggest(outer.inner, circuit.loops.keys() - {name}, "Add the inner loop under `units`.")
        raise Invalid("unknown_target", f"there is no loop {quote(outer.inner)}", fix)
    inner = link = circuit.loops[outer.inner]
    for _ in circuit.loops:
        if link is outer:
            raise Invalid("conflict", "the cascade leads back to this loop", "End it in a loop that has a valve.")
        if link.inner not in circuit.loops:
            break
        link = circuit.loops[link.inner]
    circuit.drive(f"{inner.id}.rsp", f"the cascade from {name}")
    low, width = (Value("given", (), x) for x in (inner.span[0], inner.span[1] - inner.span[0]))
    circuit.definitions[f"{inner.id}.rsp"] = low + wire(outer.output) * (width / 100)
