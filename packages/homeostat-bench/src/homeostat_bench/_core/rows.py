"""What a results folder holds, and how to read it without taking its lock."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from homeostat_bench._core.errors import BenchError

ROW_FORMAT = 1
PLAN_FILE = "plan.json"

Condition = Literal["before", "after"] | str
"""An arm's name. A task file without `arms` has these two."""
CONDITIONS = ("before", "after")
NAME = r"[a-z0-9._-]{1,200}"
"""Of a task or an arm. Both name files."""
TAUGHT_A_RULE = "taught-a-rule"
"""The tag of a task whose `source` is among what a rule has `seen`. Such a task flatters that rule."""
CallKind = Literal["question", "coding", "correction", "judge"]
Isolation = Literal["none", "bubblewrap", "container", "harbor"]
Outcome = Literal["solved", "unsolved", "repeated-mistake", "ok", "incomplete"]
MeasureName = Literal[
    "question_accuracy",
    "question_score",
    "coding_repeated_mistake",
    "coding_corrections",
    "coding_solved",
    "cost_usd",
    "time_s",
    "turns",
    "coding_first_try",
    "tests_passed",
    "rules_kept",
]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)


class Tokens(_Record):
    input: Count = 0
    """Tokens in."""
    output: Count = 0
    """Tokens out."""
    cache_read: Count = 0
    """Tokens read from the provider's cache."""
    cache_creation: Count = 0
    """Tokens written to it."""

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(**{name: count + getattr(other, name) for name, count in self})


class Call(_Record):
    """What one call was charged."""

    kind: CallKind
    """`question`, `coding`, `correction` or `judge`."""
    cost_usd: Amount
    """What it was charged."""
    reported_usd: Amount | None = None
    """What it reported, if it timed out or crashed and was charged its estimate instead."""


class Row(_Record):
    """One repeat of one task in one arm. None means "not known" or "does not apply", never zero."""

    id: str
    """The task."""
    kind: str
    """`question` or `coding` for a task file's tasks. Other kinds of task name their own."""
    repeat: Annotated[int, Field(ge=1, strict=True)]
    """Which run of the task this is, from 1."""
    condition: Condition
    """The arm."""
    at: datetime | None = None
    """When the run was made, in UTC."""
    model: str | None = None
    """The agent's model."""
    judge_model: str | None = None
    """The judge's model."""
    score: Annotated[int, Field(strict=True)] | Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = None
    """For a question 0, 1 or 2, and null if it is unscored. Other kinds of task have their own scales."""
    grade: Literal["tests", "judge"] | None = None
    """What graded a coding task: `tests` or `judge`."""
    outcome: Outcome | None = None
    """`solved` or `unsolved` for `tests`. For `judge` it is `ok`, `repeated-mistake` or `incomplete`."""
    solved: bool | None = None
    """Whether the tests, checks and judge all held at some try."""
    repeated_mistake: bool | None = None
    """Whether they did not at the first try."""
    corrections: Count | None = None
    """How many failures were sent back to the agent."""
    agent_cost_usd: Amount | None = None
    """The agent's cost, and null where it is unknown."""
    judge_cost_usd: Amount | None = None
    """The judge's cost."""
    cost_usd: Amount | None = None
    """The two together."""
    duration_ms: Count | Amount | None = None
    """The time of the agent's calls, with its start-up."""
    turns: Count | None = None
    """The agent's turns."""
    tokens: Tokens | None = None
    """The agent's tokens."""
    session_id: str | None = None
    """The agent's own id for its session."""
    error: str | None = None
    """Why it did not finish or was not scored, such as `timeout`, `no-answer`, `refusal`,
    `error_max_budget_usd` or `judge-unusable`."""
    format: int = ROW_FORMAT
    """The version of this format."""
    task_hash: str | None = None
    """A digest of the task, and of how it was graded."""
    calls: tuple[Call, ...] = ()
    """What each call was charged."""
    cli_version: str | None = None
    """The agent's version."""
    plugin: str | None = None
    """The plugin that was switched on."""
    plugin_version: str | None = None
    """That plugin's version."""
    identity: dict[str, str] | None = None
    """What the arm was: its agent, version and model, and a digest of all that it gave the agent."""
    prompt_hash: str | None = None
    """A digest of what the agent saw of the task."""
    tests_passed: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of `must_pass` that passed at the first try."""
    jobs: Annotated[int, Field(ge=1)] | None = None
    """How many runs were being made at a time."""
    tools: dict[str, Count] | None = None
    """How often each tool was used."""
    mcp_tools: dict[str, Count] | None = None
    """How often each MCP tool was used."""
    skills: dict[str, Count] | None = None
    """How often each skill was used."""
    refused: dict[str, Count] | None = None
    """How often each tool was refused."""
    treatment_used: bool | None = None
    """Whether the agent used a skill or tool that the arm adds."""
    warnings: tuple[str, ...] = ()
    """What was noticed while the run was made."""
    regraded_at: datetime | None = None
    """When it was last graded again."""
    isolation: Isolation | None = None
    """What confined the run. The first two releases recorded only `identity["sandbox"]`."""
    refused_hosts: dict[str, Count] | None = None
    """How often the sandbox refused the agent each host."""
    tags: tuple[str, ...] = ()
    """The task's tags."""
    failed_tests: tuple[str, ...] = ()
    """The listed tests that did not pass at the first try."""
    checks: dict[str, bool] | None = None
    """Whether each named check held at the first try."""
    rules: dict[str, Literal["kept", "broken"]] | None = None
    """Each rule that applied to the first try, as `kept` or `broken`."""
    values: dict[str, Annotated[float, Field(allow_inf_nan=False)]] | None = None
    """The named values of its grade that have no field of their own."""
    rules_given: Literal["file", "plugin"] | None = None
    """How the arm had the rules: `file` or `plugin`."""
    rules_served: tuple[str, ...] | None = None
    """The rules that the plugin showed to the agent at the first try. Null in an arm without the plugin."""

    @property
    def summary(self) -> str:
        """The result in a few words, for people."""
        parts = [f"score {self.score:.3g}" if self.score is not None else self.outcome or "unscored"]
        if self.corrections:
            parts.append(f"{self.corrections} correction{'s' if self.corrections > 1 else ''}")
        return ", ".join([*parts, self.error] if self.error else parts)

    def value(self, name: str) -> float | None:
        """One of its grade's named values."""
        return getattr(self, name) if name in Row.model_fields else (self.values or {}).get(name)

    @field_validator("at")
    @classmethod
    def _in_utc(cls, at: datetime | None) -> datetime | None:
        return at and (at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC))

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if self.format > ROW_FORMAT:
            raise ValueError(f"format {self.format} is from a later release of homeostat-bench")
        if self.kind == "question" and self.score not in (None, 0, 1, 2):
            raise ValueError("score: a question's is 0, 1 or 2")
        return self


