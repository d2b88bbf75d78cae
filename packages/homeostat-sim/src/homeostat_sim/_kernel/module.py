"""LLVM IR for a whole program: its instructions in small functions, and the loop that calls them."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

from homeostat_sim._kernel.function import ARGUMENTS, INTRINSICS, LIBM, Function, Types
from homeostat_sim._program.program import INTERRUPT_SLOT, Program

# LLVM's time per instruction grows with the size of the function.
_FUNCTION_SIZE = 250
_SMALLEST = 12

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


def module_text(program: Program, width: int) -> tuple[str, int]:
    """The module, and the number of slots that it uses."""
    types = Types(width)
    parts = {
        f"{phase}{n}": order
        for phase, instructions in (("setup", program.setup), ("step", program.step))
        for n, order in enumerate(_split(program, instructions))
    }
    home = {i: name for name, order in parts.items() for i in order}
    crossing = (arg for name, order in parts.items() for arg in _uses(program, order) if home.get(arg, name) != name)
    shared = {i: program.slots + n for n, i in enumerate(dict.fromkeys(crossing))}
    definitions, callees = _functions(program, types, shared, parts)

    def calls(phase: str, arguments: str) -> str:
        mine = (callee for name, callee in callees.items() if name.startswith(phase))
        return "\n".join(f"call void {function}({arguments}, ptr {table})" for function, table in mine)

    driver = _DRIVER.format(
        setup=calls("setup", ARGUMENTS.replace("%feeds", "%first_feeds").replace("%step", "%start")),
        step=calls("step", ARGUMENTS),
        width=width,
        real=types.real,
        flag=types.flag,
        interrupt=INTERRUPT_SLOT,
    )
    return "\n".join(
        [
            *(f"declare {types.real} @llvm.{name}.{types.suffix}({types.real})" for name in INTRINSICS.values()),
            *(f"declare double @{name}({', '.join(['double'] * count)})" for name, count in LIBM.items()),
            *definitions,
            driver,
        ]
    ), program.slots + len(shared)


def _functions(
    program: Program, types: Types, shared: Mapping[int, int], parts: Mapping[str, list[int]]
) -> tuple[list[str], dict[str, tuple[str, str]]]:
    """The definitions, and for each part the function and table to call. Parts that repeat are compiled once."""
    definitions: list[str] = []
    callees: dict[str, tuple[str, str]] = {}
    alike: dict[str, dict[str, list[int]]] = {}
    for name, order in parts.items() if _is_large(program) else ():
        function = Function(program, types, shared, relocatable=True)
        alike.setdefault(function.body(order), {})[name] = function.table
    for body, tables in alike.items():
        if len(tables) > 1:
            first = next(iter(tables))
            definitions.append(f"define internal void @{first}{body}")
            for name, table in tables.items():
                entries = ", ".join(f"i64 {offset}" for offset in table)
                definitions.append(f"@{name}_table = private constant [{len(table)} x i64] [{entries}]")
                callees[name] = f"@{first}", f"@{name}_table"
    for name in [name for name in parts if name not in callees]:
        body = Function(program, types, shared, relocatable=False).body(parts[name])
        definitions.append(f"define internal void @{name}{body}")
        callees[name] = f"@{name}", "null"
    return definitions, {name: callees[name] for name in parts}


def _is_large(program: Program) -> bool:
    return len(program.step) > 3 * _FUNCTION_SIZE


def _split(program: Program, order: Sequence[int]) -> list[list[int]]:
    """Cut `order` into functions, in a large program between units. A loop's results go right after it."""
    results: dict[int, list[int]] = {}
    for i in order:
        if program.instructions[i].op == "result":
            results.setdefault(program.instructions[i].args[0], []).append(i)
    parts: list[list[int]] = []
    size, unit = _FUNCTION_SIZE, 0
    unit_starts = program.unit_starts if _is_large(program) else ()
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
