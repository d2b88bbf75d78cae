"""Scores as text and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from textwrap import indent
from typing import TYPE_CHECKING, Any

from homeostat_cli.text import counted, printable, table

if TYPE_CHECKING:
    from homeostat_eval import Result, Score, Task, Verdict

_ABSENT = ("missing", "no answer")


def answer_key(task: "Task") -> str:
    """A task's checks as its file has them, ready to paste into a scenario."""
    from homeostat_sim.reading import Document

    return "\n".join(["expect:", *(f"  - {_flow(check)}" for check in Document.read(task.path).section("expect"))])


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(name)}: {_flow(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    bare = isinstance(value, str) and re.fullmatch(r"-?\w[\w.-]*", value) and value.lower() != "null"
    return str(value) if bare else json.dumps(value)


def score_json(score: "Score") -> dict[str, Any]:
    fields = ("task", "valid", "as_written", "success", "passed", "total", "not_run", "score", "reason", "unscored")
    return {name: getattr(score, name) for name in fields} | {
        "errors": [asdict(problem) for problem in score.errors],
        "checks": [asdict(verdict) for verdict in score.checks],
    }


def _state(score: "Score") -> str:
    if score.unscored:
        return "unscored"
    if not score.valid:
        if score.reason == "no answer was given":
            return "no answer"
        return "missing" if score.errors[0].code == "missing" else f"invalid ({counted(len(score.errors), 'error')})"
    return "not run" if score.not_run else "ok" if score.success else "fails"


def _cell(score: "Score | None") -> str:
    if score is None:
        return "-"
    if score.grade:
        return f"{score.grade.score:.2f} {_state(score)}"
    held = f" ({score.passed}/{score.total} checks)" if score.checks and not score.success else ""
    return _state(score) + held + (f", {len(score.errors)} err as written" if score.valid and score.errors else "")


def _verdict_lines(verdict: "Verdict") -> Iterator[str]:
    yield f"{verdict.status:<5} {verdict.id}: {verdict.evidence}"
    if verdict.note and not verdict.holds:
        yield f"      note: {verdict.note}"


def score_text(score: "Score", *, failures_only: bool = False) -> str:
    head = f"{score.task}: {_state(score)}"
    if score.grade:
        head += f", score {score.grade.score:.2f} ({score.threshold:g} succeeds): {score.reason}"
    elif score.unscored:
        head += f": {score.unscored}"
    elif score.valid:
        head += f": {score.not_run}" if score.not_run else f", {score.passed} of {score.total} checks hold"
    lines = [line for v in score.checks if not (failures_only and v.holds) for line in _verdict_lines(v)]
    if not score.valid:
        lines += map(str, score.errors)
    elif score.errors and not failures_only:
        lines += [f"its own `expect` has {counted(len(score.errors), 'error')}, which the score ignores:"]
        lines += map(str, score.errors)
    return printable("\n".join([head, *(indent(line, "  ") for line in lines)]))


def _totals(scores: "Sequence[Score]") -> dict[str, Any]:
    counts = ("success", "valid", "as_written", "passed", "total")
    marks = [score.score for score in scores if score.score is not None]
    totals = {"tasks": len(scores)} | {name: sum(getattr(score, name) for score in scores) for name in counts}
    return totals | {"score": fmean(marks) if marks else None, "unscored": len(scores) - len(marks)}


def _by_family(results: "Sequence[Result]") -> dict[str, dict[str, Any]]:
    """The totals of each level of each family, for a generated set."""
    groups: dict[str, dict[str, list[Score]]] = {}
    for result in results:
        if family := result.task.family_name:
            groups.setdefault(family, {}).setdefault(str(result.task.level), []).append(result.final)
    return {family: {level: _totals(scores) for level, scores in levels.items()} for family, levels in groups.items()}


def summary(results: "Sequence[Result]") -> dict[str, Any]:
    drafts = [result.first for result in results if result.first]
    repaired = sum(r.first is not None and not r.first.success and r.final.success for r in results)
    levels = sorted({result.task.level for result in results})
    return {
        "first": _totals(drafts) | {"repaired": repaired} if drafts else None,
        "final": _totals([result.final for result in results]),
        "by_level": {str(n): _totals([r.final for r in results if r.task.level == n]) for n in levels},
        "by_family": _by_family(results),
    }


def results_json(results: "Sequence[Result]") -> dict[str, Any]:
    tasks = [
        {
            "task": r.task.id,
            "level": r.task.level,
            "first": r.first and score_json(r.first),
            "final": score_json(r.final),
        }
        for r in results
    ]
    return {"version": 1, "tasks": tasks, "summary": summary(results)}


def results_text(results: "Sequence[Result]") -> str:
    rows = [[r.task.id, str(r.task.level), _cell(r.first), _cell(r.final)] for r in results]
    totals, lines = summary(results), []
    tasks = "\n".join(table([["task", "L", "first draft", "final"], *rows]))
    if totals["by_family"]:
        return "\n\n".join([tasks, *_graded_summary(results, totals)])
    if first := totals["first"]:
        lines.append(
            "first draft: {success} of {tasks} tasks succeed ({valid} valid), "
            "{as_written} of {tasks} validate exactly as written, {repaired} repaired afterwards".format(**first)
        )
    final = "final:       {success} of {tasks} tasks succeed ({valid} valid), {passed} of {total} checks hold"
    levels = (f"L{level} {count['success']}/{count['tasks']}" for level, count in totals["by_level"].items())
    lines += [final.format(**totals["final"]), f"by level:    {', '.join(levels)}"]
    failures = [score_text(result.final, failures_only=True) for result in results if not result.final.success]
    return "\n\n".join([tasks, "\n".join(lines), *failures])


def _graded_summary(results: "Sequence[Result]", totals: dict[str, Any]) -> list[str]:
    def mean(group: dict[str, Any] | None) -> str:
        return "-" if group is None or group["score"] is None else f"{group['score']:.2f}"

    def line(label: str, group: dict[str, Any]) -> str:
        left_out = f"; {group['unscored']} unscored and left out" if group["unscored"] else ""
        scored = group["tasks"] - group["unscored"]
        return f"{label:<12} mean score {mean(group)}, {group['success']} of {scored} tasks succeed{left_out}"

    rows = [[name, *(mean(levels.get(n)) for n in totals["by_level"])] for name, levels in totals["by_family"].items()]
    grid = table([["mean score", *(f"L{n}" for n in totals["by_level"])], *rows])
    lines = [line(label, totals[key]) for key, label in (("first", "first draft:"), ("final", "final:")) if totals[key]]
    # The evidence runs to dozens of lines a task; `eval score` prints it.
    failed = [r.final for r in results if not r.final.success and _state(r.final) not in _ABSENT]
    reasons = [printable(f"{final.task}: {final.reason}") for final in failed]
    return ["\n".join(block) for block in (grid, lines, reasons) if block]
