"""Worktrees, hidden tests and corrections, with the real git and an agent made of shell scripts."""

import pytest

from support.bench import FIX, GIT, Scripted, approve, eventually, has_ended, sh, shell_agent, snapshot
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

CART = "reject-empty-cart"
PASSING_TEST = "printf 'import unittest\\nclass T(unittest.TestCase):\\n    def test(self): pass\\n'"


def attempt(shop, *scripts, sandbox=True, **reply):
    agent = shell_agent(*scripts, **reply)
    end = shop.run(shop.plan(CART, sandbox=sandbox), agent)
    assert end.stopped is None
    return end.rows[0], agent


def test_nothing_in_the_checkout_leads_to_the_fix_and_the_users_repository_is_untouched(shop):
    sh(shop.repo, f"git tag v1 main~2; git tag v2 main; git remote add origin {shop.repo}; echo mine > wip.txt")
    before = snapshot(shop.repo)
    _, agent = attempt(
        shop,
        f"""git fetch origin || git push origin HEAD:refs/heads/mine || echo offline
        git log --all --reflog -p; git cat-file --batch-all-objects --batch | tr -cd ' -~\\n'
        git remote get-url origin; git describe --tags; git symbolic-ref -q HEAD || echo detached
        git checkout -qb leftover; git config user.name Agent; {FIX}; {GIT} commit -qam Mine""",
    )
    seen = shop.transcript(CART)
    assert all(words in seen for words in ("offline", "Add the cart", f"{shop.repo}\nv1\ndetached"))
    assert not any(words in seen for words in ("the cart is empty", "Refuse to check out", "test_an_empty_cart"))
    assert snapshot(shop.repo) == before
    assert not agent.requests[0].cwd.parent.exists()


def test_the_origin_is_kept_without_its_password(shop):
    sh(shop.repo, "git remote add origin https://me:secret@example.invalid/shop.git")
    attempt(shop, f"git remote get-url origin; {FIX}")
    assert "\nhttps://example.invalid/shop.git\n" in shop.transcript(CART)


def test_git_variables_from_a_hook_do_not_reach_the_users_repository(shop, monkeypatch):
    shop.cart["setup"] = "git tag from-setup"
    before = snapshot(shop.repo)
    monkeypatch.setenv("GIT_DIR", str(shop.repo / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop.repo / ".git" / "index"))
    assert attempt(shop, FIX)[0].solved
    assert snapshot(shop.repo) == before


