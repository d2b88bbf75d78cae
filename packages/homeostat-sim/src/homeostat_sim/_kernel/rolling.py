"""Finds the loops in a large program, since arrays were written out term by term and LLVM is slow on long code.

The program is cut into statements: trees of arithmetic whose leaves are in memory, and whose root goes to memory.
Statements of one shape that can run together become one loop over a table of their addresses.
Each value is computed by the same operations as before, so the numbers do not change.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._program.operations import OPERATIONS
from homeostat_sim._program.program import Instruction, Program

_LARGEST_TREE = 40  # instructions. A long sum is cut into pieces, which make a loop as well.
_FEWEST_ROUNDS = 6
_BARRIERS = {"call", "write"}  # nothing is moved past these
_ARGUMENTS = {  # of the operations that do not take two
    **dict.fromkeys(("number", "state", "shared"), 0),
    **dict.fromkeys(("neg", "abs", "exp", "log", "sqrt", "sin", "cos", "tanh", "floor", "not", "store"), 1),
    "where": 3,
}

Shape = tuple[str, ...]  # a tree's operations in postfix order. A leaf is a `number`, a `state` or a `shared` value.


@dataclass(slots=True)
class Statement:
    shape: Shape
    order: list[int]  # its instructions, without the leaves; the last is its root
    leaves: list[int]


@dataclass
class Repeat:
    """Statements of one shape, to be run in this order."""

    shape: Shape
    statements: list[Statement] = field(default_factory=list)

    def template(self) -> tuple[Program, list[int], dict[int, int]]:
        """One round as a program whose slots number its operands: the leaves, and then where the root goes.

        Also the instructions to translate, and those that are in scratch space, each with its operand.
        """
        instructions: list[Instruction] = []
        stack, order, in_scratch, operand = list[int](), [], {}, 0
        for i, op in enumerate(self.shape):
            count = _ARGUMENTS.get(op, 2)
            args, stack = tuple(stack[len(stack) - count :]), [*stack[: len(stack) - count], i]
            instructions.append(Instruction(op, args, operand))
            if op == "shared":
                in_scratch[i] = operand
            else:
                order.append(i)
            operand += not count
        if self.shape[-1] != "store":
            in_scratch[len(instructions) - 1] = operand
        return Program(tuple(instructions), (), tuple(order), 0, 0, ()), order, in_scratch

    def operands(self, program: Program, shared: Mapping[int, int], width: int) -> NDArray[np.int64]:
        """A row for each round: the offset in memory of each operand, or the bits of a number."""
        instructions, rows = program.instructions, np.array([[*s.leaves, s.order[-1]] for s in self.statements])
        kinds = [op for op in self.shape if _ARGUMENTS.get(op) == 0] + [
            "state" if self.shape[-1] == "store" else "shared"
        ]
        for column, kind in zip(rows.T, kinds, strict=True):
            if kind == "number":
                column[:] = np.array([float.fromhex(instructions[i].info) for i in column.tolist()]).view(np.int64)
            else:
                column[:] = [width * (shared[i] if kind == "shared" else instructions[i].info) for i in column.tolist()]
        return rows


def rolled(program: Program) -> tuple[dict[str, list[Repeat | list[int]]], list[int]]:
    """Each phase as loops and straight runs, and the values that pass between those through memory."""
    phases = {"setup": program.setup, "step": program.step}
    roots = _roots(program)
    statements = {phase: _statements(program, order, roots) for phase, order in phases.items()}
    passed = [each.order[-1] for found in statements.values() for each in found]
    passed = [i for i in passed if program.instructions[i].op not in {"store", *_BARRIERS}]
    return {phase: _scheduled(program, found) for phase, found in statements.items()}, passed


def _roots(program: Program) -> set[int]:
    """The instructions that cannot be folded into a later one. A load can, unless the program writes its slot."""
    instructions, setup = program.instructions, set(program.setup)
    uses = Counter(arg for _, args, _ in instructions for arg in args)
    written = {info for op, _, info in instructions if op == "store"}
    roots = {arg for i in program.step for arg in instructions[i].args if arg in setup}
    for i in (*program.setup, *program.step):
        op, _, info = instructions[i]
        if op == "state":
            if info in written:
                roots.add(i)
        elif op not in OPERATIONS or uses[i] != 1:
            roots.add(i)
    return roots


def _statements(program: Program, order: tuple[int, ...], roots: set[int]) -> list[Statement]:
    """Adds to `roots` where it cuts a tree that has grown too large."""
    instructions, found = program.instructions, []
    waiting: dict[int, Statement] = {}
    for i in order:
        op, args, _ = instructions[i]
        if op == "state" and i not in roots:
            continue
        shape: Shape = ()
        own, leaves = list[int](), [i] if op == "state" else []
        for arg in args:
            if inner := waiting.pop(arg, None):
                shape += inner.shape
                own += inner.order
                leaves += inner.leaves
            else:
                shape += ("shared" if arg in roots else "number" if instructions[arg].op == "const" else "state",)
                leaves.append(arg)
        own.append(i)
        statement = Statement((*shape, op), own, leaves)
        if i in roots or len(own) >= _LARGEST_TREE:
            roots.add(i)
            found.append(statement)
        else:
            waiting[i] = statement
    return found


def _scheduled(program: Program, statements: list[Statement]) -> list[Repeat | list[int]]:
    """A statement goes in the first round after all that it waits for. In its own loop, it may follow them directly."""
    instructions = program.instructions
    rounds: dict[int, dict[Shape, Repeat]] = defaultdict(dict)
    placed: dict[int, tuple[int, Shape]] = {}  # by root
    touched: dict[int, tuple[int, Shape]] = {}  # by slot: the latest statement that loaded or stored it
    first = last = 0
    for statement in statements:
        root, shape = statement.order[-1], statement.shape
        op, _, slot = instructions[root]
        before = [placed[leaf] for leaf in statement.leaves if leaf in placed]
        if op in {"state", "store"} and slot in touched:
            before.append(touched[slot])
        turn = max([first, *(theirs + (other != shape) for theirs, other in before)])
        if op in _BARRIERS:
            turn, first = last + 1, last + 2
        last, placed[root] = max(last, turn, first), (turn, shape)
        if op in {"state", "store"}:
            touched[slot] = turn, shape
        if shape not in rounds[turn]:
            rounds[turn][shape] = Repeat(shape)
        rounds[turn][shape].statements.append(statement)

    pieces: list[Repeat | list[int]] = []
    for repeat in (repeat for turn in sorted(rounds) for repeat in rounds[turn].values()):
        op = repeat.shape[-1]
        if len(repeat.statements) >= _FEWEST_ROUNDS and (op in OPERATIONS or op in {"state", "store"}):
            pieces.append(repeat)
            continue
        if not pieces or isinstance(straight := pieces[-1], Repeat):
            pieces.append(straight := [])
        straight += [i for statement in repeat.statements for i in statement.order]
    return pieces
