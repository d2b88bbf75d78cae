"""The study engine's own parts, for running tasks of a new kind or adding an agent."""

from collections.abc import Sequence
from typing import Any

from homeostat_bench._agents.chat.agent import EndpointAgent
from homeostat_bench._core.agent import AGENTS, Agent, AgentOptions
from homeostat_bench._core.arm import Arm, Fixture, digest
from homeostat_bench._core.call import ToolCall
from homeostat_bench._core.measures import Definition
from homeostat_bench._core.rows import Design
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Grade, Store, Submission, Task, Trial
from homeostat_bench._core.workspace import AgentHome, Finished, Grant, Sandbox, Workspace
from homeostat_bench._report.facts import distinct, metadata_of, set_up_in_words, was_confined
from homeostat_bench._report.report import OwnMeasures, compare_arm
from homeostat_bench._report.warnings import cautions_about
from homeostat_bench._runner.run import run_trials
from homeostat_bench._runner.store import ResultsFolder, row_as_json
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._study.plan import plan
from homeostat_bench._study.study import Advice, Selection, Study
from homeostat_bench._system.files import lay_over, write_atomically
from homeostat_bench._tasks.arms import ArmSpec
from homeostat_bench._tasks.arms_file import load_arms
from homeostat_bench._tasks.values import as_host


def execute(command: Sequence[str], workspace: Workspace, timeout_s: float, **options: Any) -> Finished:
    """Run a command in a workspace, with the options of `Workspace.exec`."""
    return workspace.exec(command, timeout_s, **options)


__all__ = [
    "AGENTS",
    "Advice",
    "Agent",
    "AgentHome",
    "AgentOptions",
    "Arm",
    "ArmSpec",
    "Confinement",
    "Definition",
    "Design",
    "EndpointAgent",
    "Finished",
    "Fixture",
    "Grade",
    "Grant",
    "OwnMeasures",
    "ResultsFolder",
    "Sandbox",
    "Selection",
    "Session",
    "Store",
    "Study",
    "Submission",
    "Task",
    "ToolCall",
    "Trial",
    "Workspace",
    "as_host",
    "cautions_about",
    "compare_arm",
    "digest",
    "distinct",
    "execute",
    "lay_over",
    "load_arms",
    "metadata_of",
    "plan",
    "row_as_json",
    "run_trials",
    "set_up_in_words",
    "was_confined",
    "write_atomically",
]
