"""Tests, checks and a judge on one task, and a team's rules beside them."""

import pytest

from homeostat_bench import BenchError, Reply, TaskFileError, check, load_tasks, plan_runs, regrade, report, run
from support.bench import FIX, Scripted, approve
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

CART, LOGGER = "reject-empty-cart", "use-the-logger"
LINT = "! grep -n 'print(' cart.py"
PRINTS = f"{FIX}; echo 'print(1)' >> cart.py"


def rows_of(shop, task=CART, judge=approve, repeats=1, **arms):
    shop.data["arms"] = {name: {"command": arm} if isinstance(arm, str) else arm for name, arm in arms.items()}
    plan = plan_runs(load_tasks(shop.save()), only=[task], repeats=repeats)
    end = run(plan, budget_usd=50, assistants={"judge": Scripted(judge)})
    assert end.stopped is None
    return {row.condition: row for row in end.rows}


def test_a_failed_check_goes_back_as_a_correction_and_is_a_measure(shop):
    shop.data |= {"checks": {"lint": LINT}, "setup": "touch ~/first", "primary": "check_lint"}
    shop.cart |= {"max_feedback": 1, "setup": "test -e ~/first", "tags": "billing"}
    mends = f"if grep -q 'check .lint. fails'; then sed -i /^print/d cart.py; else {PRINTS}; fi"
    rows = rows_of(shop, clean=FIX, mends=mends, sloppy=PRINTS, idle="true")
    assert {name: (row.solved, row.repeated_mistake, row.checks["lint"]) for name, row in rows.items()} == {
        "clean": (True, False, True),
        "mends": (True, True, False),
        "sloppy": (False, True, False),
        "idle": (False, True, False),
    }
    measured = report(shop.out, tags=["billing"]).comparison["check_lint"]
    assert (measured.before.mean, measured.after.mean) == (1, 0)


def test_checks_never_see_the_hidden_files(shop):
    shop.cart["grade"]["checks"] = {"blind": "! test -e tests/test_checkout.py"}
    assert rows_of(shop, arm=FIX)["arm"].solved


def test_a_check_must_pass_on_the_fix(shop):
    shop.cart["grade"]["checks"] = {"never": "! grep -q ValueError cart.py"}
    findings = check(load_tasks(shop.save()), only=[CART], claude=False)
    assert [(one.status, one.code) for one in findings] == [("failed", "check")]
    assert "`never` fails on the fix" in str(run(shop.with_commands(CART, arm=FIX)).stopped)


def test_checks_alone_must_tell_the_fix_from_the_base(shop):
    shop.cart["grade"] = {"checks": {"lint": LINT}}
    assert "any change solves the task" in str(run(shop.with_commands(CART, arm="touch x")).stopped)
    shop.cart["grade"]["checks"]["raises"] = "grep -q ValueError cart.py"
    assert {name: row.solved for name, row in rows_of(shop, arm="touch x", good=FIX).items()} == {
        "arm": False,
        "good": True,
    }


def test_the_judge_sees_only_what_the_tests_have_passed_and_can_still_fail_it(shop):
    shop.cart["grade"]["judge"] = {"mistake": "Prints.", "fix": "Does not."}
    shop.cart["max_feedback"] = 0
    diffs = []

    def judge(request):
        diffs.append(request.prompt)
        return Reply(
            structured={"verdict": "repeated-mistake" if "print(1)" in request.prompt else "ok", "reason": "."}
        )

    rows = rows_of(shop, judge=judge, clean=FIX, sloppy=PRINTS, wrong="touch other.py")
    assert {name: (row.solved, row.repeated_mistake) for name, row in rows.items()} == {
        "clean": (True, False),
        "sloppy": (False, True),
        "wrong": (False, True),
    }
    assert len(diffs) == 2


@pytest.fixture
def ruled(shop):
    shop.data["rules"] = "rules"
    shop.cart["max_feedback"] = 0
    return shop


