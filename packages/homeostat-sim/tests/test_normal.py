"""The normal draws behind all noise, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from homeostat_sim import simulate
from homeostat_sim._kernel.normal import draw


def normal_of(ranks):
    """A generator's first word is the sum of its state, and a draw is that word's top 53 bits."""
    states, buffer = np.zeros((len(ranks), 4), np.uint64), np.zeros((len(ranks), 4))
    states[:, 0] = ranks.astype(np.uint64) << np.uint64(11)
    draw(states, np.column_stack([np.arange(len(ranks)), np.ones(len(ranks), int)]), buffer, 1)
    return buffer[:, 0]


def test_uniform_draws_are_numpys():
    generator, buffer = np.random.Generator(np.random.SFC64(5)), np.zeros((1, 1000))
    states = np.array([generator.bit_generator.state["state"]["state"]])
    for count in (1, 999, 14):
        draw(states, np.array([[0, 0]]), buffer, count)
        np.testing.assert_array_equal(buffer[0, :count], generator.random(count))


def test_quantiles_match_scipy_out_to_the_last_possible_draw():
    ranks = np.unique(np.r_[0, np.geomspace(1, 2**52 - 1, 200_000).astype(np.int64), 2**52 - 1])
    lower, upper = normal_of(ranks), normal_of(2**53 - 1 - ranks)
    assert np.abs(lower - special.ndtri((ranks + 0.5) / 2**53)).max() < 1e-9
    np.testing.assert_array_equal(upper, -lower)


def test_white_noise_is_normal_and_independent():
    custom = [{"id": name, "op": "white_noise", "std": 1} for name in "ab"]
    run = simulate({"duration": 500_000, "custom": custom})
    a, b = run["a"], run["b"]
    assert stats.kstest(a, "norm").pvalue > 0.001
    assert stats.binomtest(int((np.abs(a) > 3).sum()), len(a), 2 * stats.norm.sf(3)).pvalue > 0.001
    assert [np.corrcoef(a, b)[0, 1], np.corrcoef(a[1:], a[:-1])[0, 1]] == pytest.approx([0, 0], abs=0.005)
