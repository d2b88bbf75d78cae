"""Every built-in task passes its right answers and fails its near misses."""

from pathlib import Path

import pytest

from homeostat_eval import audit, load_tasks, score
from homeostat_sim.reading import Document

ANSWERS = Path(__file__).parent / "evals"
each_task = pytest.mark.parametrize("task", load_tasks("all"), ids=lambda task: task.id)


@pytest.mark.slow
@each_task
def test_the_task_is_sound(task):
    trials = list(audit(task, ANSWERS))
    assert [trial for trial in trials if not trial.ok] == []
    groups = [trial.group for trial in trials]
    assert groups.count("seeds") == 25
    assert groups.count("steps") >= 1
    assert groups.count("wrong") >= 20


@each_task
def test_what_no_prompt_fixes_is_free(task):
    data = Document.read(ANSWERS / "solutions" / f"{task.id}.yaml").data
    rewritten = data | {
        "seed": 2**70,
        "library": "process",
        "init": data.get("init", {"burn_in": "2h"}),
        "noise_keys": [9] * int(data.get("lanes", 1)),
        "units": [unit | {"note": "as asked"} for unit in reversed(data["units"])],
        "output": data["output"] | {"start": "2026-03-01", "signals": ["*.sp"]},
        "expect": [{"kind": "no such kind"}],
    }
    result = score(task, {name.upper(): value for name, value in rewritten.items()})
    assert [verdict for verdict in result.checks if not verdict.holds] == []
    assert (result.success, result.as_written) == (True, False)
