"""Lifts a routine's equations out of a plant's graph, across the units and the wires between them."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import mul
from typing import Any

from homeostat_sim._program.elements import Element
from homeostat_sim._program.lowering import Lowering
from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.program import Program
from homeostat_sim._program.routine import Call, Routine, Workspace, lay_out
from homeostat_sim._program.trace import Trace
from homeostat_sim._program.values import Value
from homeostat_sim._program.walk import Visit, Walk

Field = tuple[str, int]  # of a workspace: its name, and the index into it
_POLYNOMIAL = {"add", "sub", "mul", "neg"}
_PASSED_ON = {"wire", "caused", "unknown"}


def field(name: str, index: int = 0) -> Value:
    return Value("field", (), (name, index))


def instant_causes(trace: Trace, value: Value) -> tuple[Value, ...]:
    """What `value` follows within a step. Blocks with memory take their inputs once a step, so they have none."""
    if isinstance(value, Element):
        return value.leaves
    if value.op == "wire":
        source = trace.signals[value.info]
        return (source,) if value.info in trace.instant or source.op == "wire" else ()
    if value.op == "unknown":
        return (trace.replacements[value],)
    return value.args if value.op in OPERATIONS or value.op in {"caused", "call", "output"} else ()


class Dependence(Walk[int]):
    """Which of `variables` a value follows within a step, as one bit for each."""

    def __init__(self, trace: Trace, variables: Iterable[Value]) -> None:
        super().__init__()
        self.trace = trace
        self.done = {variable: 1 << i for i, variable in enumerate(variables)}

    def visit(self, value: Value) -> Visit[int]:
        bits = 0
        for cause in instant_causes(self.trace, value):
            bits |= yield cause
        return bits


class Extraction(Walk[Value]):
    """Copies what depends on a `group` of variables. The rest is computed once a step, and comes in as inputs."""

    def __init__(self, dependence: Dependence, group: int, variables: Mapping[Value, Value]) -> None:
        super().__init__()
        self.trace, self.dependence, self.group, self.done = dependence.trace, dependence, group, dict(variables)
        self.is_polynomial = True  # in the variables, all that it has copied so far
        self.inputs = 0  # some may turn out to be the same, or unused

    def varies(self, value: Value) -> bool:
        return bool(self.dependence(value) & self.group)

    def visit(self, value: Value) -> Visit[Value]:
        if not self.varies(value):
            self.inputs += value.op != "const"
            return value if value.op == "const" else Value("input", (), value)
        # An element is written out if a part of it could be computed once a step.
        if isinstance(value, Element) and all(map(self.varies, value.leaves[value.stencil.shared :])):
            return (yield from self.copy_element(value))
        args = []
        for cause in value.args if isinstance(value, Element) else instant_causes(self.trace, value):
            args.append((yield cause))
        return args[0] if value.op in _PASSED_ON else self.copy(value, args)

    def copy_element(self, element: Element) -> Visit[Value]:
        leaves = []
        for leaf in element.leaves:
            leaves.append((yield leaf))
        for op, args in element.stencil.steps if self.is_polynomial else ():
            by_constant = op == "div" and args[1] < len(leaves) and not self.varies(element.leaves[args[1]])
            self.is_polynomial &= op in _POLYNOMIAL or by_constant
        return Element(element.stencil, leaves)

    def copy(self, value: Value, args: list[Value]) -> Value:
        if isinstance(value, Call):
            return Call(value.routine, dict(zip(value.slots, args, strict=True)), value.info)
        if value.op == "pow" and args[1].op == "const" and args[1].info in (2, 3, 4):  # far quicker than libm's pow
            return reduce(mul, [args[0]] * int(args[1].info))
        if value.op not in _POLYNOMIAL and not (value.op == "div" and args[1].op in {"const", "input"}):
            self.is_polynomial = False
        return Value(value.op, tuple(args), value.info)


class Equations(Lowering):
    """The program that a routine evaluates: it reads and writes fields of the routine's workspace.

    Its inputs go in the field `given`, as they are met.
    """

    def __init__(self, kind: type[Workspace], outputs: Mapping[Field, Value], **sizes: int | tuple[int, ...]) -> None:
        super().__init__(Trace(), {})
        self.kind, (self.fields, size) = kind, lay_out(kind, **sizes)
        self.memory = [0.0] * size
        self.inputs: dict[int, Value] = {}
        self.input_slots: dict[Any, int] = {}
        for (name, index), value in outputs.items():
            self.store(self(value), self.fields[name] + index)
        order = (*self.scopes[0], *self.scopes[1])
        self.program = Program(tuple(self.instructions), (), order, len(self.memory), 0, ())

    def visit(self, value: Value) -> Visit[int]:
        if isinstance(value, Element):
            return (yield from super().visit(value))
        if value.op == "field":
            return self.load(self.fields[value.info[0]] + value.info[1])
        if value.op == "input":
            return self.load(self.input_slot(value.info))
        return (yield from super().visit(value))

    def input_slot(self, source: Value) -> int:
        identity = (source.op, source.info) if source.op in {"wire", "knob"} else source
        if identity not in self.input_slots:
            self.input_slots[identity] = slot = self.fields["given"] + len(self.inputs)
            self.inputs[slot] = source
        return self.input_slots[identity]

    def call(self, function: Callable[[Any], None], given: Mapping[Field, Value], names: Iterable[str]) -> Call:
        """A call of `function` on these equations. `given` are further values for its workspace."""
        routine = Routine(function, self.kind, tuple(self.fields.items()), self.program)
        inputs = {self.fields[name] + index: value for (name, index), value in given.items()}
        return Call(routine, inputs | self.inputs, tuple(names))
