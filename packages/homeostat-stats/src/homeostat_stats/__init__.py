"""Says whether a paired difference is real."""

from homeostat_stats._compare import compare
from homeostat_stats._model import Comparison, Measure, OnTheseTasks, Result, Stopping, Summary
from homeostat_stats._power import Power, detectable_effect, power
from homeostat_stats._report import Report
from homeostat_stats._rules import RuleResult, RuleRun, judge_rules
from homeostat_stats._tasks import Failure
from homeostat_stats._until_clear import is_clear, next_task

__all__ = [
    "Comparison",
    "Failure",
    "Measure",
    "OnTheseTasks",
    "Power",
    "Report",
    "Result",
    "RuleResult",
    "RuleRun",
    "Stopping",
    "Summary",
    "compare",
    "detectable_effect",
    "is_clear",
    "judge_rules",
    "next_task",
    "power",
]
