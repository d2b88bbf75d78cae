"""Finds out whether an interrupt was a failure, and says what failed."""

import math
from collections.abc import Mapping
from dataclasses import replace

from homeostat_sim import _limits
from homeostat_sim._engine.machine import Machine
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._problems import Invalid, RunError
from homeostat_sim._program.routine import Call
from homeostat_sim._scenario.scalars import format_duration
from homeostat_sim._solver.roots import SEVERAL
from homeostat_sim._solver.system import CHATTER, ENDLESS_JUMP, NOT_FINITE, TOO_FAST

_CAUSES = "Look for a division by zero, a root or log of a negative value, or a loop that runs away."
_PRACTICALLY_INFINITE = 1e250


def raise_if_failed(machine: Machine, memory: Floats, when: str) -> None:
    """`memory` is one lane's slots after the step in question."""
    trace, workspaces = machine.trace, machine.lowered.calls
    values = dict(zip(machine.layout.signals, memory[list(machine.layout.signals.values())].tolist(), strict=True))
    for name, value in values.items():
        if name in trace.must_be_finite and not math.isfinite(value):
            _raise_if_no_root(machine, workspaces, memory, when)
            raise machine.error(_not_finite(machine, values, name, value, when), machine.places[name])
    for system in trace.systems:
        workspace, fields = memory[workspaces[system.call] :], system.call.routine.fields
        if not (failure := workspace[fields["failure"]]):
            continue
        _raise_if_no_root(machine, system.root_calls, workspace, when)
        culprit = int(workspace[fields["culprit"]])
        if failure == ENDLESS_JUMP:
            name = system.jumps[int(workspace[fields["last_jump"]])].name
            fix = "Check that jumps do not undo each other. If they come ever faster, like a ball's bounces, end them: "
            fix += "add a state `flying: 1`, have the jump set it to `v < -0.01`, and multiply the rates by it."
            reason = "the jump `{2}` of {0} fires without end".format(*name.partition(":"))
            bad = Invalid("endless_jump", f"{reason}, in the step that begins {when}", fix)
            raise machine.error(bad, machine.places[name])
        state, value = system.states[culprit], float(workspace[fields["x"] + culprit])
        if abs(value) > _PRACTICALLY_INFINITE:
            bad = _not_finite(machine, values, state.signal, math.inf, when)
        elif failure == NOT_FINITE:
            bad = _not_finite(machine, values, state.signal, math.nan, when)
        elif failure == CHATTER:
            reason = f"a `floor` or `%` in {state.unit} or a unit wired to it steps back and forth without end, {when}"
            fix = "Write its steps as comparisons, on which a state can rest: for floor(x) between 0 and 3, "
            fix += "(x >= 1) + (x >= 2) + (x >= 3). Or keep the level in a state, which jumps move with a deadband."
            bad = Invalid("endless_jump", reason, fix)
        elif failure == TOO_FAST:
            reason = f"{state.signal} changes so fast that {_limits.SUB_STEPS:,} sub-steps did not cross a step, {when}"
            crossed = max(float(workspace[fields["done"]]), 1e-300)
            finer = 10.0 ** math.floor(math.log10(crossed / 4))
            reason += f", where it was {value:.6g}"
            fix = "Check the model's `time` and its constants, and look for a division by a value near zero. "
            fix += f"If all is right, use {{}}: {finer:g}s."
            bad = Invalid("step_too_coarse", reason, fix.format("dt" if state.dt == machine.clock.dt else "period"))
        else:
            reason = f"the rate of {state.signal} became infinite {when}, where {state.signal} was {value:.6g}"
            bad = Invalid("not_finite", reason, _CAUSES)
        raise machine.error(bad, machine.places[state.signal])


