"""The report of a results folder whose rows have only the fields that any runner writes."""

import json
import random
import re

import pytest

from homeostat_bench import BenchError, report


def row(task, condition, repeat=1, **fields):
    common = {"model": "agent-1", "judgeModel": "judge-1", "at": "2026-11-28T23:30:00.000Z", "error": None}
    costs = {"agentCostUsd": 0.5, "judgeCostUsd": 9, "costUsd": 9.5, "durationMs": 1500, "turns": 3}
    kind = "coding" if "grade" in fields else "question"
    return {"id": task, "kind": kind, "repeat": repeat, "condition": condition, **common, **costs, **fields}


def save(folder, rows):
    folder.mkdir(exist_ok=True)
    for condition in {row["condition"] for row in rows}:
        lines = [json.dumps(row) + "\n" for row in rows if row["condition"] == condition]
        (folder / f"{condition}.jsonl").write_text("".join(lines))
    return folder


ROWS = [
    row("q1", "before", 1, score=0, error="timeout"),
    row("q1", "before", 2, score=2),
    row("q2", "before", 1, score=1),
    row("q2", "before", 2, score=None, error="judge-unusable"),
    row("q1", "after", 1, score=2, agentCostUsd=0.1, at="2026-11-29T20:00:00-05:00"),
    row("q2", "after", 1, score=2, agentCostUsd=0.3),
    row("t", "before", grade="tests", outcome="unsolved", solved=False, repeatedMistake=True, corrections=3),
    row("t", "after", grade="tests", outcome="solved", solved=True, repeatedMistake=True, corrections=1),
    row("j", "before", grade="judge", outcome="ok", solved=True, repeatedMistake=False, corrections=0),
    row("j", "after", grade="judge", solved=False, repeatedMistake=False, corrections=0, error="judge-unusable"),
]


def test_each_measure_is_taken_over_its_own_tasks_and_unscored_is_not_zero(tmp_path):
    measures = report(save(tmp_path, ROWS)).to_dict()["measures"]
    assert [
        (m["name"], m["unit"], m["before"]["runs"], m["before"]["mean"], m["after"]["mean"], m["delta"], m["better"])
        for m in measures
    ] == [
        ("question_accuracy", "share", 3, 0.25, 1, 0.75, 2),
        ("question_score", "score", 3, 1, 2, 1, 2),
        ("coding_repeated_mistake", "share", 2, 0.5, 1, 0, 0),
        ("coding_corrections", "count", 1, 3, 1, -2, 1),
        ("coding_solved", "share", 2, 0.5, 1, 1, 1),
        ("cost_usd", "usd", 6, 0.5, pytest.approx(0.35), pytest.approx(-0.15), 2),
        ("time_s", "seconds", 6, 1.5, 1.5, 0, 0),
        ("turns", "count", 6, 3, 3, 0, 0),
        ("coding_first_try", "share", 2, 0.5, 0, 0, 0),
        ("tests_passed", "share", 0, None, None, None, 0),
        ("cost_per_solved", "usd", 2, 1, 0.5, None, 0),
    ]
    assert [m["verdict"] for m in measures] == ["too few tasks"] * 10 + [None]


def test_the_export_describes_the_study(tmp_path):
    result = report(save(tmp_path, ROWS))
    export = result.to_dict()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", export.pop("generatedAt"))
    del export["measures"]
    assert export.pop("decision")["summary"] == "Keep `before` for now."
    assert export == {
        "schema": "homeostat-bench/1",
        "models": ["agent-1"],
        "judgeModels": ["judge-1"],
        "repeats": {"before": 2, "after": 1},
        "dates": {"first": "2026-11-28", "last": "2026-11-30"},
        "tasks": {"questions": 2, "coding": 2, "codingTests": 1, "codingJudge": 1},
        "runs": {"before": 6, "after": 4},
        "unfinished": {"before": {"judge-unusable": 1, "timeout": 1}, "after": {"judge-unusable": 1}},
        "primary": None,
        "tasksAlways": {"passed": 0, "failed": 0},
        "cautions": ["The runs were made without a sandbox, so an agent could have read the answers."],
        "warnings": [],
    }
    assert "before: 1 judge-unusable, 1 timeout; after: 1 judge-unusable" in result.to_table()


def test_the_order_of_rows_does_not_matter(tmp_path):
    rng = random.Random(1)
    rows = [
        row(f"q{task}", condition, repeat, score=rng.randrange(3), agentCostUsd=rng.random())
        for task in range(40)
        for condition in ("before", "after")
        for repeat in (1, 2, 3)
    ]
    first = report(save(tmp_path / "a", rows)).to_dict()["measures"]
    rng.shuffle(rows)
    assert report(save(tmp_path / "b", rows)).to_dict()["measures"] == first


