"""Draws noise: the uniform numbers of NumPy's SFC64 generator, made normal by the inverse distribution function.

Drawing noise is most of a run's time, so both are native code that fills all of a group's streams in one call.
The inverse is good to 1e-9. Each octave of the tail probability is cut into equal pieces with a cubic on each, so a
float's leading bits pick the piece and nothing branches.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._kernel.native import INT, POINTER, Native

_SHIFT = 52 - 6  # leaves a float's exponent and six bits more: 64 pieces to an octave
_FIRST, _LAST = (int(np.float64(p).view(np.int64)) >> _SHIFT for p in (2**-54, 0.5))
_REALS, _WORDS = "<4 x double>", "<4 x i64>"

_STREAMS = """
declare i64 @llvm.fshl.i64(i64, i64, i64)

define i64 @run(ptr %states, ptr %streams, i64 %number, ptr %buffer, i64 %stride, i64 %count, ptr %cubics) nounwind {
entry:
  br label %each
each:
  %i = phi i64 [0, %entry], [%next, %drawn]
  %state = getelementptr [4 x i64], ptr %states, i64 %i
  %stream = getelementptr [2 x i64], ptr %streams, i64 %i
  %row = load i64, ptr %stream
  %normal_at = getelementptr i64, ptr %stream, i64 1
  %normal = load i64, ptr %normal_at
  %offset = mul i64 %row, %stride
  %values = getelementptr double, ptr %buffer, i64 %offset
  call void @uniform(ptr %state, ptr %values, i64 %count)
  %stays = icmp eq i64 %normal, 0
  br i1 %stays, label %drawn, label %convert
convert:
  call void @normal(ptr %values, i64 %count, ptr %cubics)
  br label %drawn
drawn:
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %number
  br i1 %more, label %each, label %done
done:
  ret i64 0
}

define internal void @uniform(ptr noalias %state, ptr noalias %values, i64 %count) nounwind {
entry:
  %at_b = getelementptr i64, ptr %state, i64 1
  %at_c = getelementptr i64, ptr %state, i64 2
  %at_n = getelementptr i64, ptr %state, i64 3
  %a0 = load i64, ptr %state
  %b0 = load i64, ptr %at_b
  %c0 = load i64, ptr %at_c
  %n0 = load i64, ptr %at_n
  br label %each
each:
  %i = phi i64 [0, %entry], [%next, %each]
  %a = phi i64 [%a0, %entry], [%a1, %each]
  %b = phi i64 [%b0, %entry], [%b1, %each]
  %c = phi i64 [%c0, %entry], [%c1, %each]
  %n = phi i64 [%n0, %entry], [%n1, %each]
  %an = add i64 %a, %n
  %word = add i64 %an, %b
  %n1 = add i64 %n, 1
  %b_high = lshr i64 %b, 11
  %a1 = xor i64 %b, %b_high
  %b1 = mul i64 %c, 9
  %turned = call i64 @llvm.fshl.i64(i64 %c, i64 %c, i64 24)
  %c1 = add i64 %turned, %word
  %top = lshr i64 %word, 11
  %whole = sitofp i64 %top to double
  %uniform = fmul double %whole, 0x3CA0000000000000
  %at = getelementptr double, ptr %values, i64 %i
  store double %uniform, ptr %at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %each, label %done
done:
  store i64 %a1, ptr %state
  store i64 %b1, ptr %at_b
  store i64 %c1, ptr %at_c
  store i64 %n1, ptr %at_n
  ret void
}
"""


def _four(element: str) -> str:
    return f"<{', '.join([element] * 4)}>"


def _shuffled(name: str, a: str, b: str, *picks: int) -> str:
    mask = ", ".join(f"i32 {pick}" for pick in picks)
    return f"%{name} = shufflevector {_REALS} %{a}, {_REALS} %{b}, <4 x i32> <{mask}>"


def _normal_text() -> str:
    """Four draws at a time, so it may convert up to three stale numbers past `count`; any of them finds a piece.

    A draw is a multiple of 2^-53. Centring it on 0.5 - 2^-54 is exact, and makes the tails symmetric and finite.
    """
    cubics = "\n".join(
        f"""%piece{k} = extractelement {_WORDS} %pieces, i32 {k}
  %at{k} = getelementptr [4 x double], ptr %cubics, i64 %piece{k}
  %cubic{k} = load {_REALS}, ptr %at{k}, align 8"""
        for k in range(4)
    )
    return f"""
