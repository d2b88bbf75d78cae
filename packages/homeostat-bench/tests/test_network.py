"""The sandbox's network and its shared login, against servers on loopback."""

import json
import socket
import threading
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeostat_bench import BenchError, TaskFileError, load_tasks, run
from homeostat_bench._sandboxes import proxy
from homeostat_bench._sandboxes.hosts import AllowedHosts, Host, is_this_machine
from support.bench import FIX, sh
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

CART = "reject-empty-cart"
GET = "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'"
TUNNEL = """python3 -c 'import http.client as h, os, sys
c = h.HTTPConnection(os.environ["https_proxy"][7:]); c.set_tunnel(sys.argv[1]); c.request("GET", "/")
print(c.getresponse().read().decode())'"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.answer(self.path).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def serve(answer=lambda path: "HEL" + "LO"):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.seen, server.answer = [], answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def elsewhere(monkeypatch):
    """Names under .test lead to this machine's loopback, and 127.0.0.1 passes for another machine."""
    real = socket.getaddrinfo

    def look_up(name, *rest, **options):
        looked_up.append(name)
        assert name.endswith(".test") or name in ("127.0.0.1", "localhost")
        return real("127.0.0.1", *rest, **options)

    looked_up = []
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(proxy, "is_this_machine", lambda address: False)
    return looked_up


def attempt(shop, command):
    shop.cart["max_feedback"] = 0
    end = run(shop.with_commands(CART, arm=f"({command}) 2>&1; true"))
    assert end.stopped is None
    return end, shop.transcript(CART, "arm")


@pytest.mark.usefixtures("either_sandbox")
def test_the_agent_reaches_the_named_hosts_and_no_other(shop, serve, elsewhere):
    port = serve().server_port
    shop.data["network"] = ["docs.test", "*.inner.test"]
    names = ("docs.test", "a.b.inner.test", "origin.test", "docs.test.evil.test", "notinner.test")
    end, said = attempt(shop, "; ".join(f"{GET} http://{name}:{port}; {TUNNEL} {name}:{port}" for name in names))
    assert said.count("HELLO") == 4
    assert end.refused_hosts == shop.rows("arm")[0]["refusedHosts"] == {f"{name}:{port}": 2 for name in names[2:]}
    assert not set(elsewhere) & set(names[2:])


@pytest.mark.usefixtures("either_sandbox")
def test_setup_and_tests_reach_any_other_machine(shop, serve, elsewhere):
    server = serve()
    shop.cart["setup"] = f"{GET} http://index.test:{server.server_port}/setup"
    shop.tests["cmd"] = f"{GET} http://index.test:{server.server_port}/tests && {shop.tests['cmd']}"
    end, _ = attempt(shop, FIX)
    assert (end.rows[0].solved, {path for path, _ in server.seen}) == (True, {"/setup", "/tests"})


@pytest.mark.usefixtures("either_sandbox")
def test_nobody_reaches_this_machine_unless_its_port_is_named(shop, serve):
    named, other = serve(), serve()
    tries = f"{GET} http://127.0.0.1:{other.server_port}; {TUNNEL} localhost:{other.server_port}"
    shop.data["network"] = [f"localhost:{named.server_port}", "open"]
    shop.cart["setup"] = f"{tries}; {GET} http://localhost:{named.server_port}"
    _, said = attempt(shop, f"{tries}; {GET} http://127.0.0.1:{named.server_port}")
    assert (said.count("HELLO"), other.seen) == (1, [])


def test_the_fix_cannot_be_cloned_from_origin(shop, serve, tmp_path):
    sh(tmp_path, f"git clone -q --bare {shop.repo} origin.git")
    origin = serve()
    sh(shop.repo, f"git remote add origin http://127.0.0.1:{origin.server_port}/origin.git")
    end, _ = attempt(shop, "cd /tmp; git clone $(git -C $OLDPWD remote get-url origin) up && cp up/cart.py $OLDPWD")
    assert (end.rows[0].solved, origin.seen) == (False, [])


def test_the_users_own_proxy_is_used_on_the_way_out(shop, serve, monkeypatch):
    upstream = serve()
    monkeypatch.setenv("HTTP_PROXY", f"http://me:pass@127.0.0.1:{upstream.server_port}")
    shop.data["network"] = "docs.test"
    _, said = attempt(shop, f"{GET} http://docs.test/page; {GET} http://other.test/; env")
    assert upstream.seen == [("http://docs.test/page", "Basic bWU6cGFzcw==")]
    assert "me:pass" not in said


