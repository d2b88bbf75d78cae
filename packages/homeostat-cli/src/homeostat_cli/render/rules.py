"""Selections, checks and scores of rules, as text and as JSON."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from homeostat_cli.text import counted, table
from homeostat_rules import Match, Outcome, Problem, Rule, RuleSet, SelectionScore

_SHOWN_LINES, _SHOWN_MISSES, _WIDEST = 20, 10, 160


def shown(path: str | os.PathLike[str]) -> str:
    """From the current folder, if it lies there."""
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else os.fspath(path)


def problem_text(problems: Iterable[Problem]) -> str:
    return "\n".join(str(problem._replace(file=shown(problem.file))) for problem in problems)


def selection_json(chosen: Sequence[Match], problems: Iterable[Problem]) -> dict[str, Any]:
    rules = [
        {"id": rule.id, "score": score, "why": why, "paths": rule.paths, "file": rule.file, "text": rule.text}
        for rule, score, why in chosen
    ]
    return {"rules": rules, "errors": [problem._asdict() for problem in problems]}


def selection_text(chosen: Sequence[Match], found: RuleSet, *, has_request: bool) -> str:
    if not chosen:
        drafts = f" {counted(len(found.drafts), 'draft')} left out." if found.drafts else ""
        why = "bears on this" if has_request else "is `always` served. Give some text, or --path"
        return f"Of {counted(len(found.rules), 'rule')}, none {why}.{drafts}"
    rows = [[f"{score:.2f}", why, rule.id, rule.summary[:70]] for rule, score, why in chosen]
    return "\n".join(table([["score", "why", "rule", ""], *rows], "><<<"))


def outcomes_json(outcomes: Mapping[str, Outcome], problems: Iterable[Problem]) -> dict[str, Any]:
    details = {
        id: {"detail": outcome.detail, "lines": [line._asdict() for line in outcome.lines]}
        for id, outcome in outcomes.items()
        if outcome.status in ("broken", "not checked")
    }
    statuses = {id: outcome.status for id, outcome in outcomes.items()}
    return {"rules": statuses, "details": details, "errors": [problem._asdict() for problem in problems]}


def outcomes_text(outcomes: Mapping[str, Outcome], rules: Sequence[Rule]) -> str:
    lines = []
    for rule in rules:
        outcome = outcomes.get(rule.id)
        if outcome and outcome.status == "broken":
            lines.append(f"{rule.id} is broken: {rule.summary}")
            lines += [f"  {path}:{n}: {text.strip()[:_WIDEST]}" for path, n, text in outcome.lines[:_SHOWN_LINES]]
            if len(outcome.lines) > _SHOWN_LINES:
                lines.append(f"  ... and {len(outcome.lines) - _SHOWN_LINES:,} more; --json has them all")
            lines += [*(f"  {line}" for line in outcome.detail.splitlines()), ""]
        elif outcome and outcome.status == "not checked" and _is_judged(rule):
            lines += [f"{rule.id} is not checked: only the bench has a judge.", ""]
    counts = Counter[str](outcome.status for outcome in outcomes.values())
    counts["without a check"] = len(rules) - len(outcomes)
    order = ("broken", "kept", "not applicable", "not checked", "without a check")
    tally = ", ".join(f"{counts[status]:,} {status}" for status in order if counts[status])
    return "\n".join([*lines, f"{counted(len(rules), 'rule')}: {tally}." if rules else "There are no rules."])


def undecided(outcomes: Mapping[str, Outcome], rules: Iterable[Rule]) -> list[Problem]:
    """The checks that should have given a verdict, and did not."""
    return [
        Problem(rule.file, rule.check_line, f"not checked: {outcomes[rule.id].detail}", _fix(rule))
        for rule in rules
        if rule.id in outcomes and outcomes[rule.id].status == "not checked" and not _is_judged(rule)
    ]


def _is_judged(rule: Rule) -> bool:
    return rule.check is not None and rule.check.kind == "judge"


def _fix(rule: Rule) -> str:
    if rule.check and rule.check.kind == "run":
        return "See that the command works at the repository's root."
    return "Remove repeats that can match the same text in many ways, such as (a|a)* or (.*)+."


def score_json(score: SelectionScore) -> dict[str, Any]:
    results = [{"name": each.case.name, "rank": each.rank, "served": each.served} for each in score.results]
    return {"cases": len(score.results), **score.measures, "results": results}


def score_text(score: SelectionScore) -> str:
    values = [f"{len(score.results):,}", *(f"{value:.3f}" for value in score.measures.values())]
    lines = table([["cases", *score.measures], values], ">" * len(values))
    missed = [each for each in score.results if not each.is_served]
    if missed:
        rows = [[case.name, ", ".join(case.expect), str(rank or "-")] for case, rank, _ in missed[:_SHOWN_MISSES]]
        lines += ["", *table([["not served", "expected", "rank"], *rows], "<<>")]
    if len(missed) > _SHOWN_MISSES:
        lines.append(f"... and {len(missed) - _SHOWN_MISSES:,} more; --json has them all")
    return "\n".join(lines)
