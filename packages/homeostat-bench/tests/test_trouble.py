"""Trouble is never a score, and what an agent leaves behind costs at most its own run."""

import os
import random
import shutil
from types import SimpleNamespace

import pytest

from homeostat_bench import run
from homeostat_bench._system import checkout as checkouts
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.history import history
from homeostat_bench._system.patches import ChangeTracker, apply_patch
from homeostat_bench._system.reuse import keeping_for_reuse
from support.bench import FIX, eventually, has_ended, sh
from support.sandbox import needs_bubblewrap

pytestmark = pytest.mark.slow

CART = "reject-empty-cart"


@needs_bubblewrap
@pytest.mark.parametrize("jobs", [1, 4])
def test_three_failed_calls_in_a_row_are_an_outage_and_none_is_saved(shop, jobs):
    end = run(shop.with_commands(CART, repeats=8, down="echo 'Error: 429' >&2; exit 1", up=FIX), jobs=jobs)
    assert (end.stopped.cause, "Error: 429" in str(end.stopped), shop.rows("down")) == ("server", True, [])


@needs_bubblewrap
def test_exit_code_75_is_an_outage_at_once(shop):
    end = run(shop.with_commands(CART, arm=f"{FIX}; exit 75"))
    assert (end.stopped.cause, end.rows) == ("server", ())


def test_failures_among_calls_that_work_are_the_agents_own(shop, tmp_path):
    agent = f"echo >> {tmp_path}/calls; [ $(($(wc -l < {tmp_path}/calls) % 3)) = 0 ] || exit 1; {FIX}"
    end = run(shop.with_commands(CART, repeats=5, sandbox=False, arm=agent))
    assert (end.stopped, [row.solved for row in end.rows]) == (None, [False, False, True, False, False])


@needs_bubblewrap
def test_a_failed_call_that_changed_something_is_graded(shop):
    end = run(shop.with_commands(CART, repeats=3, arm=f"{FIX}; exit 1"))
    assert [(row.solved, row.error) for row in end.rows] == [(True, "command-failed")] * 3


@needs_bubblewrap
def test_a_command_that_ran_out_of_space_stops_the_study(shop):
    end = run(shop.with_commands(CART, arm="cat cart.py > /dev/full"))
    assert (end.stopped.cause, "ran out of space" in str(end.stopped), end.rows) == ("setup", True, ())


def test_so_does_a_disk_that_was_full_for_a_moment(shop, tmp_path, monkeypatch):
    flag = tmp_path / "full"
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=0 if flag.exists() else 10**12))
    end = run(shop.with_commands(CART, sandbox=False, arm=f"touch {flag}; sleep 0.5; rm {flag}"))
    assert ("ran out of space" in str(end.stopped), end.rows) == (True, ())


@needs_bubblewrap
@pytest.mark.parametrize(
    "mess",
    [
        "rm .gitignore; mkfifo .gitignore tests/.gitattributes new",
        "echo '* working-tree-encoding=UTF-16 filter=none' > .gitattributes",
        "mkdir a; touch a/b; chmod 000 a/b a cart.py .",
        "rm -rf .git; mkfifo .git",
        "echo broken > .git/index; echo broken > .git/config; mkdir __pycache__; touch __pycache__/x",
        "touch ':(glob)x' '-y' \"$(printf 'z\\n\\377')\"",
    ],
)
def test_what_an_agent_leaves_does_not_stop_the_study(shop, mess):
    end = run(shop.with_commands(CART, arm=f"{FIX}; {mess}"), timeout_s=20)
    assert (end.stopped, end.rows[0].solved) == (None, True)


@needs_bubblewrap
def test_a_large_file_is_left_out_and_named(shop):
    (row,) = run(shop.with_commands(CART, arm=f"{FIX}; truncate -s 1G model.bin")).rows
    assert (row.solved, "for their size" in row.warnings[0]) == (True, True)
    assert "model.bin" in shop.transcript(CART, "arm")
    assert sum(file.stat().st_size for file in shop.out.rglob("*")) < 100_000


def test_a_daemon_ends_with_its_run_even_without_a_sandbox(shop, tmp_path):
    daemon = f"env -i $(command -v setsid) /bin/sleep 600 >/dev/null 2>&1 & echo $! > {tmp_path}/pid; sleep 0.2"
    run(shop.with_commands(CART, sandbox=False, arm=f"{daemon}; {FIX}"))
    assert eventually(lambda: has_ended(tmp_path / "pid"), 5)


def test_only_our_own_file_marks_a_folder_as_results(tmp_path):
    (skill := tmp_path / "skills/meeting-transcripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text("One.")
    (skill / "plan.json").write_text("{}")
    before = digest_of([skill.parent])
    (skill / "SKILL.md").write_text("Another.")
    assert digest_of([skill.parent]) != before


EDITS = (
    "echo more >> {file}",
    "cp -p {file} /tmp/t$$; tr a-z b-za < /tmp/t$$ > {file}; touch -r /tmp/t$$ {file}; rm /tmp/t$$",
    "rm -rf {file}",
    "rm -rf tests; echo now-a-file > tests",
    "rm -rf {file}; mkdir {file}; echo x > {file}/inner",
    "rm -rf {file}; ln -s README.md {file}",
    "chmod +x {file}",
    "chmod 500 tests",
    "mkdir -p new/deep; echo x > new/deep/file",
    "mkdir -p __pycache__ empty; echo x > __pycache__/ignored",
)


def contents(folder):
    """As git itself sees the folder."""
    env = f"GIT_DIR={folder}.git GIT_WORK_TREE={folder}"
    return sh(folder, f"git init -q --bare {folder}.git; {env} git add -A; {env} git write-tree; rm -rf {folder}.git")


def test_a_patch_carries_any_change_and_a_reused_checkout_keeps_none_of_it(shop, monkeypatch):
    monkeypatch.setattr(checkouts, "LEAST_ENTRIES_TO_REUSE", 0)
    chance, commits, inodes = random.Random(0), sh(shop.repo, "git rev-list HEAD").split(), []
    with keeping_for_reuse():
        for _ in range(12):
            with history(shop.repo, chance.choice(commits)) as past, checkouts.checkout(past) as one:
                assert contents(one.folder) == sh(shop.repo, f"git rev-parse {past.commit}^{{tree}}")
                assert sh(one.folder, "git status --porcelain --ignored; find . -name empty -o -name new") == ""
                inodes.append((one.folder / ".gitignore").stat().st_ino)
                tracker = ChangeTracker(one, set_up=False)
                for edit in chance.sample(EDITS, 3):
                    sh(one.folder, f"({edit.format(file=chance.choice(['cart.py', 'log.py']))}) 2>/dev/null || true")
                with checkouts.checkout(past) as other:
                    apply_patch(past, tracker.change().patch, other.folder, lambda path: False)
                    assert contents(other.folder) == contents(one.folder)
    assert len(set(inodes)) <= 2
    assert not os.path.exists(past.store)  # noqa: PTH110


@needs_bubblewrap
def test_failures_in_a_row_are_counted_across_invocations(shop):
    run(shop.with_commands(CART, repeats=2, down="exit 1"))
    end = run(shop.with_commands(CART, repeats=4, down="exit 1"))
    assert (end.stopped.cause, end.rows) == ("server", ())
