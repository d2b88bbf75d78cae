"""The interval and the tests, against SciPy, enumeration and closed forms."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from homeostat_stats import Measure, compare, detectable_effect
from homeostat_stats._inference import FLIPS, SEED, holm, sign_flip_p


def judge(differences):
    return compare([Measure("m", [0.0] * len(differences), list(differences))])["m"]


def scipy_p(differences, resamples=np.inf):
    return stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=resamples, rng=1
    ).pvalue


@pytest.mark.parametrize("count", [2, 7, 50, 1500])
def test_the_interval_is_scipys_on_the_same_draws(count):
    differences = np.random.default_rng(count).lognormal(size=count) - 1
    expected = stats.bootstrap(
        (np.sort(differences),), np.mean, n_resamples=2000, method="percentile", rng=np.random.default_rng(SEED)
    )
    assert judge(differences).ci95 == pytest.approx(tuple(expected.confidence_interval), rel=1e-12)


def test_the_interval_is_close_to_scipys_on_other_draws():
    differences = np.random.default_rng(3).normal(0.3, 1, 40)
    expected = stats.bootstrap((differences,), np.mean, n_resamples=50_000, method="percentile", rng=9)
    assert judge(differences).ci95 == pytest.approx(
        tuple(expected.confidence_interval), abs=0.2 * expected.standard_error
    )


@pytest.mark.parametrize("count", [2, 3, 8, 13])
@pytest.mark.parametrize("halves", [False, True])
def test_p_is_scipys_exact_p(count, halves):
    differences = np.random.default_rng(count).normal(0.4, 1, count)
    differences = np.round(differences * 2) / 2 if halves else differences
    assert judge(differences).p == pytest.approx(scipy_p(differences), rel=1e-12)


@pytest.mark.parametrize("count", [32, 33, 100])
def test_p_is_close_to_scipys_sampled_p(count):
    differences = np.random.default_rng(count).normal(0, 1, count)
    differences += 2 / np.sqrt(count) - differences.mean()
    assert judge(differences).p == pytest.approx(scipy_p(differences, 40_000), abs=0.006)


@pytest.mark.parametrize(("up", "down"), [(6, 0), (30, 14), (560, 440), (200, 3)])
def test_outcomes_of_one_size_give_the_exact_sign_test_however_many(up, down):
    result = judge([1] * up + [-1] * down + [0] * 9)
    assert result.p == pytest.approx(stats.binomtest(up, up + down).pvalue, rel=1e-9, abs=0)


def test_a_sampled_p_is_never_zero():
    assert judge(np.linspace(1, 2, 80)).p == 1 / (FLIPS + 1)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7)), min_size=1, max_size=7))
def test_rounding_never_breaks_a_tie_between_sums(pairs):
    exact = [Fraction(after, 7) - Fraction(before, 3) for before, after in pairs]
    sums = [abs(sum(map(Fraction.__mul__, exact, signs))) for signs in product((1, -1), repeat=len(exact))]
    result = compare([Measure("m", [before / 3 for before, _ in pairs], [after / 7 for _, after in pairs])])["m"]
    assert result.p == sum(total >= sums[0] for total in sums) / len(sums)


def test_holm_on_a_case_worked_out_in_full():
    # Sorted: 0.005 × 5, 0.01 × 4, 0.03 × 3, then 0.04 × 2 raised to the one before, and 0.9 × 1.
    assert holm([0.01, 0.04, 0.9, 0.03, 0.005]) == pytest.approx([0.04, 0.09, 0.9, 0.09, 0.025])
    assert holm([0.6, 0.7]) == [1.0, 1.0]


@pytest.mark.parametrize(("alpha", "fewest"), [(0.05, 6), (0.04, 6), (0.05 / 8, 9), (2**-7, 8)])
def test_nothing_is_detectable_until_a_clean_sweep_would_be_significant(alpha, fewest):
    assert detectable_effect(0, alpha=alpha) is None
    assert detectable_effect(fewest - 1, repeats=5, alpha=alpha) is None
    assert 0.8 < detectable_effect(fewest, alpha=alpha) <= 1


@pytest.mark.parametrize(("tasks", "repeats", "alpha"), [(8, 1, 0.05), (20, 2, 0.04), (50, 3, 0.05 / 8)])
def test_the_detectable_effect_is_found_four_times_in_five(tasks, repeats, alpha):
    effect = detectable_effect(tasks, repeats=repeats, alpha=alpha)
    rng = np.random.default_rng(tasks)
    before, after = (rng.binomial(repeats, 0.5 + side * effect / 2, (1500, tasks)) / repeats for side in (-1, 1))
    assert np.mean([sign_flip_p(study) <= alpha for study in after - before]) == pytest.approx(0.81, abs=0.04)


@pytest.mark.slow
def test_with_many_tasks_the_detectable_effect_is_the_textbook_one():
    textbook = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) * np.sqrt(0.5 / (400 * 2))
    assert textbook - 0.002 <= detectable_effect(400, repeats=2) <= textbook + 0.012


@pytest.mark.parametrize("arguments", [{"tasks": -1}, {"tasks": 9, "repeats": 0}, {"tasks": 9, "alpha": 5}])
def test_an_impossible_study_is_refused(arguments):
    with pytest.raises(ValueError, match="must be at least"):
        detectable_effect(**arguments)
