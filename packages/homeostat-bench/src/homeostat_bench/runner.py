"""The runner's own parts, for running tasks of a new kind or adding an agent. `homeostat eval attempt` uses them."""

from homeostat_bench._core.agent import AGENTS, Agent, AgentOptions
from homeostat_bench._core.arm import Arm, Fixture, identity_changes
from homeostat_bench._core.assistant import ToolCall
from homeostat_bench._core.session import Session
from homeostat_bench._core.trial import Grade, Store, Submission, Task, Trial
from homeostat_bench._core.workspace import NoSandbox, Sandbox, Workspace
from homeostat_bench._runner.designs import fixed_repeats
from homeostat_bench._runner.run import prepare_arms, run_trials
from homeostat_bench._system.files import write_atomically
from homeostat_bench._system.process import execute
from homeostat_bench._system.sandbox import Bubblewrap

__all__ = [
    "AGENTS",
    "Agent",
    "AgentOptions",
    "Arm",
    "Bubblewrap",
    "Fixture",
    "Grade",
    "NoSandbox",
    "Sandbox",
    "Session",
    "Store",
    "Submission",
    "Task",
    "ToolCall",
    "Trial",
    "Workspace",
    "execute",
    "fixed_repeats",
    "identity_changes",
    "prepare_arms",
    "run_trials",
    "write_atomically",
]
