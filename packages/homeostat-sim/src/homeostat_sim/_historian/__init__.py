"""Reads tags from a historian's export, as people save it, or says what is ambiguous.

`Record(source).read(Query(column))` is the one way in. A record reads its file once for any number of columns, and
their histories share one time zero.
"""

from homeostat_sim._historian.frames import Frame
from homeostat_sim._historian.model import History, HistoryError, Query
from homeostat_sim._historian.record import Record

__all__ = ["Frame", "History", "HistoryError", "Query", "Record"]
