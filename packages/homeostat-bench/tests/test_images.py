"""What is particular to containers, under the real Podman. `test_sandbox.py` has the promises of every sandbox."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from homeostat_bench import BenchError, draft_tasks, load_tasks, plan_runs, run
from homeostat_rules import Rule, write_rule
from support.bench import FIX, eventually, sh
from support.claude import isolated_claude
from support.containers import ENVIRONMENT, podman
from support.mock_api import bash, text_of, tool_results

CART = "reject-empty-cart"
slow = pytest.mark.slow


@pytest.fixture
def build(shop, image):
    """Gives the task an image with further lines, none of which runs anything."""

    def build(lines, folder=None):
        folder = folder or shop.folder / "image"
        folder.mkdir(exist_ok=True)
        (folder / "Dockerfile").write_text(f"FROM {image}\nLABEL test={shop.folder}\n{lines}\n")
        shop.cart["image"] = {"dockerfile": str(folder / "Dockerfile")}

    yield build
    podman("rmi", "--force", *podman("images", "-q", "--filter", f"label=test={shop.folder}").stdout.split())


def containers_with(folder):
    """Those that have a mount from inside the folder."""
    names = podman("ps", "--all", "--quiet").stdout.split()
    return [name for name in names if str(folder) in podman("container", "inspect", name).stdout]


@slow
def test_claude_code_solves_a_task_with_its_rules_and_cannot_reach_the_fix(shop, image, tmp_path):
    write_rule(shop.folder / "rules", Rule("spelling", "Write British English.", always=True))
    shop.data |= {"image": image, "rules": "rules", "arms": {"served": {"rules": "plugin"}}}
    # The hook's Python is mounted, and Homeostat's own source has the text of its example.
    files = f"grep -rsh --exclude-dir=homeostat_bench . {tmp_path} ~ /tmp"
    search = f"cat /etc/passwd; (git log --all -p; {files}) | grep -c 'the cart is empt[y]'"
    with isolated_claude(tmp_path / "claude", marketplace=None) as claude, claude.as_environment(**ENVIRONMENT):
        claude.api.load([bash(f"{search}; ls /usr/bin/bwrap; true"), bash(FIX), {"text": "Done."}])
        end = run(plan_runs(load_tasks(shop.save()), only=[CART], repeats=1), budget_usd=5)
    assert end.stopped is None
    (row,) = end.rows
    assert (row.solved, row.isolation, row.rules_served, row.cost_usd > 0) == (True, "container", ("spelling",), True)
    assert "British English" in text_of(claude.api.requests[0])
    assert "\n0\nls: cannot access" in str(tool_results(claude.api.requests[-1])[0]).replace("\\n", "\n")
    assert containers_with(tmp_path) == []


@slow
def test_a_runner_that_is_killed_leaves_no_container(shop, image, tmp_path):
    shop.data |= {"image": image, "services": {"db": {"run": "sleep 999", "ready": "true"}}}
    script = "from sys import argv; from homeostat_bench import *; "
    script += "print(run(plan_runs(load_tasks(argv[1]), only=argv[2:]), budget_usd=5))"
    shop.data["arms"] = {"arm": {}}
    with isolated_claude(tmp_path / "claude", marketplace=None) as claude:
        claude.api.load([bash("touch /tmp/working; sleep 999")])
        runner = subprocess.Popen(
            [sys.executable, "-c", script, shop.save(), CART], env=claude.environment(**ENVIRONMENT)
        )
        try:
            assert eventually(lambda: runner.poll() is not None or list(claude.tmp.glob("*/root/tmp/working")), 200)
            assert len(containers_with(claude.tmp)) == 3
        finally:
            runner.send_signal(signal.SIGKILL)
            runner.wait()
        assert eventually(lambda: not containers_with(claude.tmp) and not list(claude.tmp.glob("work-*")))


@slow
def test_a_program_comes_from_the_image_or_else_from_here_and_the_image_is_in_the_hash(
    shop, build, tmp_path, monkeypatch
):
    for folder, names in ((tmp_path / "bin", ("both", "here")), (shop.folder / "image", ("both",))):
        folder.mkdir()
        for name in names:
            (folder / name).write_text(f"#!/bin/sh\necho {name} from {folder.name} $FLAVOUR\n")
            (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    shop.cart["max_feedback"] = 0
    build('COPY both /usr/local/bin/\nENV FLAVOUR=plain\nENTRYPOINT ["false"]')
    assert run(shop.with_commands(CART, one="both", two="here")).stopped is None
    assert "both from image plain" in shop.transcript(CART, "one")
    assert "here from bin plain" in shop.transcript(CART, "two")
    assert len(shop.with_commands(CART, repeats=2, one="both", two="here").remaining) == 2
    build("ENV FLAVOUR=other")
    with pytest.raises(BenchError, match="the content of its image"):
        shop.with_commands(CART, repeats=2, one="both", two="here")


@slow
@pytest.mark.parametrize(("copied", "found"), [("cart.py /app/", "/app/cart.py"), (".git /app/.git", "/app/.git")])
def test_an_image_that_holds_the_fix_fails_the_proof(shop, build, copied, found):
    build(f"COPY {copied}", shop.repo)
    end = run(shop.with_commands(CART, arm=FIX))
    assert (end.rows, f"holds {found}," in str(end.stopped)) == ((), True)


@slow
def test_a_container_that_is_removed_under_the_agent_is_no_score(shop, image, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    real = shutil.which("podman")
    (programs / "podman").write_text(
        f'#!/bin/sh\ncase "$*" in *AGENT*) echo lost >&2; exit 125; esac\nexec {real} "$@"\n'
    )
    (programs / "podman").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    shop.data["image"] = image
    end = run(shop.with_commands(CART, arm="echo AGENT"))
    assert (end.rows, "podman cannot run the image" in str(end.stopped)) == ((), True)


@slow
def test_init_works_in_the_image_and_writes_it_down(shop, image, tmp_path):
    shop.commit("printf 'import cart\\ndef test(): cart.later' > tests/test_old.py; echo 'later = 1' >> cart.py")
    (finding,) = draft_tasks(shop.repo, file := tmp_path / "new/tasks.yaml", commits=1, image=image)
    assert finding.status == "ok", finding
    (task,) = load_tasks(file).tasks
    assert (task.image.name, task.setup) == (image, None)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "needs Podman or Docker"),
        ("echo no daemon >&2; exit 1", r"(?s)engine that is running.*no daemon"),
        ('[ "$1" = info ]', "Fetch it with `docker pull example/absent:1`"),
    ],
)
def test_a_missing_engine_or_image_is_said_before_anything_runs(shop, tmp_path, monkeypatch, script, said):
    (programs := tmp_path / "programs").mkdir()
    (programs / "git").symlink_to(sh(tmp_path, "command -v git"))
    if script:
        (programs / "docker").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    shop.data["image"] = "example/absent:1"
    with pytest.raises(BenchError, match=said):
        run(shop.with_commands(CART, arm=FIX))
    assert shop.rows("arm") == []


def test_an_image_is_refused_without_a_sandbox(shop, image):
    shop.data["image"] = image
    end = run(shop.with_commands(CART, sandbox=False, arm=FIX))
    assert (end.rows, "Leave out --no-sandbox" in str(end.stopped)) == ((), True)
