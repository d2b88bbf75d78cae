"""Builds one plant from a scenario whose values have been drawn, reporting every problem on the way."""

from collections import Counter
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from typing import Any

from homeostat_sim import _limits
from homeostat_sim._collection import collection_paused
from homeostat_sim._engine.machine import Machine
from homeostat_sim._parts import Fault, Signal
from homeostat_sim._plant.actions import change_action, ramps_needed, schedule
from homeostat_sim._plant.advice import advise, own_loops
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._plant.faults import (
    add_degradation,
    add_fault,
    add_random_faults,
    effects_on_blocks,
    fault_address,
    faults_with_ends,
)
from homeostat_sim._plant.inputs import find_inputs, input_actions
from homeostat_sim._plant.operation import add_alarm, add_change, add_plan
from homeostat_sim._plant.plant import Plant
from homeostat_sim._plant.timeline import Timeline, TooMany
from homeostat_sim._plant.tracing import trace_circuit
from homeostat_sim._plant.units import add_units
from homeostat_sim._plant.wiring import Wiring
from homeostat_sim._problems import Invalid, Place, ScenarioError
from homeostat_sim._program.feedback import hold_totals
from homeostat_sim._program.initial import InitialValues
from homeostat_sim._program.lowering import Lowering
from homeostat_sim._program.trace import Continuous, Quiet, Trace
from homeostat_sim._program.walk import AlgebraicLoop
from homeostat_sim._scenario.document import Findings, in_order
from homeostat_sim._scenario.draws import stream
from homeostat_sim._scenario.head import read_head
from homeostat_sim._scenario.sections import FaultEntry, Head, RandomFaultsEntry, TimedChangeEntry
from homeostat_sim._solver.coupling import couple


@dataclass(frozen=True)
class Setup:
    """What the caller wants of a build, beyond what the scenario says."""

    confine: bool = False
    inputs: tuple[str, ...] = ()  # addresses to be set between steps, which must not be compiled away
    quiet: Quiet = False  # see `Trace.quiet`


@collection_paused()
def build(data: Any, findings: Findings, member: tuple[int, int], draws: dict[str, Any], setup: Setup) -> Plant:
    head, clock = read_head(data, findings, drawn_duration="duration" in draws)
    circuit = Circuit(findings, clock)
    timeline = Timeline(circuit, tuple(range(head.lanes)), partial(stream, head.seed, *member))
    trace = Trace(quiet=setup.quiet, tolerance=head.tolerance, settles=head.init != "none")
    try:
        regimes = _read_sections(head, timeline, trace, setup.confine)
    except TooMany as stop:
        findings.error(stop.problem.place, "limit", stop.problem.reason, stop.problem.fix)
        raise ScenarioError(in_order(findings.errors), in_order(findings.warnings)) from None
    inputs = find_inputs(circuit, trace.knobs, setup.inputs)
    chosen = _chosen_signals(circuit, head)
    signals = {n: s for n, s in circuit.signals.items() if n in circuit.used or not _optional(circuit, n)}
    faults = faults_with_ends(timeline)
    machine = _machine(head, member, timeline, trace, faults, signals, inputs)

    def timed(entries: list[tuple[Place, Any]]) -> tuple[Any, ...]:
        return tuple(sorted((entry for _, entry in entries), key=lambda entry: entry.at))

    return Plant(
        seed=head.seed,
        duration=clock.seconds(clock.steps),
        dt=clock.dt,
        every=clock.seconds(clock.every),
        start_time=head.output.start if head.output else None,
        init=machine.init,
        burn_in=clock.seconds(clock.burn_in),
        lanes=head.lanes,
        noise_keys=machine.noise_keys,
        signals=signals,
        recorded=tuple(signals if chosen is None else chosen),
        units=circuit.units,
        loops=circuit.loops,
        instruments=circuit.instruments,
        sources=tuple(circuit.sources),
        operators=tuple(circuit.operators),
        wires=tuple(circuit.wires),
        alarms=machine.alarms,
        initial=_initial(machine, regimes),
        regimes=regimes,
        start_regime=timeline.start,
        changes=timed(timeline.changes),
        faults=faults,
        transitions=timed(timeline.transitions),
        maintenance=timed(timeline.maintenance),
        degradation=tuple(ageing for _, ageing in timeline.degradation),
        family=(head.family.plants, head.family.histories) if head.family else (1, 1),
        member=member,
        draws=draws,
        warnings=machine.warnings,
        document=findings.document,
        _machine=machine,
        _confine=setup.confine,
        _models={unit.template: model.entry for unit in circuit.units.values() if (model := circuit.model_of(unit.id))},
        _rules=tuple(timeline.rules),
    )


def _read_sections(head: Head, timeline: Timeline, trace: Trace, confine: bool) -> dict[str, dict[str, float]]:
    """Faults come before tracing, since they alter equations; changes after it, since it finds the knobs."""
    circuit, findings = timeline.circuit, timeline.circuit.findings
    add_units(circuit, head)
    wiring = Wiring(circuit, confine)
    wiring.declare(head)
    for i, item in enumerate(head.degradation):
        with findings.at(("degradation", i)):
            add_degradation(timeline, item, ("degradation", i))
    wiring.connect()
    if circuit.terms > _limits.PLANT_TERMS:
        reason = f"the plant's own equations have more than the limit of {_limits.PLANT_TERMS:,} terms"
        raise TooMany(Invalid("limit", reason, "Use fewer units, or shorter ranges."))
    changes = []
    for i, item in enumerate(head.interventions):
        place = ("interventions", i)
        if not (isinstance(item, dict) and {"fault", "magnitude"} & {key.lower() for key in item}):
            changes.append((place, findings.parse(TimedChangeEntry, item, place)))
        elif fault := findings.parse(FaultEntry, item, place):
            with findings.at(place):
                add_fault(timeline, fault, place)
    seen: Counter[str] = Counter()
    for where, random_faults in circuit.entries(RandomFaultsEntry, head.faults, "faults"):
        with findings.at(where):
            add_random_faults(timeline, random_faults, where, seen)

    trace_circuit(circuit, effects_on_blocks(timeline, trace), trace)

    for place, change in changes:
        if change:
            with findings.at(place):
                add_change(timeline, trace.knobs, change, place)
    for where, alarm in wiring.alarms:
        add_alarm(timeline, trace.knobs, alarm, where)
    regimes = add_plan(timeline, trace.knobs, head)
    timeline.warn_of_times_between_steps()
    trace.knobs |= {address: replace(trace.knobs[address], value=x) for address, x in timeline.initial.items()}
    if not circuit.signals and not findings.errors:
        findings.error(
            (), "empty", "there is nothing to simulate", "Add `units: [{id: FIC-101, template: flow_loop}]`."
        )
    return regimes


