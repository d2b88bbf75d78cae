"""Runs a team's tasks through a coding agent in several set-ups, within a budget."""

from homeostat_bench._agents.chat.assistant import ChatAssistant
from homeostat_bench._agents.chat.tools import Tool
from homeostat_bench._agents.claude.cli import ClaudeCode
from homeostat_bench._agents.claude.plugin import Plugin, find_plugin
from homeostat_bench._authoring.check import check
from homeostat_bench._authoring.draft import draft_tasks
from homeostat_bench._authoring.example import write_example
from homeostat_bench._authoring.prompts import write_prompts
from homeostat_bench._core.budget import Budget
from homeostat_bench._core.call import Assistant, Reply, Request, Stopped
from homeostat_bench._core.errors import BenchError, TaskFileError
from homeostat_bench._core.prices import Prices
from homeostat_bench._core.rows import Call, Row, Tokens, read_rows
from homeostat_bench._study.export import export_to_harbor
from homeostat_bench._study.from_file import plan_runs
from homeostat_bench._study.plan import Plan
from homeostat_bench._study.regrade import regrade
from homeostat_bench._study.report import report
from homeostat_bench._study.run import Progress, run
from homeostat_bench._system.files import lock_folder
from homeostat_bench._system.process import scratch_folder
from homeostat_bench._tasks.file import TaskFile, load_tasks
from homeostat_bench._tasks.finding import Finding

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
    "export_to_harbor",
    "find_plugin",
    "load_tasks",
    "lock_folder",
    "plan_runs",
    "read_rows",
    "regrade",
    "report",
    "run",
    "scratch_folder",
    "write_example",
    "write_prompts",
]
