"""Adding pairs until the verdict on these very tasks is clear."""

from collections import Counter

import pytest

from homeostat_bench import BenchError, Reply, load_tasks, plan_runs, report, run
from support.bench import Scripted, approve, shell_agent
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]


@pytest.fixture
def study(shop):
    """Five questions. Both arms get `easy` right and `hard` wrong, and only `after` knows the one that `tells`."""
    names = ("easy-1", "easy-2", "hard-1", "hard-2", "tells")
    shop.data |= {"primary": "question_accuracy", "coding": []}
    shop.data["questions"] = [{"id": name, "prompt": name, "reference": "Whatever."} for name in names]

    def knowing(*kinds):
        return Scripted(lambda request: Reply(text="RIGHT" if request.prompt.startswith(kinds) else "No."))

    def start(jobs=1, after=("easy", "tells"), **options):
        judge = Scripted(lambda request: Reply(structured={"score": 2 * ("RIGHT" in request.prompt), "reason": "."}))
        assistants = {"before": knowing("easy"), "after": knowing(*after), "judge": judge}
        plan = plan_runs(load_tasks(shop.save()), until_clear=True, **options)
        return run(plan, budget_usd=99, assistants=assistants, jobs=jobs)

    return start


def test_it_stops_at_the_first_clear_score_and_spends_its_pairs_where_outcomes_differ(shop, study):
    # The e-value of wins in a row first passes 1 / 0.04 at ten.
    study()
    result = report(shop.out).comparison["question_accuracy"]
    assert (result.on_these_tasks.won, result.on_these_tasks.lost, result.on_these_tasks.verdict) == (10, 0, "better")
    peaks = sum(w / 2 * (at**10 + (2 - at) ** 10) for at, w in ((1.2, 0.1), (1.4, 0.55), (1.6, 0.25)))
    assert result.on_these_tasks.p == pytest.approx(1 / (0.1 * 6 * 2**10 / (12 * 13) + peaks))
    assert result.verdict == "too few tasks"
    pairs = Counter(row["id"] for row in shop.rows("after"))
    assert pairs["tells"] == 10 > pairs.total() - 10
    assert study().rows == ()


def test_it_gives_up_at_the_limit_and_a_rerun_carries_on(shop, study):
    assert "of 8 pairs, not clear yet. A higher --max-pairs" in study(max_pairs=8, jobs=3).standing["after"]
    assert len(shop.rows("before")) == len(shop.rows("after")) == 8
    assert report(shop.out).comparison["question_accuracy"].on_these_tasks.verdict == "no evidence"
    assert "which is clear" in study(jobs=3).standing["after"]
    assert report(shop.out).comparison["question_accuracy"].on_these_tasks.verdict == "better"


def test_equal_arms_use_every_pair_and_earn_nothing(shop, study):
    assert len(study(after=("easy",), max_pairs=12).rows) == 24
    assert report(shop.out).comparison.fails("not-better")


def test_it_needs_a_primary_measure(shop, study):
    del shop.data["primary"]
    with pytest.raises(BenchError, match="primary: coding_solved"):
        study()


def test_the_standing_counts_only_finished_pairs_that_have_the_measure(shop):
    shop.data["primary"] = "coding_solved"
    plan = plan_runs(load_tasks(shop.save()), only=["prices-in-cents", "use-the-logger"], until_clear=True)
    # Four runs of the first round fit, and one of the next pair.
    end = shop.run(plan, shell_agent("echo >> cart.py", cost_usd=2), Scripted(approve), budget_usd=12)
    assert (len(end.rows), end.stopped.cause) == (5, "budget")
    assert end.standing == {"after": "won 0 and lost 0 of 1 pair, not clear yet"}


def test_the_outlook_prices_further_pairs_as_the_tasks_that_will_get_them(shop):
    shop.data["primary"] = "coding_first_try"
    plan = plan_runs(load_tasks(shop.save()), only=["prices-in-cents", "reject-empty-cart"], until_clear=True)
    outlook = plan.outlooks()[-1]
    assert outlook.estimate_usd == pytest.approx(2 * 1.3 + (outlook.runs - 2) * 3)
    assert list(plan.detectable_effects()) == ["question_accuracy", "coding_first_try", "coding_solved"]


def test_the_outlook_promises_no_verdict_that_the_first_round_cannot_give(shop, study):
    shop.data["questions"] = [{"id": f"tells-{n}", "prompt": "tells", "reference": "Whatever."} for n in range(8)]
    plan = plan_runs(load_tasks(shop.save()), until_clear=True)
    study()
    assert report(shop.out).comparison["question_accuracy"].verdict == "too few tasks"
    assert plan.detectable_effects() == {"question_accuracy": None}


def test_following_the_advice_keeps_the_verdict_of_the_fixed_design(shop):
    """Nine pairs to none are a verdict in a fixed design, and too few for the test that allows for stopping."""
    shop.data |= {"primary": "question_accuracy", "coding": []}
    shop.data["questions"] = [{"id": f"q{n}", "prompt": f"q{n}", "reference": "Whatever."} for n in range(3)]
    judge = Scripted(lambda request: Reply(structured={"score": 2 * ("RIGHT" in request.prompt), "reason": "."}))
    assistants = {"before": Scripted(lambda _: Reply(text="No.")), "after": Scripted(lambda _: Reply(text="RIGHT"))}
    found = []
    for design in ({"repeats": 3}, {"until_clear": True}):
        end = run(plan_runs(load_tasks(shop.save()), **design), budget_usd=99, assistants=assistants | {"judge": judge})
        found.append(report(shop.out).comparison["question_accuracy"].on_these_tasks)
    assert found[0] == found[1]
    assert (found[1].won, found[1].verdict, end.rows) == (9, "better", ())
