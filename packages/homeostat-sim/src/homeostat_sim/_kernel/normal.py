"""Turns uniform draws into normal ones by the inverse distribution function, to within 1e-9.

Drawing noise is most of a run's time, and this with NumPy's uniform draws takes under half that of its normal ones.
Each octave of the tail probability is cut into equal pieces with a cubic on each, so a float's leading bits pick the
piece and nothing branches.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from homeostat_sim._kernel.kernel import Floats
from homeostat_sim._kernel.native import INT, POINTER, Native

_SHIFT = 52 - 6  # leaves a float's exponent and six bits more: 64 pieces to an octave
_FIRST, _LAST = (int(np.float64(p).view(np.int64)) >> _SHIFT for p in (2**-54, 0.5))

# A draw is a multiple of 2^-53. Centring it on 0.5 - 2^-54 is exact, and makes the tails symmetric and finite.
_TEXT = f"""
declare double @llvm.fabs.f64(double)
declare double @llvm.copysign.f64(double, double)

define i64 @run(ptr noalias %values, i64 %count, ptr noalias %cubics) nounwind {{
entry:
  br label %each
each:
  %i = phi i64 [0, %entry], [%next, %each]
  %at = getelementptr double, ptr %values, i64 %i
  %uniform = load double, ptr %at
  %centred = fsub double %uniform, 0x3FDFFFFFFFFFFFFF
  %distance = call double @llvm.fabs.f64(double %centred)
  %tail = fsub double 0.5, %distance
  %bits = bitcast double %tail to i64
  %knot_bits = and i64 %bits, {-1 << _SHIFT}
  %knot = bitcast i64 %knot_bits to double
  %t = fsub double %tail, %knot
  %leading = lshr i64 %bits, {_SHIFT}
  %piece = sub i64 %leading, {_FIRST}
  %at0 = getelementptr [4 x double], ptr %cubics, i64 %piece, i64 0
  %at1 = getelementptr [4 x double], ptr %cubics, i64 %piece, i64 1
  %at2 = getelementptr [4 x double], ptr %cubics, i64 %piece, i64 2
  %at3 = getelementptr [4 x double], ptr %cubics, i64 %piece, i64 3
  %c0 = load double, ptr %at0
  %c1 = load double, ptr %at1
  %c2 = load double, ptr %at2
  %c3 = load double, ptr %at3
  %m3 = fmul double %c3, %t
  %s2 = fadd double %m3, %c2
  %m2 = fmul double %s2, %t
  %s1 = fadd double %m2, %c1
  %m1 = fmul double %s1, %t
  %size = fadd double %m1, %c0
  %normal = call double @llvm.copysign.f64(double %size, double %centred)
  store double %normal, ptr %at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %each, label %done
done:
  ret i64 0
}}
"""


@cache
def _converter() -> tuple[Native, Floats]:
    """The cubics match the quantile and its slope at both ends of each piece."""
    knots = (np.arange(_FIRST, _LAST + 1, dtype=np.int64) << _SHIFT).view(np.float64)
    z = np.array(list(map(NormalDist().inv_cdf, knots.tolist())))
    slope = np.array([math.sqrt(math.tau) * math.exp(x * x / 2) for x in z.tolist()])
    width, left, right = np.diff(knots), slope[:-1], slope[1:]
    chord = np.diff(z) / width
    cubics = [z[:-1], left, (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / (width * width)]
    return Native(_TEXT, POINTER, INT, POINTER), np.column_stack(cubics)


def make_normal(draws: Floats) -> None:
    """In place. `draws` is contiguous and comes from `Generator.random`; other values would index past the table."""
    native, cubics = _converter()
    if len(draws):
        native.call(draws.ctypes.data, len(draws), cubics.ctypes.data)
