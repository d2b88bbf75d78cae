"""Fits the arms of a study for attempts: each agent gets our command, and has its first draft captured."""

import shlex
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeostat_bench.runner import AGENTS, Agent, AgentOptions, Arm, ArmSpec, Fixture, digest
from homeostat_cli.attempts.chat import ChatWithOurTools
from homeostat_cli.attempts.drafts import VARIABLE, Drafts
from homeostat_cli.plugin.install import PLUGIN_ID, SKILL_FILE, claude_folder, skill_text

_OUR_PLUGIN = PLUGIN_ID.partition("@")[0]
_SKILL_FILES = {"claude": SKILL_FILE.as_posix(), "codex": ".agents/skills/homeostat/SKILL.md"}
# Others, such as `bench check`, would run any command.
_SUBCOMMANDS = (
    *("validate", "explain", "diagnose", "describe", "examples", "guide", "schema", "run", "diff", "convert"),
    *("--help", "-h", "--version"),
)


def before_and_after(assistant: ArmSpec) -> tuple[list[ArmSpec], dict[str, str]]:
    """The assistant unaided and aided, and the skill's text for an arm whose agent can take it in no other way."""
    options = assistant.options
    before = replace(assistant, name="before", options=replace(options, plugin=None, plugin_dir=None))
    after = replace(assistant, name="after")
    if assistant.agent == "claude":
        plugin = None if options.plugin_dir else options.plugin or _OUR_PLUGIN
        return [before, replace(after, options=replace(options, plugin=plugin))], {}
    return giving_the_skill([before, after], {"after"})


def giving_the_skill(specs: Sequence[ArmSpec], names: Collection[str]) -> tuple[list[ArmSpec], dict[str, str]]:
    """The arms, with the skill's file where a named one's agent looks for skills, and the text for the other named."""
    given, texts = [], {}
    for spec in specs:
        files = dict(spec.files)
        if spec.name in names and spec.agent in _SKILL_FILES:
            files[_SKILL_FILES[spec.agent]] = Fixture(Path("SKILL.md"), skill_text().encode())
        elif spec.name in names:
            texts[spec.name] = skill_text().split("---\n", 2)[2].strip()
        given.append(replace(spec, files=files))
    return given, texts


def arms_for(specs: Sequence[ArmSpec], skills: Mapping[str, str], *, shell: bool, **chat_limits: Any) -> list[Arm]:
    """With `shell`, the agents may run any command."""
    switched = [named for spec in specs for named in (spec.options.plugin, spec.options.plugin_dir) if named]
    arms: list[Arm] = []
    for spec in specs:
        agent: Agent
        if spec.agent == "claude":
            agent = AGENTS["claude"](_for_claude(spec.options, [*switched, _OUR_PLUGIN], shell=shell))
        elif spec.agent == "endpoint":
            # Arms of one model share it, and so its count toward the token limit.
            same = (arm.agent for arm in arms if arm.agent.options == spec.options)
            agent = next(same, None) or ChatWithOurTools(spec.options, shell=shell, **chat_limits)
        else:
            agent = AGENTS[spec.agent](spec.options)
        arms.append(spec.arm(agent, skill=digest([skills[spec.name]]) if spec.name in skills else ""))
    return arms


def _for_claude(options: AgentOptions, plugins_off: Sequence[str | Path], *, shell: bool) -> AgentOptions:
    capture = f'{shlex.join([sys.executable, "-P", "-m", Drafts.__module__])} "${VARIABLE}"'
    hook = [{"hooks": [{"type": "command", "command": capture}]}]
    commands = ["Bash"] if shell else [f"Bash(homeostat {name}:*)" for name in _SUBCOMMANDS]
    return replace(
        options,
        plugins_off=plugins_off,
        allowed_tools=(*commands, "Skill"),
        settings={"disableAllHooks": False, "hooks": {"SessionStart": hook, "PreToolUse": hook}},
    )


def advice_on(specs: Sequence[ArmSpec]) -> list[str]:
    if not (skill := claude_folder() / "skills/homeostat").exists():
        return []
    unaided = [one for one in specs if one.agent == "claude" and not (one.options.plugin or one.options.plugin_dir)]
    unaided = [one for one in unaided if _SKILL_FILES["claude"] not in one.files]
    return [f"`{one.name}` has the skill too, from {skill}. Move that away to measure without it." for one in unaided]
