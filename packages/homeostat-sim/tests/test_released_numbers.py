"""Seeded examples give the numbers that the first release gave."""

import numpy as np
import pytest

from homeostat_sim import simulate
from support.plants import example


@pytest.mark.parametrize(
    ("name", "signal", "last", "sd"),
    [
        ("cascade", "TT-61", 61.82, 1.9465557419),
        ("exothermic_cstr", "R1.CA", 0.1318451545, 0.0926171732),
        ("family", "TT-101", 69.94, 0.1795706221),
        ("faults", "FT-21", 62.85, 1.0405829718),
        ("first_loop", "FT-11", 43.0, 3.5330469177),
        ("interlock", "FT-71", 12.45, 2.5980772343),
        ("plan", "TT-31", 54.94, 6.3778952046),
        ("twins", "LT-41", 45.0, 0.7539822231),
        ("wired_units", "TT-51", 58.1, 4.8610511976),
    ],
)
def test_an_example_keeps_its_numbers(name, signal, last, sd):
    values = simulate(example(name))[signal]
    assert (values[-1], np.nanstd(values)) == pytest.approx((last, sd), rel=1e-7)
