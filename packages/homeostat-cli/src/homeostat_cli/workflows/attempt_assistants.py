"""The agents that attempt tasks, each given the `homeostat` command and set up so that its first draft is captured."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from homeostat_bench import BenchError, Prices, Request, Tokens, find_plugin, scratch_folder
from homeostat_bench.runner import AGENTS, AgentOptions, Arm, Fixture
from homeostat_cli.plugin.install import PLUGIN_ID, claude_folder, skill_text
from homeostat_cli.workflows.desk import Desk
from homeostat_cli.workflows.drafts import ANSWER, VARIABLE, Drafts
from homeostat_eval import Task
from homeostat_eval.attempt import writer
from homeostat_eval.attempt.writer import Condition
from homeostat_eval.generated import GeneratedTask

TYPICAL_USE = Tokens(input=60_000, output=4_000)

# The same in both conditions, and silent on what the plugin teaches.
OPENING = "Write a Homeostat scenario, a YAML description of a process plant, for the request below."
CLOSING = "Nobody can answer questions. The first scenario that you write or check counts as your first draft."
_COMMAND = "The `homeostat` command is installed: `homeostat --help` lists what it can look up and check."
_PROMPT = f"{OPENING} Save it as {ANSWER} in the current folder. {_COMMAND} {CLOSING}\n\nRequest:\n\n"
_GENERATED_PROMPT = (
    "Do what the request below asks, and save your answer as {answer} in the current folder, which holds "
    "the request's files. You have a shell, and `python` with NumPy, SciPy, pandas and `homeostat_sim`. "
    f"{_COMMAND} Nobody can answer questions. You have {{minutes:g}} minutes, and what is saved by then counts."
    "\n\nRequest:\n\n"
)
# Others, such as `bench check`, would run any command.
_SUBCOMMANDS = (
    *("validate", "explain", "diagnose", "describe", "examples", "guide", "schema", "run", "diff", "convert"),
    *("--help", "-h", "--version"),
)


def skill_as_instructions() -> str:
    return skill_text().split("---\n", 2)[2].strip()


@dataclass(kw_only=True)
class ShellWriter:
    """An agent that works in a folder. As it is, that is any command, whose prompt `after` opens with the skill."""

    options: AgentOptions
    timeout_s: float
    name: str = "command"
    plugin: str | None = "skill"
    first_guess_usd: float | None = None
    model: str = field(init=False)

    def __post_init__(self) -> None:
        self.model = self.options.model

    def arms(self, conditions: Sequence[Condition], *, shell: bool, sandboxed: bool) -> dict[Condition, Arm]:
        return {name: Arm(name, AGENTS["command"](self.options), sandboxed=sandboxed) for name in conditions}

    def desk(self, root: Path, task: Task | None, given: Sequence[bytes]) -> Desk:
        generated = isinstance(task, GeneratedTask)
        answer = f"{task.id}.yaml" if task and generated else ANSWER
        return Desk.create(root, answer, given, needs_hook=isinstance(self, ClaudeWriter), python=generated)

    def check(self, arm: Arm, desk: writer.Desk) -> None:
        pass

    def request(self, task: Task, condition: Condition, desk: writer.Desk) -> Request:
        skill = f"{skill_as_instructions()}\n\n" * (condition == "after" and self.name == "command")
        generated = _GENERATED_PROMPT.format(answer=f"{task.id}.yaml", minutes=self.timeout_s / 60)
        opening = generated if isinstance(task, GeneratedTask) else _PROMPT
        return Request(prompt=skill + opening + task.prompt, model=self.model, cwd=desk.work)

    def warnings(self) -> list[str]:
        return []


@dataclass(kw_only=True)
class CodexWriter(ShellWriter):
    """`after` has the skill in the folder where Codex looks for skills."""

    name: str = "codex"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.first_guess_usd = (self.options.prices or Prices(0, 0)).cost(TYPICAL_USE)

    def arms(self, conditions: Sequence[Condition], *, shell: bool, sandboxed: bool) -> dict[Condition, Arm]:
        skill = {".agents/skills/homeostat/SKILL.md": Fixture(Path("SKILL.md"), skill_text().encode())}
        return {
            name: Arm(name, AGENTS["codex"](self.options), skill if name == "after" else {}, sandboxed)
            for name in conditions
        }


@dataclass(kw_only=True)
class ClaudeWriter(ShellWriter):
    """Headless Claude Code. `after` switches the plugin on, or loads it from a folder."""

    name: str = "claude-code"
    first_guess_usd: float | None = 0.5
    _warnings: list[str] = field(default_factory=list)

    def arms(self, conditions: Sequence[Condition], *, shell: bool, sandboxed: bool) -> dict[Condition, Arm]:
        folder = self.options.plugin_dir
        if not folder:
            self._find_plugin(needed="after" in conditions)
        capture = f'{shlex.join([sys.executable, "-P", "-m", Drafts.__module__])} "${VARIABLE}"'
        hook = [{"hooks": [{"type": "command", "command": capture}]}]
        commands = ["Bash"] if shell else [f"Bash(homeostat {name}:*)" for name in _SUBCOMMANDS]
        shared = replace(
            self.options,
            plugins_off=[folder, PLUGIN_ID] if folder else [self.plugin or PLUGIN_ID],
            allowed_tools=(*commands, "Skill"),
            settings={"disableAllHooks": False, "hooks": {"SessionStart": hook, "PreToolUse": hook}},
            needs_login=True,
        )
        options = {
            "before": replace(shared, plugin_dir=None),
            "after": replace(shared, plugin=None if folder else self.plugin),
        }
        if "before" in conditions and (skill := claude_folder() / "skills/homeostat").exists():
            self._warnings.append(f"`before` has the skill too, from {skill}. Move that away to measure without it.")
        return {name: Arm(name, AGENTS["claude"](options[name]), sandboxed=sandboxed) for name in conditions}

    def _find_plugin(self, *, needed: bool) -> None:
        with scratch_folder() as empty:
            if needed or self.plugin:
                try:
                    self.plugin = find_plugin(self.plugin, empty, enabled=needed).id
                except BenchError as error:
                    ours = self.plugin in (None, PLUGIN_ID) and "not installed" in str(error)
                    raise BenchError(f"{error}{' `homeostat plugin install` installs ours.' * ours}") from None
            else:
                with suppress(BenchError):  # `before` needs none, and each session proves that it loaded none
                    self.plugin = find_plugin(None, empty, enabled=False).id

    def check(self, arm: Arm, desk: writer.Desk) -> None:
        if not Drafts(desk.work.parent).hook_ran:
            raise BenchError(
                "Claude Code did not run the hook that captures first drafts. "
                "Look for a managed setting or a variable that turns hooks off."
            )

    def warnings(self) -> list[str]:
        return self._warnings
