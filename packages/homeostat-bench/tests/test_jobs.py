"""Several runs at a time: their money, their stopping, and what a kill leaves."""

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
import uuid

import psutil
import pytest

from homeostat_bench import Reply, Stopped, read_rows
from support.bench import FIX, Scripted, eventually
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

PRICES, CART = "prices-in-cents", "reject-empty-cart"
RUNNER = """
import sys
from homeostat_bench import load_tasks, plan_runs, run
plan = plan_runs(load_tasks(sys.argv[1]), only=["reject-empty-cart"], repeats=8, sandbox=sys.argv[2] == "True")
sys.exit(bool(run(plan, jobs=4).stopped))
"""


def test_four_jobs_run_at_once(shop):
    together = threading.Barrier(4, timeout=60)
    agent = Scripted(lambda request: Reply(text=f"Number {together.wait()}.", cost_usd=0.1))
    end = shop.run(shop.plan(PRICES, repeats=8), agent, jobs=4)
    assert sorted((row.repeat, row.jobs) for row in end.rows) == [(repeat, 4) for repeat in range(1, 9)]
    assert end.spent_usd == pytest.approx(8 * 0.11)


def test_the_caps_of_calls_under_way_never_add_up_to_more_than_the_budget(shop):
    agent = Scripted(lambda request: time.sleep(0.02) or Reply(text="All of it.", cost_usd=request.max_usd))
    end = shop.run(shop.plan(PRICES, repeats=40), agent, budget_usd=10, jobs=4)
    assert end.stopped.cause == "budget"
    assert sum(request.max_usd for request in agent.requests) <= end.spent_usd <= 10


def test_a_rate_limit_stops_every_job_and_a_rerun_makes_each_row_once(shop):
    calls = itertools.count(1)

    def limited(request):
        if next(calls) == 6:
            raise Stopped("limit", "Too many requests.")
        time.sleep(0.02)
        return Reply(text="Cents.")

    agent = Scripted(limited)
    end = shop.run(shop.plan(PRICES, repeats=30), agent, jobs=4)
    assert (end.stopped.cause, len(shop.rows())) == ("limit", len(end.rows))
    assert len(agent.requests) < 30
    assert shop.run(shop.plan(PRICES, repeats=30), agent, jobs=4).remaining == 0
    assert sorted(row["repeat"] for row in shop.rows()) == list(range(1, 31))


@pytest.mark.parametrize("sandbox", [False, True])
def test_killed_at_random_and_resumed_it_has_each_row_once_and_leaves_nothing(shop, tmp_path, sandbox):
    mark, chance, scratch = uuid.uuid4().hex, random.Random(sandbox), tmp_path / "scratch"
    scratch.mkdir()
    shop.with_commands(a=f"sleep 600 >/dev/null 2>&1 & sleep 0.1; {FIX}", b=FIX)
    env = os.environ | {"TMPDIR": str(scratch), "MARK": mark}

    def rows():
        return [(row.condition, row.repeat) for arm in "ab" for row in read_rows(shop.out, arm)]

    def survivors():
        marked = psutil.process_iter(["environ", "cmdline"])
        return [one.info["cmdline"] for one in marked if (one.info["environ"] or {}).get("MARK") == mark]

    for ending in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, None):
        made = len(rows())
        with subprocess.Popen([sys.executable, "-c", RUNNER, shop.file, str(sandbox)], env=env) as runner:
            if ending:
                assert eventually(lambda made=made, runner=runner: len(rows()) > made or runner.poll() is not None)
                time.sleep(chance.uniform(0, 0.2))
                runner.send_signal(ending)
        assert eventually(lambda: not survivors() and not list(scratch.iterdir())), (survivors(), os.listdir(scratch))  # noqa: PTH208
    assert runner.returncode == 0
    assert sorted(rows()) == list(itertools.product("ab", range(1, 9)))
    assert all(row.solved for arm in "ab" for row in read_rows(shop.out, arm))