def _initial(machine: Machine, regimes: dict[str, dict[str, float]]) -> dict[str, float]:
    """A state is listed only if something sets it."""
    targets = machine.touched.union(machine.inputs.values(), *regimes.values())
    return {
        address: machine.first_value(address)
        for address, knob in machine.trace.knobs.items()
        if ":" not in address and (knob.kind != "state" or address in targets)
    }


def _check_first_values(circuit: Circuit, initial: InitialValues) -> None:
    """One error for each array, however many of its elements are outside their limits."""
    outside: dict[str, Continuous] = {}
    for state in initial.trace.continuous:
        if not initial.is_within_limits(state):
            outside.setdefault(state.signal.partition("[")[0], state)
    for state in outside.values():
        first, (low, high) = initial(state), map(initial, state.limits)
        limit = f"below its min, {low:g}" if first < low else f"above its max, {high:g}"
        place = circuit.place_in_model(state.unit, state.signal)
        reason = f"the first value of {state.signal}, {first:g}, is {limit}"
        circuit.findings.error(place, "out_of_range", reason, "Correct the first value, or move the limit.")
    circuit.findings.raise_errors()


def _optional(circuit: Circuit, name: str) -> bool:
    return name in circuit.ports and circuit.ports[name].optional


def _chosen_signals(circuit: Circuit, head: Head) -> list[str] | None:
    if head.output is None or head.output.signals is None:
        return None
    chosen = []
    for i, pattern in enumerate(head.output.signals):
        with circuit.findings.at(("output", "signals", i)):
            names = (n for n in circuit.signals if n in circuit.used or not _optional(circuit, n))
            matches = (
                [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))] if "*" in pattern else []
            )
            chosen += [circuit.signal(name) for name in matches or [pattern]]
    return list(dict.fromkeys(chosen))


def _machine(
    head: Head,
    member: tuple[int, int],
    timeline: Timeline,
    trace: Trace,
    faults: tuple[Fault, ...],
    signals: dict[str, Signal],
    inputs: dict[str, str],
) -> Machine:
    circuit, findings = timeline.circuit, timeline.circuit.findings
    actions = schedule(timeline, faults, trace.knobs)
    interlocks = {
        alarm.id: [change_action(c, circuit.clock, "interlock", (*place, "then", i)) for i, c in enumerate(alarm.then)]
        for place, alarm in timeline.alarms
    }
    possible = [*actions, *(action for then in interlocks.values() for action in then)]
    possible += input_actions(inputs.values(), trace.knobs)
    if not findings.errors:  # with entries missing, advice would be about a plant that nobody wrote
        advise(circuit, trace.knobs, possible)
    findings.raise_errors()
    ramps = ramps_needed(possible, trace.knobs)
    for (part, name), kind in timeline.possible_faults.items():  # so that a family shares a kernel, whatever it draws
        address = fault_address(part, name)
        ramps[address] = max(ramps.get(address, 0), int(kind.over > 0))
    by_entry = [list(names) for _, names in groupby(signals, circuit.places.get)]
    hold_totals(trace)
    lowered = Lowering(trace, ramps)
    _check_first_values(circuit, lowered.initial)
    try:
        couple(trace)
        program, layout = lowered.finish([*by_entry, *([name] for name in trace.bookkeeping)])
    except Invalid as bad:
        findings.error(circuit.places[str(bad.place[0])], bad.code, bad.reason, bad.fix)
        raise ScenarioError(in_order(findings.errors), in_order(findings.warnings)) from None
    except AlgebraicLoop as loop:
        names = [name for name in loop.signals if ":" not in name]
        reason = f"these signals need each other within one step: {' -> '.join([*names, names[0]])}"
        fix = "Put a block with memory in the circle, such as a `lag` or a `delay` under `custom`."
        place = next((circuit.wired_at[name] for name in names if name in circuit.wired_at), circuit.places[names[0]])
        findings.error(place, "algebraic_loop", reason, fix)
        raise ScenarioError(in_order(findings.errors), in_order(findings.warnings)) from None
    return Machine(
        clock=circuit.clock,
        lowered=lowered,
        program=program,
        layout=layout,
        init="burn_in" if isinstance(head.init, dict) else head.init,
        init_is_default="init" not in head.model_fields_set,
        seed=head.seed,
        member=member,
        noise_keys=tuple(head.noise_keys or range(head.lanes)),
        actions=actions,
        alarms=tuple(alarm for _, alarm in timeline.alarms),
        interlocks=interlocks,
        inputs=inputs,
        possible_faults=tuple(timeline.possible_faults),
        signals=tuple(signals),
        readings=tuple(circuit.instruments),
        own_loops=own_loops(circuit),
        document=findings.document,
        places=circuit.places,
        warnings=in_order(findings.warnings),
    )
