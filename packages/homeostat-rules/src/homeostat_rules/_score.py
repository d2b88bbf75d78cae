"""Scores selection on cases whose right rules are known."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from homeostat_rules._read import read_text
from homeostat_rules._rule import Invalid, Problem, Rule, RulesError
from homeostat_rules._select import Index, shortlist, within_budget
from homeostat_rules._yaml import Node, parse_yaml, suggestion

MEASURES = ("hit@1", "hit@5", "hit@10", "mrr", "served")
_MOST_BYTES = 100_000_000


class Case(NamedTuple):
    """A request, and the ids of the rules that it needs. Finding any of them is a hit."""

    name: str
    expect: tuple[str, ...]
    paths: tuple[str, ...] = ()
    task: str = ""


class CaseResult(NamedTuple):
    """`rank` is that of the best expected rule, from 1. `served` has the ids that an agent would get."""

    case: Case
    rank: int | None
    served: tuple[str, ...]

    @property
    def is_served(self) -> bool:
        return any(id in self.served for id in self.case.expect)


class SelectionScore(NamedTuple):
    """`measures` has hit@1, hit@5, hit@10, mrr, and the share of cases in which an expected rule is `served`."""

    measures: dict[str, float]
    results: tuple[CaseResult, ...]


def score_selection(rules: Iterable[Rule], cases: Sequence[Case]) -> SelectionScore:
    """Raises ValueError if there are no cases."""
    index, results = Index(rules), []
    for case in cases:
        ranked = index.rank(case.task, case.paths)
        rank = next((place for place, match in enumerate(ranked, 1) if match.rule.id in case.expect), None)
        results.append(CaseResult(case, rank, tuple(match.rule.id for match in within_budget(shortlist(ranked)))))
    ranks = [result.rank or float("inf") for result in results]
    measures = {f"hit@{k}": fmean(rank <= k for rank in ranks) for k in (1, 5, 10)}
    measures |= {"mrr": fmean(1 / rank for rank in ranks), "served": fmean(each.is_served for each in results)}
    return SelectionScore(measures, tuple(results))


def load_cases(file: str | os.PathLike[str], rules: Iterable[Rule]) -> list[Case]:
    """Raises RulesError, also for a case that expects a rule which is not among `rules`."""
    ids, cases, problems = dict.fromkeys(rule.id for rule in rules), [], list[Problem]()
    try:
        root = parse_yaml(read_text(Path(file), _MOST_BYTES))
        listed = root if isinstance(root.value, list) else root.mapping("this file", ["cases"]).get("cases")
        if not listed or not listed.items():
            raise Invalid("there are no cases", "List some under `cases`, each with `task` or `paths`, and `expect`.")
    except Invalid as invalid:
        raise RulesError(invalid.at(file)) from None
    for number, node in enumerate(listed.items(), 1):
        try:
            cases.append(_case(node, number, ids))
        except Invalid as invalid:
            problems.append(invalid.at(file, node.line))
    if problems:
        raise RulesError(*problems)
    return cases


def _case(node: Node, number: int, ids: dict[str, None]) -> Case:
    keys, absent = node.mapping("a case", Case._fields), Node("", node.line, 0, 0)
    paths = [item.text("paths").strip() for item in keys.get("paths", absent).items()]
    task, expected = keys.get("task", absent).text("task"), keys.get("expect", absent).items()
    if not expected:
        raise Invalid("this case expects no rule", "Add `expect`, with the ids of the rules that it needs.")
    if not any(paths) and not task.strip():
        raise Invalid("this case asks for nothing", "Add `task`, `paths` or both.")
    for item in expected:
        if (id := item.text("expect").strip()) not in ids:
            raise Invalid(f"there is no rule `{id}`, or it is a draft", suggestion(id, ids), item.line)
    return Case(
        name=keys.get("name", absent).text("name") or f"case {number}",
        expect=tuple(item.text("expect").strip() for item in expected),
        paths=tuple(path.replace("\\", "/").removeprefix("./") for path in paths if path),
        task=task,
    )
