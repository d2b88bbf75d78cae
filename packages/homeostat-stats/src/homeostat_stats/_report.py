"""A comparison with its context, in the four forms that people read it in."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from homeostat_stats import _html, _text
from homeostat_stats._layout import Layout, lay_out
from homeostat_stats._model import Comparison, Result, Summary


@dataclass(frozen=True)
class Report:
    """A comparison ready to show. No form names a task unless `tasks_detail` asks for it."""

    comparison: Comparison
    _: KW_ONLY
    title: str = "Before and after"
    facts: Mapping[str, str] = field(default_factory=dict)
    """Labelled lines for readers, such as what the two conditions were."""
    warnings: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Fields for programs: they open `to_dict`."""

    def to_dict(self) -> dict[str, Any]:
        """Aggregates only, ready for `json.dumps`."""
        return {
            **self.metadata,
            "primary": self.comparison.primary,
            "measures": [_result(result) for result in self.comparison.measures],
            "warnings": list(self.warnings),
        }

    def to_table(self, *, tasks_detail: bool = False) -> str:
        """Aligned plain text."""
        return _text.table(self._layout(tasks_detail))

    def to_markdown(self, *, tasks_detail: bool = False) -> str:
        return _text.markdown(self._layout(tasks_detail))

    def to_html(self, *, tasks_detail: bool = False) -> str:
        """One page that loads nothing and runs no script."""
        return _html.page(self._layout(tasks_detail))

    def _layout(self, tasks_detail: bool) -> Layout:
        return lay_out(self.title, self.facts, self.warnings, self.comparison, tasks_detail)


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
    }


def _summary(summary: Summary) -> dict[str, Any]:
    return {name: getattr(summary, name) for name in ("tasks", "runs", "mean", "median", "spread")}
