"""A repository with tasks, and an assistant made of a function, for tests of the bench."""

import json
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import yaml

from homeostat_bench import Reply, load_tasks, plan_runs, run, write_example

# Solves the example's task `reject-empty-cart`.
FIX = """printf '\\n\\ndef checkout(prices):\\n    if not prices:\\n        raise ValueError\\n' >> cart.py
printf '    return dict(charged=total(prices))\\n' >> cart.py"""
GIT = "git -c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false"


def sh(cwd, script):
    done = subprocess.run(["/bin/sh", "-ec", script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def snapshot(folder):
    """Every file under a folder, `.git` included, with its content."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(pid):
    """`pid` is a number, or a file that holds one."""
    try:
        return psutil.Process(pid if isinstance(pid, int) else int(pid.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Shop:
    """The bench's own example, with ways to change it and to run it."""

    def __init__(self, folder):
        self.file = write_example(folder)
        self.folder, self.repo, self.out = folder, folder / "shop", folder / "results"
        self.data = yaml.safe_load(self.file.read_text())
        self.tasks = {task["id"]: task for task in (*self.data["questions"], *self.data["coding"])}
        self.cart = self.tasks["reject-empty-cart"]
        self.tests = self.cart["grade"]["tests"]

    def save(self):
        self.file.write_text(yaml.safe_dump(self.data, sort_keys=False))
        return self.file

    def commit(self, script, message="Change"):
        return sh(self.repo, f"{script}\ngit add -A\n{GIT} commit -q -m '{message}'\ngit rev-parse HEAD")

    def plan(self, *only, conditions=("before",), repeats=1, **options):
        return plan_runs(load_tasks(self.save()), only=only or None, conditions=conditions, repeats=repeats, **options)

    def with_commands(self, *only, repeats=1, sandbox=True, **commands):
        """A plan whose arms are shell commands, which need no model and no budget."""
        self.data["arms"] = {name: {"command": command} for name, command in commands.items()}
        return plan_runs(load_tasks(self.save()), only=only or None, repeats=repeats, sandbox=sandbox)

    def run(self, plan, agent=None, judge=None, budget_usd=100, **options):
        """With Claude Code, unless an `agent` is given."""
        assistants = agent and {"before": agent, "after": agent, "judge": judge or Scripted(approve)}
        return run(plan, budget_usd=budget_usd, assistants=assistants, **options)

    def rows(self, condition="before"):
        file = self.out / f"{condition}.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def transcript(self, name, condition="before"):
        return (self.out / f"{condition}-transcripts" / f"{name}.1.md").read_text()


@dataclass
class Scripted:
    """An assistant whose calls are answered by a function from request to reply."""

    answer: object
    requests: list = field(default_factory=list)

    def ask(self, request):
        self.requests.append(request)
        return self.answer(request)


def approve(request):
    grade = {"score": 2} if "score" in request.schema["properties"] else {"verdict": "ok"}
    return Reply(structured={**grade, "reason": "Right."}, cost_usd=0.01)


def shell_agent(*scripts, **reply):
    """An agent that runs one shell script on each call, the last again and again, and answers with its output."""

    def answer(request):
        script = scripts[min(len(agent.requests), len(scripts)) - 1]
        output = sh(Path(request.cwd), script)
        return Reply(**{"text": output or "Done.", "cost_usd": 0.1, "turns": 1, "session_id": "s", **reply})

    agent = Scripted(answer)
    return agent