declare {_REALS} @llvm.fabs.v4f64({_REALS})
declare {_REALS} @llvm.copysign.v4f64({_REALS}, {_REALS})
declare {_WORDS} @llvm.umin.v4i64({_WORDS}, {_WORDS})

define internal void @normal(ptr noalias %values, i64 %count, ptr noalias %cubics) nounwind {{
entry:
  br label %each
each:
  %i = phi i64 [0, %entry], [%next, %each]
  %at = getelementptr double, ptr %values, i64 %i
  %uniform = load {_REALS}, ptr %at, align 8
  %centred = fsub {_REALS} %uniform, {_four("double 0x3FDFFFFFFFFFFFFF")}
  %distance = call {_REALS} @llvm.fabs.v4f64({_REALS} %centred)
  %tail = fsub {_REALS} {_four("double 0.5")}, %distance
  %bits = bitcast {_REALS} %tail to {_WORDS}
  %knot_bits = and {_WORDS} %bits, {_four(f"i64 {-1 << _SHIFT}")}
  %knot = bitcast {_WORDS} %knot_bits to {_REALS}
  %t = fsub {_REALS} %tail, %knot
  %leading = lshr {_WORDS} %bits, {_four(f"i64 {_SHIFT}")}
  %index = sub {_WORDS} %leading, {_four(f"i64 {_FIRST}")}
  %pieces = call {_WORDS} @llvm.umin.v4i64({_WORDS} %index, {_WORDS} {_four(f"i64 {_LAST - _FIRST - 1}")})
  {cubics}
  {_shuffled("even01", "cubic0", "cubic1", 0, 4, 2, 6)}
  {_shuffled("odd01", "cubic0", "cubic1", 1, 5, 3, 7)}
  {_shuffled("even23", "cubic2", "cubic3", 0, 4, 2, 6)}
  {_shuffled("odd23", "cubic2", "cubic3", 1, 5, 3, 7)}
  {_shuffled("c0", "even01", "even23", 0, 1, 4, 5)}
  {_shuffled("c1", "odd01", "odd23", 0, 1, 4, 5)}
  {_shuffled("c2", "even01", "even23", 2, 3, 6, 7)}
  {_shuffled("c3", "odd01", "odd23", 2, 3, 6, 7)}
  %m3 = fmul {_REALS} %c3, %t
  %s2 = fadd {_REALS} %m3, %c2
  %m2 = fmul {_REALS} %s2, %t
  %s1 = fadd {_REALS} %m2, %c1
  %m1 = fmul {_REALS} %s1, %t
  %size = fadd {_REALS} %m1, %c0
  %normal = call {_REALS} @llvm.copysign.v4f64({_REALS} %size, {_REALS} %centred)
  store {_REALS} %normal, ptr %at, align 8
  %next = add i64 %i, 4
  %more = icmp slt i64 %next, %count
  br i1 %more, label %each, label %done
done:
  ret void
}}
"""


@cache
def _drawer() -> tuple[Native, Floats]:
    """The cubics match the quantile and its slope at both ends of each piece."""
    knots = (np.arange(_FIRST, _LAST + 1, dtype=np.int64) << _SHIFT).view(np.float64)
    z = np.array(list(map(NormalDist().inv_cdf, knots.tolist())))
    slope = np.array([math.sqrt(math.tau) * math.exp(x * x / 2) for x in z.tolist()])
    width, left, right = np.diff(knots), slope[:-1], slope[1:]
    chord = np.diff(z) / width
    cubics = [z[:-1], left, (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / (width * width)]
    native = Native(_STREAMS + _normal_text(), POINTER, POINTER, INT, POINTER, INT, INT, POINTER)
    return native, np.column_stack(cubics)


def draw(states: NDArray[np.uint64], streams: NDArray[np.int64], buffer: Floats, count: int) -> None:
    """Draw `count` numbers from each of the generators' `states`, which move on.

    For each, `streams` has the row of `buffer` to fill, and 1 for normal numbers or 0 for uniform ones. The buffer is
    contiguous, and its rows' length is a multiple of four.
    """
    if count > 0 and len(states):
        native, cubics = _drawer()
        where = buffer.ctypes.data, buffer.shape[-1], count, cubics.ctypes.data
        native.call(states.ctypes.data, streams.ctypes.data, len(states), *where)
