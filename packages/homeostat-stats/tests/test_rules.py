"""Findings for many rules at once."""

import numpy as np
import pytest
from scipy import stats

from homeostat_stats import RuleRun, judge_rules


def runs_of(rule, before, after, served=None):
    """`before` and `after` have a letter for each task: k for kept, b for broken, and - where it did not apply."""
    return [
        RuleRun(rule, arm, str(task), 1, letter == "k", served=served if arm == "after" else None)
        for arm, letters in (("before", before), ("after", after))
        for task, letter in enumerate(letters)
        if letter != "-"
    ]


def judged(runs, **options):
    return judge_rules(runs, baseline="before", arms=["after"], **options)


@pytest.mark.parametrize(
    ("before", "after", "served", "finding"),
    [
        ("b" * 8, "k" * 8, True, "helps"),
        ("k" * 14, "k" * 14, True, "not needed"),
        ("k" * 13, "k" * 13, True, "too few runs"),
        ("b" * 8, "b" * 7 + "k", None, "ignored"),
        ("b" * 8, "b" * 8, False, "not served"),
        ("bb", "kk", True, "too few runs"),
        ("bb", "bb", True, "too few runs"),
        ("b" * 8, "-" * 8 + "k" * 8, True, "too few runs"),  # on different tasks
    ],
)
def test_each_finding(before, after, served, finding):
    (result,) = judged(runs_of("rule", before, after, served))
    assert result.finding == finding


@pytest.mark.parametrize(("old", "new"), [(3, 15), (0, 4), (8, 8), (16, 10)])
def test_the_p_and_the_bound_are_scipys(old, new):
    (result,) = judged(runs_of("rule", ("k" * old).ljust(16, "b"), ("k" * new).ljust(16, "b")))
    assert result.p == pytest.approx(stats.fisher_exact([[new, 16 - new], [old, 16 - old]], "greater").pvalue)
    assert result.before.at_least == pytest.approx(stats.binomtest(old, 16, alternative="greater").proportion_ci().low)


def test_only_rules_that_could_help_take_a_share_of_the_level():
    narrow = runs_of("narrow", "bbbb", "kkkk")
    always = [run for n in range(30) for run in runs_of(f"other-{n}", "k" * 8, "k" * 8)]
    mixed = [run for n in range(30) for run in runs_of(f"other-{n}", "kb" * 8, "bk" * 8)]
    assert [judged(narrow + others)[0].finding for others in (always, mixed)] == ["helps", "too few runs"]


def test_a_baseline_that_has_the_rules_does_not_show_that_they_can_go():
    runs = runs_of("rule", "k" * 20, "k" * 20)
    findings = judged(runs, baseline_has_them=True, rules=["unused"])
    assert [(one.rule, one.finding) for one in findings] == [("rule", "too few runs"), ("unused", "too few runs")]


@pytest.mark.slow
def test_of_thirty_rules_the_one_that_helps_is_found_and_no_other():
    rng, false, found = np.random.default_rng(0), [], []
    for _ in range(300):
        chances = np.full((30, 2, 16), 0.5)
        chances[0] = [[0.2], [0.95]]
        letters = np.where(rng.random(chances.shape) < chances, "k", "b")
        first, *others = judged([run for n, sides in enumerate(letters) for run in runs_of(f"{n:02}", *sides)])
        found.append(first.finding == "helps")
        false.append(any(one.finding == "helps" for one in others))
    assert np.mean(false) <= 0.05
    assert np.mean(found) >= 0.8
