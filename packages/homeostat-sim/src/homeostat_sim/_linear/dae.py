"""The equations of a plant's models as CasADi expressions."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import casadi
import numpy as np

from homeostat_sim._engine.point import Point
from homeostat_sim._engine.stack import start_of
from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._plant.load import Scenario, reload
from homeostat_sim._plant.plant import Plant, machine_of
from homeostat_sim._problems import Invalid, quote, suggest, wrong_argument
from homeostat_sim._program.trace import Continuous, Unknown, wire
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk
from homeostat_sim._scenario.document import Document, Findings

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "pow", "neg", "lt", "le", "eq")},
    **{name: getattr(casadi, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "floor")},
    **{name: getattr(casadi, f"logic_{name}") for name in ("and", "or", "not")},
    "div": operator.truediv,
    "abs": casadi.fabs,
    "where": casadi.if_else,
}


class Dae(dict[str, Any]):
    """What `casadi.integrator` takes: `x`, `u`, `p` and `ode`, with `z` and `alg` for `solves`, and `t` for a clock.

    Rates are per second. `states`, `unknowns`, `inputs` and `parameters` name the elements of x, z, u and p, and
    `x0`, `z0`, `u0` and `p0` are their values at the plant's start. `limits` are the states' own, which `ode` leaves
    to the caller. `signal(name)` is any other signal in the same symbols.
    """

    states: tuple[str, ...]
    unknowns: tuple[str, ...]
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    x0: Floats
    z0: Floats
    u0: Floats
    p0: Floats
    limits: Mapping[str, tuple[float, float]]
    signal: Callable[[str], Any]


def to_casadi(scenario: "Scenario | Plant", inputs: Sequence[str] = (), parameters: Sequence[str] = ()) -> Dae:
    """The states of the scenario's own models, as functions of `inputs` and `parameters`.

    Each of those is a parameter or a signal, which is then cut off from what drives it. All else keeps its first
    value, whatever events would do to it. Raises ScenarioError, or RunError if the plant cannot start.
    """
    for what, names in (("inputs", inputs), ("parameters", parameters)):
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise wrong_argument(what, "a list of addresses", names)
    plant, findings = reload(scenario), Findings(Document.read({}))
    machine = machine_of(plant).with_fields(init_is_default=False)  # the inputs will move it
    trace, given = machine.trace, [*inputs, *parameters]
    for i, name in enumerate(given):
        place = ("inputs" if i < len(inputs) else "parameters",)
        if name in given[:i]:
            findings.error(place, "duplicate_key", f"{name} is named twice", "Keep one.")
        elif name in {state.signal for state in trace.continuous}:
            findings.error(place, "duplicate_key", f"{name} is a state", "Leave it out, and give its value in `x0`.")
        elif name not in plant.signals and name not in trace.knobs:
            fix = suggest(name, [*plant.signals, *plant.initial])
            findings.error(place, "unknown_target", f"there is no signal or parameter {quote(name)}", fix)
    if not trace.continuous:
        findings.error(("models",), "missing_key", "the plant has no model with states", "Write one under `models`.")
    for jump in (jump for system in trace.systems for jump in system.jumps):
        reason = f"{jump.name} is a jump, and CasADi's equations have none"
        findings.error(("models",), "not_settable", reason, "Remove it, and apply it between calls of the integrator.")
    findings.raise_errors()

    point = Point(machine, start_of(machine), 0)
    symbols = _Symbols(point, given)
    dae = Dae()
    dae.inputs, dae.parameters = tuple(inputs), tuple(parameters)
    dae.states, dae.unknowns = tuple(each.signal for each in trace.continuous), tuple(z.name for z in trace.unknowns)
    with findings.at(("inputs",)):
        dae["ode"] = _column([symbols(state.rate) for state in trace.continuous])
        if trace.unknowns:
            dae["alg"] = _column([symbols(unknown.residual) for unknown in trace.unknowns])
            dae["z"] = _column([*map(symbols, trace.unknowns)])
    findings.raise_errors()
    dae["x"] = _column([*map(symbols, trace.continuous)])
    dae["u"], dae["p"] = (_column([symbols.given[name] for name in names]) for names in (inputs, parameters))
    if casadi.depends_on(casadi.vertcat(dae["ode"], dae.get("alg", 0)), symbols.time):
        dae["t"] = symbols.time
    dae.x0, dae.z0 = (np.array([*map(point, values)]) for values in (trace.continuous, trace.unknowns))
    dae.u0, dae.p0 = (
        np.array([point(wire(name) if name in plant.signals else Value("knob", (), name)) for name in names])
        for names in (inputs, parameters)
    )
    dae.limits = {state.signal: (point(state.limits[0]), point(state.limits[1])) for state in trace.continuous}

    def signal(name: str) -> Any:
        if name not in plant.signals:
            raise KeyError(f"there is no signal {quote(name)}. {suggest(name, plant.signals)}")
        return symbols(wire(name))

    dae.signal = signal
    return dae


class _Symbols(Walk[Any]):
    """Raises Invalid for a value that has a memory outside the models."""

    def __init__(self, point: Point, given: Sequence[str]) -> None:
        super().__init__()
        self.point, self.time = point, casadi.SX.sym("t")
        self.given = {name: casadi.SX.sym(name) for name in given}
        self._path: list[str] = []  # of signals, to the value in hand

    def visit(self, value: Value) -> Visit[Any]:
        if isinstance(value, Continuous | Unknown):
            return casadi.SX.sym(value.signal if isinstance(value, Continuous) else value.name)
        match value.op:
            case "wire" | "knob" if value.info in self.given:
                return self.given[value.info]
            case "const" | "given" | "knob" | "settling" | "stopped":
                return casadi.SX(self.point(value))
            case "step":
                return self.time / self.point.machine.clock.dt
            case "wire":
                self._path.append(value.info)
                found = yield self.point.trace.signals[value.info]
                self._path.pop()
                return found
            case "prefer" | "caused" | "sampled":
                return (yield value.args[0])
            case "where" if (condition := (yield value.args[0])).is_constant():
                return (yield value.args[1 if float(condition) else 2])
        if value.op not in _OPERATIONS:
            name, self._path = self._path[-1] if self._path else "a signal", []
            reason = f"the equations use {name}, which comes from noise, a record or a block with memory"
            raise Invalid("not_settable", reason, f"Add {name} to `inputs`, or write that part under `models`.")
        args = []
        for arg in value.args:
            args.append((yield arg))
        return _OPERATIONS[value.op](*args)


def _column(elements: Sequence[Any]) -> Any:
    return casadi.vertcat(*elements) if elements else casadi.SX(0, 1)
