"""Runs tasks through headless Claude Code with a plugin off and on, within a budget."""

from homeostat_bench._assistant import Assistant, Reply, Request, Stopped
from homeostat_bench._errors import BenchError
from homeostat_bench._rows import Row, Tokens, read_rows

__all__ = ["Assistant", "BenchError", "Reply", "Request", "Row", "Stopped", "Tokens", "read_rows"]