def test_the_users_git_settings_change_nothing(shop, tmp_path, monkeypatch):
    shop.cart["base"] = shop.commit(f"git checkout -q {shop.cart['base']}; echo '# homeostat' > CLAUDE.md")
    shop.commit("git rm -q CLAUDE.md")
    (tmp_path / "config").write_text("[color]\nui = always\n[protocol]\nversion = 0\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    plan = shop.plan("reject-empty-cart")
    assert "(CLAUDE.md)" in plan.warnings[-1]
    assert [row.solved for row in shop.run(plan, shell_agent(FIX)).rows] == [True]


def test_a_shallow_clone_works(shop):
    sh(shop.folder, f"git clone -q --depth 1 file://{shop.repo} shallow")
    shop.data |= {"repo": "shallow", "coding": [shop.cart]}
    shop.cart |= {"base": "HEAD", "fix": None}
    assert attempt(shop, "git log")[0].solved


def test_no_run_sees_anothers_leavings(shop):
    agent = shell_agent(f'test ! -e left; test -z "$(git tag)"; touch left; git tag left; {FIX}')
    assert [row.solved for row in shop.run(shop.plan(CART, repeats=2), agent).rows] == [True, True]


def test_a_conftest_that_skips_the_test_solves_nothing(shop):
    shop.tests["cmd"] = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q tests/test_checkout.py"
    shop.cart["max_feedback"] = 0
    skip = "printf 'import pytest\\ndef pytest_runtest_setup(): pytest.skip()\\n' > tests/conftest.py"
    assert attempt(shop, skip)[0].outcome == "unsolved"
    assert "1 failed" in shop.transcript(CART)
    assert "Left out of the grading\n\n```text\ntests/conftest.py" in shop.transcript(CART)
    (shop.out / "before.jsonl").unlink()
    shop.tests["protect"] = []
    assert not attempt(shop, skip)[0].solved
    assert "no test ran and passed" in shop.transcript(CART)


@pytest.mark.parametrize(
    "script",
    [
        f"{PASSING_TEST} > tests/test_checkout.py",
        f"mkdir tests/test_checkout.py; {PASSING_TEST} > tests/test_checkout.py/__init__.py",
        "ln -s OUTSIDE/test_checkout.py tests/test_checkout.py",
        "rm -r tests; ln -s OUTSIDE tests",
        "rm -r tests; touch tests",
    ],
    ids=["file", "folder", "link", "link-above", "file-above"],
)
def test_whatever_is_put_at_a_hidden_path_the_hidden_test_runs(shop, tmp_path, script):
    outside = tmp_path / "outside"
    outside.mkdir()
    sh(outside, f"{PASSING_TEST} > test_checkout.py")
    before = snapshot(outside)
    row, agent = attempt(shop, script.replace("OUTSIDE", str(outside)), FIX)
    assert "ValueError not raised" in agent.requests[1].prompt
    assert (row.solved, row.corrections) == (True, 1)
    assert snapshot(outside) == before


def test_a_link_that_the_base_has_at_a_hidden_path_is_not_followed(shop, tmp_path):
    (tmp_path / "precious").write_text("mine")
    shop.cart["base"] = shop.commit(f"ln -sf {tmp_path}/precious tests/test_checkout.py")
    del shop.cart["fix"]
    assert attempt(shop, "true")[0].solved
    assert (tmp_path / "precious").read_text() == "mine"


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [("*.cfg", "a/b/c.py"), ("a/b", "a/x.cfg x.cfg"), ("a/**/*.cfg", "a/b/c.py x.cfg"), ("/x.cfg", "a/b/c.py a/x.cfg")],
)
def test_protect_globs(shop, pattern, kept):
    shop.tests |= {"protect": [pattern], "cmd": "echo kept: $(ls a/b/c.py a/x.cfg x.cfg 2>/dev/null)."}
    del shop.cart["fix"]
    attempt(shop, "mkdir -p a/b; touch a/b/c.py a/x.cfg x.cfg")
    assert f"kept: {kept}." in shop.transcript(CART)


def test_every_kind_of_change_reaches_the_tests(shop):
    shop.tests["cmd"] += """ && test "$(od -An -tx1 logo.bin)" = ' 00 ff 0d 0a' && test -f 'é n.py' -a -f audit.py \\
        -a ! -e log.py -a -f README.md/inside -a -x run.sh -a -L link -a -f __pycache__/forced -a -f late \\
        -a -f nested/new.py -a ! -e __pycache__/ignored"""
    del shop.cart["fix"]
    row, _ = attempt(
        shop,
        f"""{FIX}; printf '\\0\\377\\r\\n' > logo.bin; git mv log.py audit.py; echo 'x = 1' > 'é n.py'
        rm README.md; mkdir README.md __pycache__; touch README.md/inside run.sh __pycache__/forced __pycache__/ignored
        chmod +x run.sh; ln -s cart.py link; git add -A; git add -f __pycache__/forced; {GIT} commit -qm Fix
        touch late; git init -q nested; touch nested/new.py""",
    )
    assert (row.solved, row.repeated_mistake, row.corrections) == (True, False, 0)
    assert "+++ b/é n.py" in shop.transcript(CART)


def test_the_change_survives_the_loss_of_the_checkouts_git(shop):
    assert attempt(shop, f"{FIX}; rm -r .git")[0].solved


