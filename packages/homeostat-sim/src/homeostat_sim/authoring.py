"""Help for those who write scenarios: a plant in words, two plants compared, its start, another format."""

from homeostat_sim._authoring.convert import convert
from homeostat_sim._authoring.diff import Difference, diff
from homeostat_sim._authoring.explain import explain
from homeostat_sim._authoring.signal_changes import SignalChange, signal_changes
from homeostat_sim._authoring.start import check_start

__all__ = ["Difference", "SignalChange", "check_start", "convert", "diff", "explain", "signal_changes"]