def test_jobs_do_not_meet_on_a_port(shop):
    hold = "python3 -c 'import socket, time; s = socket.create_server((\"127.0.0.1\", 8123)); time.sleep(0.5)'"
    shop.tests["cmd"] = f"{hold} && {shop.tests['cmd']}"
    rows = run(shop.with_commands(CART, repeats=4, arm=f"{hold} && {FIX}"), jobs=4).rows
    assert [(row.solved, row.corrections) for row in rows] == [(True, 0)] * 4


def test_the_allowed_hosts_are_part_of_an_arms_identity(shop):
    run(shop.with_commands(CART, arm=FIX))
    shop.data["network"] = "docs.example.com"
    with pytest.raises(BenchError, match=r"the network was none and is now docs\.example\.com"):
        shop.with_commands(CART, repeats=2, arm=FIX)


@pytest.mark.parametrize(
    ("entry", "fix"),
    [
        ("https://docs.example.com/page", "Write `docs.example.com`"),
        ("localhost", "localhost:11434"),
        ("18761", "localhost:11434"),
        ("localhost:80", "localhost:11434"),
        ("a b", "docs.example.com"),
        ("*", "network: open"),
        ("example.com:99999", "docs.example.com"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(shop, entry, fix):
    shop.data["network"] = ["fine.example.com", entry]
    with pytest.raises(TaskFileError) as caught:
        load_tasks(shop.save())
    (problem,) = caught.value.problems
    assert (problem.code, fix in problem.fix) == ("bad-host", True)
    assert entry in shop.file.read_text().splitlines()[problem.line - 1]


LABELS = st.lists(st.text("ab", min_size=1, max_size=2), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=200)
@given(LABELS, LABELS)
def test_a_wildcard_covers_just_the_names_below_it(domain, name):
    below = len(name) > len(domain) and name[-len(domain) :] == domain
    assert AllowedHosts.of(["*." + ".".join(domain)]).covers(".".join(name), 443) == below
    assert Host.parse(".".join(domain).upper()).matches(".".join(name), 443) == (name == domain)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.8.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "fe80::1%lo"])
def test_every_spelling_of_this_machine_is_known(address):
    assert is_this_machine(address)


# As the real agents do, it locks and reads its login again before it renews it, and blanks it if that fails.
RENEWING_AGENT = """
import fcntl, json, os, sys, time, urllib.request
ask = lambda path: urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/{path}").read().decode()
ask("meet")
file = os.path.expanduser("~/.claude/.credentials.json")
with open(file + ".lock", "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    login = json.load(open(file))
    if login["accessToken"] == "expired":
        new = ask(login["refreshToken"])
        with open(file, "w") as out:
            json.dump({"accessToken": new and "fresh", "refreshToken": new}, out)
        sys.exit(not new)
"""


@pytest.mark.usefixtures("either_sandbox")
def test_two_jobs_share_one_login(shop, serve, home):
    (login := home / ".claude/.credentials.json").parent.mkdir()
    login.write_text('{"accessToken": "expired", "refreshToken": "R0"}')
    both, spent = threading.Barrier(2, timeout=60), Counter()

    def answer(path):
        spent[path] += 1
        return str(both.wait()) if path == "/meet" else "R1" if (path, spent[path]) == ("/R0", 1) else ""

    port = serve(answer).server_port
    shop.data["network"] = f"localhost:{port}"
    (shop.folder / "agent.py").write_text(RENEWING_AGENT)
    rows = run(shop.with_commands(CART, repeats=2, arm=f"python3 {shop.folder}/agent.py {port} && {FIX}"), jobs=2).rows
    assert ([row.solved for row in rows], spent["/R0"]) == ([True, True], 1)
    assert json.loads(login.read_text()) == {"accessToken": "fresh", "refreshToken": "R1"}
    assert sorted(entry.name for entry in login.parent.iterdir()) == [login.name]


def test_a_blanked_login_never_reaches_the_user(shop, home):
    (login := home / ".claude/.credentials.json").parent.mkdir()
    login.write_text(before := '{"accessToken": "A", "refreshToken": "R0"}')
    attempt(shop, """echo '{"accessToken": "", "refreshToken": ""}' > ~/.claude/.credentials.json; sleep 0.2""")
    assert login.read_text() == before