class StopPlan(_Record):
    """How a study runs until clear. The defaults are those of release 0.2, which recorded none of this."""

    rule: Literal[1, 2] = 1
    max_pairs: Annotated[int, Field(ge=1)] = 100
    fixed: dict[str, dict[str, Count]] = {}
    """By arm and task, the last repeat that a fixed design had made before."""

    def was_fixed(self, task: str, repeat: int, arm: str) -> bool:
        return repeat <= self.fixed.get(arm, {}).get(task, 0)


class Design(_Record):
    """What was decided about a study apart from its rows. `plan.json` holds it."""

    format: Literal[1] = 1
    primary: Annotated[str, Field(pattern=f"^{NAME}$")] | None = None
    arms: Annotated[tuple[Annotated[str, Field(pattern=f"^{NAME}$")], ...], Field(min_length=1)] | None = None
    """The baseline first. None stands for before and after."""
    margin: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    until_clear: bool = False
    first_round: Count = 0
    """How many tasks the first round of a study that runs until clear has."""
    stop: StopPlan = StopPlan()

    @property
    def arm_names(self) -> tuple[str, ...]:
        return self.arms or CONDITIONS

    @property
    def alpha(self) -> float:
        """Each comparison's share of the report's 5 % chance of a false claim."""
        return 0.05 / max(1, len(self.arm_names) - 1)

    def to_json(self) -> str:
        fields = self.model_dump(by_alias=True, exclude_defaults=True)
        return json.dumps({"format": self.format, "primary": self.primary, **fields}, separators=(",", ":")) + "\n"


def rows_file(out: Path, condition: Condition) -> Path:
    return out / f"{condition}.jsonl"


def transcript_file(out: Path, arm: str, task: str, repeat: int) -> Path:
    return out / f"{arm}-transcripts" / f"{task}.{repeat}.md"


def is_torn(tail: bytes) -> bool:
    """Whether what follows a file's last newline was cut short, rather than saved without one."""
    try:
        json.loads(tail)
    except (ValueError, RecursionError):
        return True
    return False


def read_rows(out: Path, condition: Condition) -> list[Row]:
    """The rows of one arm, none if it has not run. A torn last line is left out; other faults raise."""
    file = rows_file(out, condition)
    try:
        lines = file.read_bytes().removeprefix(b"\xef\xbb\xbf").split(b"\n")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise BenchError(f"{file}: {error.strerror}.") from error
    if is_torn(lines[-1]):
        lines.pop()
    rows = []
    seen: dict[tuple[str, int], int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = Row.model_validate_json(line)
        except ValidationError as error:
            raise BenchError(
                f"{file}:{number}: {_reason(error)}. Mend the line, or delete it to redo that run."
            ) from None
        if row.condition != condition:
            raise BenchError(f"{file}:{number}: this row is of `{row.condition}`. Move it to {row.condition}.jsonl.")
        first = seen.setdefault((row.id, row.repeat), number)
        if first != number:
            raise BenchError(f"{file}:{number}: {row.id}, repeat {row.repeat}, is also on line {first}. Delete one.")
        rows.append(row)
    return rows


def read_design(out: Path) -> Design:
    file = out / PLAN_FILE
    try:
        return Design.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return Design()
    except OSError as error:
        raise BenchError(f"{file}: {error.strerror}.") from error
    except ValidationError as error:
        raise BenchError(f"{file}: {_reason(error)}. Mend the file, or delete it to have no primary measure.") from None


def _reason(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return "not valid JSON"
    where = ".".join(map(str, first["loc"]))
    return f"{where}: {first['msg']}" if where else first["msg"].removeprefix("Value error, ")
