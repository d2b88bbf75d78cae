"""Verdicts on these very tasks, intervals for few tasks, margins, and runs that did not finish."""

import numpy as np
import pytest
from scipy import stats

from homeostat_stats import Measure, Stopping, compare, is_clear, next_task, power


def scored(won, lost, tied=0, **options):
    """One task, whose repeats are so many pairs."""
    before, after = [0] * won + [1] * lost + [1] * tied, [1] * won + [0] * lost + [1] * tied
    return compare([Measure("solved", [before], [after], unit="share")], primary="solved", **options)["solved"]


SCORES = [(0, 0), (1, 0), (6, 0), (9, 1), (3, 14), (20, 20), (140, 100)]


@pytest.mark.parametrize(("won", "lost"), SCORES)
def test_the_test_of_pairs_is_scipys_binomial_test(won, lost):
    pairs = scored(won, lost, tied=3).on_these_tasks
    p = stats.binomtest(won, won + lost).pvalue if won + lost else 1
    assert (pairs.won, pairs.lost, pairs.p) == (won, lost, pytest.approx(p))
    assert pairs.verdict == ("no evidence" if p > 0.04 else "better" if won > lost else "worse")


@pytest.mark.parametrize(("won", "lost"), SCORES)
def test_until_clear_it_is_the_ratio_of_scipys_likelihoods(won, lost):
    chance, spread = stats.binom(won + lost, 0.5).pmf(won), stats.betabinom.pmf(won, won + lost, 2, 2)
    first = scored(won, lost, tied=1, until_clear=True, stopping=Stopping(rule=1))
    assert first.on_these_tasks.p == pytest.approx(min(1, chance / spread))
    weights = {0.6: 0.1, 0.7: 0.55, 0.8: 0.25}
    peaks = sum(weight * stats.binom.pmf([won, lost], won + lost, at).mean() for at, weight in weights.items())
    p = min(1, chance / (0.1 * spread + peaks))
    assert scored(won, lost, tied=1, until_clear=True).on_these_tasks.p == pytest.approx(p)
    assert is_clear(won, lost) == (p <= 0.04)


@pytest.mark.slow
def test_looking_after_each_of_300_fair_pairs_finds_a_winner_under_four_times_in_a_hundred():
    """Exactly, by following the chance of every score that has not been clear yet."""
    chances = np.ones(1)
    for pairs in range(1, 301):
        chances = np.convolve(chances, [0.5, 0.5]) * [not is_clear(won, pairs - won) for won in range(pairs + 1)]
    assert 0.01 < 1 - chances.sum() < 0.04


def test_every_task_is_paired_once_and_then_the_most_mixed():
    outcomes = {"always": [1, 1, 1, 1], "mixed": [0, 1, 1, 0]}
    assert next_task(outcomes, {"always": 2, "mixed": 2, "new": 0}) == "new"
    assert next_task(outcomes, {"always": 2, "mixed": 2}) == "mixed"


def test_seven_ties_do_not_rule_out_a_change():
    result = compare([Measure("solved", [1] * 7, [1] * 7, unit="share")])["solved"]
    reach = stats.t.ppf(0.975, 8) * (2 / 9 / 9) ** 0.5  # Bonett and Price's standard error
    assert (result.ci95, result.plausible) == ((0, 0), pytest.approx((-reach, reach)))


@pytest.mark.slow
@pytest.mark.parametrize(("skew", "factor"), [(0.7, 1.2), (1.2, 2 / 3)])
def test_the_interval_covers_a_skewed_cost_of_five_tasks(skew, factor):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        before, after = rng.lognormal(-(skew**2) / 2, skew, (5, 1)) * rng.lognormal(-0.08, 0.4, (2, 5, 2))  # mean 1
        result = compare([Measure("cost", before, factor * after, unit="usd")])["cost"]
        covered.append(
            [
                low <= true <= high
                for (low, high), true in (
                    (result.plausible, factor - 1),
                    (result.plausible_percent, 100 * (factor - 1)),
                )
            ]
        )
    assert np.mean(covered, axis=0).min() >= 0.93


@pytest.mark.parametrize(("tasks", "no_worse"), [(7, False), (40, True)])
def test_no_worse_needs_enough_tasks_to_rule_the_margin_out(tasks, no_worse):
    comparison = compare([Measure("solved", [1] * tasks, [1] * tasks, unit="share")], primary="solved", margin=0.1)
    assert (comparison["solved"].no_worse, comparison.fails("not-no-worse")) == (no_worse, not no_worse)
    assert (comparison.fails("worse"), comparison.fails("not-better")) == (False, True)


def test_a_cost_per_solved_task_divides_the_means_and_has_no_verdict():
    solved = Measure("solved", [1, 0, 1, 0] * 2, [1, 1, 1, 1] * 2, unit="share")
    result = compare([Measure("each", [1, 2, 3, 6] * 2, [2, 2, 4, 8] * 2, unit="usd", per=solved)])["each"]
    assert (result.before.mean, result.after.mean, result.delta, result.verdict) == (6, 4, -2, None)
    assert result.plausible[0] < -2 < 0 < result.plausible[1]


def test_a_mirrored_measure_shares_its_test():
    mistakes = Measure("mistakes", [1] * 6, [0] * 6, higher_is_better=False)
    comparison = compare([mistakes, Measure("first_try", [0] * 6, [1] * 6, mirrors="mistakes")])
    assert [(one.p_adjusted, one.verdict) for one in comparison.measures] == [(2 / 64, "better")] * 2


def test_failing_sooner_is_not_better():
    turns = Measure("turns", [9] * 10, [1] * 10, higher_is_better=False)
    assert compare([turns])["turns"].verdict == "better"
    comparison = compare([turns], primary="turns", unfinished=Measure("unfinished", [0] * 10, [1] * 10))
    result = comparison["turns"]
    assert (result.verdict, result.on_these_tasks.verdict, result.withheld) == ("no evidence", "no evidence", True)
    assert len(comparison.warnings) == 1


def test_a_gain_that_does_not_rest_on_unfinished_runs_stands():
    solved = Measure("solved", [0] * 30, [0] * 8 + [1] * 22, unit="share")
    comparison = compare([solved], unfinished=Measure("unfinished", [0] * 30, [1] * 8 + [0] * 22))
    assert comparison["solved"].verdict == "better"


def test_five_tasks_can_show_a_gain_only_on_themselves():
    chances = power(5, repeats=8)
    assert 0 == chances.tasks_like_these < chances.these_tasks < chances.until_clear
