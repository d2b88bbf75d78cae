"""The bench's pages, followed as written."""

import subprocess
import sys

import pytest

from support.claude import isolated_claude
from support.mock_api import is_judge
from support.pages import blocks, session
from support.sandbox import needs_bubblewrap

pytestmark = [needs_bubblewrap, pytest.mark.slow]


def model(body):
    return {"structured": {"score": 2, "reason": "Right."}} if is_judge(body) else {"text": "They are cents."}


@pytest.fixture
def follow(tmp_path):
    with isolated_claude(tmp_path) as claude:
        claude.api.load(model)

        def follow(*command):
            done = subprocess.run(command, cwd=claude.home, env=claude.env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        follow.home = claude.home
        yield follow


def test_the_walk_through_goes_on_with_a_real_agent(follow):
    follow("homeostat", "bench", "init", "--example", "demo")
    (tasks,) = blocks("docs/bench/walkthrough.md", "yaml")
    # The scripted model never fixes anything, so corrections would only take time.
    (follow.home / "demo/tasks.yaml").write_text(tasks.replace("    grade:", "    max_feedback: 0\n    grade:"))
    output = follow("sh", "-ec", session("docs/bench/walkthrough.md", start="## With a real agent")[0])
    assert "3 of plain, 3 of rules, 3 of cheap" in output
    assert "<svg" in (follow.home / "report.html").read_text()


def test_the_python_examples_run(follow):
    examples = [*blocks("packages/homeostat-bench/README.md", "python"), *blocks("docs/bench/running.md", "python")]
    output = follow(sys.executable, "-c", "".join(examples))
    assert "\n47.6\n0.018 0 None\n" in output
    assert output.endswith("They are cents. 0.003\n")