def raise_if_failed_settling(machine: Machine, memory: Floats) -> None:
    """Equations that are right may still fail here, since settling runs them for longer than was asked."""
    try:
        raise_if_failed(machine, memory, "while the plant was settling")
    except RunError as error:
        if error.problem.code not in {"not_finite", "no_root", "step_too_coarse"} or not machine.trace.continuous:
            raise
        fix = "A plant that grows or runs out has nowhere to settle: write `init: none`"
        fix += "." if machine.init == "nearest" else ", or `init: nearest` for an unstable steady state."
        raise RunError(replace(error.problem, fix=f"{error.problem.fix} {fix}")) from None


def _not_finite(machine: Machine, values: Mapping[str, float], name: str, value: float, when: str) -> Invalid:
    fix = _CAUSES
    if math.isnan(value) and machine.trace.continuous:
        fix += " If a state cannot be negative, give it `min: 0`."
    if missing := [tag for tag in machine.readings if math.isnan(values[tag])]:
        fix += f" If it uses {missing[0]}, which has no reading then, guard that: `x if x == x else 0`."
    return Invalid("not_finite", f"{name} became {'NaN' if math.isnan(value) else 'infinite'} {when}", fix)


def _raise_if_no_root(machine: Machine, workspaces: Mapping[Call, int], memory: Floats, when: str) -> None:
    for call, first in workspaces.items():
        fields, name = call.routine.fields, call.info[0]
        if "no_root" in fields and memory[first + fields["no_root"]]:
            low, high = (memory[first + fields[end]] for end in ("low", "high"))
            if memory[first + fields["no_root"]] == SEVERAL:
                roots = (memory[first + fields[which] :][: len(call.info)] for which in ("last", "another"))
                name, one, other = max(zip(call.info, *roots, strict=True), key=lambda each: abs(each[1] - each[2]))
                reason = f"{name} has more than one root in its range {when}: {one:.6g} and {other:.6g} are two of them"
                fix = "Narrow `between` until it holds only the root that you mean."
                raise machine.error(Invalid("ambiguous", reason, fix), machine.places[name])
            reason = f"{name} has no root between {low:g} and {high:g} {when}"
            reason += f", solved together with {', '.join(call.info[1:9])}" if call.info[1:] else ""
            fix = "Widen `between` until the expression under `zero` changes sign in it, or correct that expression."
            raise machine.error(Invalid("no_root", reason, fix), machine.places[name])


def does_not_settle(machine: Machine, moving: Mapping[str, bool], steps: int, is_unstable: bool) -> RunError:
    """`moving` has the signals and states that still move, each with whether it oscillates."""
    names = [name for name in moving if name in machine.signals] or [name.partition(":")[0] for name in moving]
    listing = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    reason = f"the plant does not settle: {listing} still moved after {format_duration(machine.clock.seconds(steps))}"
    blocks = (name.removesuffix(":last") for name in moving)
    controllers = [block.removesuffix(".pid") for block in blocks if f"{block}:integral" in machine.layout.states]
    coarse = {
        loop: warning.fix
        for loop in controllers
        for warning in machine.warnings
        if warning.code == "step_too_coarse" and f" for {loop}," in warning.reason
    }
    fixes = list(dict.fromkeys(coarse.values()))[:1]
    if any(moving.values()):
        if loops := [loop for loop in controllers if loop not in coarse]:
            fixes += [f"Slow {' or '.join(loops[:3])} down: lower Kc, or with `tuning: simc` raise `detune`."]
    elif drifting := [state.signal for state in machine.trace.continuous if state.name in moving]:
        fixes += [f"Balance what feeds {drifting[0]}, or keep it at its first value with `start: given` on the state."]
    else:
        fixes += ["If an integrator runs away, balance its input."]
    if is_unstable:
        fixes += ["It has a steady state that is unstable, and `init: nearest` starts there."]
    bad = Invalid("does_not_settle", reason, " ".join([*fixes, "To start without settling, write `init: none`."]))
    return machine.error(bad, machine.places.get(names[0], ("init",)))
