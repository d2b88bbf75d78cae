import os
import sys

import pytest

from homeostat_bench import BenchError, check, draft_tasks, load_tasks
from support.bench import sh, snapshot
from support.sandbox import needs_bubblewrap

CART = "reject-empty-cart"


def codes(shop, task=CART, sandbox=True):
    """Tests that keep a log outside their checkout do without the sandbox."""
    findings = check(load_tasks(shop.save()), only=[task], claude=False, sandbox=sandbox)
    return [(one.status, one.code) for one in findings if "--no-sandbox" not in one.message]


@pytest.mark.slow
def test_a_good_task_is_tried_three_times_on_each_side(shop, tmp_path):
    shop.tests["cmd"] += f"; code=$?; echo $code >> {tmp_path}/log; exit $code"
    assert codes(shop, sandbox=False) == [("ok", "tests")]
    assert (tmp_path / "log").read_text().split() == ["1", "0"] * 3


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "cmd", "expected"),
    [
        ({}, "true", ("failed", "passes-on-base")),
        ({}, "false", ("failed", "fails-on-fix")),
        ({}, "echo >> LOG; grep -q ValueError cart.py && test $(wc -l < LOG) != 6", ("failed", "flaky")),
        ({}, "echo >> LOG; grep -q ValueError cart.py || test $(wc -l < LOG) = 5", ("failed", "flaky")),
        ({"setup": "exit 3"}, "true", ("failed", "setup")),
        ({"fix": None}, "no-such-program", ("failed", "no-command")),
        ({"fix": None}, "false", ("warning", "no-fix")),
        ({"prompt": 'Add `raise ValueError("the cart is empty")`.'}, "grep -q ValueError cart.py", ("failed", "leak")),
    ],
)
def test_a_bad_task_is_caught(shop, tmp_path, task, cmd, expected):
    shop.cart |= task
    shop.tests["cmd"] = cmd.replace("LOG", str(tmp_path / "log"))
    assert codes(shop, sandbox="LOG" not in cmd) == [expected]


@needs_bubblewrap
@pytest.mark.parametrize("checked_out", ["main", "main~2"])
@pytest.mark.parametrize("sandbox", [True, False])
def test_an_editable_install_of_the_users_checkout_is_caught(shop, tmp_path, checked_out, sandbox):
    # With the checkout at the base and no `fix`, the tests fail just as they should, but always will.
    sh(shop.repo, f"git checkout -q {checked_out}")
    sh(
        tmp_path,
        f"{sys.executable} -m venv --without-pip env; echo {shop.repo} > $(echo env/lib/*/site-packages)/shop.pth",
    )
    shop.cart["fix"] = None
    shop.tests["cmd"] = f"cd tests && {tmp_path}/env/bin/python -B -m unittest test_checkout"
    assert codes(shop, sandbox=sandbox) == [("failed", "editable-install")]


@pytest.mark.slow
def test_an_environment_inside_the_checkout_and_the_users_sitecustomize_are_fine(shop, monkeypatch):
    sh(shop.repo, 'mkdir .env; echo \'import os; os.environ["CUSTOM"] = "1"\' > .env/sitecustomize.py')
    monkeypatch.setenv(
        "PYTHONPATH", str(shop.repo / ".env"), prepend=os.pathsep if "PYTHONPATH" in os.environ else None
    )
    shop.tests["cmd"] += " && python3 -c 'import os; os.environ[\"CUSTOM\"]'"
    assert codes(shop, sandbox=False) == [("ok", "tests")]


@needs_bubblewrap
@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({"prompt": "Why integers? (They are CENTS so sums carry no rounding\nerror)"}, ("failed", "leak")),
        ({"prompt": "Is it as they are cents, so that sums carry no rounding error?"}, ("failed", "leak")),
        ({"prompt": "Why are prices in cents?"}, ("warning", "leak")),
        ({"prompt": "Integers or floats?", "reference": "Integers."}, ("warning", "leak")),
        ({"prompt": "So, why are percents no error in sums?"}, ("ok", "prompt")),
    ],
)
def test_a_prompt_that_holds_its_answer(shop, question, expected):
    shop.tasks["prices-in-cents"] |= question
    assert codes(shop, "prices-in-cents") == [expected]


@needs_bubblewrap
@pytest.mark.slow
def test_drafts_are_the_commits_that_pass_the_check(shop, tmp_path):
    shop.commit("echo '# A comment.' | tee -a cart.py >> tests/test_checkout.py", "Tidy up")
    shop.commit("echo More. >> README.md; echo >> tests/test_discount.py", "Prose is not code")
    shop.commit(
        """echo 'RATE = 19' > tax.py; echo 19 > tests/rate.txt
        echo 'import tax, unittest\nclass T(unittest.TestCase):
            def test(self): assert tax.RATE == int(open("tests/rate.txt").read())' > 'tests/test_é $x.py'""",
        "No: add #tax\n\n- on\n\nSigned-off-by: Test",
    )
    before, file = snapshot(shop.repo), tmp_path / "drafts" / "tasks.yaml"
    found = list(
        draft_tasks(
            shop.repo / "tests",
            file,
            count=2,
            lines=(0, 0),
            cmd="PYTHONPATH=. python3 -m unittest {files} || test $? = 5",
        )
    )
    assert [(one.task[8:], one.code) for one in found] == [
        ("no-add-tax", "tests"),
        ("tidy-up", "passes-on-base"),
        ("never-let-a-discount-make-a-price", "tests"),
    ]
    tax, discount = load_tasks(file).tasks
    assert (tax.prompt.partition("\n\nThe tests rely")[0], tax.draft, list(tax.grade.tests.files)) == (
        "No: add #tax\n\n- on",
        True,
        ["tests/test_é $x.py", "tests/rate.txt"],
    )
    assert sorted(path.name for path in (file.parent / "fixtures").iterdir()) == sorted([tax.id, discount.id])
    assert snapshot(shop.repo) == before
    file.write_text("My own notes.")
    with pytest.raises(BenchError, match="exists already"):
        next(draft_tasks(shop.repo, file))
