"""LLVM IR for one straight run of instructions. Each value is a vector with one element per lane."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from homeostat_sim._kernel.kernel import chunk_steps
from homeostat_sim._kernel.types import INTRINSICS, Types
from homeostat_sim._program.operations import CONDITIONS
from homeostat_sim._program.program import Loop, Program
from homeostat_sim._program.routine import Routine

ARGUMENTS = "ptr noalias %memory, ptr noalias %heap, ptr noalias %rings, ptr noalias %feeds, i64 %step"
# Called lane by lane: a vector library would round differently from the scalar one.
LIBM = {"exp": 1, "log": 1, "sin": 1, "cos": 1, "tanh": 1, "pow": 2}
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq"}


class Function:
    """`shared` gives the slot of each value that is used outside the function that computes it.

    A `relocatable` function reads its addresses from `table`, so that units of one structure get the same text.
    """

    def __init__(
        self,
        program: Program,
        types: Types,
        shared: Mapping[int, int],
        routines: Mapping[Routine, str],
        relocatable: bool,
    ) -> None:
        """`routines` has the text that calls each, with gaps for its workspace, the scratch space and the mask."""
        self.instructions, self.types, self.shared, self.routines = program.instructions, types, shared, routines
        self.arguments, self.scratch, self.mask = ARGUMENTS, "%memory", types.true
        self.feed_stride = chunk_steps(program.feeds, types.width)
        self.relocatable = relocatable
        self.table: list[int] = []
        self.addresses: dict[tuple[str, int], str] = {}
        self.lines: list[str] = []
        self.reals: dict[int, str] = {}
        self.flags: dict[int, str] = {}
        self.block = "entry"

    def body(self, order: Iterable[int]) -> str:
        for i in order:
            self.translate(i)
            if i in self.shared:
                self.put(self.real(i), self.slot(self.shared[i], self.scratch))
        return "\n".join([f"({self.arguments}, ptr noalias %table) #0 {{\nentry:", *self.lines, "ret void\n}"])

    def repeated(self, order: Iterable[int], rounds: int) -> str:
        """As `body`, but run so many times, each on the next row of the table."""
        self.body(order)
        return "\n".join(
            [
                f"({self.arguments}, ptr noalias %rows) #0 {{\nentry:\nbr label %round\nround:",
                "%table = phi ptr [%rows, %entry], [%next_row, %round]",
                *self.lines,
                f"%next_row = getelementptr i64, ptr %table, i64 {len(self.table)}",
                f"%end = getelementptr i64, ptr %rows, i64 {rounds * len(self.table)}",
                "%more = icmp ne ptr %next_row, %end\nbr i1 %more, label %round, label %done\ndone:\nret void\n}",
            ]
        )

    def translate(self, i: int) -> None:
        op, args, info = self.instructions[i]
        real = self.types.real
        if op in CONDITIONS:
            self.flags[i] = self.condition(op, args)
        elif op in _ARITHMETIC:
            self.reals[i] = self.let(f"{_ARITHMETIC[op]} {real} {self.real(args[0])}, {self.real(args[1])}")
        elif op in INTRINSICS:
            callee = f"@llvm.{INTRINSICS[op]}.{self.types.suffix}"
            self.reals[i] = self.let(f"call {real} {callee}({real} {self.real(args[0])})")
        elif op in LIBM:
            self.reals[i] = self.gather(lambda lane: self.call(op, args, lane))
        elif op == "where":
            self.reals[i] = self.select(self.flag(args[0]), self.real(args[1]), self.real(args[2]))
        elif op == "neg":
            self.reals[i] = self.let(f"fneg {real} {self.real(args[0])}")
        elif op == "loop":
            self.loop(info)
        elif op == "result":
            self.reals[i] = self.reals[args[1]]
        elif op == "store":
            self.store(self.real(args[0]), info)
        elif op == "call":
            self.lines.append(self.routines[info[0]].format(self.slot(info[1]), self.scratch, self.mask))
        elif op == "write":
            for lane in range(self.types.width):
                value, cell = self.element(args[1], lane), self.cell(info, args[0], lane)
                self.lines.append(f"store double {value}, ptr {cell}")
        else:
            self.reals[i] = self.fetch(op, args, info)

    def fetch(self, op: str, args: tuple[int, ...], index: int) -> str:
        if op == "state":
            return self.load(index)
        if op == "number":  # of a loop's row. The table has its bits.
            number = self.let(f"load double, ptr {self.table_entry(index * self.types.width)}")
            return self.gather(lambda lane: number)
        if op == "step":
            step = self.let("sitofp i64 %step to double")
            return self.gather(lambda lane: step)

        def scalar(lane: int) -> str:
            if op == "read":
                return self.let(f"load double, ptr {self.cell(index, args[0], lane)}")
            offset = (index * self.types.width + lane) * self.feed_stride
            return self.let(f"load double, ptr {self.address('%feeds', offset)}")

        return self.gather(scalar)

    def condition(self, op: str, args: tuple[int, ...]) -> str:
        if op in _COMPARISONS:
            return self.let(f"{_COMPARISONS[op]} {self.types.real} {self.real(args[0])}, {self.real(args[1])}")
        if op == "not":
            return self.let(f"xor {self.types.flag} {self.flag(args[0])}, {self.types.true}")
        return self.let(f"{op} {self.types.flag} {self.flag(args[0])}, {self.flag(args[1])}")

    def loop(self, loop: Loop) -> None:
        """One basic block. Lanes that have finished keep their values while the others go round."""
        real, flag = self.types.real, self.types.flag
        starts = [self.real(start) for start in loop.starts]
        i = len(self.lines)
        nexts = {carried: f"%next{i}_{n}" for n, carried in enumerate(loop.carried)}
        before, body, self.block = self.block, f"loop{i}", f"after{i}"
        self.lines.append(f"br label %{body}\n{body}:")
        self.lines.append(f"%active{i} = phi {flag} [{self.types.true}, %{before}], [%again{i}, %{body}]")
        for carried, start in zip(loop.carried, starts, strict=True):
            self.reals[carried] = self.let(f"phi {real} [{start}, %{before}], [{nexts[carried]}, %{body}]")
        for inner in loop.body:
            self.translate(inner)
        for carried, updated in zip(loop.carried, loop.updated, strict=True):
            choice = f"{flag} %active{i}, {real} {self.real(updated)}, {real} {self.reals[carried]}"
            self.lines.append(f"{nexts[carried]} = select {choice}")
        self.lines.append(f"%again{i} = and {flag} %active{i}, {self.flag(loop.again)}")
        more = self.types.any(self.let, f"%again{i}")
        self.lines.append(f"br i1 {more}, label %{body}, label %{self.block}\n{self.block}:")
        self.reals.update(nexts)

    def real(self, i: int) -> str:
        if i not in self.reals:
            op, _, info = self.instructions[i]
            if op == "const":
                return self.types.number(float.fromhex(info))
            if i in self.flags:
                self.reals[i] = self.select(self.flags[i], self.types.number(1), self.types.number(0))
            else:
                self.reals[i] = self.load(self.shared[i], self.scratch) if i in self.shared else self.load(info)
        return self.reals[i]

    def flag(self, i: int) -> str:
        if i not in self.flags:
            self.flags[i] = self.let(f"fcmp une {self.types.real} {self.real(i)}, zeroinitializer")
        return self.flags[i]

    def cell(self, ring: int, position: int, lane: int) -> str:
        """The mask keeps any position, even NaN, inside the ring."""
        start, mask = (self.let(f"load i64, ptr {self.address('%rings', 2 * ring + k)}") for k in (0, 1))
        index = self.let(f"freeze i64 {self.let(f'fptosi double {self.element(position, lane)} to i64')}")
        index = self.let(f"add i64 {start}, {self.let(f'and i64 {index}, {mask}')}")
        return self.let(f"getelementptr [{self.types.width} x double], ptr %heap, i64 {index}, i64 {lane}")

    def call(self, name: str, args: tuple[int, ...], lane: int) -> str:
        return self.let(f"call double @{name}({', '.join(f'double {self.element(arg, lane)}' for arg in args)}) #1")

    def element(self, i: int, lane: int) -> str:
        vector = self.real(i)
        return vector if self.types.width == 1 else self.let(f"extractelement {self.types.real} {vector}, i32 {lane}")

    def gather(self, scalar: Callable[[int], str]) -> str:
        return self.types.gather(self.let, scalar)

    def select(self, flag: str, a: str, b: str) -> str:
        return self.let(f"select {self.types.flag} {flag}, {self.types.real} {a}, {self.types.real} {b}")

    def load(self, slot: int, base: str = "%memory") -> str:
        return self.let(f"load {self.types.real}, ptr {self.slot(slot, base)}, align 8")

    def store(self, value: str, slot: int) -> None:
        self.put(value, self.slot(slot))

    def put(self, value: str, address: str) -> None:
        self.lines.append(f"store {self.types.real} {value}, ptr {address}, align 8")

    def slot(self, slot: int, base: str = "%memory") -> str:
        return self.address(base, slot * self.types.width)

    def address(self, base: str, offset: int) -> str:
        """`offset` counts eight-byte words."""
        if (base, offset) not in self.addresses:
            index = str(offset)
            if self.relocatable:
                index = self.let(f"load i64, ptr {self.table_entry(offset)}")
            self.addresses[base, offset] = self.let(f"getelementptr double, ptr {base}, i64 {index}")
        return self.addresses[base, offset]

    def table_entry(self, content: int) -> str:
        self.table.append(content)
        return self.let(f"getelementptr i64, ptr %table, i64 {len(self.table) - 1}")

    def let(self, expression: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name


class EquationsFunction(Function):
    """A part of a routine's equations. `%memory` is the workspace, which changes only in the lanes of `%mask`."""

    def __init__(self, *arguments: Any, relocatable: bool) -> None:
        super().__init__(*arguments, relocatable=relocatable)  # type: ignore[misc]
        self.arguments, self.scratch, self.mask = equations_arguments(self.types), "%scratch", "%mask"

    def store(self, value: str, slot: int) -> None:
        super().store(value if self.types.width == 1 else self.select(self.mask, value, self.load(slot)), slot)


def equations_arguments(types: Types) -> str:
    return f"ptr noalias %memory, ptr noalias %scratch, {types.flag} %mask"
