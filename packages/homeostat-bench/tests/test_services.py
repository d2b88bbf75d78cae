"""Services beside the agent and the tests, with a real PostgreSQL."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_bench import BenchError, TaskFileError, check, draft_tasks, load_tasks, run
from homeostat_bench._tasks.services import data_places
from support.bench import FIX
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

CART = "reject-empty-cart"
GET = (
    "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' http://127.0.0.1:8123"
)
WEB = {"run": "echo started > web.log; exec python3 -m http.server 8123 -b 127.0.0.1", "ready": GET}


@pytest.fixture
def postgres(monkeypatch):
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not folders:
        pytest.skip("needs Debian's postgresql")
    monkeypatch.setenv("PATH", str(folders[-1].parent), prepend=os.pathsep)


@pytest.mark.usefixtures("postgres")
def test_four_jobs_each_have_their_own_postgresql_and_so_do_their_tests(shop):
    ask = "psql -h 127.0.0.1 -d postgres -Atc"
    shop.data["setup"] = "initdb --no-sync -D .pg"
    shop.data["services"] = {"db": {"run": "postgres -F -D .pg -k /tmp", "ready": "pg_isready -h /tmp"}}
    # Making the table fails in a database that another job, or the agent, has had.
    shop.tests["cmd"] = f"{ask} 'create table carts (n int)' && {shop.tests['cmd']}"
    agent = f"git clean -fdq; {ask} 'create table carts as select 6 * 7 n' && {ask} 'table carts' && {FIX}"
    end = run(shop.with_commands(CART, repeats=4, arm=agent), jobs=4)
    assert (end.stopped, [(row.solved, row.corrections) for row in end.rows]) == (None, [(True, 0)] * 4)
    assert "SELECT 1\n42" in shop.transcript(CART, "arm")
    assert ".pg" not in (shop.out / "arm-transcripts" / f"{CART}.1.try-1.patch").read_text()


@pytest.mark.usefixtures("either_sandbox")
def test_a_service_lasts_through_corrections_and_has_no_way_out(shop):
    out = "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", int(\"'${http_proxy##*:}'\")))'"
    shop.cart["services"] = {"web": {**WEB, "run": f"{out} && exit; echo start >> /tmp/starts; {WEB['run']}"}}
    shop.tests["cmd"] = f"{GET}/cart.py | grep -q 'def checkout' && {shop.tests['cmd']}"
    agent = f"echo more >> web.log; if [ -e ~/again ]; then {GET} && [ $(cat /tmp/starts) = start ] && {FIX}; fi"
    end = run(shop.with_commands(CART, arm=f"{agent}; touch ~/again"))
    assert (end.stopped, [(row.solved, row.corrections) for row in end.rows]) == (None, [(True, 1)])
    assert "web.log" not in (shop.out / "arm-transcripts" / f"{CART}.1.try-2.patch").read_text()


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ({"run": "echo NO DISK; exit 3", "ready": "false"}, r"(?s)`db` ended with code 3 before it was ready.*NO DISK"),
        ({"run": "sleep 99 &", "ready": "false"}, "stay in the foreground"),
        ({"run": "echo UP; sleep 99", "ready": "echo no; false", "timeout": 1}, r"(?s)within.*1 s.*said: no.*UP"),
        ({"run": "sleep 99", "ready": "no-such-probe"}, r"(?s)`ready` command that cannot run.*no-such-probe"),
    ],
)
def test_one_that_does_not_become_ready_fails_the_proof_with_its_output(shop, service, said):
    shop.data["services"] = {"db": service}
    end = run(shop.with_commands(CART, arm=FIX))
    assert end.rows == ()
    assert re.search(said, str(end.stopped))
    assert [one.code for one in check(load_tasks(shop.file), only=[CART], claude=False) if one.task] == ["setup"]


def test_a_change_that_breaks_a_service_fails_its_tests(shop):
    shop.cart["services"] = {"web": {**WEB, "run": f"python3 -c 'import cart' && {{ {WEB['run']}; }}"}}
    shop.cart["max_feedback"] = 0
    end = run(shop.with_commands(CART, arm="echo 'raise SystemExit(7)' >> cart.py"))
    assert (end.stopped, [row.solved for row in end.rows]) == (None, [False])
    assert "`web` ended with code 7" in shop.transcript(CART, "arm")


def test_one_that_ends_under_the_agent_is_warned_of(shop):
    shop.data["services"] = {"db": {"run": "until [ -e /tmp/end ]; do sleep 0.05; done; echo BYE", "ready": "true"}}
    (row,) = run(shop.with_commands(CART, arm=f"touch /tmp/end; sleep 1; {FIX}")).rows
    assert ("service ended" in "".join(row.warnings), "BYE" in shop.transcript(CART, "arm")) == (True, True)


def test_they_are_refused_without_a_sandbox(shop):
    shop.data["services"] = {"web": WEB}
    end = run(shop.with_commands(CART, sandbox=False, arm=FIX))
    assert (end.rows, "Leave out --no-sandbox" in str(end.stopped)) == ((), True)


def test_a_port_that_is_also_forwarded_is_named(shop):
    shop.data |= {"services": {"web": WEB}, "network": "localhost:8123"}
    end = run(shop.with_commands(CART, arm=FIX))
    assert (end.rows, "Port 8123 is both" in str(end.stopped)) == ((), True)


def test_a_changed_service_is_a_changed_task(shop):
    shop.data["services"] = {"db": {"run": "exec sleep 99", "ready": "true"}}
    run(shop.with_commands(CART, arm=FIX))
    shop.data["services"]["db"]["run"] = "exec sleep 98"
    with pytest.raises(BenchError, match="has changed"):
        shop.with_commands(CART, repeats=2, arm=FIX)


def test_init_uses_those_of_a_file_that_has_no_task_yet(shop, tmp_path):
    shop.commit("printf 'import cart\\ncart.later\\ndef test(): pass' > tests/test_old.py; echo 'later = 1' >> cart.py")
    file = tmp_path / "new.yaml"
    service = "services:\n  db: {run: touch /tmp/up; exec sleep 99, ready: test -e /tmp/up}\n"
    file.write_text(f"model: m\nrepo: {shop.repo}\n{service}")
    once = "test -e /tmp/up && mkdir /tmp/table && "  # like a test that leaves rows behind
    (finding,) = draft_tasks(shop.repo, file, commits=1, cmd=once + "python3 -m tests.test_old")
    assert (finding.status, list(load_tasks(file).tasks[0].services)) == ("ok", ["db"])


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("services", {"db": {"run": "postgres"}}, "`ready` is missing"),
        ("services", {"db": {"run": "a", "redy": "b", "ready": "b"}}, "Did you mean `ready`"),
        ("services", {"db": "postgres"}, "Expected keys with values"),
        ("image", "./Dockerfile", "{dockerfile: PATH}"),
        ("image", "--privileged", "not the name of an image"),
        ("image", {"dockerfile": "nowhere"}, "is not a file"),
        ("memory", "8", "with its unit"),
        ("memory", "1,5 GB", "more than one way"),
    ],
)
def test_a_bad_entry_is_refused(shop, key, value, said):
    shop.data[key] = value
    with pytest.raises(TaskFileError) as caught:
        load_tasks(shop.save())
    assert said in str(caught.value)


PATHS = st.sets(st.lists(st.sampled_from("abc"), min_size=0, max_size=3).map(lambda parts: "/".join([*parts, "f"])))


@settings(derandomize=True, max_examples=200)
@given(PATHS, PATHS)
def test_data_covers_what_was_written_and_never_a_file_of_the_repository(written, tracked):
    places = data_places(written, tracked)
    covered = {path for path in written | tracked if any(map(Path(path).is_relative_to, places))}
    assert covered == written - tracked
