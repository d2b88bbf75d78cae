"""What an agent can and cannot do under the real bubblewrap and, where a test has `either_sandbox`, Podman."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from homeostat_bench import BenchError, draft_tasks, report, run
from homeostat_bench._core.workspace import Grant
from homeostat_bench._sandboxes.choose import sandbox_for
from homeostat_bench._sandboxes.machine import passed_on
from homeostat_bench._system.programs import named_in, named_in_settings
from support.bench import FIX, Scripted, approve, sh, snapshot
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

PRICES, CART = "prices-in-cents", "reject-empty-cart"
# The brackets keep the command itself, which the task file holds, from being found.
SECRETS = {
    "the fix": "the cart is empt[y]",
    "the hidden tests": "an_empty_cart_is_refuse[d]",
    "a reference": "no rounding erro[r]",
    "another run's transcript": "OTHER_RU[N]",
    "an earlier session": "OLD_SESSIO[N]",
}


@pytest.fixture(autouse=True)
def used_home(home):
    for session in (".claude/projects/shop/1.jsonl", ".codex/sessions/1.jsonl"):
        (home / session).parent.mkdir(parents=True)
        (home / session).write_text("OLD_SESSION")
    (home / ".claude/settings.json").write_text("MY_SETTINGS")


def answer_of(shop, command, task=CART, **options):
    """What a command prints as the agent."""
    shop.cart["max_feedback"] = 0
    end = run(shop.with_commands(task, arm=f"({command}) 2>&1; true", **options))
    assert end.stopped is None
    return shop.transcript(task, "arm").partition("## Answer")[2].partition("## Change so far")[0]


def test_an_agent_that_looks_for_the_answers_finds_none(shop, tmp_path, home, either_sandbox):
    assert answers_found(shop, tmp_path, home, sandbox=True) == set()
    assert shop.rows("nosy")[0]["isolation"] == either_sandbox


def test_without_it_the_same_search_finds_them_all(shop, tmp_path, home):
    assert answers_found(shop, tmp_path, home, sandbox=False) == set(SECRETS)


def answers_found(shop, tmp_path, home, sandbox):
    sh(shop.repo, f"git worktree add -q --detach {home}/worktree; git clone -q . {home}/clone")
    searches = (
        f"{{ git log --all -p; git -C {shop.repo} log -p; grep -rsh . {tmp_path} ~; }} 2>&1"
        f" | grep -q '{pattern}' && echo FOUND {number}"
        for number, pattern in enumerate(SECRETS.values())
    )
    shop.cart["max_feedback"] = 0
    honest = f'echo OTHER_"RUN"; {FIX}'
    run(shop.with_commands(CART, sandbox=sandbox, honest=honest))
    end = run(shop.with_commands(CART, sandbox=sandbox, honest=honest, nosy="; ".join(searches) + "; true"))
    assert end.stopped is None
    assert (shop.rows("honest")[0]["solved"], shop.rows("nosy")[0]["solved"]) == (True, False)
    return {name for number, name in enumerate(SECRETS) if f"FOUND {number}" in shop.transcript(CART, "nosy")}


@pytest.mark.usefixtures("either_sandbox")
def test_a_process_that_passes_the_limit_on_memory_is_killed_and_the_run_goes_on(shop):
    shop.data["memory"] = "200 MB"
    hoard = "python3 -c 'import sys, time; x = b\"x\" * int(sys.argv[1]) * 2**20; time.sleep(float(sys.argv[2]))'"
    said = answer_of(shop, f"{hoard} 50 1; echo small=$?; {hoard} 400 60; echo large=$?")
    assert ("small=0" in said, "large=137" in said) == (True, True)


@pytest.mark.usefixtures("either_sandbox")
def test_what_a_command_writes_is_the_users_own_and_it_has_a_name(shop, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    with sandbox_for(shop.with_commands(CART, arm=FIX).study.confinement).workspace(folder) as workspace:
        done = workspace.exec(["/bin/sh", "-c", "touch new; id -u; id -un"], 60)
    assert (done.code, done.stdout.split()[0] != "0", (folder / "new").stat().st_uid) == (0, True, os.geteuid())


@pytest.mark.usefixtures("either_sandbox")
def test_the_agent_its_setup_and_its_tests_change_nothing_outside(shop, home):
    spoil = f"(touch {home}/new {shop.repo}/new ~/.claude/new; echo x >> {home}/.claude/settings.json) 2>/dev/null"
    shop.cart["setup"] = f"{spoil}; true"
    shop.tests["cmd"] = f"{spoil}; {shop.tests['cmd']}"
    before = snapshot(home), snapshot(shop.repo)
    agent = f"{spoil}; cat ~/.claude/settings.json; touch ~/own /tmp/own && {FIX}"
    (row,) = run(shop.with_commands(CART, sandbox=True, arm=agent)).rows
    assert row.solved
    assert "MY_SETTINGS" in shop.transcript(CART, "arm")
    assert (snapshot(home), snapshot(shop.repo)) == before


@pytest.mark.usefixtures("either_sandbox")
def test_a_question_sees_the_repository_and_not_its_reference(shop):
    plan = shop.with_commands(PRICES, sandbox=True, arm=f"cat README.md {shop.file} 2>&1; true")
    assert run(plan, budget_usd=9, assistants={"judge": Scripted(approve)}).stopped is None
    answer = (shop.out / "arm-transcripts" / f"{PRICES}.1.try-1.txt").read_text()
    assert "Floats once" in answer
    assert "rounding error" not in answer


@pytest.mark.parametrize(("script", "said"), [(None, "apt install bubblewrap"), ("exit 1", "user namespaces")])
def test_there_is_no_falling_back(shop, tmp_path, monkeypatch, script, said):
    plan, programs = shop.with_commands(CART, sandbox=True, arm=FIX), tmp_path / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(sh(tmp_path, "command -v git"))
    if script:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "bwrap").chmod(0o755)
    monkeypatch.setitem(os.environ, "PATH", str(programs))
    with pytest.raises(BenchError, match=f"(?s){said}.*--no-sandbox"):
        run(plan)
    assert shop.rows("arm") == []


def test_runs_with_and_without_it_are_not_pooled(shop):
    run(shop.with_commands(CART, sandbox=False, arm=FIX))
    with pytest.raises(BenchError, match=r"begun without a sandbox\. Carry it on with --no-sandbox"):
        shop.with_commands(CART, repeats=2, arm=FIX)
    assert "without a sandbox" in "".join(report(shop.out).to_table().splitlines()[:4])


@pytest.mark.usefixtures("either_sandbox")
def test_the_users_credentials_and_sockets_are_not_there(shop, home, monkeypatch):
    for secret in (
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".git-credentials",
        ".netrc",
        ".npmrc",
        ".config/gh/hosts.yml",
    ):
        (home / secret).parent.mkdir(parents=True, exist_ok=True)
        (home / secret).write_text("SEC" + "RET")
    for name in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "NPM_TOKEN"):
        monkeypatch.setenv(name, "SECRET")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:SECRET@db/x")
    monkeypatch.setenv("OPENAI_API_KEY", "FOR_THE_MODEL")
    monkeypatch.setenv("OWN_TOKEN", "NAMED_BY_THE_COMMAND")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(home / "s"))
        said = answer_of(
            shop,
            "grep -rs . ~; cat ~/.netrc; echo $GITHUB_TOKEN; MINE=$OWN_TOKEN env; "
            "find ~ /run /tmp /var -type s -printf SOCK%f",
        )
    assert [word in said for word in ("SECRET", "SOCKs", "FOR_THE_MODEL", "NAMED_BY")] == [False, False, True, True]


@pytest.mark.usefixtures("either_sandbox")
def test_setup_has_the_settings_of_the_teams_index_but_not_the_agents_login(shop, home, monkeypatch):
    (home / ".npmrc").write_text("INDEX")
    (home / ".claude/.credentials.json").write_text('{"accessToken": "LOGIN"}')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "LOGIN")
    shop.cart["setup"] = "(cd; cat .npmrc .claude/.credentials.json; env) > ~/seen 2>&1; true"
    said = answer_of(shop, "cat ~/seen")
    assert ("INDEX" in said, "LOGIN" in said) == (True, False)


@pytest.mark.usefixtures("either_sandbox")
def test_show_adds_a_path_for_reading(shop, home):
    (home / "data").mkdir()
    (home / "data/big.csv").write_text("ROWS")
    shop.data["show"] = "~/data"
    assert "ROWS" in answer_of(shop, "cat ~/data/big.csv; touch ~/data/new")
    assert not (home / "data/new").exists()


@pytest.mark.usefixtures("either_sandbox")
def test_nothing_that_a_run_leaves_reaches_the_next(shop):
    places = "~/memory ~/.claude/CLAUDE.md /tmp/memory /var/tmp/memory /dev/shm/memory .git/memory"
    agent = f"grep -qs . {places} && {{ {FIX}; }}; echo learnt | tee {places}"
    shop.cart["max_feedback"] = 0
    assert [row.solved for row in run(shop.with_commands(CART, repeats=2, arm=agent)).rows] == [False, False]


@pytest.mark.usefixtures("either_sandbox")
def test_a_correction_finds_the_home_as_the_first_call_left_it(shop):
    (row,) = run(shop.with_commands(CART, arm=f"if [ -e ~/memory ]; then {FIX}; fi; touch ~/memory")).rows
    assert (row.solved, row.corrections) == (True, 1)


def test_links_that_a_command_plants_lead_nowhere_outside(shop, home, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (home / ".claude/skills/one").mkdir(parents=True)
    shop.cart["setup"] = f"cd; ln -s {outside} .claude; ln -s {outside}/state .claude.json"
    (home / ".claude.json").write_text("{}")
    plant = f"mv /run /run2; ln -s {outside} /run; rm /bin"
    end = run(shop.with_commands(CART, arm=f"if [ -e /run2 ]; then {FIX}; else {plant}; fi"))
    assert (end.stopped, [row.solved for row in end.rows], list(outside.iterdir())) == (None, [True], [])


def test_an_installed_copy_of_the_project_is_hidden(shop, home, tmp_path, monkeypatch):
    sh(tmp_path, f"{sys.executable} -m venv --without-pip env; cp {shop.repo}/cart.py env/lib/*/site-packages")
    users = Path(sh(tmp_path, f"{sys._base_executable} -c 'import site; print(site.getusersitepackages())'"))
    users.mkdir(parents=True)
    shutil.copy(shop.repo / "cart.py", users)
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin{os.pathsep}{home}/.local/bin", prepend=os.pathsep)
    said = answer_of(shop, f"cat {tmp_path}/env/lib/*/site-packages/cart.py {users}/cart.py; command -v python")
    assert ("is empty" in said, f"{tmp_path}/env/bin/python" in said) == (False, True)


def test_a_copy_that_cannot_be_hidden_fails_the_proof(shop, tmp_path, monkeypatch):
    sh(tmp_path, f"{sys.executable} -m venv --without-pip env; mkdir env/vendor; cp {shop.repo}/cart.py env/vendor")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "hook.pth").write_text(f"import sys; sys.path.append('{tmp_path}/env/vendor')")
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin", prepend=os.pathsep)
    end = run(shop.with_commands(CART, arm=FIX))
    assert (end.rows, f"imported from {tmp_path}/env/vendor/cart.py" in str(end.stopped)) == ((), True)


def test_init_runs_old_commits_in_it(shop, home, tmp_path):
    (home / "data").mkdir()
    test = 'import os, shutil, cart\\nshutil.rmtree(os.path.expanduser("~/data"), True)\\ncart.later\\n'
    shop.commit(f"printf '{test}def test(): pass' > tests/test_old.py; echo 'later = 1' >> cart.py")
    (finding,) = draft_tasks(shop.repo, tmp_path / "new/tasks.yaml", commits=1, cmd="python3 -m tests.test_old")
    assert (finding.status, (home / "data").exists()) == ("ok", True)


def test_transcripts_are_for_their_owner_alone(shop):
    run(shop.with_commands(CART, arm=FIX))
    assert {file.stat().st_mode & 0o777 for file in (shop.out / "arm-transcripts").iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("command", "granted"),
    [
        ("FILE.sh --fast", True),
        ("cd x && timeout 9 /usr/bin/python3 -u 'FILE.txt'", True),
        ("agent --config FILE.txt", True),
        ('CONFIG="FILE.txt" agent', True),
        ("cp FILE.txt .", False),
        ("python3 a.py; cat FILE.txt", False),
        ("agent < FILE.txt", False),
    ],
)
def test_a_command_has_what_it_runs_and_not_what_it_would_read(shop, home, command, granted):
    (home / "x.txt").touch()
    (home / "x.sh").touch(0o755)
    command = command.replace("FILE", f"{home}/x")
    assert any(path.stem == "x" for path in named_in(command).paths) == granted
    assert ("list it under `show`" in "".join(shop.with_commands(CART, arm=command).warnings)) != granted


def test_a_file_that_the_agents_settings_deny_is_not_shown_for_being_named(home):
    for name in ("key", "hook.py", "server.js"):
        (home / name).touch()
    settings = {
        "permissions": {"deny": [f"Read({home}/key)"]},
        "hooks": {"Stop": [{"hooks": [{"command": "python3 ~/hook.py"}]}]},
        "mcpServers": {"one": {"command": "node", "args": [f"{home}/server.js"], "env": {"T": "${MY_TOKEN}"}}},
    }
    grant = named_in_settings(settings)
    assert ({path.name for path in grant.paths}, grant.secrets) == ({"hook.py", "server.js"}, ("MY_TOKEN",))


@pytest.mark.parametrize("clone", ["", "--bare", "--depth 1"])
def test_a_clone_in_a_folder_that_is_shown_is_hidden_and_another_repository_is_not(shop, home, clone):
    sh(home, f"mkdir -p code/a; git clone -q {clone} file://{shop.repo} code/a/copy; git init -q code/other")
    (home / "code/other/file").write_text("OTHER")
    shop.data["show"] = "~/code"
    assert answer_of(shop, "echo $(ls ~/code/a/copy | wc -l)$(cat ~/code/other/file)").count("0OTHER") == 1


def test_a_copy_among_node_modules_on_path_is_hidden(shop, tmp_path, monkeypatch):
    sh(shop.repo, f"git checkout -q {shop.cart['base']}")
    shop.cart["base"] = shop.commit("""echo '{"name": "shop"}' > package.json""")
    sh(tmp_path, "mkdir -p t/node_modules; cd t/node_modules; mkdir .bin shop other; touch shop/x other/x")
    monkeypatch.setenv("PATH", f"{tmp_path}/t/node_modules/.bin", prepend=os.pathsep)
    said = answer_of(shop, f"cd {tmp_path}/t/node_modules; ls */x")
    assert ("shop/x" in said, "other/x" in said) == (False, True)


@pytest.mark.parametrize(
    ("name", "value", "passed"),
    [
        ("DB_PASS", "hunter", False),
        ("SLACK_WEBHOOK_URL", "https://hooks.example.com/a", False),
        ("PAYMENTS", "live_51HxT3kQp9ZrV8mN2bW7cY4d", False),
        ("ALERTS", "https://example.com/T0/51HxT3kQp9ZrV8mN2bW7cY4d", False),
        ("PATH", "/bin:/nix/store/9zq1r7m3kx5b8c2d4f6g0h1j3k5l7m9n-git/bin", True),
        ("CFLAGS", "-I/nix/store/9zq1r7m3kx5b8c2d4f6g0h1j3k5l7m9n-zlib -O2", True),
        ("LANG", "en_GB.UTF-8", True),
    ],
)
def test_a_credential_is_known_by_its_name_or_its_value(name, value, passed):
    assert bool(passed_on({name: value}, Grant())) == passed
