"""Drafts for scripted assistants: each task's reference solution, and ways of getting it wrong."""

import json
from pathlib import Path

from typer.testing import CliRunner

from homeostat_cli.main import app
from homeostat_eval import load_tasks

SOLUTIONS = Path(__file__).parents[1] / "evals" / "solutions"
FLOW, LEVEL = "flow_disturbance", "level_disturbance"
PROMPTS = {task.id: task.prompt for task in load_tasks()}


def good(task):
    return (SOLUTIONS / f"{task}.yaml").read_text()


def invalid(task):
    """With one misspelt key."""
    return good(task).replace("\nduration:", "\nduraton:")


def task_in(text):
    return next(task for task, prompt in PROMPTS.items() if prompt in text)


def homeostat(*args, **options):
    """The command, in this process."""
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False, **options)


def compared(*args):
    """The JSON of `eval compare`, with its measures by name."""
    done = homeostat("eval", "compare", *args, "--json")
    assert done.exit_code == 0, done.output
    report = json.loads(done.stdout)
    return report | {"measures": {measure["name"]: measure for measure in report["measures"]}}


def means(report, name):
    return tuple(report["measures"][name][condition]["mean"] for condition in ("before", "after"))
