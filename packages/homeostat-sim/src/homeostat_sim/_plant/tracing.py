"""Turns the circuit's blocks and ports into one graph of values."""

import math
from collections.abc import Mapping, Sequence

from homeostat_sim._blocks.scope import Context, Effect, Scope
from homeostat_sim._plant.circuit import Circuit
from homeostat_sim._program.trace import Knob, Trace
from homeostat_sim._program.values import Value, lift

# Where a change starts from while a port has no value.
_WHILE_UNSET = {"man_out": "out", "rsp": "sp"}


def trace_circuit(circuit: Circuit, effects: Mapping[tuple[str, str], Sequence[Effect]], trace: Trace) -> None:
    context = Context(trace, circuit.clock.dt, effects)
    for node in circuit.nodes.values():
        with circuit.findings.at(node.place):
            scope = Scope(context, node.name, node.block, node.inputs, node.stride)
            output = scope.run()
            if not node.is_unit:
                trace.signals[node.name] = output
                if not scope.has_memory:
                    trace.instant[node.name] = None
                if not node.block.may_be_missing:
                    trace.must_be_finite.add(node.name)
    trace.signals |= {name: lift(value) for name, value in circuit.definitions.items()}
    for name, port in circuit.ports.items():
        if name in circuit.drivers:
            continue
        owner, _, key = name.rpartition(".")
        stand_in = f"{owner}.{_WHILE_UNSET.get(key)}"
        if stand_in not in circuit.signals:
            stand_in = owner  # an operator's output has its name
        unset = math.isnan(port.default)
        idle = float(port.default) if unset or port.kind != "number" or (port.optional and not port.default) else None
        trace.knobs[name] = Knob(
            name,
            float(port.default),
            port.kind,
            port.low,
            port.high,
            idle=idle,
            while_unset=stand_in if unset else None,
        )
        trace.signals[name] = Value("knob", (), name)
