"""LLVM IR for a whole program: its instructions in small functions, and the loop that calls them."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._collection import collection_paused
from homeostat_sim._kernel.function import ARGUMENTS, LIBM, EquationsFunction, Function, equations_arguments
from homeostat_sim._kernel.rolling import Repeat, rolled
from homeostat_sim._kernel.routines import field_table, routine_address
from homeostat_sim._kernel.types import Types
from homeostat_sim._program.program import INTERRUPT_SLOT, Program
from homeostat_sim._program.routine import Routine

# LLVM's time per instruction grows with the size of the function.
_FUNCTION_SIZE = 250
_SMALLEST = 12
_WORTH_ROLLING = 3000  # instructions, in a plant with models

_Callee = tuple[str, str]  # a function, and its table

_DRIVER = """
define i64 @run(ptr %memory, ptr %heap, ptr %rings, ptr %first_feeds, i64 %start, i64 %stop,
                ptr %slots, i64 %columns, i64 %lanes, ptr %first_out, i64 %column_stride, i64 %lane_stride,
                i64 %first_due, i64 %every) #0 {{
entry:
  {setup}
  br label %head
head:
  %step = phi i64 [%start, %entry], [%next, %tail]
  %feeds = phi ptr [%first_feeds, %entry], [%next_feeds, %tail]
  %due = phi i64 [%first_due, %entry], [%next_due, %tail]
  %out = phi ptr [%first_out, %entry], [%next_out, %tail]
  {step}
  %records = icmp eq i64 %step, %due
  br i1 %records, label %record, label %tail
record:
  call void @record(ptr %memory, ptr %slots, i64 %columns, i64 %lanes, ptr %out, i64 %column_stride, i64 %lane_stride)
  %later = add i64 %due, %every
  %below = getelementptr double, ptr %out, i64 1
  br label %tail
tail:
  %next_due = phi i64 [%due, %head], [%later, %record]
  %next_out = phi ptr [%out, %head], [%below, %record]
  %next = add i64 %step, 1
  %next_feeds = getelementptr double, ptr %feeds, i64 1
  %interrupt_at = getelementptr [{width} x double], ptr %memory, i64 {interrupt}
  %interrupt = load {real}, ptr %interrupt_at, align 8
  %raised = fcmp une {real} %interrupt, zeroinitializer
  %bits = bitcast {flag} %raised to i{width}
  %calm = icmp eq i{width} %bits, 0
  %unfinished = icmp slt i64 %next, %stop
  %more = and i1 %calm, %unfinished
  br i1 %more, label %head, label %done
done:
  ret i64 %next
}}

define internal void @record(ptr %memory, ptr %slots, i64 %columns, i64 %lanes, ptr %out,
                             i64 %column_stride, i64 %lane_stride) #0 {{
entry:
  br label %each_lane
each_lane:
  %lane = phi i64 [0, %entry], [%next_lane, %lane_done]
  %lane_offset = mul i64 %lane, %lane_stride
  br label %each_column
each_column:
  %column = phi i64 [0, %each_lane], [%next_column, %each_column]
  %offset = phi i64 [%lane_offset, %each_lane], [%next_offset, %each_column]
  %slot_at = getelementptr i64, ptr %slots, i64 %column
  %slot = load i64, ptr %slot_at
  %from = getelementptr [{width} x double], ptr %memory, i64 %slot, i64 %lane
  %value = load double, ptr %from
  %to = getelementptr double, ptr %out, i64 %offset
  store double %value, ptr %to
  %next_offset = add i64 %offset, %column_stride
  %next_column = add i64 %column, 1
  %more_columns = icmp slt i64 %next_column, %columns
  br i1 %more_columns, label %each_column, label %lane_done
lane_done:
  %next_lane = add i64 %lane, 1
  %more_lanes = icmp slt i64 %next_lane, %lanes
  br i1 %more_lanes, label %each_lane, label %done
done:
  ret void
}}

