"""All that happens in one trial: its calls, what they cost, and its transcript."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.assistant import Assistant, Reply, Request, Stopped, ToolCall
from homeostat_bench._core.budget import Budget, Reservation
from homeostat_bench._core.rows import CallKind
from homeostat_bench._core.stop import raise_if_stopped
from homeostat_bench._core.workspace import Sandbox, Workspace

_LONGEST_ARGUMENT = 20_000
_LONGEST_RESULT = 2_000


@dataclass
class Session:
    arm: Arm
    sandbox: Sandbox
    _budget: Budget
    _reservation: Reservation
    _timeout_s: float
    _replies: list[Reply] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)

    def ask(self, request: Request, workspace: Workspace, kind: CallKind) -> Reply:
        """Call the arm's agent within the budget, and note all that it did."""
        raise_if_stopped()
        self.note(f"Correction {len(self._replies)}" if self._replies else "Prompt", request.prompt)
        agent, request = self.arm.agent, replace(request, timeout_s=self._timeout_s)
        try:
            if agent.reports_cost:
                reply = self._budget._call(self._reservation, partial(agent.ask, workspace=workspace), request, kind)
            else:
                reply = agent.ask(request, workspace)
        except Stopped as stop:
            self._note_calls(stop.tool_calls)
            self.note("Cut short", str(stop))
            raise
        self._replies.append(reply)
        self._warnings += reply.warnings
        self._note_calls(reply.tool_calls or ())
        cost = f"${reply.cost_usd:.3f}" if agent.reports_cost else "cost unknown"
        self.note(f"Answer ({reply.error or 'finished'}, {cost})", reply.text)
        if reply.denied:
            self.note("Refused tools", "\n".join(f"{tool}: {n}" for tool, n in Counter(reply.denied).items()))
        return reply

    def ask_judge(self, judge: Assistant, request: Request) -> Reply:
        raise_if_stopped()
        return self._budget._call(self._reservation, judge.ask, request, "judge")

    def note(self, heading: str, text: str, language: str = "text") -> None:
        """Add a part to the transcript."""
        # A fence longer than any in the text keeps it text in a Markdown viewer.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        self._notes.append(f"## {heading}\n\n{fence}{language}\n{text.rstrip() or '(nothing)'}\n{fence}")

    def warn(self, warning: str) -> None:
        """Reports publish it, so it must name nothing private."""
        self._warnings.append(warning)

    def _note_calls(self, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            arguments = [f"{name}:{_shown(value)}" for name, value in call.arguments.items()]
            result = "(no result)" if call.result is None else _shortened(call.result, _LONGEST_RESULT)
            name = re.sub(r"[^\w.:-]", "?", call.name[:200])  # the model chose it, and it goes in a heading
            self.note(f"Tool: {name}{' (refused)' * call.refused}", "\n".join([*arguments, "--- result ---", result]))


def _shown(value: object) -> str:
    text = f"\n{value}" if isinstance(value, str) and "\n" in value else f" {json.dumps(value, ensure_ascii=False)}"
    return _shortened(text, _LONGEST_ARGUMENT)


def _shortened(text: str, limit: int) -> str:
    extra = len(text) - limit
    return text if extra <= 0 else f"{text[: limit // 2]}\n[{extra:,} characters left out]\n{text[-limit // 2 :]}"
