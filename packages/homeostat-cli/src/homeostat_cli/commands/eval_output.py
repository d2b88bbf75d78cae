"""Scores as text and as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING, Any

from homeostat_cli.text import counted, printable, table

if TYPE_CHECKING:
    from homeostat_eval import Result, Score, Task, Verdict


def answer_key(task: "Task") -> str:
    """A task's checks as its file spells them, ready to paste into a scenario."""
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
    fields = ("task", "valid", "as_written", "success", "passed", "total", "not_run")
    return {name: getattr(score, name) for name in fields} | {
        "errors": [asdict(problem) for problem in score.errors],
        "checks": [asdict(verdict) for verdict in score.checks],
    }


def _state(score: "Score") -> str:
    if not score.valid:
        return "missing" if score.errors[0].code == "missing" else f"invalid ({counted(len(score.errors), 'error')})"
    return "not run" if score.not_run else "ok" if score.success else "fails"


def _cell(score: "Score | None") -> str:
    if score is None:
        return "-"
    held = f" ({score.passed}/{score.total} checks)" if score.checks and not score.success else ""
    return _state(score) + held + (f", {len(score.errors)} err as written" if score.valid and score.errors else "")


def _verdict_lines(verdict: "Verdict") -> Iterator[str]:
    yield f"{verdict.status:<5} {verdict.id}: {verdict.evidence}"
    if verdict.note and not verdict.holds:
        yield f"      note: {verdict.note}"


def score_text(score: "Score", *, failures_only: bool = False) -> str:
    head = f"{score.task}: {_state(score)}"
    if score.valid:
        head += f": {score.not_run}" if score.not_run else f", {score.passed} of {score.total} checks hold"
    lines = [line for v in score.checks if not (failures_only and v.holds) for line in _verdict_lines(v)]
    if not score.valid:
        lines += map(str, score.errors)
    elif score.errors and not failures_only:
        lines += [f"its own `expect` has {counted(len(score.errors), 'error')}, which the score ignores:"]
        lines += map(str, score.errors)
    return printable("\n".join([head, *(indent(line, "  ") for line in lines)]))


def _totals(scores: "Sequence[Score]") -> dict[str, int]:
    counts = ("success", "valid", "as_written", "passed", "total")
    return {"tasks": len(scores)} | {name: sum(getattr(score, name) for score in scores) for name in counts}


def summary(results: "Sequence[Result]") -> dict[str, Any]:
    drafts = [result.first for result in results if result.first]
    repaired = sum(r.first is not None and not r.first.success and r.final.success for r in results)
    levels = sorted({result.task.level for result in results})
    return {
        "first": _totals(drafts) | {"repaired": repaired} if drafts else None,
        "final": _totals([result.final for result in results]),
        "by_level": {str(n): _totals([r.final for r in results if r.task.level == n]) for n in levels},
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
    if first := totals["first"]:
        lines.append(
            "first draft: {success} of {tasks} tasks succeed ({valid} valid), "
            "{as_written} of {tasks} validate exactly as written, {repaired} repaired afterwards".format(**first)
        )
    final = "final:       {success} of {tasks} tasks succeed ({valid} valid), {passed} of {total} checks hold"
    levels = (f"L{level} {count['success']}/{count['tasks']}" for level, count in totals["by_level"].items())
    lines += [final.format(**totals["final"]), f"by level:    {', '.join(levels)}"]
    failures = [score_text(result.final, failures_only=True) for result in results if not result.final.success]
    return "\n\n".join(["\n".join(table([["task", "L", "first draft", "final"], *rows])), "\n".join(lines), *failures])