attributes #0 = {{ nounwind }}
attributes #1 = {{ nounwind nobuiltin }}
"""


@collection_paused()
def module_text(program: Program, width: int) -> tuple[str, int, list[NDArray[np.int64]]]:
    """The module, the number of slots that it uses, and the tables that must live as long as its code."""
    types = Types(width)
    module = _Module(types, program.slots)
    calls = module.add(program, Function, "")
    driver = _DRIVER.format(
        setup=calls["setup"].replace("%feeds", "%first_feeds").replace("%step", "%start"),
        step=calls["step"],
        width=width,
        real=types.real,
        flag=types.flag,
        interrupt=INTERRUPT_SLOT,
    )
    libm = (f"declare double @{name}({', '.join(['double'] * count)})" for name, count in LIBM.items())
    return "\n".join([*types.intrinsics(), *libm, *module.definitions, driver]), module.slots, module.tables


class _Module:
    def __init__(self, types: Types, slots: int) -> None:
        self.types, self.slots = types, slots  # values that cross from one function to another get further slots
        self.definitions: list[str] = []
        self.routines: dict[Routine, str] = {}
        self.tables: list[NDArray[np.int64]] = []

    def add(self, program: Program, kind: type[Function], prefix: str) -> dict[str, str]:
        """Define a program's functions. Returns the lines that call those of its setup, and those of its step."""
        for op, _, info in program.instructions:
            if op == "call" and info[0] not in self.routines:
                self.add_routine(info[0])
        is_rolled = len(program.step) > _WORTH_ROLLING and (kind is not Function or bool(self.routines))
        if is_rolled and not any(op == "loop" for op, _, _ in program.instructions):
            callees = self.add_rolled(program, kind, prefix)
        else:
            callees = self.add_straight(program, kind, prefix)
        arguments = ARGUMENTS if kind is Function else equations_arguments(self.types)
        return {
            phase: "\n".join(f"call void {name}({arguments}, ptr {table})" for name, table in each)
            for phase, each in callees.items()
        }

    def add_straight(self, program: Program, kind: type[Function], prefix: str) -> dict[str, list[_Callee]]:
        phases = {"setup": _split(program, program.setup), "step": _split(program, program.step)}
        parts = {f"{prefix}{phase}{n}": order for phase, orders in phases.items() for n, order in enumerate(orders)}
        home = {i: name for name, order in parts.items() for i in order}
        shared = self.share(
            i for name, order in parts.items() for i in _uses(program, order) if home.get(i, name) != name
        )
        callees = self.define(program, partial(kind, program, self.types, shared, self.routines), parts)
        return {phase: [callees[f"{prefix}{phase}{n}"] for n in range(len(orders))] for phase, orders in phases.items()}

    def add_rolled(self, program: Program, kind: type[Function], prefix: str) -> dict[str, list[_Callee]]:
        phases, passed = rolled(program)
        runs = {
            phase: [
                part
                for piece in pieces
                for part in ([piece] if isinstance(piece, Repeat) else _split(program, piece, by_unit=False))
            ]
            for phase, pieces in phases.items()
        }
        # A straight run may have been split in the middle of a statement.
        straight = [part for parts in runs.values() for part in parts if not isinstance(part, Repeat)]
        home = {i: n for n, part in enumerate(straight) for i in part}
        crossing = (i for n, part in enumerate(straight) for i in _uses(program, part) if home.get(i, n) != n)
        shared = self.share(chain(passed, crossing))
        callees: dict[str, list[_Callee]] = {phase: [] for phase in runs}
        for phase, parts in runs.items():
            for n, part in enumerate(parts):
                name = f"@{prefix}{phase}{n}"
                if isinstance(part, Repeat):
                    body, table = self.loop(program, kind, part, shared)
                else:
                    body, table = kind(program, self.types, shared, self.routines, relocatable=False).body(part), "null"
                self.definitions.append(f"define internal void {name}{body}")
                callees[phase].append((name, table))
        return callees

    def loop(self, program: Program, kind: type[Function], repeat: Repeat, shared: Mapping[int, int]) -> _Callee:
        """The text of its function, and the address of its table."""
        template, order, in_scratch = repeat.template()
        function = kind(template, self.types, in_scratch, self.routines, relocatable=True)
        body, width = function.repeated(order, len(repeat.statements)), self.types.width
        table = repeat.operands(program, shared, width)[:, np.array(function.table) // width]
        self.tables.append(np.ascontiguousarray(table))
        return body, f"inttoptr (i64 {self.tables[-1].ctypes.data} to ptr)"

    def share(self, values: Iterable[int]) -> dict[int, int]:
        shared = {i: self.slots + n for n, i in enumerate(dict.fromkeys(values))}
        self.slots += len(shared)
        return shared

    def add_routine(self, routine: Routine) -> None:
        """The routine itself is compiled once for the process. It gets a table of sizes, and the equations to call."""
        name, table = f"routine{len(self.routines)}", field_table(routine)
        address = routine_address(routine, self.types.width)
        arguments = f"ptr {{}}, ptr {{}}, ptr @{name}_fields, ptr @{name}, {self.types.flag} {{}}"
        self.routines[routine] = f"call void inttoptr (i64 {address} to ptr)({arguments})"
        calls = self.add(routine.equations, EquationsFunction, f"{name}_")["step"]
        head = f"define internal void @{name}({equations_arguments(self.types)}) #0"
        self.definitions += [_table(f"{name}_fields", table), f"{head} {{\n{calls}\nret void\n}}"]

    def define(
        self, program: Program, new_function: Callable[..., Function], parts: Mapping[str, list[int]]
    ) -> dict[str, tuple[str, str]]:
        """For each part, the function and table to call. Parts that repeat are compiled once."""
        callees: dict[str, tuple[str, str]] = {}
        alike: dict[str, dict[str, list[int]]] = {}
        for name, order in parts.items() if _is_large(program) and program.unit_starts else ():
            function = new_function(relocatable=True)
            alike.setdefault(function.body(order), {})[name] = function.table
        for body, tables in alike.items():
            if len(tables) > 1:
                first = next(iter(tables))
                self.definitions.append(f"define internal void @{first}{body}")
                for name, table in tables.items():
                    self.definitions.append(_table(f"{name}_table", table))
                    callees[name] = f"@{first}", f"@{name}_table"
        for name in [name for name in parts if name not in callees]:
            self.definitions.append(f"define internal void @{name}{new_function(relocatable=False).body(parts[name])}")
            callees[name] = f"@{name}", "null"
        return callees


def _table(name: str, entries: Sequence[int]) -> str:
    return f"@{name} = private constant [{len(entries)} x i64] [{', '.join(f'i64 {entry}' for entry in entries)}]"


def _is_large(program: Program) -> bool:
    return len(program.step) > 3 * _FUNCTION_SIZE


def _split(program: Program, order: Sequence[int], by_unit: bool = True) -> list[list[int]]:
    """Cut `order` into functions, in a large program between units. A loop's results go right after it."""
    results: dict[int, list[int]] = {}
    for i in order:
        if program.instructions[i].op == "result":
            results.setdefault(program.instructions[i].args[0], []).append(i)
    parts: list[list[int]] = []
    size, unit = _FUNCTION_SIZE, 0
    unit_starts = program.unit_starts if by_unit and _is_large(program) else ()
    for i in order:
        op, _, info = program.instructions[i]
        if op == "result":
            continue
        previous, unit = unit, bisect_right(unit_starts, i)
        if size >= _FUNCTION_SIZE or (unit != previous and size >= _SMALLEST):
            parts.append([])
            size = 0
        parts[-1] += [i, *results.get(i, ())]
        size += len(info.body) if op == "loop" else 1
    return parts


def _uses(program: Program, order: Sequence[int]) -> Iterator[int]:
    for i in order:
        op, args, info = program.instructions[i]
        yield from args
        if op == "loop":
            yield from (*info.starts, *info.updated, info.again, *_uses(program, info.body))
