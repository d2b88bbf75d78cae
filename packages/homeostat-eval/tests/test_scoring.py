"""Scores, untrusted candidates, and task files."""

import os
import shutil
from pathlib import Path

import pytest

from homeostat_eval import TaskError, audit, judge, load_tasks, score, score_folder
from homeostat_eval._scoring import score as scoring
from homeostat_sim import simulate
from homeostat_sim.reading import Document

OWN = Path(__file__).parent / "fixtures" / "tasks-v1"
RIGHT = (OWN / "solutions" / "leaky_tank.yaml").read_text()
(TASK,) = load_tasks(folder=OWN)


def scored(text, task=TASK):
    return score(task, Document.parse(text))


def test_the_candidates_own_expect_bears_only_on_as_written():
    failing = scored(RIGHT + "expect: [{kind: stat, signal: LT-7, stat: min, at_least: 999}]")
    broken = scored(RIGHT + "expect: [{kind: stat, signal: LT-8, stat: min, at_least: 0}]")
    assert (failing.success, failing.as_written) == (True, True)
    assert (broken.success, broken.valid, broken.as_written, len(broken.errors)) == (True, True, False, 1)


def test_a_check_on_what_the_scenario_lacks_fails_and_it_stays_valid():
    result = scored(RIGHT.replace("LIC-7", "LIC-8"))
    assert (result.valid, result.success, result.passed, result.total) == (True, False, 2, 6)
    assert {verdict.status for verdict in result.checks} == {"PASS", "FAIL"}


@pytest.mark.parametrize(("burn_in", "runs"), [(0, True), (0.5, False)])
def test_five_million_steps_is_the_last_that_runs(burn_in, runs):
    (task,) = load_tasks(only=["stiction_visible"])
    scenario = {
        "duration": 625_000,  # at two steps a second, in two lanes and two twins
        "dt": 0.5,
        "lanes": 2,
        "init": {"burn_in": burn_in},
        "units": [{"id": "FIC-101", "template": "flow_loop"}],
        "interventions": [{"at": 0, "target": "FIC-101", "fault": "sensor_bias"}],
        "output": {"every": 1000},
    }
    result = score(task, scenario)
    assert result.valid
    assert bool(result.checks) == runs
    assert result.not_run == (None if runs else "it needs 5,000,004 steps, past the limit of 5,000,000")


def _link_out(path):
    path.symlink_to(OWN / "solutions" / "leaky_tank.yaml")


CONSTANTS = "".join(f"  - {{id: s{i}, op: constant}}\n" for i in range(30))


