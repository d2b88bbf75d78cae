"""The normal draws behind all noise, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from homeostat_sim import simulate
from homeostat_sim._kernel.normal import make_normal


def test_quantiles_match_scipy_out_to_the_last_possible_draw():
    ranks = np.unique(np.r_[0, np.geomspace(1, 2**52 - 1, 200_000).astype(np.int64), 2**52 - 1])
    lower, upper = ranks / 2**53, (2**53 - 1 - ranks) / 2**53
    make_normal(lower)
    make_normal(upper)
    assert np.abs(lower - special.ndtri((ranks + 0.5) / 2**53)).max() < 1e-9
    np.testing.assert_array_equal(upper, -lower)


def test_white_noise_is_normal_and_independent():
    custom = [{"id": name, "op": "white_noise", "std": 1} for name in "ab"]
    run = simulate({"duration": 500_000, "custom": custom})
    a, b = run["a"], run["b"]
    assert stats.kstest(a, "norm").pvalue > 0.001
    assert stats.binomtest(int((np.abs(a) > 3).sum()), len(a), 2 * stats.norm.sf(3)).pvalue > 0.001
    assert [np.corrcoef(a, b)[0, 1], np.corrcoef(a[1:], a[:-1])[0, 1]] == pytest.approx([0, 0], abs=0.005)
