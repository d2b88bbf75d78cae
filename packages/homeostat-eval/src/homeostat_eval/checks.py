"""What a kind of check of your own needs, beside the `Check` class that it extends."""

from homeostat_eval._checks.case import Case
from homeostat_eval._checks.check import register
from homeostat_eval._checks.names import signal as find_signal

__all__ = ["Case", "find_signal", "register"]
