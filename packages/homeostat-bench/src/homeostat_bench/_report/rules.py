"""What a study's runs say of each of the team's rules."""

from typing import TYPE_CHECKING

from homeostat_bench._core.measures import RULES_KEPT
from homeostat_bench._report.folders import Results

if TYPE_CHECKING:
    from homeostat_stats import RuleResult

SAME_CHECKS = (
    "The plugin's feedback and the grade use the same checks. An agent that the plugin serves is told when an edit "
    "breaks one, so a rule that helps there shows that its check was met, and no more."
)


def rule_results(results: Results) -> "tuple[RuleResult, ...]":
    """For the arms that were given the rules. If no arm says so, the arms' own files may hold them."""
    from homeostat_stats import RuleRun, judge_rules

    baseline, *others = results.runs
    given = {row.condition for row in results.rows if row.rules_given}
    runs = (
        RuleRun(
            rule,
            row.condition,
            row.id,
            row.repeat,
            outcome == "kept",
            served=None if row.rules_served is None else rule in row.rules_served,
            planned=results.design.stop.was_fixed(row.id, row.repeat, row.condition),
        )
        for row in results.rows
        if RULES_KEPT.value(row) is not None and not RULES_KEPT.is_doubtful(row)
        for rule, outcome in (row.rules or {}).items()
    )
    return judge_rules(
        runs,
        baseline=baseline,
        arms=[arm for arm in others if arm in given or not given],
        rules={rule for row in results.rows for rule in (*(row.rules or ()), *(row.rules_served or ()))},
        baseline_has_them=baseline in given,
    )
