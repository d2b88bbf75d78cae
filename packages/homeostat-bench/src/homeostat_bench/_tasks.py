"""The task file's models. Validation takes a `Places` as its context, and checks paths and commits with it."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

from homeostat_bench._git import resolve_commit, unsupported_content
from homeostat_bench._rows import MeasureName

MAX_FIXTURE_BYTES = 50_000_000

PermissionMode = Literal["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"]


class Invalid(ValueError):
    def __init__(self, code: str, reason: str, fix: str) -> None:
        super().__init__(reason)
        self.code, self.reason, self.fix = code, reason, fix


@dataclass
class Places:
    folder: Path
    """Where the task file lies."""
    repo: Path | None
    """None if it is unusable, which is then reported once rather than for every commit."""
    unsupported: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Fixture:
    """Read once, so that an edit during a run cannot change the grading."""

    source: Path
    content: bytes = field(repr=False)
    executable: bool


def did_you_mean(word: str, choices: list[str]) -> str:
    close = get_close_matches(word.lower(), [choice.lower() for choice in choices], n=1)
    named = [choice for choice in choices if choice.lower() in close]
    listed = ", ".join(choices[:20]) + (", .." if len(choices) > 20 else "")
    return f"Did you mean `{named[0]}`?" if named else f"Use one of: {listed}."


def _text(value: str) -> str:
    if not value.strip():
        raise Invalid("empty", "The value is empty.", "Write it, or remove the key.")
    if re.search("[\0\ud800-\udfff]", value):
        raise Invalid("not-text", "The value holds a character that is not text.", "Remove the escape sequence.")
    return value


def _id(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9._-]{1,200}", value):
        reason = f"`{value[:80]}` is not an id, which is up to 200 of a-z, 0-9, `.`, `_` and `-`."
        raise Invalid("bad-id", reason, f"Write `{slug(value)}`.")
    return value


def slug(text: str) -> str:
    words = re.sub(r"[^a-z0-9._]+", "-", text.lower())
    return (words if len(words) <= 48 else words[:49].rpartition("-")[0]).strip("-.") or "task"


def _model(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][!-~]*", value):
        raise Invalid("bad-model", f"`{value[:80]}` is not a model's name.", "Write one such as `claude-sonnet-5-5`.")
    return value


def _number(value: object, example: str) -> float:
    text = str(value).strip()
    if re.fullmatch(r"\d+[:,][\d:,.]+|[1-9]\d{0,2}\.\d{3}", text):
        raise Invalid("ambiguous", f"`{text}` can be read in more than one way.", f"Write {example}.")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        raise Invalid("not-a-number", f"`{text[:80]}` is not a number.", f"Write {example}.")
    return float(text)


def _seconds(value: object) -> float:
    example = "seconds, such as `90`, or a number and a unit, such as `1.5 min`"
    text, unit = str(value).strip(), "s"
    if with_unit := re.fullmatch(r"([\d.,]+)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hours?)", text, re.IGNORECASE):
        text, unit = with_unit[1], with_unit[2][0].lower()
    seconds = _number(text, example) * {"s": 1, "m": 60, "h": 3600}[unit]
    if not 0 < seconds <= 86_400:
        raise Invalid("out-of-range", "The time must be above zero and at most a day.", f"Write {example}.")
    return seconds


def _count(value: object) -> int:
    number = _number(value, "a whole number, such as `3`")
    if not (0 <= number <= 100 and number.is_integer()):
        raise Invalid("out-of-range", f"`{value}` is not a whole number from 0 to 100.", "Write one, such as `3`.")
    return int(number)


def _version(value: object) -> int:
    if _number(value, "`1`") != 1:
        raise Invalid("version", f"This release reads version 1, not {value}.", "Write `1`, or upgrade Homeostat.")
    return 1


def _one_of(choices: tuple[str, ...]) -> BeforeValidator:
    def pick(value: object) -> str:
        for choice in choices:
            if choice.lower() == str(value).lower():
                return choice
        raise Invalid("unknown-value", f"`{str(value)[:80]}` is not known.", did_you_mean(str(value)[:80], [*choices]))

    return BeforeValidator(pick)


def _commit(value: str, info: ValidationInfo) -> str:
    repo = _places(info).repo
    commit = resolve_commit(repo, value[:1000]) if repo else value
    if not commit:
        fix = "Copy the hash from `git log`. In a shallow clone, run `git fetch --unshallow`."
        raise Invalid("unknown-commit", f"`{value[:80]}` is not one commit of {repo}.", fix)
    return commit


def _complete(commit: str, info: ValidationInfo) -> str:
    places = _places(info)
    if places.repo and commit not in places.unsupported:
        places.unsupported[commit] = unsupported_content(places.repo, commit)
    if missing := places.unsupported.get(commit):
        reason = f"This commit has {missing}, which the bench's checkouts would lack."
        raise Invalid(
            "unsupported-repo", reason, "Use a commit without submodules and LFS, or a copy that has the files."
        )
    return commit


def _inside(value: str) -> str:
    path = PurePosixPath(value.replace("\\", "/"))
    outside = path.is_absolute() or re.match(r"[A-Za-z]:|~/", value) or not path.parts
    if outside or {"..", ".git"} & {part.lower() for part in path.parts}:
        fix = "Write a file's path from the top of the repository, such as `tests/test_cart.py`."
        raise Invalid("outside-checkout", f"`{value[:200]}` is not a place inside the checkout.", fix)
    return str(path)


def _fixture(value: object, info: ValidationInfo) -> Fixture:
    fix = "Name a file by its path from the task file's folder."
    if not isinstance(value, str) or not value.strip():
        raise Invalid("missing-fixture", "No file is named.", fix)
    source = _places(info).folder / _text(value).replace("\\", "/")
    try:
        if not source.is_file():
            raise Invalid("missing-fixture", f"{source} is not a file.", fix)
        if source.stat().st_size > MAX_FIXTURE_BYTES:
            raise Invalid("too-large", f"{source} is over {MAX_FIXTURE_BYTES // 10**6} MB.", "Let `setup` fetch it.")
        return Fixture(source.resolve(), source.read_bytes(), bool(source.stat().st_mode & 0o100))
    except OSError as error:
        raise Invalid("missing-fixture", f"{str(source)[:200]}: {error.strerror}.", fix) from None


def _places(info: ValidationInfo) -> Places:
    assert isinstance(info.context, Places)
    return info.context


Text = Annotated[str, AfterValidator(_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
# A command copied from a web page has spaces that the shell does not split on.
Command = Annotated[Text, AfterValidator(lambda value: re.sub("[\xa0\u202f]", " ", value))]
Model = Annotated[str, AfterValidator(_model)]
Commit = Annotated[Text, AfterValidator(_commit)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Task(_Section):
    id: Annotated[str, AfterValidator(_id)]
    prompt: Text
    source: Any = None
    draft: bool = False


class Question(_Task):
    reference: Text
    must_mention: Texts = ()


class HiddenTests(_Section):
    files: dict[Annotated[Text, AfterValidator(_inside)], Annotated[Fixture, BeforeValidator(_fixture)]] = {}
    cmd: Command
    timeout: Annotated[float, BeforeValidator(_seconds)] = 300.0
    protect: Texts = ("conftest.py", "pytest.ini", "sitecustomize.py")


class Rubric(_Section):
    mistake: Text
    fix: Text


class Grade(_Section):
    tests: HiddenTests | None = None
    judge: Rubric | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.tests is None) == (self.judge is None):
            raise Invalid("grade", "A task is graded by `tests` or by `judge`.", "Give exactly one of them.")
        return self


class CodingTask(_Task):
    base: Annotated[Commit, AfterValidator(_complete)]
    fix: Commit | None = None
    setup: Command | None = None
    grade: Grade
    max_feedback: Annotated[int, BeforeValidator(_count)] = 3


class Contents(_Section):
    version: Annotated[int, BeforeValidator(_version)] = 1
    model: Model
    judge_model: Model = "claude-opus-5-5"
    repo: Text | None = None
    permission_mode: Annotated[PermissionMode, _one_of(get_args(PermissionMode))] = "acceptEdits"
    primary: Annotated[MeasureName, _one_of(get_args(MeasureName))] | None = None
    questions: tuple[Question, ...] = ()
    coding: tuple[CodingTask, ...] = ()


Task = Question | CodingTask


def is_judged(task: Task) -> bool:
    return isinstance(task, Question) or task.grade.judge is not None


def task_hash(task: Task, permission_mode: str) -> str:
    """Covers what bears on a result. Stored rows hold it, so the recipe can never change."""
    facts: list[object]
    if isinstance(task, Question):
        facts = [task.reference, task.must_mention]
    else:
        facts = [task.base, task.setup, permission_mode]
        if tests := task.grade.tests:
            files = {path: hashlib.sha256(fixture.content).hexdigest() for path, fixture in tests.files.items()}
            facts += [files, tests.cmd, tests.timeout, sorted(tests.protect), task.max_feedback]
        if rubric := task.grade.judge:
            facts += [rubric.mistake, rubric.fix]
    return hashlib.sha256(json.dumps([task.prompt, *facts], sort_keys=True).encode()).hexdigest()[:16]