def test_the_recorded_primary_is_tested_alone(tmp_path):
    save(tmp_path, [row(f"q{n}", name, score=score) for n in range(6) for name, score in (("before", 0), ("after", 2))])
    assert report(tmp_path).comparison["question_accuracy"].verdict == "too few tasks"
    (tmp_path / "plan.json").write_text('{"format": 1, "primary": "question_accuracy"}')
    assert report(tmp_path).comparison["question_accuracy"].verdict == "better"


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"model": "agent-2"}, "differ in model: agent-1 before, agent-2 after"),
        ({"judgeModel": "judge-2"}, "differ in judge model"),
        ({"cliVersion": "2.2"}, "differ in CLI version: 2.1 before, 2.2 after"),
        ({"at": "2026-12-28T23:30:00Z"}, "about 30 days apart"),
        ({"calls": [{"kind": "question", "costUsd": 1, "reportedUsd": 0}]}, "1 of the `after` runs timed out"),
        ({"taskHash": "new"}, "1 of the tasks changed"),
        ({"id": "other"}, "2 of the tasks ran in one condition only"),
        ({"condition": "before", "repeat": 2}, "`after` has not run"),
    ],
)
def test_what_else_differs_between_the_conditions_is_a_warning(tmp_path, fields, warning):
    before = row("q", "before", score=1, cliVersion="2.1", taskHash="old")
    (only,) = report(save(tmp_path, [before, before | {"condition": "after"} | fields])).warnings
    assert warning in only


def test_pairs_run_together_are_not_far_apart_though_the_study_took_months(tmp_path):
    rows = [
        row(
            f"q{month}",
            name,
            score=1,
            at=f"2026-0{month}-01T00:00:00Z",
            cliVersion=f"2.{month}",
            pluginVersion=f"{month}",
        )
        for month in (1, 5)
        for name in ("before", "after")
    ]
    assert report(save(tmp_path, rows)).warnings == (
        "The runs mix more than one CLI version: 2.1, 2.5.",
        "`after` mixes more than one plugin or version of it.",
    )


def test_no_form_leaks_anything_private(tmp_path):
    private = {name: f"PLANTED-{name}" for name in ("sessionId", "error", "plugin", "prompt", "answer", "diff", "repo")}
    rows = [
        {**one, **private, "id": f"PLANTED-{one['id']}", "taskHash": f"PLANTED-{n}", "pluginVersion": f"PLANTED-{n}"}
        for n, one in enumerate([*ROWS, row("lone", "before", score=1)])
    ]
    result = report(save(tmp_path / "PLANTED-folder", rows))
    assert len(result.warnings) == 3
    assert result.to_dict()["unfinished"]["after"] == {"other": 4}
    for text in (json.dumps(result.to_dict()), result.to_table(), result.to_markdown(), result.to_html()):
        assert "PLANTED" not in text
    assert set(re.findall(r"PLANTED-(\w+)", result.to_html(tasks_detail=True))) == {"q1", "q2", "t", "j", "lone"}


def test_a_folder_without_rows_is_an_error(tmp_path):
    with pytest.raises(BenchError, match="no results here"):
        report(tmp_path / "missing")


def coding(task, arm, repeat=1, solved=True, **fields):
    return row(task, arm, repeat, grade="tests", solved=solved, repeatedMistake=not solved, **fields)


def study(folder, rows, **plan):
    save(folder, rows).joinpath("plan.json").write_text(json.dumps({"primary": "coding_solved", **plan}))
    return folder


def test_no_verdict_rests_on_costs_that_were_estimated(tmp_path):
    guess = {"agentCostUsd": 3, "error": "timeout", "calls": [{"kind": "coding", "costUsd": 3, "reportedUsd": 0}]}
    rows = [coding("t", arm, n, False, **own) for n in range(1, 8) for arm, own in (("before", {}), ("after", guess))]
    comparison = report(study(tmp_path, rows, primary="cost_usd")).comparison
    assert comparison["cost_usd"].claim is None
    with pytest.raises(ValueError, match="only an estimate"):
        comparison.fails("worse")


@pytest.mark.parametrize(("error", "claim"), [("command-failed", None), ("timeout", "worse"), (None, "worse")])
def test_a_crash_earns_no_verdict_and_a_timeout_does(tmp_path, error, claim):
    rows = [
        one for n in range(9) for one in (coding(f"t{n}", "before"), coding(f"t{n}", "after", 1, False, error=error))
    ]
    assert report(study(tmp_path, rows)).comparison["coding_solved"].claim == claim


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"isolation": "none"}, True),
        ({}, True),
        ({"isolation": "harbor"}, False),
        ({"identity": {"sandbox": "on"}}, False),
    ],
)
def test_a_run_without_a_sandbox_is_told_in_the_first_lines(tmp_path, fields, said):
    result = report(save(tmp_path, [coding("t", "before", isolation="bubblewrap"), coding("t", "after", **fields)]))
    assert ("1 of the 2 runs were made without a sandbox" in result.to_table().splitlines()[3]) == said


