"""Reads one tag from a historian's CSV export, as people save it, or says what is ambiguous."""

from homeostat_sim._historian.model import History, HistoryError
from homeostat_sim._historian.read import read_history

__all__ = ["History", "HistoryError", "read_history"]
