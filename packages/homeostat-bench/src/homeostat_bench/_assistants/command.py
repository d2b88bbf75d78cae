"""Any other agent, as a shell command that reads its prompt and prints its answer."""

from pathlib import Path
from uuid import uuid4

from homeostat_bench._core.agent import Agent, AgentOptions
from homeostat_bench._core.assistant import Reply, Request, Stopped
from homeostat_bench._core.workspace import Workspace
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.process import CANNOT_RUN, execute, paths_in, require_program

_LONGEST_ANSWER_BYTES = 2_000_000
# Other files that a command names may be its logs, or a program whose upgrade is no change of treatment.
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb")


class CommandAgent(Agent):
    name = "command"
    takes = ("command", "model")
    needs = ("command",)
    reports_cost = False

    def __init__(self, options: AgentOptions) -> None:
        super().__init__(options)
        self._command = options.command or ""
        self._prompts: dict[str, str] = {}

    def locate(self, cwd: Path) -> list[Path]:
        return paths_in(self._command)

    def prepare(self, workspace: Workspace) -> Reply:
        require_program(self._command, workspace, "The agent's command needs")
        return Reply()

    def identity(self) -> dict[str, str]:
        return {"scripts": digest_of(path for path in paths_in(self._command) if path.suffix in _SCRIPTS)}

    def ask(self, request: Request, workspace: Workspace) -> Reply:
        # It keeps no conversation, so a correction comes with the task's prompt again.
        session = request.resume or uuid4().hex
        first = self._prompts.setdefault(session, request.prompt)
        prompt = f"{first}\n\n{request.prompt}" if request.resume else first
        done = execute(
            ["/bin/sh", "-c", self._command],
            workspace,
            request.timeout_s,
            stdin=prompt,
            env={"HOMEOSTAT_MODEL": request.model or None},
            tail_bytes=_LONGEST_ANSWER_BYTES,
        )
        if done.ending == "interrupted":
            raise Stopped("interrupted", "Interrupted.")
        if done.ending == "exited" and done.code in CANNOT_RUN and not done.stdout.strip():
            raise Stopped("setup", f"The shell cannot run the agent's command. {done.describe()}")
        error = "timeout" if done.ending == "timeout" else "command-failed" if done.code else None
        text = f"{done.stdout}\n[{done.describe()}]".lstrip() if error == "command-failed" else done.stdout
        return Reply(text=text, error=error, duration_ms=round(done.seconds * 1000), session_id=session)
