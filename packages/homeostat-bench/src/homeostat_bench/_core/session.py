"""All that happens in one trial: its calls, what they cost, and its transcript."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget, Reservation
from homeostat_bench._core.call import Reply, Request, Stopped, ToolCall
from homeostat_bench._core.rows import CallKind
from homeostat_bench._core.stop import raise_if_stopped
from homeostat_bench._core.workspace import Sandbox, Workspace

_LONGEST_ARGUMENT = 20_000
_LONGEST_RESULT = 2_000


@dataclass
class Session:
    arm: Arm
    judge: Arm | None
    sandbox: Sandbox
    budget: Budget
    reservation: Reservation
    timeout_s: float
    replies: list[Reply] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refused_hosts: Counter[str] = field(default_factory=Counter)

    def ask(self, request: Request, workspace: Workspace, kind: CallKind) -> Reply:
        """Call the arm's agent within the budget, and note all that it did."""
        raise_if_stopped()
        self.note(f"Correction {len(self.replies)}" if self.replies else "Prompt", request.prompt)
        workspace = self.arm.place_in(workspace)
        try:
            reply = self._paid_call(replace(request, timeout_s=self.timeout_s), workspace, kind)
        except Stopped as stop:
            self._note_calls(stop.tool_calls)
            self.note("Cut short", str(stop))
            raise
        finally:
            self.refused_hosts += workspace.refused_hosts
        self.replies.append(reply)
        self.warnings += reply.warnings
        self._note_calls(reply.tool_calls or ())
        cost = f"${reply.cost_usd:.3f}" if self.arm.agent.reports_cost else "cost unknown"
        self.note(f"Answer ({reply.error or 'finished'}, {cost})", reply.text)
        for heading, refused in (("Refused tools", Counter(reply.denied)), ("Refused hosts", workspace.refused_hosts)):
            if refused:
                self.note(heading, "\n".join(f"{name}: {times}" for name, times in refused.items()))
        return reply

    def _paid_call(self, request: Request, workspace: Workspace, kind: CallKind) -> Reply:
        agent = self.arm.agent
        if agent.reports_cost:
            return self.budget.call(self.reservation, partial(agent.ask, workspace=workspace), request, kind)
        reply = agent.ask(replace(request, max_usd=request.max_usd or self.budget.most_for(kind)), workspace)
        if agent.reports_cost and reply.cost_known:  # a command shows only by its first call that it does
            self.budget.charge(self.reservation, kind, reply.cost_usd)
        return reply

    def ask_judge(self, request: Request) -> Reply:
        """In the request's own folder, and in the sandbox, where it shares the agents' login."""
        raise_if_stopped()
        assert self.judge, "a task that lists a call of the judge gets one"
        with self.sandbox.workspace(request.cwd) as empty:
            ask = partial(self.judge.agent.ask, workspace=self.judge.place_in(empty))
            return self.budget.call(self.reservation, ask, request, "judge")

    def note(self, heading: str, text: str, language: str = "text") -> None:
        """Add a part to the transcript."""
        # A fence longer than any in the text keeps it text in a Markdown viewer.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        self.notes.append(f"## {heading}\n\n{fence}{language}\n{text.rstrip() or '(nothing)'}\n{fence}")

    def warn(self, warning: str) -> None:
        """Reports publish it, so it must name nothing private."""
        self.warnings.append(warning)

    def _note_calls(self, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            arguments = [f"{name}:{_shown(value)}" for name, value in call.arguments.items()]
            result = "(no result)" if call.result is None else _shortened(call.result, _LONGEST_RESULT)
            name = re.sub(r"[^\w.:-]", "?", call.name[:200])  # the model chose it, and it goes in a heading
            heading = f"Tool: {name} (refused)" if call.refused else f"Tool: {name}"
            self.note(heading, "\n".join([*arguments, "--- result ---", result]))


def _shown(value: object) -> str:
    text = f"\n{value}" if isinstance(value, str) and "\n" in value else f" {json.dumps(value, ensure_ascii=False)}"
    return _shortened(text, _LONGEST_ARGUMENT)


def _shortened(text: str, limit: int) -> str:
    extra = len(text) - limit
    return text if extra <= 0 else f"{text[: limit // 2]}\n[{extra:,} characters left out]\n{text[-limit // 2 :]}"
