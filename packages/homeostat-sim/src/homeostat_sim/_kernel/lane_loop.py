"""Steps many separate lanes in one native call. From Python, each call of a kernel would cost more than its work."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._kernel.native import INT, POINTER, Native
from homeostat_sim._program.program import INTERRUPT_SLOT, STOPPED_SLOT

# `kernel` is of width 1. `copy` has room for the `size` slots. `feeds` is where those of step 0 would be, and `places`
# lists the slots of the inputs and then of the signals. The lane is left alone unless it would end before `limit`.
_POINTERS = ("kernel", "slots", "copy", "heap", "rings", "feeds", "places")
_NAMES = (*_POINTERS, "size", "limit", "step", "outcome")
LANE = np.dtype([(name, np.int64) for name in _NAMES])
DONE, LEFT_ALONE, INTERRUPTED = 0, 1, 2

_FIELDS = "\n".join(
    f"%{name}_at = getelementptr [{len(_NAMES)} x i64], ptr %lanes, i64 %lane, i64 {i}\n"
    f"%{name} = load {'ptr' if name in _POINTERS else 'i64'}, ptr %{name}_at"
    for i, name in enumerate(_NAMES)
)
_TEXT = f"""
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define i64 @run(ptr %lanes, i64 %count, i64 %steps, ptr %inputs, i64 %input_count, ptr %rows, i64 %columns) nounwind {{
entry:
  br label %each
each:
  %lane = phi i64 [0, %entry], [%next_lane, %tail]
  %left = phi i64 [0, %entry], [%next_left, %tail]
  {_FIELDS}
  %stop = add i64 %step, %steps
  %first_input = mul i64 %lane, %input_count
  %clear = icmp slt i64 %stop, %limit
  br i1 %clear, label %set, label %tail
set:
  %i = phi i64 [0, %each], [%next_i, %set]
  %index = add i64 %first_input, %i
  %input_at = getelementptr double, ptr %inputs, i64 %index
  %input = load double, ptr %input_at
  %without_minus_zero = fadd double %input, 0.0
  %place_at = getelementptr i64, ptr %places, i64 %i
  %place = load i64, ptr %place_at
  %knob = getelementptr double, ptr %slots, i64 %place
  store double %without_minus_zero, ptr %knob
  %next_i = add i64 %i, 1
  %more_inputs = icmp slt i64 %next_i, %input_count
  br i1 %more_inputs, label %set, label %advance
advance:
  %first_feeds = getelementptr double, ptr %feeds, i64 %step
  %reached = call i64 %kernel(ptr %slots, ptr %heap, ptr %rings, ptr %first_feeds, i64 %step, i64 %stop,
                              ptr null, i64 0, i64 0, ptr null, i64 0, i64 0, i64 %stop, i64 1)
  store i64 %reached, ptr %step_at
  %interrupt_at = getelementptr double, ptr %slots, i64 {INTERRUPT_SLOT}
  %interrupt = load double, ptr %interrupt_at
  %calm = fcmp oeq double %interrupt, 0.0
  br i1 %calm, label %read, label %tail
read:
  %bytes = mul i64 %size, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %slots, i64 %bytes, i1 false)
  %stopped = getelementptr double, ptr %copy, i64 {STOPPED_SLOT}
  store double 1.0, ptr %stopped
  %row_feeds = getelementptr double, ptr %feeds, i64 %stop
  %after = add i64 %stop, 1
  %signals = getelementptr i64, ptr %places, i64 %input_count
  %first_column = mul i64 %lane, %columns
  %row = getelementptr double, ptr %rows, i64 %first_column
  call i64 %kernel(ptr %copy, ptr %heap, ptr %rings, ptr %row_feeds, i64 %stop, i64 %after,
                   ptr %signals, i64 %columns, i64 1, ptr %row, i64 1, i64 0, i64 %stop, i64 1)
  br label %tail
tail:
  %result = phi i64 [{LEFT_ALONE}, %each], [{INTERRUPTED}, %advance], [{DONE}, %read]
  store i64 %result, ptr %outcome_at
  %is_left = icmp ne i64 %result, {DONE}
  %one = zext i1 %is_left to i64
  %next_left = add i64 %left, %one
  %next_lane = add i64 %lane, 1
  %more = icmp slt i64 %next_lane, %count
  br i1 %more, label %each, label %done
done:
  ret i64 %next_left
}}
"""


@cache
def _loop() -> Native:
    return Native(_TEXT, POINTER, INT, INT, POINTER, INT, POINTER, INT)


def bind_lanes(lanes: NDArray[np.void], steps: int, inputs: Floats, rows: Floats) -> Callable[[], int]:
    """A call that sets each lane's `inputs`, advances it and reads its row. It returns how many are not DONE.

    The arrays are contiguous and not empty, and the caller keeps them alive.
    """
    table, given, read = (POINTER(array.ctypes.data) for array in (lanes, inputs, rows))
    return partial(
        _loop().call, table, INT(len(lanes)), INT(steps), given, INT(inputs.shape[1]), read, INT(rows.shape[1])
    )
