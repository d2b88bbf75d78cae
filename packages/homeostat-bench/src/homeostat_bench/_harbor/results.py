"""One trial as Harbor records it in `result.json`, as far as we read it."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from homeostat_bench._core.call import CRASHED
from homeostat_bench._core.measures import CHECK_PREFIX, MEASURES
from homeostat_bench._core.rows import Row, Tokens

RESULT_FILE = "result.json"
REWARD = "reward"

# Harbor's names for an agent's own failures, which are graded. Any other exception is no score.
_OWN_FAILURES = {
    "AgentTimeoutError": "timeout",
    "NonZeroAgentExitCodeError": CRASHED,
    "ContextWindowExceededError": "prompt_too_long",
    "ContextLengthExceededError": "prompt_too_long",
    "OutputTokenExceededError": "max_output_tokens",
    "OutputLengthExceededError": "max_output_tokens",
    "AgentSafetyRefusalError": "refusal",
    "ContentPolicyViolationError": "refusal",
}
# Claude Code exits with 1 at these limits, which Harbor does not tell from a crash.
_LIMITS = ("error_max_budget_usd", "error_max_turns")
_TAKEN_NAMES = {*Row.model_fields, *(measure.name for measure in MEASURES), "cost_per_solved", "rules_kept"}

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Count = Annotated[int, Field(ge=0)]


class _Exception(BaseModel):
    exception_type: str
    exception_message: str = ""


class _Usage(BaseModel):
    n_input_tokens: _Count | None = None
    """With those that came from the cache."""
    n_cache_tokens: _Count | None = None
    n_output_tokens: _Count | None = None
    cost_usd: _Amount | None = None


class _Timing(BaseModel):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _Step(BaseModel):
    agent_result: _Usage | None = None
    agent_execution: _Timing | None = None
    exception_info: _Exception | None = None


class _Verdict(BaseModel):
    rewards: dict[str, Annotated[float, Field(allow_inf_nan=False)]] | None = None


class _AgentInfo(BaseModel):
    name: str
    version: str = ""


class _Config(BaseModel):
    agent: dict[str, Any]
    task: dict[str, Any] = {}


class TrialResult(_Step):
    """A task of several steps has its usage and its exceptions in `step_results`."""

    id: str
    task_name: str
    source: str | None = None
    task_checksum: str | None = None
    config: _Config
    agent_info: _AgentInfo
    verifier_result: _Verdict | None = None
    step_results: list[_Step] | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    reward_valid: bool = True

    @property
    def _steps(self) -> list[_Step]:
        return [self, *(self.step_results or ())]

    @property
    def _exceptions(self) -> list[_Exception]:
        return [step.exception_info for step in self._steps if step.exception_info]

    @property
    def rewards(self) -> dict[str, float]:
        """One that is named like a measure of ours gets the prefix `reward_`."""
        given = self.verifier_result and self.verifier_result.rewards
        return {
            f"{REWARD}_{name}" if name in _TAKEN_NAMES or name.startswith(CHECK_PREFIX) else name: value
            for name, value in (given or {}).items()
        }

    @property
    def trouble(self) -> str | None:
        """Why it is no score, in a word. None if it is one."""
        names = [exception.exception_type for exception in self._exceptions]
        if outside := [name for name in names if name not in _OWN_FAILURES]:
            return outside[0]
        return None if self.rewards and self.reward_valid else "no reward"

    @property
    def message(self) -> str:
        """Without Compose's long command line."""
        said = "\n".join(f"{one.exception_type}: {one.exception_message}" for one in self._exceptions)
        return re.sub(r" Command: .*?(?= Return code)|\. Stderr: None\. ", "", said)[-1500:]

    @property
    def error(self) -> str | None:
        """The agent's own failure, as a row words it."""
        for exception in self._exceptions:
            error = _OWN_FAILURES.get(exception.exception_type)
            limits = [word for word in _LIMITS if f'"subtype":"{word}"' in exception.exception_message]
            return limits[0] if limits and error == CRASHED else error
        return None

    @property
    def cost_usd(self) -> float | None:
        costs = [step.agent_result.cost_usd for step in self._steps if step.agent_result]
        return sum(filter(None, costs), 0.0) if costs and None not in costs else None

    @property
    def tokens(self) -> Tokens | None:
        usages = [step.agent_result for step in self._steps if step.agent_result]
        if all(usage.n_input_tokens is None for usage in usages):
            return None
        cached = sum(usage.n_cache_tokens or 0 for usage in usages)
        return Tokens(
            input=max(0, sum(usage.n_input_tokens or 0 for usage in usages) - cached),
            output=sum(usage.n_output_tokens or 0 for usage in usages),
            cache_read=cached,
        )

    @property
    def duration_ms(self) -> int | None:
        """The agent's, without the time to start its container."""
        timings = [step.agent_execution for step in self._steps if step.agent_execution]
        spans = [one.finished_at - one.started_at for one in timings if one.started_at and one.finished_at]
        return max(0, round(1000 * sum(span.total_seconds() for span in spans))) if spans else None


def read_trial(file: Path) -> TrialResult | None:
    """None if it is missing or was cut short. Harbor writes it last, and not atomically."""
    try:
        return TrialResult.model_validate_json(file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except (OSError, ValidationError):
        return None
