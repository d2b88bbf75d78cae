"""LLVM IR for a whole program: its instructions in small functions, and the loop that calls them."""

from collections.abc import Iterator, Sequence

from homeostat_sim._kernel.function import ARGUMENTS, INTRINSICS, LIBM, Function, Types
from homeostat_sim._kernel.kernel import chunk_steps
from homeostat_sim._program.program import INTERRUPT_SLOT, Program

# LLVM's time per instruction grows with the size of the function.
_FUNCTION_SIZE = 250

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
    stride = chunk_steps(program.feeds, width)

    def calls(phase: str, arguments: str) -> str:
        return "\n".join(f"call void @{name}({arguments})" for name in parts if name.startswith(phase))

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
            *(Function(program, types, shared, stride).define(name, order) for name, order in parts.items()),
            driver,
        ]
    ), program.slots + len(shared)


def _split(program: Program, order: Sequence[int]) -> list[list[int]]:
    """Cut `order` into functions. A loop's results go right after it, in the same one."""
    results: dict[int, list[int]] = {}
    for i in order:
        if program.instructions[i].op == "result":
            results.setdefault(program.instructions[i].args[0], []).append(i)
    parts: list[list[int]] = []
    size = _FUNCTION_SIZE
    for i in order:
        op, _, info = program.instructions[i]
        if op == "result":
            continue
        if size >= _FUNCTION_SIZE:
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
