"""Summaries, pairing and verdicts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_stats import Measure, compare


def sweep(name, tasks, **options):
    """A measure on which every task rises."""
    return Measure(name, [0] * tasks, [1] * tasks, **options)


def flat(name, tasks):
    return Measure(name, [1] * tasks, [1] * tasks)


def test_a_task_counts_once_and_only_pairs_enter_the_change():
    before = {"a": [0, 0, 0, 4], "b": [2, 4], "c": 8, "empty": []}
    after = {"a": [2], "b": [3, 3], "d": [100]}
    result = compare([Measure("m", before, after)])["m"]
    summary = result.before
    assert (summary.tasks, summary.runs, summary.mean, summary.median, summary.spread) == (3, 7, 4, 3, 3)
    assert (result.paired_tasks, result.delta, result.better, result.worse, result.tied) == (2, 0.5, 1, 0, 1)


def test_a_number_with_no_data_is_none():
    result = compare([Measure("m", {"a": 1}, {})])["m"]
    assert (result.after.mean, result.after.median, result.before.spread) == (None, None, None)
    assert (result.delta, result.ci95, result.p, result.p_adjusted) == (None, None, None, None)
    assert result.verdict == "too few tasks"
    one = compare([sweep("m", 1)])["m"]
    assert (one.delta, one.ci95, one.p) == (1, None, 1)


@pytest.mark.parametrize(("higher", "verdict", "counts"), [(True, "better", (6, 0)), (False, "worse", (0, 6))])
def test_the_verdict_follows_the_measures_direction(higher, verdict, counts):
    result = compare([sweep("m", 6, higher_is_better=higher)])["m"]
    assert (result.verdict, (result.better, result.worse), result.p) == (verdict, counts, 1 / 32)


def test_too_few_tasks_means_that_no_outcome_could_be_significant():
    assert compare([sweep("m", 5)])["m"].verdict == "too few tasks"
    assert compare([flat("m", 6)])["m"].verdict == "no evidence"
    assert compare([sweep("m", 6), sweep("n", 6)])["m"].verdict == "too few tasks"
    # Six tasks are enough once the larger measure has been rejected.
    assert compare([sweep("m", 6), flat("n", 20)])["m"].verdict == "no evidence"
    assert compare([sweep("m", 6), sweep("n", 20)])["m"].verdict == "better"


def test_a_measure_without_pairs_takes_no_share_of_the_risk():
    assert compare([sweep("m", 6), Measure("n", {}, {})])["m"].p_adjusted == 1 / 32


def test_the_primary_is_tested_alone_and_the_others_share_the_rest():
    measures = [sweep("main", 6), sweep("near", 8), flat("still", 20), sweep("clear", 12)]
    comparison = compare(measures, primary="main")
    assert [(result.p_adjusted, result.alpha, result.verdict) for result in comparison.measures] == [
        (1 / 32, 0.04, "better"),
        (2 / 128, 0.01, "no evidence"),
        (1, 0.01, "no evidence"),
        (3 / 2048, 0.01, "better"),
    ]


def test_rounding_is_not_a_difference():
    result = compare([Measure("m", [[0.1, 0.2]] * 30, [0.15] * 30)])["m"]
    assert (result.tied, result.delta, result.ci95, result.verdict) == (30, 0, (0, 0), "no evidence")
    assert compare([Measure("m", [0, 0, 0.3], [0.1, 0.2, 0])])["m"].delta == 0


def test_arrays_pair_by_position_and_series_by_index():
    assert compare([Measure("m", np.array([[1, 3], [5, 5]]), np.array([[2, 2], [7, 9]]))])["m"].delta == 1.5
    assert compare([Measure("m", pd.Series({"a": 1, "b": 9}), pd.Series({"b": 9, "a": 1}))])["m"].tied == 2


REPEATS = st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(REPEATS, REPEATS), min_size=2, max_size=10))
def test_order_does_not_matter_and_swapping_the_conditions_mirrors_the_result(pairs):
    before, after = zip(*pairs, strict=True)
    result = compare([Measure("m", before, after)])["m"]
    backwards = compare([Measure("m", *([runs[::-1] for runs in side[::-1]] for side in (before, after)))])["m"]
    swapped = compare([Measure("m", after, before)])["m"]
    assert (backwards.delta, backwards.ci95, backwards.p) == (result.delta, result.ci95, result.p)
    assert (swapped.delta, swapped.p, swapped.better) == (-result.delta, result.p, result.worse)
    assert 2 / 2 ** len(pairs) <= result.p <= 1


@pytest.mark.parametrize(
    ("measures", "primary", "message"),
    [
        ([Measure("m", {"a": float("nan")}, {})], None, "m, before, task a: nan is not a finite"),
        ([Measure("m", [1], [[1, None]])], None, "m, after, task 1: .* Leave out missing runs"),
        ([Measure("m", ["1"], [1])], None, "'1' is not a finite number"),
        ([Measure("m", [50], [60], unit="share")], None, "Divide percentages by 100"),
        ([Measure("m", [1, 2], [1])], None, "before has 2 values and after has 1"),
        ([Measure("m", {"1": 1}, [1])], None, "both conditions by task name"),
        ([flat("m", 1), flat("m", 1)], None, "Two measures are named 'm'"),
        ([flat("m", 1)], "n", "'n' is not one of: m"),
    ],
)
def test_input_that_cannot_be_compared_is_refused(measures, primary, message):
    with pytest.raises(ValueError, match=message):
        compare(measures, primary=primary)
