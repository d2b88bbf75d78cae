"""A stored set of the format homeostat-set/1 opens, and scores the same, in every release. Never generate it again.

It is cut down to what scoring reads. Each answer is a spoilt reference, so that its score moves if the grader does.
"""

from pathlib import Path

import pytest

from homeostat_eval import load_tasks, score

STORED = Path(__file__).parent / "fixtures" / "set-v1"
SCORES = {
    "brief-1-001": 0.75,
    "control-1-001": 0.847744,
    "twin-1-001": 0.545957,
    "diagnose-2-001": 0.823241,
    "control-4-001": 0.840679,  # on the Tennessee Eastman plant, whose truth has a form of its own
}


def test_it_opens():
    tasks = load_tasks(folder=STORED)
    assert [(f"{task.family}-{task.level}-001", task.threshold) for task in tasks] == [(name, 0.8) for name in SCORES]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "stored"), SCORES.items())
def test_it_scores_the_same(name, stored):
    (task,) = load_tasks(folder=STORED, only=[name])
    assert score(task, STORED / "answers" / f"{name}.yaml").score == pytest.approx(stored, abs=1e-4)


def test_a_stored_log_of_moves_scores_the_same():
    folder = STORED.with_name("set-v1-operate")
    (task,) = load_tasks(folder=folder)
    assert score(task, folder / "answers" / f"{task.id}.yaml").score == pytest.approx(0.051367, abs=1e-4)
