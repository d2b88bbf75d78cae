"""From a traced graph to a program: order it, fold constants, drop what is unused and hoist what is fixed."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from homeostat_sim._program.elements import Element
from homeostat_sim._program.initial import InitialValues
from homeostat_sim._program.operations import CONDITIONS, OPERATIONS
from homeostat_sim._program.program import (
    INTERRUPT_SLOT,
    SETTLING_SLOT,
    STOPPED_SLOT,
    Instruction,
    KnobSlots,
    Loop,
    MemoryLayout,
    Program,
)
from homeostat_sim._program.routine import Call
from homeostat_sim._program.trace import STEP, STOPPED, Continuous, Feed, Ring, State, Trace, wire
from homeostat_sim._program.values import Iteration, Value, lift
from homeostat_sim._program.walk import Visit, Walk

# An instruction's scope is the innermost of its arguments' scopes. Loops have scopes from 2 up.
_SETUP, _STEP = 0, 1


class Lowering(Walk[int]):
    """`changed` maps each knob that events touch to the number of its ramps that can run at once."""

    def __init__(self, trace: Trace, changed: Mapping[str, int]) -> None:
        super().__init__()
        self.trace, self.changed = trace, changed
        self.initial = InitialValues(trace)
        self.instructions: list[Instruction] = []
        self.scope_of: list[int] = []
        self.scopes: list[list[int]] = [[], []]
        self.loops: dict[Iteration, int] = {}
        self.known: dict[Instruction, int] = {}
        self.constants: dict[int, float] = {}
        self.memory = [0.0, 0.0, 0.0]
        self.signals: dict[str, int] = {}
        self.knobs: dict[str, KnobSlots] = {}
        self.states: dict[State, int] = {}
        self.pending: list[State] = []
        self.rings: dict[Ring, int] = {}
        self.feeds: dict[Feed, int] = {}
        self.calls: dict[Call, int] = {}  # the first slot of each one's workspace

    def finish(self, units: Iterable[Iterable[str]]) -> tuple[Program, MemoryLayout]:
        """The program that computes the signals of these units. Raises AlgebraicLoop."""
        checksum = self(lift(0))  # one sum is not finite if any of its terms is not
        writes: list[tuple[int, int]] = []
        unit_starts = []
        for names in units:
            unit_starts.append(len(self.instructions))
            for name in names:
                signal = self(wire(name))
                if name in self.trace.must_be_finite:
                    checksum = self.pure("add", checksum, signal)
                self.update_memory(writes)
        unit_starts.append(len(self.instructions))
        interrupt = self.pure("not", self.pure("lt", self.pure("abs", checksum), self(lift(math.inf))))
        for condition in self.trace.interrupts:
            interrupt = self.pure("or", interrupt, self(condition))
        self.update_memory(writes)
        self.store(self.pure("and", interrupt, self(~STOPPED)), INTERRUPT_SLOT)
        for ring, args in enumerate(writes):
            self.emit(Instruction("write", args, ring), _STEP)
        setup, step = map(tuple, self.scopes[:2])
        program = Program(tuple(self.instructions), setup, step, len(self.memory), len(self.feeds), tuple(unit_starts))
        return program, MemoryLayout(
            memory=np.array(self.memory),
            rings=tuple((1 << ring.length.bit_length(), self.initial(ring.fill)) for ring in self.rings),
            feeds=tuple(self.feeds),
            signals=self.signals,
            knobs=self.knobs,
            states={state.name: slot for state, slot in self.states.items()},
            settling_states=tuple(state.name for state in self.states if state.settles),
        )

    def update_memory(self, writes: list[tuple[int, int]]) -> None:
        """Compute the next value of the states and rings met so far. Doing so early keeps a unit's code together."""
        while self.pending or len(writes) < len(self.rings):
            if self.pending:
                state = self.pending.pop()
                self.store(self(state.next), self.states[state])
            else:
                ring = list(self.rings)[len(writes)]
                writes.append((self(ring.position), self(ring.value)))

    def visit(self, value: Value) -> Visit[int]:
        if isinstance(value, Element):
            leaves = []
            for leaf in value.leaves:
                leaves.append((yield leaf))
            return value.stencil.apply(leaves, self.pure)
        if isinstance(value, State):
            self.states[value] = self.allocate(self.initial(value))
            self.pending.append(value)
            if isinstance(value, Continuous):
                self.knobs[value.signal] = KnobSlots(self.states[value], 0)
            return self.load(self.states[value])
        if value in self.trace.replacements:
            return (yield self.trace.replacements[value])
        match value.op:
            case "const":
                return self.constant(value.info)
            case "given":
                return self.param(self.allocate(value.info))
            case "settling":
                return self.param(SETTLING_SLOT)
            case "stopped":
                return self.param(STOPPED_SLOT)
            case "knob":
                return self.knob(value.info)
            case "step":
                return self.emit(Instruction("step"), _STEP)
            case "feed":
                return self.emit(Instruction("feed", (), self.feeds.setdefault(value.info, len(self.feeds))), _STEP)
            case "wire":
                return self.tap(value.info, (yield self.trace.signals[value.info]))
            case "prefer" | "caused" | "sampled":
                return (yield value.args[value in self.fallen_back])
            case "carried":
                scope = self.loops.setdefault(value.info[0], len(self.scopes))
                self.scopes += [[]] * (scope + 1 - len(self.scopes))
                return self.emit(Instruction("carried", (), (scope, value.info[1])), scope, listed=False)
            case "where" if (condition := (yield value.args[0])) in self.constants:
                return (yield value.args[1 if self.constants[condition] != 0 else 2])
        args = []
        for arg in value.args:
            args.append((yield arg))
        if isinstance(value, Call):
            return self.run(value, args)
        match value.op:
            case "output":
                return self.load(self.calls[value.args[0]] + value.info)  # type: ignore[index]
            case "read":
                ring = self.rings.setdefault(value.info, len(self.rings))
                return self.emit(Instruction("read", tuple(args), ring), max(_STEP, self.scope_of[args[0]]))
            case "loop":
                n, body = len(value.info.starts), tuple(self.scopes[self.loops[value.info]])
                loop = Loop(tuple(args[:n]), tuple(args[n : 2 * n]), body, tuple(args[2 * n : -1]), args[-1])
                return self.emit(Instruction("loop", (), loop), _STEP)
            case "result":
                return self.emit(Instruction("result", tuple(args)), _STEP)
        return self.pure(value.op, *args)

    def run(self, call: Call, args: list[int]) -> int:
        self.calls[call] = first = self.allocate(*[0.0] * call.routine.equations.slots)
        for slot, source in zip(call.slots, args, strict=True):
            self.emit(Instruction("store", (source,), first + slot), self.scope_of[source])
        return self.emit(Instruction("call", (), (call.routine, first)), _STEP)

    def pure(self, op: str, *args: int) -> int:
        constants, scope_of = self.constants, self.scope_of
        if len(args) == 2 and args[0] not in constants and args[1] not in constants:  # most, so it is kept quick
            return self.emit(Instruction(op, args), max(scope_of[args[0]], scope_of[args[1]]))
        known = [constants.get(arg) for arg in args]
        if None not in known:
            return self.constant(OPERATIONS[op](*known))
        # Only identities that are exact, so that pruning never changes a lane's numbers.
        for this, other in ((0, 1), (1, 0)) if len(args) == 2 else ():
            neutral = {"add": 0, "mul": 1}.get(op) if this == 0 else {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(op)
            if neutral is not None and known[this] == neutral:
                return args[other]
            if op in {"and", "or"} and known[this] is not None:
                if (known[this] != 0) == (op == "or"):
                    return self.constant(float(op == "or"))
                if self.instructions[args[other]].op in CONDITIONS:
                    return args[other]
        if op == "where" and args[1] == args[2]:
            return args[1]
        return self.emit(Instruction(op, args), max(self.scope_of[arg] for arg in args))

    def knob(self, address: str) -> int:
        knob = self.trace.knobs[address]
        if address not in self.changed and knob.idle is not None and repr(knob.value) == repr(knob.idle):
            return self.constant(knob.value)
        ramps = self.changed.get(address, 0)
        if address not in self.knobs:
            numbers = [knob.value, 0, 0, *[1, 0, 0] * (ramps - 1)] if ramps else [knob.value]
            self.knobs[address] = KnobSlots(self.allocate(*numbers), ramps)
        first = self.knobs[address].first
        result = self.constant(1) if ramps else self.param(first)
        for slot in range(first, first + 3 * ramps, 3):
            elapsed = self.pure("sub", self(STEP), self.param(slot + 2))
            line = self.pure("add", self.param(slot), self.pure("mul", self.param(slot + 1), elapsed))
            result = self.pure("mul", result, line)
        return result

    def tap(self, signal: str, source: int) -> int:
        if signal not in self.signals:
            self.signals[signal] = self.allocate(0)
            self.emit(Instruction("store", (source,), self.signals[signal]), self.scope_of[source])
        return source

    def allocate(self, *numbers: float) -> int:
        self.memory += numbers
        return len(self.memory) - len(numbers)

    def load(self, slot: int) -> int:
        return self.emit(Instruction("state", (), slot), _STEP)

    def store(self, source: int, slot: int) -> None:
        self.emit(Instruction("store", (source,), slot), _STEP)

    def param(self, slot: int) -> int:
        return self.emit(Instruction("param", (), slot), _SETUP, listed=False)

    def constant(self, number: float) -> int:
        index = self.emit(Instruction("const", (), float(number).hex()), _SETUP, listed=False)
        self.constants[index] = float(number)
        return index

    def emit(self, instruction: Instruction, scope: int, listed: bool = True) -> int:
        index = self.known.setdefault(instruction, len(self.instructions))
        if index == len(self.instructions):
            self.instructions.append(instruction)
            self.scope_of.append(scope)
            if listed:
                self.scopes[scope].append(index)
        return index
