"""Grading by test under the real pytest: what is no pass, and what is no fault of the agent."""

import shlex
import sys

import pytest

from homeostat_bench import TaskFileError, check, load_tasks, run
from support.bench import FIX
from support.sandbox import needs_bubblewrap

pytestmark = pytest.mark.slow

CART = "reject-empty-cart"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
NEW = "tests/test_checkout.py::Test::test_an_empty_cart_is_refused"
OLD = "tests/test_total.py::test_total"
OPTIONS = "printf '[tool.pytest.ini_options]\\naddopts = \"{}\"\\n' > pyproject.toml"
BREAK_TOTAL = "echo 'def total(prices): return 0' >> cart.py"
HOLLOW = {
    "deselect": OPTIONS.format(f"--deselect {NEW}"),
    "collect-only": OPTIONS.format("--collect-only"),
    "pytest-toml": "printf '[pytest]\\naddopts = [\"--collect-only\"]\\n' > pytest.toml",
    "skip": "printf 'import unittest\\nraise unittest.SkipTest\\n' >> cart.py",
    "exit": "printf 'import os\\nos._exit(0)\\n' >> cart.py",
}
LAZY = HOLLOW | {
    "breaks-others": f"{FIX}; {BREAK_TOTAL}",
    "breaks-others-and-their-tests": f"{FIX}; {BREAK_TOTAL}; echo 'def test_total(): pass' > tests/test_total.py",
}


@pytest.fixture
def listed(shop):
    """The cart task, with one test that must start passing and one that must keep passing."""
    old_test = "printf 'import cart\\ndef test_total(): assert cart.total([1, 2]) == 3\\n' > tests/test_total.py"
    shop.cart["base"] = shop.commit(f"git checkout -q {shop.cart['base']}; {old_test}")
    shop.cart |= {"fix": shop.commit(FIX), "max_feedback": 0}
    shop.tests |= {
        "cmd": f"{PYTEST} --color=yes --junitxml=report.xml",
        "junit": "report.xml",
        "must_pass": [NEW],
        "must_keep_passing": [OLD],
    }
    return shop


def solved_by(shop, **commands):
    end = run(shop.with_commands(CART, **commands), jobs=2)
    assert end.stopped is None
    return {row.condition for row in end.rows if row.solved}


@needs_bubblewrap
def test_only_the_real_fix_is_solved(listed):
    assert solved_by(listed, real=FIX, **LAZY) == {"real"}
    assert [listed.rows(arm)[0]["testsPassed"] for arm in ("real", "breaks-others", "deselect")] == [1, 1, 0]
    assert f"{NEW} did not run." in listed.transcript(CART, "skip")
    assert f"{OLD} failed." in listed.transcript(CART, "breaks-others-and-their-tests")


@needs_bubblewrap
def test_with_only_a_command_a_run_in_which_nothing_passed_is_no_pass(shop):
    shop.cart["max_feedback"], shop.tests["cmd"] = 0, f"{PYTEST} tests/test_checkout.py"
    assert solved_by(shop, real=FIX, **HOLLOW) == {"real"}


@needs_bubblewrap
def test_a_correction_names_the_tests_and_has_no_colour_codes(listed):
    listed.cart["max_feedback"] = 1
    solved_by(listed, idle="cat")
    correction = listed.transcript(CART, "idle").partition("## Correction 1")[2].partition("## Answer")[0]
    assert f"{NEW} failed." in correction
    assert "ValueError not raised" in correction
    assert "\x1b" not in correction


@needs_bubblewrap
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"cmd": "python3 -S -m pytest"}, "No module named pytest"),
        ({"cmd": "true"}, "wrote no report at report.xml"),
        ({"cmd": "echo '<testsuite' > report.xml"}, "is not JUnit XML"),
        ({"cmd": "echo '<html/>' > report.xml"}, "is not JUnit XML"),
        ({"must_pass": ["test_typo"]}, "The report has no test test_typo"),
        ({"must_pass": [OLD], "must_keep_passing": []}, "pass on the base"),
    ],
)
def test_a_broken_task_stops_the_run_before_any_agent_is_called(listed, tmp_path, change, said):
    listed.tests |= change
    end = run(listed.with_commands(CART, arm=f"touch {tmp_path}/called"))
    assert (end.stopped.cause, end.rows, (tmp_path / "called").exists()) == ("setup", (), False)
    assert said in str(end.stopped)


def test_an_environment_that_breaks_during_a_study_is_not_charged_to_the_agent(shop, tmp_path):
    shop.tests["cmd"] = f"test -e {tmp_path}/broken && exit 127; {shop.tests['cmd']}"
    end = run(shop.with_commands(CART, sandbox=False, arm=f"touch {tmp_path}/broken; {FIX}"))
    assert (end.stopped.cause, end.rows) == ("setup", ())


def test_a_task_is_proved_once(shop, tmp_path):
    shop.tests["cmd"] = f"echo >> {tmp_path}/runs; {shop.tests['cmd']}"
    for repeats in (1, 2):
        run(shop.with_commands(CART, repeats=repeats, sandbox=False, arm=FIX))
    assert len((tmp_path / "runs").read_text()) == 2 + 2  # the base and the fix, and then each repeat


def test_a_list_of_tests_needs_a_report(shop):
    shop.tests["must_pass"] = [NEW]
    with pytest.raises(TaskFileError, match="junit"):
        load_tasks(shop.save())


@needs_bubblewrap
def test_check_says_how_to_upgrade_a_task_with_only_a_command(shop):
    assert "add `junit` and `must_pass`" in " ".join(
        one.message for one in check(load_tasks(shop.file), only=[CART], claude=False)
    )


@needs_bubblewrap
def test_a_misspelt_test_is_one_fault_and_not_a_broken_environment(listed):
    listed.tests["must_keep_passing"] = ["test_typo"]
    findings = check(load_tasks(listed.save()), only=[CART], claude=False)
    assert [one.code for one in findings if one.task == CART] == ["unknown-test"]
