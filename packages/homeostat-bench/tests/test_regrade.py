"""Grading saved work again."""

import pytest

from homeostat_bench import BenchError, Reply, load_tasks, regrade, run
from support.bench import FIX, Scripted, shell_agent
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

PRICES, CART = "prices-in-cents", "reject-empty-cart"
STRICTER = """
    def test_the_message(self):
        self.assertRaisesRegex(ValueError, "empty", cart.checkout, [])
"""


def make_stricter(shop):
    with (shop.folder / "fixtures/test_checkout.py").open("a") as tests:
        tests.write(STRICTER)


def test_a_stricter_test_changes_the_grade_and_keeps_the_old_rows(shop, tmp_path):
    commands = {"loose": f"echo >> {tmp_path}/calls; {FIX}", "exact": FIX.replace("ValueError", 'ValueError("empty")')}
    commands["sandbox"] = False  # so that the calls can be counted
    run(shop.with_commands(CART, **commands))
    old = (shop.out / "loose.jsonl").read_bytes()
    make_stricter(shop)
    with pytest.raises(BenchError, match="bench regrade"):
        shop.with_commands(CART, **commands)

    end = regrade(load_tasks(shop.file))
    assert {new.condition: (was.solved, new.solved) for was, new in end.rows} == {
        "loose": (True, False),
        "exact": (True, True),
    }
    assert "what corrections would have done cannot be known" in " ".join(end.warnings)
    assert (shop.rows("loose")[0]["solved"], shop.rows("loose")[0]["corrections"]) == (False, None)
    assert (shop.out / "loose.jsonl.old-1").read_bytes() == old
    assert (tmp_path / "calls").read_text() == "\n"
    assert regrade(load_tasks(shop.file)).rows == ()
    assert shop.with_commands(CART, **commands).remaining == ()


def test_a_new_reference_needs_a_budget_for_the_judge_alone(shop):
    shop.run(shop.plan(PRICES), shell_agent("echo Cents."))
    shop.tasks[PRICES]["reference"] = "They are pennies."
    with pytest.raises(BenchError, match="--budget"):
        regrade(load_tasks(shop.save()))
    judge = Scripted(lambda request: Reply(structured={"score": 1, "reason": "Nearly."}, cost_usd=0.02))
    end = regrade(load_tasks(shop.file), budget_usd=5, judge=judge)
    (row,), (request,) = shop.rows(), judge.requests
    assert (row["score"], row["agentCostUsd"], row["costUsd"], end.spent_usd) == (1, 0.1, 0.13, 0.02)
    assert "Cents." in request.prompt
    assert "pennies" in request.prompt


def test_work_on_another_prompt_is_not_graded_again(shop):
    run(shop.with_commands(CART, arm=FIX))
    shop.cart["prompt"] = "Something else."
    end = regrade(load_tasks(shop.save()))
    assert (end.rows, end.old_files) == ((), ())
    assert "cannot be graded again" in end.warnings[0]
