"""A comparison with its context, in the four forms that people read it in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from homeostat_stats import _html, _text
from homeostat_stats._decision import Decision, decide
from homeostat_stats._layout import ReportLayout, lay_out
from homeostat_stats._model import Comparison, Result, Summary
from homeostat_stats._roles import names_in
from homeostat_stats._rules import RuleResult, findings_by_arm
from homeostat_stats._tasks import Failure, task_rows


@dataclass(frozen=True)
class Report:
    """A comparison ready to show. No form names a task, a test or a rule unless `tasks_detail` asks for it."""

    comparison: Comparison
    _: KW_ONLY
    title: str = "Before and after"
    facts: Mapping[str, str] = field(default_factory=dict)
    """Labelled lines for readers, such as what the two conditions were."""
    warnings: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Fields for programs: they open `to_dict`."""
    others: Sequence[Comparison] = ()
    """Further arms against the same baseline. All then need `names`."""
    more_runs: str = ""
    """A sentence on how to add runs, shown while the answer is open."""
    transcripts: Mapping[str, Mapping[str, Sequence[tuple[str, Path]]]] = field(default_factory=dict)
    """By task and arm: each run's result in a word or two, and its file. The page shows them side by side."""
    cautions: Sequence[str] = ()
    """What a reader must know before acting. They follow the decision."""
    failures: Sequence[Failure] = ()
    rules: Sequence[RuleResult] = ()
    rule_notes: Sequence[str] = ()
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    """SVG files for the page, by their headings."""

    def __post_init__(self) -> None:
        if not all(isinstance(one, Comparison) for one in self.comparisons):
            raise TypeError("A report shows what `compare` returns. Write Report(compare(measures)).")
        if not isinstance(self.facts, Mapping) or not isinstance(self.metadata, Mapping):
            raise TypeError('`facts` and `metadata` map labels to values, as in facts={"Model": "my-model"}.')
        if isinstance(self.warnings, str):
            raise TypeError("`warnings` is a list of sentences. Put the one in brackets.")
        names = [one.names or ("", "") for one in self.comparisons]
        if len({baseline for baseline, _ in names}) > 1 or len({arm for _, arm in names}) < len(names):
            raise ValueError("Give each comparison names=(baseline, arm), with one baseline and different arms.")

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return (self.comparison, *self.others)

    @property
    def decision(self) -> Decision:
        return decide(self.comparisons)

    def to_dict(self, *, tasks_detail: bool = False) -> dict[str, Any]:
        """Ready for `json.dumps`, and never with a task's name. `tasks_detail` adds the finding for each rule."""
        first, decision = self.comparison, self.decision
        always = Counter(row.always for row in task_rows(self.comparisons))
        rules: dict[str, dict[str, str]] = {}
        for one in self.rules if tasks_detail else ():
            rules.setdefault(one.rule, {})[one.arm] = one.finding
        found = {names_in(one)[1]: {"measures": [*map(_result, one.measures)]} for one in self.comparisons}
        return {
            **self.metadata,
            "primary": first.primary,
            **({"margin": first.margin} if first.margin is not None else {}),
            **({"untilClear": True} if first.until_clear else {}),
            **({"baseline": first.names[0], "arms": found} if first.names else found["after"]),
            "decision": {
                "summary": decision.summary,
                "recommended": decision.recommended,
                "arms": {one.arm: {"standing": one.standing, "reason": one.reason} for one in decision.arms},
            },
            "tasksAlways": {"passed": always["passes"], "failed": always["fails"]},
            **({"ruleFindings": findings_by_arm(self.rules)} if self.rules else {}),
            **({"rules": rules} if rules else {}),
            "cautions": list(self.cautions),
            "warnings": self._all_warnings(),
        }

    def to_table(self, *, tasks_detail: bool = False, warnings: bool = True) -> str:
        """Aligned plain text. Leave `warnings` out to show them elsewhere: the advice still heeds them."""
        layout = self._layout(tasks_detail)
        return _text.table(layout if warnings else replace(layout, warnings=()))

    def to_markdown(self, *, tasks_detail: bool = False) -> str:
        return _text.markdown(self._layout(tasks_detail))

    def to_html(self, *, tasks_detail: bool = False, folder: Path | None = None) -> str:
        """One page that loads nothing and runs no script. Links start from the `folder` that it will be saved in.

        With `tasks_detail` it holds the text of the transcripts.
        """
        transcripts = self.transcripts if tasks_detail else {}
        return _html.page(self._layout(tasks_detail), transcripts, folder or Path(), self.pictures)

    def _all_warnings(self) -> list[str]:
        found = (warning for one in self.comparisons for warning in one.warnings)
        return [*self.warnings, *(warning for warning in found if warning not in self.warnings)]

    def _layout(self, tasks_detail: bool) -> ReportLayout:
        return lay_out(self, self._all_warnings(), tasks_detail)


def _result(result: Result) -> dict[str, Any]:
    return {
        "name": result.name,
        "unit": result.unit,
        "before": _summary(result.before),
        "after": _summary(result.after),
        "pairedTasks": result.paired_tasks,
        "delta": result.delta,
        "ci95": result.ci95 and list(result.ci95),
        "higherIsBetter": result.higher_is_better,
        "better": result.better,
        "worse": result.worse,
        "tied": result.tied,
        "p": result.p,
        "pAdjusted": result.p_adjusted,
        "alpha": result.alpha,
        "verdict": result.verdict,
        "plausible": result.plausible and list(result.plausible),
        "percent": result.percent,
        "plausiblePercent": result.plausible_percent and list(result.plausible_percent),
        "onTheseTasks": result.on_these_tasks and asdict(result.on_these_tasks),
        "noWorse": result.no_worse,
        "withheld": result.withheld,
        "corrected": result.corrected and {"delta": result.corrected.delta, "plausible": [*result.corrected.plausible]},
    }


def _summary(summary: Summary) -> dict[str, Any]:
    return {name: getattr(summary, name) for name in ("tasks", "runs", "mean", "median", "spread")}
