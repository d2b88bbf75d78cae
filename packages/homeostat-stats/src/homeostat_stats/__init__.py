"""Says whether a paired before/after difference is real."""

from homeostat_stats._compare import compare
from homeostat_stats._model import Comparison, Measure, Result, Summary
from homeostat_stats._power import detectable_effect
from homeostat_stats._report import Report

__all__ = ["Comparison", "Measure", "Report", "Result", "Summary", "compare", "detectable_effect"]
