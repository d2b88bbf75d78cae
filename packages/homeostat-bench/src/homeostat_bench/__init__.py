"""Runs tasks through headless Claude Code with a plugin off and on, within a budget."""

from homeostat_bench._assistant import Assistant, Reply, Request, Stopped
from homeostat_bench._budget import Budget
from homeostat_bench._chat import ChatAssistant
from homeostat_bench._chat_meter import Prices
from homeostat_bench._chat_tools import Tool
from homeostat_bench._check import Finding, check
from homeostat_bench._claude import ClaudeCode
from homeostat_bench._draft import draft_tasks
from homeostat_bench._errors import BenchError, TaskFileError
from homeostat_bench._example import write_example
from homeostat_bench._plan import Plan, plan_runs
from homeostat_bench._plugin import Plugin, find_plugin
from homeostat_bench._process import scratch_folder
from homeostat_bench._report import report
from homeostat_bench._rows import Call, Row, Tokens, read_rows
from homeostat_bench._runner import Progress, run
from homeostat_bench._store import lock_folder
from homeostat_bench._taskfile import TaskFile, load_tasks

__all__ = [
    "Assistant",
    "BenchError",
    "Budget",
    "Call",
    "ChatAssistant",
    "ClaudeCode",
    "Finding",
    "Plan",
    "Plugin",
    "Prices",
    "Progress",
    "Reply",
    "Request",
    "Row",
    "Stopped",
    "TaskFile",
    "TaskFileError",
    "Tokens",
    "Tool",
    "check",
    "draft_tasks",
    "find_plugin",
    "load_tasks",
    "lock_folder",
    "plan_runs",
    "read_rows",
    "report",
    "run",
    "scratch_folder",
    "write_example",
]