@pytest.mark.parametrize(
    ("content", "valid", "why"),
    [
        (lambda path: None, False, "there is no file leaky_tank.yaml"),
        (Path.mkdir, False, "not an ordinary file"),
        (os.mkfifo, False, "not an ordinary file"),
        (_link_out, False, "leads out of its folder"),
        (lambda path: path.symlink_to(path.name), False, "not an ordinary file"),
        ("", False, "no answer was given"),
        ("units: [", False, ""),
        ("duration: !!python/object/apply:os.getcwd []", False, ""),
        ("# " + "x" * 2_000_000, False, "larger than the limit"),
        (RIGHT + "exogenous: [{target: x, source: {kind: file, path: ../x.csv, column: a}}]", False, "outside"),
        (RIGHT.replace("4h", "4000d"), True, "34,560,000 steps"),
        (f"duration: 5000000\ncustom:\n{CONSTANTS}", True, "past the limit of 1,000 MB"),
        (
            "duration: 1h\ninit: none\ncustom: [{id: x, op: first_order, K: 9, initial: 1, inputs: {u: x}}]",
            True,
            "x became",
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else None,
)
def test_a_bad_candidate_costs_only_its_own_task(tmp_path, content, valid, why):
    path = tmp_path / "leaky_tank.yaml"
    path.write_text(content) if isinstance(content, str) else content(path)
    (tmp_path / "startup_from_cold.json").write_text(
        '{"duration": "12h", "dt": 10, "init": "none", "output": {"every": 60},'
        ' "units": [{"id": "TIC-101", "template": "temperature_loop"}]}'
    )
    bad, good = score_folder(tmp_path, [TASK, *load_tasks(only=["startup_from_cold"])])
    assert (bad.final.valid, bad.final.success, bad.final.passed, bad.final.total) == (valid, False, 0, 6)
    assert why in (bad.final.not_run if valid else bad.final.errors[0].reason)
    assert good.final.success


def test_a_run_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_SECONDS", -1)
    assert "still running" in scored(RIGHT).not_run


@pytest.mark.parametrize(("stage", "valid"), [("validate", False), ("run_answer", True)])
def test_a_crash_of_our_own_is_reported_for_that_task(monkeypatch, stage, valid):
    def crash(*arguments, **options):
        raise MemoryError("no room")

    monkeypatch.setattr(scoring, stage, crash)
    result = scored(RIGHT)
    assert (result.valid, result.success) == (valid, False)
    assert "MemoryError: no room" in (result.not_run or result.errors[0].reason)


def test_tasks_are_picked_by_set_or_by_id():
    assert [len(load_tasks(name)) for name in (None, "core", "extended", "all")] == [9, 9, 12, 21]
    assert [task.id for task in load_tasks(only=["split_range", "setpoint_step"])] == ["setpoint_step", "split_range"]
    assert all(task.path.stem == task.id for task in load_tasks("all"))
    with pytest.raises(TaskError, match="Did you mean `twin_manual`"):
        load_tasks(only=["twins_manual"])
    with pytest.raises(TaskError, match="in the set core"):
        load_tasks("core", only=["split_range"])


@pytest.fixture
def own(tmp_path):
    return Path(shutil.copytree(OWN, tmp_path / "tasks"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("level: 2", "levle: 2", r"line 4, levle: .*\n.*Did you mean `level`"),
        ("id: leaky_tank", "id: ../leaky", "line 2, id: a task's id"),
        ("version: 1", "version: 2", "line 1, version"),
        ("at: 1h", "at: soon", r"line 14, expect\[4\].at"),
        ("expect:", "x-unused:", "every answer would succeed"),
    ],
)
def test_a_faulty_task_file_is_refused_with_its_place(own, old, new, message):
    edit(own / "leaky_tank.yaml", old, new)
    with pytest.raises(TaskError, match=f"leaky_tank.yaml: .*{message}"):
        load_tasks(folder=own)


def test_two_tasks_cannot_share_an_id(own):
    shutil.copy(own / "leaky_tank.yaml", own / "other.yml")
    with pytest.raises(TaskError, match="also in leaky_tank"):
        load_tasks(folder=own)


def failures(folder):
    return {(t.group, t.name) for t in audit(*load_tasks(folder=folder), folder, seeds=2) if not t.ok}


def test_the_first_format_of_tasks_and_variants_is_sound():
    assert failures(OWN) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "caught"),
    [
        ("leaky_tank.yaml", ", magnitude: 3", "", ("wrong", "interventions.0.magnitude: number off")),
        ("leaky_tank.yaml", "  - {kind: nothing_else}\n", "", ("wrong", "added: a fault")),
        ("leaky_tank.yaml", "3 m3/h", "a little", ("prompt", "ids and numbers")),
        ("leaky_tank.yaml", ", LIC-7 (", " (", ("prompt", "ids and numbers")),
        ("leaky_tank.yaml", "level_loop}", "level_loop, parameters: {Kc: 2}}", ("correct", "the setpoint by a regime")),
        ("solutions/leaky_tank.yaml", "sp: 40", "sp: 41", ("reference", "leaky_tank.yaml")),
        ("variants/leaky_tank.yaml", "LIC-7.inflow", "LIC-7.cv", ("wrong", "less inflow in place of a leak")),
        ("variants/leaky_tank.yaml", "correct:", "x-correct:", ("correct", "a second solution")),
        ("variants/leaky_tank.yaml", "[units.0.Kc]", "[]", ("wrong", "units.0.Kc: number off")),
    ],
)
def test_an_audit_finds_a_weak_or_unfair_task(own, file, old, new, caught):
    edit(own / file, old, new)
    assert caught in failures(own)


def test_an_audit_finds_a_bound_that_holds_on_one_seed_only(own):
    first = simulate(Document.parse(RIGHT))["LT-7"][:60].mean()
    bound = f"{{kind: stat, signal: LT-7, stat: mean, window: [0, 1h], at_least: {first}, at_most: {first}}}"
    edit(own / "leaky_tank.yaml", "{kind: feasible}", bound)
    assert {("seeds", "seed 1"), ("steps", "dt 5s")} <= failures(own)


def test_the_wrong_sort_of_argument_says_what_is_needed(tmp_path):
    for call in (lambda: score("id", {}), lambda: next(audit("id", tmp_path)), lambda: score_folder(tmp_path, ["id"])):
        with pytest.raises(TypeError, match="`task` must be a Task, as load_tasks returns, not a value of type str"):
            call()
    with pytest.raises(TypeError, match="`run` must be a Run"):
        judge({"duration": 1})
