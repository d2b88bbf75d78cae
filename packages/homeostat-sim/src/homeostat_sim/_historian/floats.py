"""The digits of many numbers as floats: the same floats as `float` gives, at several times its speed."""

import numpy as np

from homeostat_sim._historian.cells import Bytes, whole_number
from homeostat_sim._historian.model import Floats, Ints

# A float holds whole numbers of 15 digits, and powers of ten up to 10^22, exactly. One operation on them rounds right.
_EXACT_DIGITS, _POWERS = 15, np.array([float(10**power) for power in range(23)])
# Up to these, a quotient corrected by its remainder is off by less than its distance from any tie, so it rounds right.
_CORRECTED_DIGITS, _CORRECTED_DECIMALS = 18, 21


def to_floats(mantissa: list[Bytes], decimals: int, exponent: list[Bytes], exponent_sign: str) -> Floats:
    """The last `decimals` of the mantissa's digits follow the decimal mark."""
    significant = mantissa
    while len(significant) > _EXACT_DIGITS and not significant[0].any():
        significant = significant[1:]
    if len(significant) <= _CORRECTED_DIGITS and len(exponent) <= 3:
        power = whole_number(exponent) * int(f"{exponent_sign}1") - decimals
        if len(significant) <= _EXACT_DIGITS and np.abs(power).max() < len(_POWERS):
            values = whole_number(significant) / _POWERS[np.maximum(-power, 0)]
            return np.asarray(values * _POWERS[np.maximum(power, 0)] if exponent else values)
        if power.min() >= -_CORRECTED_DECIMALS and power.max() <= 0:
            return _corrected_quotient(whole_number(significant), _POWERS[-power])
    characters = [digit + ord("0") for digit in (*mantissa, *exponent)]
    inserted = [(len(mantissa), exponent_sign), (len(mantissa), "e")] if exponent else []
    for position, character in (*inserted, (len(mantissa) - decimals, ".")):
        characters.insert(position, np.full(len(mantissa[0]), ord(character), np.uint8))
    texts = np.stack(characters, axis=1).view(f"S{len(characters)}").ravel().tolist()
    return np.fromiter(map(float, texts), np.float64, len(texts))


def _corrected_quotient(whole: Ints, divisor: Floats) -> Floats:
    """The remainder comes from Dekker's exact product of two floats."""
    rounded = whole.astype(np.float64)
    quotient = rounded / divisor
    product, (a, b), (c, d) = quotient * divisor, _halves(quotient), _halves(divisor)
    product_error = ((a * c - product) + a * d + b * c) + b * d
    remainder = ((rounded - product) - product_error) + (whole - rounded.astype(np.int64))
    return np.asarray(quotient + remainder / divisor)


def _halves(x: Floats) -> tuple[Floats, Floats]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high