def pairs(tasks, **fields):
    return [coding(task, arm, 1, arm == "after", **fields) for task in tasks for arm in ("before", "after")]


def test_folders_are_joined_by_task_and_by_repeat_and_a_copy_counts_once(tmp_path):
    one, other = study(tmp_path / "1", pairs("ab", sessionId="1")), study(tmp_path / "2", pairs("bc", sessionId="2"))
    copy = study(tmp_path / "3", pairs("bc", sessionId="2"))
    for folders in ([one, other], [other, one, one], [one, other, copy]):
        result = report(folders).comparison["coding_solved"]
        assert (result.paired_tasks, result.after.runs, result.on_these_tasks.won) == (3, 4, 4)


def test_folders_are_joined_by_arm(tmp_path):
    folders = [
        study(tmp_path / arm, [coding("t", arm, solved=arm != "base")], arms=list(dict.fromkeys(["base", arm])))
        for arm in ("base", "x", "y")
    ]
    results = [one["coding_solved"] for one in report(folders).comparisons]
    assert [(result.on_these_tasks.won, result.alpha) for result in results] == [(1, 0.02)] * 2


@pytest.mark.parametrize(
    ("fields", "plan", "reason"),
    [
        ({"model": "agent-2"}, {}, "in the arm before, the model was agent-1 and is now agent-2"),
        ({"judgeModel": "judge-2"}, {}, "the judge model was judge-1 and is now judge-2"),
        ({"taskHash": "new"}, {}, "the task a has changed"),
        ({}, {"primary": "cost_usd"}, "the primary measure was coding_solved and is now cost_usd"),
        ({}, {"untilClear": True}, "ran until clear"),
        ({}, {"arms": ["before", "after"]}, "named arms"),
    ],
)
def test_folders_of_different_studies_are_refused_with_the_reason(tmp_path, fields, plan, reason):
    folders = [study(tmp_path / "1", pairs("a", taskHash="old")), study(tmp_path / "2", pairs("a", **fields), **plan)]
    with pytest.raises(BenchError, match=reason):
        report(folders)


def test_tags_pick_tasks(tmp_path):
    study(tmp_path, [*pairs("ab", tags=["billing"]), *pairs("c", tags=["ui"]), *pairs("d")])
    assert [
        report(tmp_path, tags=tags).to_dict()["tasks"]["coding"] for tags in ([], ["billing"], ["billing", "ui"])
    ] == [4, 2, 3]
    with pytest.raises(BenchError, match=r"has the tag `bill`. Their tags are: billing, ui"):
        report(tmp_path, tags=["bill"])


def test_checks_and_rules_are_measures_and_doing_nothing_earns_none(tmp_path):
    own = {
        "plain": {"checks": {"lint": False}, "rules": {"a": "kept", "b": "broken"}},
        "idle": {"checks": {"lint": True}, "rules": {}, "solved": False},
    }
    rows = [coding(f"t{n}", arm, **fields) for n in range(12) for arm, fields in own.items()]
    result = report(study(tmp_path, rows, primary="rules_kept", arms=list(own)))
    kept, lint = result.comparison["rules_kept"], result.comparison["check_lint"]
    assert (kept.before.mean, kept.after.mean, kept.claim) == (0.5, None, None)
    assert (lint.delta, lint.verdict, result.decision.recommended) == (1, "better", [])


def test_each_rule_gets_a_finding_in_each_arm_that_was_given_it(tmp_path):
    def rules(*kept):
        return {f"PLANTED-{rule}": "kept" if rule in kept else "broken" for rule in ("log", "known", "hard", "far")}

    served = ["PLANTED-log", "PLANTED-hard", "PLANTED-spare"]
    own = {
        "plain": {"rules": rules("known"), "failedTests": ["PLANTED-test"]},
        "cheap": {"rules": rules("known")},
        "flat": {"rules": rules("known", "log", "far"), "rulesGiven": "file"},
        "served": {"rules": rules("known", "log"), "rulesGiven": "plugin", "rulesServed": served},
    }
    result = report(
        study(tmp_path, [coding(f"t{n}", arm, **own[arm]) for n in range(16) for arm in own], arms=list(own))
    )
    assert result.to_dict(tasks_detail=True)["rules"] == {
        "PLANTED-far": {"flat": "helps", "served": "not served"},
        "PLANTED-hard": {"flat": "ignored", "served": "ignored"},
        "PLANTED-known": {"flat": "not needed", "served": "not needed"},
        "PLANTED-log": {"flat": "helps", "served": "helps"},
        "PLANTED-spare": {"flat": "too few runs", "served": "too few runs"},
    }
    for form in (result.to_table, result.to_markdown, result.to_html):
        assert "feedback and the grade use the same checks" in form()
        assert "Delete it, and save its tokens" in form()
        assert "PLANTED" not in form() + json.dumps(result.to_dict())
        assert all(name in form(tasks_detail=True) for name in ("PLANTED-test", "PLANTED-spare"))