def test_every_run_is_held_to_every_rule_and_doing_nothing_keeps_none(ruled):
    (ruled.folder / "rules/compiles.md").write_text(
        "---\ncheck: {run: '! grep -q TODO cart.py'}\n---\nLeave nothing to do."
    )
    (ruled.folder / "rules/kind.md").write_text("---\ncheck: {judge: 'Is it kind?'}\n---\nBe kind.")

    def judge(request):
        return Reply(structured={"verdict": "broken" if "print(1)" in request.prompt else "kept", "reason": "."})

    rows = rows_of(
        ruled,
        judge=judge,
        clean=f"{FIX}; touch tests/test_x.py",
        sloppy=f"{PRINTS}; echo '# TODO' >> cart.py",
        idle="true",
    )
    assert set(rows["clean"].rules.items()) == {(name, "kept") for name in rows["sloppy"].rules}
    assert [name for name, outcome in rows["sloppy"].rules.items() if outcome == "kept"] == ["whole-cents"]
    assert (len(rows["sloppy"].rules), rows["sloppy"].solved, rows["idle"].rules) == (5, True, {})


def test_an_arm_has_the_rules_only_as_it_is_given_them(ruled):
    instructions = "# Shop\\n\\n- Run make first.\\n- Record events with `log.event`.\\n"
    copy = "mkdir -p .homeostat; cp -r ../rules .homeostat/"
    ruled.cart["base"] = ruled.commit(
        f"git checkout -q {ruled.cart['base']}; printf '{instructions}' > CLAUDE.md; {copy}"
    )
    ruled.cart["fix"] = None
    look = "cat CLAUDE.md AGENTS.md .homeostat/rules/* 2>&1; git status --short; true"
    rows = rows_of(ruled, plain=look, told={"command": look, "rules": "file"})
    plain, told = (ruled.transcript(CART, arm).partition("## Change so far")[0] for arm in ("plain", "told"))
    assert ("Run make first" in plain, "log.event" in plain, "CLAUDE.md\n" in plain) == (True, False, False)
    assert ("Run make first" in told, "Record events with log.event" in told, "forbid" in told) == (True, True, False)
    assert (rows["told"].rules_given, rows["told"].rules) == ("file", {})


def test_a_changed_check_is_graded_again_and_a_changed_text_is_another_arm(ruled):
    arms = {"plain": PRINTS, "told": {"command": PRINTS, "rules": "file"}}
    rows_of(ruled, **arms)
    file = ruled.folder / "rules/log-events.md"
    file.write_text(file.read_text().replace("bprint", "bpprint"))
    with pytest.raises(BenchError, match="bench regrade"):
        rows_of(ruled, **arms)
    assert [new.rules["log-events"] for _, new in regrade(load_tasks(ruled.file)).rows] == ["kept", "kept"]
    file.write_text(file.read_text() + "And mean it.\n")
    with pytest.raises(BenchError, match="in the arm told, the rules that it is given have changed"):
        rows_of(ruled, **arms)


def test_a_task_whose_thread_also_gave_a_rule_is_set_apart(ruled):
    (ruled.folder / "rules/seen.md").write_text("---\nseen: [{url: 'https://example.com/1'}]\n---\nRefuse empty carts.")
    ruled.cart["source"] = "https://example.com/1"
    rows_of(ruled, a="true", b=FIX)
    assert "flatters the rules" in report(ruled.out).to_table()
    rows_of(
        ruled, LOGGER, judge=lambda request: Reply(structured={"verdict": "incomplete", "reason": "."}), a="true", b=FIX
    )
    fair = report(ruled.out)
    assert (fair.comparison["coding_solved"].after.mean, fair.to_dict()["tasksSetApart"]) == (0, 1)
    assert report(ruled.out, tags=["taught-a-rule"]).comparison["coding_solved"].after.mean == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"rules": "nowhere"}, "is not a folder"),
        ({"rules": "fixtures"}, "holds no rule"),
        ({"arms": {"a": {"rules": "file"}}}, "names no rules"),
        ({"rules": "rules", "arms": {"a": {"command": "true", "rules": "plugin"}}}, "Only Claude Code"),
        ({"primary": "check_lnit", "checks": {"lint": "true"}}, "Did you mean `check_lint`"),
    ],
)
def test_mistakes_are_named(shop, change, said):
    shop.data |= change
    with pytest.raises(TaskFileError, match=said):
        load_tasks(shop.save())


def test_a_broken_rule_is_named_with_its_file_and_line(ruled):
    (ruled.folder / "rules/bad.md").write_text("---\npaths: x\ncheck: {forbid: '('}\n---\nText.")
    with pytest.raises(TaskFileError, match=r"bad\.md:3"):
        load_tasks(ruled.save())
