"""A generated set under Inspect AI, with its mock model and its local sandbox.

Inspect takes seconds to import, so that is left out of collection.
"""

import math
import shlex
import sys
from functools import partialmethod
from importlib.metadata import entry_points

import pytest

from homeostat_eval import TaskError
from homeostat_eval.generated import generate

pytestmark = pytest.mark.slow

MOCK = "mockllm/model"


@pytest.fixture(autouse=True)
def offline_in_own_folders(tmp_path, monkeypatch):
    # Counting tokens would download a table. Replies that state their usage need no count; this makes sure of it.
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


def reply(command=None):
    from inspect_ai.model import ModelOutput, ModelUsage

    output = ModelOutput.from_content(MOCK, "Done.")
    if command:
        output = ModelOutput.for_tool_call(MOCK, "bash", {"command": command})
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return output


def run(replies, **arguments):
    from inspect_ai import eval as inspect_eval
    from inspect_ai.model import get_model

    (log,) = inspect_eval(
        "homeostat_eval/generated",
        task_args={"tasks": "set", "python": sys.executable} | arguments,
        model=get_model(MOCK, custom_outputs=replies),
        sandbox="local",
        max_samples=1,
        display="none",
    )
    return log


def test_answers_are_scored_as_homeostat_scores_them():
    solved, linked, broken, damaged = generate("set", families=["brief"], levels=[1], count=4, seed=1)
    solutions = solved.private / "solutions"
    (damaged.private / "truth" / f"{damaged.id}.json").write_text("{}")
    commands = {
        solved.id: f"ls; printf %s {shlex.quote((solutions / f'{solved.id}.yaml').read_text())} > {solved.id}.yaml",
        linked.id: f"ln -s {solutions / f'{linked.id}.yaml'} .",
        broken.id: f"echo 'units: [' > {broken.id}.yaml",
        damaged.id: f"echo 'units: []' > {damaged.id}.yaml",
    }

    def model(messages, *_):
        return reply(
            next(x for name, x in commands.items() if name in messages[0].text) if len(messages) == 1 else None
        )

    log = run(model)
    assert log.status == "success"
    scores = {sample.id: sample.scores["hidden_plant"] for sample in log.samples}
    assert [scores[task.id].value for task in (solved, linked, broken)] == [1, 0, 0]
    assert math.isnan(scores[damaged.id].value)
    assert "was changed" in scores[damaged.id].explanation
    metrics = log.results.scores[0].metrics
    assert metrics["mean"].value == metrics["brief-1"].value == pytest.approx(1 / 3)
    (listing,) = (message.text for message in log.samples[0].messages if message.role == "tool")
    assert sorted(listing.split()) == sorted(path.name for path in solved.path.iterdir())


def test_a_sandbox_without_the_libraries_is_an_error_and_no_score():
    generate("set", families=["brief"], levels=[1], seed=1)
    log = run([reply()], python="false")
    assert log.status == "error"
    assert "-T python=PATH" in log.error.message


def test_a_running_plant_is_refused_before_any_call():
    generate("set", families=["brief", "operate"], levels=[1], seed=1)
    with pytest.raises(TaskError, match=r"eval attempt` for `operate`, and give -T families=brief here"):
        run([])
    assert [sample.id for sample in run([reply()], families="brief").samples] == ["brief-1-001"]


def test_the_inspect_command_runs_a_set(monkeypatch):
    from inspect_ai.log import list_eval_logs, read_eval_log
    from inspect_ai.model._providers.mockllm import MockLLM

    # The command line cannot give the mock model its replies.
    monkeypatch.setattr(MockLLM, "__init__", partialmethod(MockLLM.__init__, custom_outputs=[reply()]))
    generate("set", families=["brief"], levels=[1], seed=1)
    command = ["inspect", "eval", "homeostat_eval/generated", "-T", "tasks=set", "-T", f"python={sys.executable}"]
    monkeypatch.setattr(sys, "argv", [*command, "--model", MOCK, "--sandbox", "local", "--display", "none"])
    with pytest.raises(SystemExit) as ended:
        entry_points(group="console_scripts")["inspect"].load()()
    assert not ended.value.code
    log = read_eval_log(list_eval_logs("logs")[0])
    assert log.status == "success", log.error
    assert log.samples[0].scores["hidden_plant"].explanation == "there is no file brief-1-001.yaml"
