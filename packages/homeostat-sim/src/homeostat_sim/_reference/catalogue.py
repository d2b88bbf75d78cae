"""Every name that a scenario may use, read from the registries."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pydantic import BaseModel

from homeostat_sim._blocks import OPERATORS, SOURCES
from homeostat_sim._blocks.block import Block, Port
from homeostat_sim._library import TEMPLATES
from homeostat_sim._library.ageing import AGEING
from homeostat_sim._library.faults import FAULTS, FaultKind
from homeostat_sim._library.loop import LOOP_PORTS, LoopTemplate
from homeostat_sim._library.maintenance import TASKS
from homeostat_sim._library.sensors import SENSORS
from homeostat_sim._library.template import Template
from homeostat_sim._plant.load import load
from homeostat_sim._plant.plant import Plant
from homeostat_sim._reference.keys import Key, keys, spell
from homeostat_sim._scenario import models, sections
from homeostat_sim._scenario.draws import LAWS
from homeostat_sim._scenario.scalars import format_duration

# Each category, with how a scenario uses one of its names.
CATEGORIES = {
    "template": "units: [{id: ID, template: NAME, ...keys}]",
    "source": "exogenous: [{target: UNIT.PORT, source: {kind: NAME, ...keys}}]",
    "sensor": "units: [{id: ID, template: ..., sensor: NAME}]",
    "fault": "interventions: [{at: TIME, target: UNIT, fault: NAME}]",
    "degradation": "degradation: [{target: UNIT, kind: NAME, ...keys}]",
    "task": "plan: {maintenance: [{at: TIME, task: NAME, target: UNIT}]}",
    "operator": "custom: [{id: ID, op: NAME, inputs: {PORT: SIGNAL}, ...keys}]",
    "check": "expect: [{kind: NAME, ...keys}]",
    "distribution": "",
    "section": "",
}
_SECTIONS: dict[str, type[BaseModel]] = {
    "scenario": sections.Head,
    "init": sections.InitEntry,
    "units": sections.UnitEntry,
    "exogenous": sections.ExogenousEntry,
    "exogenous.measured": sections.Measured,
    "interventions.change": sections.TimedChangeEntry,
    "interventions.fault": sections.FaultEntry,
    "plan": sections.PlanEntry,
    "plan.production": sections.TransitionEntry,
    "plan.production.campaigns": sections.CampaignsEntry,
    "plan.maintenance": sections.MaintenanceEntry,
    "degradation": sections.DegradationEntry,
    "models": models.ModelEntry,
    "models.states": models.StateEntry,
    "models.solves": models.SolveEntry,
    "models.jumps": models.JumpEntry,
    "models.faults": models.OwnFaultEntry,
    "custom": sections.CustomEntry,
    "instruments": sections.InstrumentEntry,
    "alarms": sections.AlarmEntry,
    "alarms.then": sections.ChangeEntry,
    "faults": sections.RandomFaultsEntry,
    "family": sections.FamilyEntry,
    "output": sections.OutputEntry,
}
_LOOP_SIGNALS = {
    "cv": "The true value that the loop regulates.",
    "sp": "The setpoint in force.",
    "out": "The controller's output.",
}
_SAMPLE_ID = "TIC-7"
_SETTINGS = {
    "mode": "The mode in force: MAN 0, AUTO 1 or CAS 2.",
    "man_out": "The output that is asked for in MAN.",
    "installed": "1 while the sensor is in place, and 0 while it is removed.",
}
_PARTS = {"heating": "heating surface", "loop": "control loop", "model": "model of your own"}


@dataclass(frozen=True)
class Definition:
    """One name of one category. `facts` holds what is neither a key, a port nor a signal."""

    category: str
    name: str
    doc: str
    keys: tuple[Key, ...] = ()
    ports: tuple[Key, ...] = ()
    signals: tuple[Key, ...] = ()
    facts: Mapping[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return self.doc.partition("\n")[0]


def doc_of(model: type) -> str:
    """The docstring, with one line per paragraph."""
    return "\n".join(" ".join(part.split()) for part in inspect.cleandoc(model.__doc__ or "").split("\n\n"))


def catalogue(checks: Mapping[str, type[BaseModel]]) -> Iterator[Definition]:
    for name, template in TEMPLATES.items():
        yield _template(name, template)
    for name, block in SOURCES.items():
        yield Definition("source", name, doc_of(block), keys(block))
    for name, sensor in SENSORS.items():
        facts = {"lag": format_duration(sensor.lag), "noise": f"{sensor.noise:g} % of span"}
        facts["step"] = f"{sensor.step:g} % of span"
        if sensor.period:
            facts |= {"sampled every": format_duration(sensor.period), "delay": format_duration(sensor.delay)}
        yield Definition("sensor", name, sensor.doc, facts=facts)
    for name, fault in FAULTS.items():
        yield Definition("fault", name, fault.doc, facts=_fault_facts(fault))
    for name, ageing in AGEING.items():
        facts = {"acts on": _part(ageing.part), "repaired by": ", ".join(ageing.repaired_by)}
        yield Definition("degradation", name, doc_of(ageing), keys(ageing), facts=facts)
    for name, task in TASKS.items():
        lasts = {"never": "none", "optionally": "optional", "always": "required"}[task.lasts]
        yield Definition("task", name, task.doc, facts={"acts on": _part(task.part), "duration": lasts})
    for name, block in OPERATORS.items():
        yield Definition("operator", name, doc_of(block), keys(block), _ports(_default_ports(block)))
    for name, check in checks.items():
        yield Definition("check", name, doc_of(check), tuple(key for key in keys(check) if key.name != "kind"))
    for name, spelling in LAWS.items():
        yield Definition("distribution", name, f"In place of a value: {spelling}.")
    for name, section in _SECTIONS.items():
        yield Definition("section", name, doc_of(section), keys(section))


def _part(kind: str) -> str:
    return _PARTS.get(kind, kind)


def _default_ports(block: type[Block]) -> Mapping[str, Port]:
    return block.model_construct().input_ports()


def _ports(ports: Mapping[str, Port]) -> tuple[Key, ...]:
    return tuple(Key(name, port.kind, False, spell(port.default), port.unit, port.doc) for name, port in ports.items())


def _template(name: str, template: type[Template]) -> Definition:
    ports, parts, facts = dict(template.ports), [*map(_part, template.parts)], {}
    signals = [Key(each, "number", False, None, out.unit, out.doc) for each, out in template.outputs.items()]
    if issubclass(template, LoopTemplate):
        ports |= {each: port for each, port in LOOP_PORTS.items() if port.optional}
        units = {"out": "%"}
        own = [Key(s, "number", False, None, units.get(s, template.measured_in), d) for s, d in _LOOP_SIGNALS.items()]
        signals, parts = own + signals, ["sensor", "valve", *parts]
        facts["tags"] = "a unit named like TIC-7 has the reading TT-7 and the valve TV-7; any other, ID.pv and ID.valve"
    if parts:
        facts["faults and tasks reach its"] = ", ".join(parts)
    plant = _sample_unit(name, template)
    facts["events may target"] = ", ".join(_addresses(plant))
    signals += _other_signals(template, plant, {*ports, *(signal.name for signal in signals)})
    return Definition("template", name, doc_of(template), keys(template), _ports(ports), tuple(signals), facts)


def _sample_unit(name: str, template: type[Template]) -> Plant:
    """A built unit shows which signals exist and which parameters its equations let events change."""
    required = {key.name: "x" for key in keys(template) if key.required}
    unit, signal = {"id": _SAMPLE_ID, "template": name, **required}, {"id": "x", "op": "constant"}
    return load({"duration": 1, "units": [unit], "custom": [signal]})


def _addresses(plant: Plant) -> list[str]:
    own = (address for address in plant.initial if address.startswith(f"{_SAMPLE_ID}."))
    return sorted(address.removeprefix(_SAMPLE_ID) for address in own if ".installed" not in address)


def _other_signals(template: type[Template], plant: Plant, listed: set[str]) -> Iterator[Key]:
    """The signals that a template gets from its instruments, its valve and its ageing, and does not declare itself."""
    valves = [loop.valve for loop in plant.loops.values() if loop.valve]
    for signal in plant.signals.values():
        short, example = signal.name.removeprefix(f"{_SAMPLE_ID}."), f"in a unit named {_SAMPLE_ID}"
        if device := plant.instruments.get(signal.name):
            doc = f"The {device.sensor} sensor's reading of {device.measures.removeprefix(_SAMPLE_ID)}, {example}."
        elif signal.name in valves:
            doc = f"The valve's position, {example}."
        else:
            doc = _SETTINGS.get(signal.name.rpartition(".")[2], "")
        if doc and short not in listed:
            yield Key(short, "number", False, None, signal.unit, doc)
    owners = {"sensor": list(plant.instruments), "valve": valves} | {part: [_SAMPLE_ID] for part in template.parts}
    for kind, ageing in AGEING.items():
        for owner in owners.get(ageing.part, ()):
            short = f"{owner}.{ageing.signal}".removeprefix(f"{_SAMPLE_ID}.")
            unit = plant.signals[owner].unit if owner in plant.signals else ""
            yield Key(short, "number", False, None, unit, f"Only with {kind} under `degradation`: the amount so far.")


def _fault_facts(fault: FaultKind) -> dict[str, str]:
    size = "none" if fault.magnitude is None else f"{fault.magnitude:g}{' % of span' if fault.of_span else ''}"
    return {
        "acts on": _part(fault.part),
        "default magnitude": size,
        "default profile": f"ramp over {format_duration(fault.over)}" if fault.over else "step",
        "repaired by": ", ".join(fault.repaired_by),
    }
