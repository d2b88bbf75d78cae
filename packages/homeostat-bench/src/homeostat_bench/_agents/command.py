"""Any other agent, as a shell command that reads its prompt and prints its answer."""

import shutil
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from homeostat_bench._core.agent import AGENTS, Agent, AgentOptions
from homeostat_bench._core.call import CRASHED, Reply, Request, Stopped
from homeostat_bench._core.rows import Amount, Tokens
from homeostat_bench._core.workspace import CANNOT_RUN, AgentHome, Grant, Workspace
from homeostat_bench._sandboxes.hosts import hosts_in_variables
from homeostat_bench._system.files import digest_of
from homeostat_bench._system.programs import named_in, paths_in, require_program

TRY_AGAIN_LATER = 75
"""`EX_TEMPFAIL`, by which a command says that its model is down."""
_LONGEST_ANSWER_BYTES = 2_000_000
# Other files that a command names may be its logs, or a program whose upgrade is no change of treatment.
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb")
_PROVIDERS = (
    *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com"),
    *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
    *("api.mistral.ai", "api.deepseek.com", "api.x.ai", "api.groq.com", "api.together.xyz", "api.fireworks.ai"),
    *("api.cerebras.ai", "api.moonshot.ai", "api.z.ai", "openrouter.ai", "opencode.ai", "models.dev"),
)
_PROVIDERS_KEYS = (
    *("ANTHROPIC_*", "CLAUDE_*", "OPENAI_*", "AZURE_OPENAI_*", "CODEX_*", "GEMINI_*", "GOOGLE_API_KEY", "MISTRAL_*"),
    *(
        "DEEPSEEK_*",
        "XAI_*",
        "GROQ_*",
        "TOGETHER_*",
        "FIREWORKS_*",
        "CEREBRAS_*",
        "MOONSHOT_*",
        "ZAI_*",
        "OPENROUTER_*",
    ),
)
# It has no driver of its own, but the manual gives a recipe for it.
_OPENCODE = (AgentHome(".local/share/opencode", login="auth.json"), AgentHome(".config/opencode", settings=("*",)))


class _StrictTokens(Tokens):
    model_config = ConfigDict(extra="forbid")


class _Usage(BaseModel):
    cost_usd: Amount | None = Field(None, alias="costUsd")
    tokens: _StrictTokens | None = None


class CommandAgent(Agent):
    name = "command"
    takes = ("command", "model", "prices")
    needs = ("command",)

    def __init__(self, options: AgentOptions) -> None:
        super().__init__(options)
        self.reports_cost = self.needs_budget = options.prices is not None
        self._command = options.command or ""
        self._prompts: dict[str, str] = {}

    def locate(self, cwd: Path) -> Grant:
        """It may well be a wrapper around an agent that we know, so it has their settings and logins."""
        homes = (*dict.fromkeys(agent.home for agent in AGENTS.values() if agent.home), *_OPENCODE)
        hosts = (*_PROVIDERS, *hosts_in_variables(self.options.env, _PROVIDERS_KEYS))
        found = (shutil.which(word) for word in self._command.split()[:1] if "/" not in word)
        programs = tuple(Path(program).absolute() for program in found if program)
        return named_in(self._command) + Grant(hosts=hosts, secrets=_PROVIDERS_KEYS, homes=homes, programs=programs)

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
        usage_file = Path(workspace.env.get("TMPDIR") or workspace.folder.parent, f"usage-{uuid4().hex}.json")
        env = {
            "HOMEOSTAT_MODEL": request.model or None,
            "HOMEOSTAT_USAGE": str(usage_file),
            "HOMEOSTAT_MAX_USD": None if request.max_usd is None else f"{request.max_usd:.4f}",
        }
        done = workspace.exec(
            ["/bin/sh", "-c", self._command], request.timeout_s, stdin=prompt, env=env, tail_bytes=_LONGEST_ANSWER_BYTES
        )
        cost_usd, tokens = self._usage(workspace.read(usage_file, 100_000))
        if not workspace.isolated:
            usage_file.unlink(missing_ok=True)
        self.reports_cost |= cost_usd is not None
        if done.ending == "interrupted":
            raise Stopped("interrupted", "Interrupted.", cost_usd or 0)
        if done.ending == "exited" and done.code == TRY_AGAIN_LATER:
            raise Stopped("server", f"The agent's command asks to be tried later. {done.describe()}", cost_usd or 0)
        if done.ending == "exited" and done.code in CANNOT_RUN and not done.stdout.strip():
            raise Stopped("setup", f"The shell cannot run the agent's command. {done.describe()}", cost_usd or 0)
        error = "timeout" if done.ending == "timeout" else CRASHED if done.code else None
        return Reply(
            text=f"{done.stdout}\n[{done.describe()}]".lstrip() if error == CRASHED else done.stdout,
            error=error,
            cost_usd=cost_usd or 0,
            cost_known=cost_usd is not None,
            tokens=tokens,
            duration_ms=round(done.seconds * 1000),
            session_id=session,
        )

    def _usage(self, written: bytes | None) -> tuple[float | None, Tokens]:
        if not written or not written.strip():
            return None, Tokens()
        forms = (
            '{"costUsd": 0.12}, or {"tokens": {"input": 9000, "output": 700, "cacheRead": 0}} with `prices` in the arm'
        )
        try:
            usage = _Usage.model_validate_json(written)
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            message = f"What the command wrote to $HOMEOSTAT_USAGE cannot be read ({where}{problem['msg']})."
            raise Stopped("setup", f"{message} Write {forms}.", cost_known=False) from None
        tokens = Tokens(**dict(usage.tokens or Tokens()))
        if usage.cost_usd is not None:
            return usage.cost_usd, tokens
        if usage.tokens is None or self.options.prices is None:
            raise Stopped("setup", f"$HOMEOSTAT_USAGE gives no cost. Write {forms}.", cost_known=False)
        return round(self.options.prices.cost(tokens), 10), tokens
