"""Finds out whether an interrupt was a failure, and says what failed."""

import math

from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Invalid


def raise_if_failed(machine: Machine, memory: Floats, when: str) -> None:
    """`memory` is one lane's slots after the step in question."""
    trace = machine.trace
    values = dict(zip(machine.layout.signals, memory[list(machine.layout.signals.values())].tolist(), strict=True))
    # A model's integration gives up just short of infinity, and no smaller step would help.
    largest = 1e300 if any(values[name] for name in trace.failures) else math.inf
    for name, value in values.items():
        if name in trace.must_be_finite and not abs(value) < largest:
            fix = "Look for a division by zero, a root or log of a negative value, or a loop that runs away."
            if missing := [tag for tag in machine.readings if math.isnan(values[tag])]:
                fix += f" If it uses {missing[0]}, which has no reading then, guard that: `x if x == x else 0`."
            bad = Invalid("not_finite", f"{name} became {'NaN' if math.isnan(value) else 'infinite'} {when}", fix)
            raise machine.error(bad, machine.places[name])
    for name, bad in trace.failures.items():
        if values[name]:
            place = machine.places[name.partition(":")[0]]
            raise machine.error(Invalid(bad.code, f"{bad.reason}, {when}", bad.fix), place)
