"""The decision that opens a report, and the verdicts that it may not rest on."""

import numpy as np
import pytest

from homeostat_stats import Measure, Report, Stopping, compare, is_clear, next_task, power

NAMES = ("plain", "cheap")


def solved(before, after, name="solved", **options):
    return Measure(name, before, after, unit="share", description="Tasks solved", success=True, **options)


def cost(tasks, factor, **options):
    before = np.linspace(0.4, 0.6, tasks)
    return Measure("cost", before, factor * before, unit="usd", higher_is_better=False, **options)


def decision(*measures, **options):
    return Report(compare(measures, names=NAMES, **options)).decision


@pytest.mark.parametrize(("primary", "margin"), [("solved", 0.1), ("solved", None), ("cost", 0.05), (None, None)])
def test_a_saving_is_not_recommended_while_a_loss_of_success_is_open(primary, margin):
    fell = solved([1] * 7 + [0] * 8, [1] * 3 + [0] * 11 + [1])
    found = decision(fell, cost(15, 0.28), primary=primary, margin=margin)
    assert (found.summary, found.recommended) == ("Keep `plain` for now.", [])
    (arm,) = found.arms
    assert arm.reason.startswith("`cheap` costs 72% less, but it may fail more often.")
    assert "Tasks solved went from 46.7% to 26.7% (-20 points), and a loss of up to" in arm.reason


def test_a_saving_is_recommended_once_the_margin_is_ruled_out():
    measures = solved([1] * 40, [1] * 40), cost(40, 0.5)
    assert decision(*measures, primary="solved", margin=0.1).summary == "Use `cheap`."
    assert decision(*measures, primary="solved").recommended == []


def test_a_gain_on_another_share_does_not_excuse_a_fall_in_success():
    kept = Measure("rules_kept", [0] * 12, [1] * 12, unit="share")
    assert decision(kept, solved([1] * 12, [1] * 9 + [0] * 3), primary="rules_kept").recommended == []
    answered = solved([0] * 12, [1] * 12, name="answered")
    assert decision(answered, solved([1] * 12, [1] * 9 + [0] * 3), primary="answered").recommended == []
    assert decision(answered, solved([1] * 12, [1] * 12), primary="answered").recommended == ["cheap"]


@pytest.mark.slow
def test_no_recommended_arm_has_lost_more_than_the_margin():
    rng, recommended = np.random.default_rng(0), 0
    for _ in range(80):
        before, after = rng.random((2, 30, 2)) < [[[0.7]], [[rng.uniform(0.4, 1)]]]
        report = Report(compare([solved(before, after), cost(30, 0.3)], primary="solved", margin=0.1))
        if report.decision.recommended:
            recommended += 1
            result = report.comparison["solved"]
            assert result.claim == "better" or result.plausible[0] > -0.1
    assert 10 < recommended < 70


def test_a_verdict_must_hold_without_the_doubtful_runs():
    def judged(doubtful):
        flags = Measure("flags", [0] * 12, [1] * doubtful + [0] * (12 - doubtful))
        return compare([cost(12, 3, doubtful=flags)], primary="cost")

    assert judged(2).fails("worse")
    for comparison in (judged(8), judged(12)):
        assert (comparison["cost"].claim, comparison["cost"].withheld) == (None, True)
        assert Report(comparison).decision.summary == "Nothing can be decided yet."
        for condition in ("worse", "not-better"):
            with pytest.raises(ValueError, match="crashed or have only an estimate"):
                comparison.fails(condition)


@pytest.mark.slow
def test_adding_pairs_keeps_every_verdict_of_the_fixed_design():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(25):
        before, after = rng.random((2, 10, 6)) < [[[0.3]], [[0.7]]]
        after[:, 3:] = rng.random((10, 3)) < 0.3  # the added pairs show nothing
        fixed = solved(before[:, :3], after[:, :3])
        options = {"primary": "solved", "margin": 0.1}
        old = compare([fixed], **options)["solved"]
        new = compare([solved(before, after)], until_clear=True, stopping=Stopping(fixed=fixed), **options)["solved"]
        assert (new.verdict, new.p, new.no_worse) == (old.verdict, old.p, old.no_worse)
        if old.on_these_tasks.verdict == "better":
            claims += 1
            assert new.on_these_tasks.verdict == "better"
    assert claims > 10


def test_after_a_fixed_design_the_lead_must_be_clearer():
    assert (is_clear(10, 0), is_clear(10, 0, fixed_pairs=5), is_clear(10, 0, fixed_pairs=6)) == (True, True, False)


def studies_that_find(gain, studies):
    """Ten tasks that the baseline solves 40 % of the time, with up to 100 pairs."""
    rng = np.random.default_rng(1)
    for _ in range(studies):
        runs, lead = {task: [] for task in "abcdefghij"}, [0, 0]
        for done in range(1, 101):
            pooled = {task: [value for pair in pairs for value in pair] for task, pairs in runs.items()}
            old, new = (rng.random(2) < [0.4, 0.4 + gain]).tolist()
            runs[next_task(pooled, {task: len(pairs) for task, pairs in runs.items()})].append((old, new))
            lead[old] += old != new
            if done >= 10 and lead[0] > lead[1] and is_clear(*lead):
                sides = ({task: [pair[side] for pair in pairs] for task, pairs in runs.items()} for side in (0, 1))
                yield compare([solved(*sides)], primary="solved", until_clear=True)["solved"]
                break


@pytest.mark.slow
def test_a_gain_of_ten_points_that_is_found_is_not_reported_as_eighteen():
    found = list(studies_that_find(0.1, 300))
    plain, corrected = np.mean([(one.delta, one.corrected.delta) for one in found], axis=0)
    assert corrected == pytest.approx(0.1, abs=0.02)
    assert plain > 0.12
    assert np.mean([one.corrected.plausible[0] <= 0.1 <= one.corrected.plausible[1] for one in found]) > 0.9


@pytest.mark.slow
def test_power_is_that_of_the_worst_mix():
    chance = len(list(studies_that_find(0.2, 300))) / 300
    assert power(10).until_clear == power(10, mix="alike").until_clear == pytest.approx(chance, abs=0.08)
    assert 0.5 < chance < 0.9 < power(10, mix="far apart").until_clear
    assert power(10, max_pairs=200).until_clear > 0.85


def test_a_higher_cost_for_nothing_is_said_first():
    (arm,) = decision(solved([1] * 12, [1] * 12), cost(12, 2), primary="solved").arms
    assert arm.reason.startswith("`cheap` costs 100% more, and is not shown to gain anything.")


def test_the_sentences_compare_the_tasks_that_both_sides_ran():
    measure = Measure("score", {"a": 1, "b": 3, "c": 20}, {"a": 2, "b": 4}, unit="score", higher_is_better=True)
    text = " ".join(Report(compare([measure], primary="score")).to_table().split())
    assert "3 in `after` against 2 in `before` (+1" in text