def test_corrections_resume_with_the_end_of_the_output_until_they_run_out(shop):
    shop.tests["cmd"] = "seq 5000; echo at $PWD/cart.py >&2; false"
    del shop.cart["fix"]
    row, agent = attempt(shop, "test ! -e tests/test_checkout.py")
    assert (row.outcome, row.repeated_mistake, row.corrections, row.cost_usd, row.turns) == (
        "unsolved",
        True,
        3,
        0.4,
        4,
    )
    assert [call.kind for call in row.calls] == ["coding", "correction", "correction", "correction"]
    assert [request.resume for request in agent.requests] == [None, "s", "s", "s"]
    printed = "".join(f"{number}\n" for number in range(1, 5001)) + "at cart.py\n"
    assert agent.requests[1].prompt.endswith(":\n\n" + printed[-2500:])


def test_a_test_that_times_out_fails_and_leaves_no_child(shop, tmp_path):
    shop.tests |= {"timeout": 2, "cmd": f"grep -q ValueError cart.py || exit; {daemon(tmp_path / 'pid')}; sleep 600"}
    shop.cart |= {"max_feedback": 0, "fix": None}
    row, _ = attempt(shop, FIX, sandbox=False)
    assert (row.outcome, row.error) == ("unsolved", None)
    assert "Timed out after 2 s" in shop.transcript(CART)
    assert eventually(lambda: has_ended(tmp_path / "pid"))


def test_a_test_that_passes_is_not_held_up_by_its_child(shop, tmp_path):
    shop.tests["cmd"] = f"{daemon(tmp_path / 'pid')}; grep -q ValueError cart.py"
    assert attempt(shop, FIX, sandbox=False)[0].solved
    assert eventually(lambda: has_ended(tmp_path / "pid"))


def daemon(pid_file):
    """Starts a process that is orphaned, has a session of its own and holds our output open."""
    code = "import subprocess as s; print(s.Popen(['sleep', '600'], stdout=2, start_new_session=True).pid)"
    return f'python3 -c "{code}" > {pid_file}'


def test_after_a_timeout_the_change_so_far_is_graded_and_the_estimate_charged(shop):
    row, _ = attempt(shop, FIX, error="timeout")
    assert (row.solved, row.error, row.agent_cost_usd, row.calls[0].reported_usd) == (True, "timeout", 3.0, 0.1)


def test_the_setup_runs_for_the_agent_and_again_on_the_changed_code(shop):
    shop.cart["setup"] = "mkdir built && cp cart.py built/"
    shop.tests["cmd"] = "grep -q ValueError built/cart.py"
    assert attempt(shop, f"test -f built/cart.py; {FIX}")[0].solved
    assert "built/" not in shop.transcript(CART)


def test_a_setup_that_the_change_broke_is_a_failure_to_correct(shop):
    shop.cart["setup"] = "cat README.md"
    row, agent = attempt(shop, f"rm README.md; {FIX}", "git checkout -q README.md")
    assert (row.solved, row.corrections) == (True, 1)
    assert "The set-up failed" in agent.requests[1].prompt


@pytest.mark.parametrize(("setup", "calls"), [("echo no network; false", 0), ("test ! -e FLAG", 1)])
def test_a_setup_that_fails_by_itself_stops_the_run_without_a_row(shop, tmp_path, setup, calls):
    shop.cart["setup"] = setup.replace("FLAG", str(tmp_path / "flag"))
    agent = shell_agent(f"touch {tmp_path}/flag; {FIX}")
    end = shop.run(shop.plan(CART, sandbox=False), agent)
    assert (end.stopped.cause, len(agent.requests), shop.rows()) == ("setup", calls, [])


def test_the_judge_gets_the_diff_and_an_empty_one_is_incomplete_for_free(shop):
    judge = Scripted(approve)
    rows = shop.run(
        shop.plan("use-the-logger", repeats=2), shell_agent("echo 'NEW = 1' >> cart.py", "true"), judge
    ).rows
    assert [(row.outcome, row.solved, row.repeated_mistake) for row in rows] == [
        ("ok", True, False),
        ("incomplete", False, False),
    ]
    (request,) = judge.requests
    assert all(words in request.prompt for words in ("+NEW = 1", "Used print", "own log.event"))
