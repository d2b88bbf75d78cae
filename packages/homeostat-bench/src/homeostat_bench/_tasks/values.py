"""The values of a task file. Validation takes a `Places` as its context, and checks paths and commits with it."""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from homeostat_bench._core.arm import Fixture
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import NAME
from homeostat_bench._core.workspace import ANY_HOST, Image
from homeostat_bench._sandboxes.hosts import Host
from homeostat_bench._system.git import resolve_commit, uses_lfs
from homeostat_bench._system.history import submodules_of

MAX_FIXTURE_BYTES = 50_000_000
_NAME_A_PATH = "Name a file or a folder, by its whole path or from the task file's folder."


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
    unsupported: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    lists: list[Path] = field(default_factory=list)
    """The files that lists of tests were read from."""
    images: dict[str, Image] = field(default_factory=dict)


def did_you_mean(word: str, choices: list[str]) -> str:
    close = get_close_matches(word.lower(), [choice.lower() for choice in choices], n=1)
    named = [choice for choice in choices if choice.lower() in close]
    listed = ", ".join(choices[:20]) + (", .." if len(choices) > 20 else "")
    return f"Did you mean `{named[0]}`?" if named else f"Use one of: {listed}."


def as_text(value: str) -> str:
    if not value.strip():
        raise Invalid("empty", "The value is empty.", "Write it, or remove the key.")
    if re.search("[\0\ud800-\udfff]", value):
        raise Invalid("not-text", "The value holds a character that is not text.", "Remove the escape sequence.")
    return value


def as_id(value: str) -> str:
    if not re.fullmatch(NAME, value):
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


def as_number(value: object, example: str) -> float:
    text = str(value).strip()
    if re.fullmatch(r"\d+[:,][\d:,.]+|[1-9]\d{0,2}\.\d{3}", text):
        raise Invalid("ambiguous", f"`{text}` can be read in more than one way.", f"Write {example}.")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        raise Invalid("not-a-number", f"`{text[:80]}` is not a number.", f"Write {example}.")
    return float(text)


def as_seconds(value: object) -> float:
    example = "seconds, such as `90`, or a number and a unit, such as `1.5 min`"
    text, unit = str(value).strip(), "s"
    if with_unit := re.fullmatch(r"([\d.,]+)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hours?)", text, re.IGNORECASE):
        text, unit = with_unit[1], with_unit[2][0].lower()
    seconds = as_number(text, example) * {"s": 1, "m": 60, "h": 3600}[unit]
    if not 0 < seconds <= 86_400:
        raise Invalid("out-of-range", "The time must be above zero and at most a day.", f"Write {example}.")
    return seconds


def as_count(value: object) -> int:
    number = as_number(value, "a whole number, such as `3`")
    if not (0 <= number <= 100 and number.is_integer()):
        raise Invalid("out-of-range", f"`{value}` is not a whole number from 0 to 100.", "Write one, such as `3`.")
    return int(number)


def as_version(value: object) -> int:
    if as_number(value, "`1`") != 1:
        raise Invalid("version", f"This release reads version 1, not {value}.", "Write `1`, or upgrade Homeostat.")
    return 1


def one_of(choices: tuple[str, ...]) -> BeforeValidator:
    def pick(value: object) -> str:
        for choice in choices:
            if choice.lower() == str(value).lower():
                return choice
        raise Invalid("unknown-value", f"`{str(value)[:80]}` is not known.", did_you_mean(str(value)[:80], [*choices]))

    return BeforeValidator(pick)


def as_host(value: str) -> str:
    if value.strip().lower() != ANY_HOST:
        try:
            Host.parse(value)
        except ValueError as error:
            raise Invalid("bad-host", *error.args) from None
    return value.strip().lower()


def as_shown(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str):
        raise Invalid("missing-path", f"{str(value)[:200]} does not exist.", _NAME_A_PATH)
    return require_showable(beside(value, info))


def require_showable(path: Path) -> Path:
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        raise Invalid("missing-path", f"{str(path)[:200]} does not exist.", _NAME_A_PATH)
    if Path.home().resolve().is_relative_to(path.resolve()):
        raise Invalid("too-wide", f"{path} holds all of your home, with its keys.", "Name only what is needed in it.")
    return path.absolute()


def _commit(value: str, info: ValidationInfo) -> str:
    repo = places_of(info).repo
    commit = resolve_commit(repo, value[:1000]) if repo else value
    if not commit:
        fix = "Copy the hash from `git log`. In a shallow clone, run `git fetch --unshallow`."
        raise Invalid("unknown-commit", f"`{value[:80]}` is not one commit of {repo}.", fix)
    return commit


def as_base(commit: str, info: ValidationInfo) -> str:
    places = places_of(info)
    if places.repo and commit not in places.unsupported:
        places.unsupported[commit] = _why_unusable(places.repo, commit)
    if problem := places.unsupported.get(commit):
        raise Invalid("unsupported-repo", *problem)
    return commit


def _why_unusable(repo: Path, commit: str) -> tuple[str, str] | None:
    if uses_lfs(repo, commit):
        reason = "This commit has Git LFS files, which the bench's checkouts would lack."
        return reason, "Use a commit without LFS, or a copy of the repository that has the files themselves."
    try:
        submodules_of(repo, commit)
    except BenchError as error:
        reason, _, fix = str(error).partition(". ")
        return f"{reason}.", fix
    return None


def as_inner_path(value: str) -> str:
    path = PurePosixPath(value.replace("\\", "/"))
    outside = path.is_absolute() or re.match(r"[A-Za-z]:|~/", value) or not path.parts
    if outside or {"..", ".git"} & {part.lower() for part in path.parts}:
        fix = "Write a file's path from the top of the repository, such as `tests/test_cart.py`."
        raise Invalid("outside-checkout", f"`{value[:200]}` is not a place inside the checkout.", fix)
    return str(path)


def as_fixture(value: object, info: ValidationInfo) -> Fixture:
    fix = "Name a file by its path from the task file's folder."
    if not isinstance(value, str) or not value.strip():
        raise Invalid("missing-fixture", "No file is named.", fix)
    return read_fixture(beside(value, info), fix)


def beside(value: str, info: ValidationInfo) -> Path:
    """A path as the task file gives it: from its own folder."""
    return places_of(info).folder / os.path.expanduser(as_text(value).replace("\\", "/"))  # noqa: PTH111 (never raises)


def read_fixture(source: Path, fix: str) -> Fixture:
    try:
        if not source.is_file():
            raise Invalid("missing-fixture", f"{source} is not a file.", fix)
        if source.stat().st_size > MAX_FIXTURE_BYTES:
            raise Invalid("too-large", f"{source} is over {MAX_FIXTURE_BYTES // 10**6} MB.", "Let `setup` fetch it.")
        return Fixture(source.resolve(), source.read_bytes(), bool(source.stat().st_mode & 0o100))
    except OSError as error:
        raise Invalid("missing-fixture", f"{str(source)[:200]}: {error.strerror}.", fix) from None


def places_of(info: ValidationInfo) -> Places:
    assert isinstance(info.context, Places)
    return info.context


Text = Annotated[str, AfterValidator(as_text)]
ONE_OR_SEVERAL = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Texts = Annotated[tuple[Text, ...], ONE_OR_SEVERAL]
Hosts = Annotated[tuple[Annotated[Text, AfterValidator(as_host)], ...], ONE_OR_SEVERAL]
Shown = Annotated[tuple[Annotated[Path, BeforeValidator(as_shown)], ...], ONE_OR_SEVERAL]
# A command copied from a web page has spaces that the shell does not split on.
Command = Annotated[Text, AfterValidator(lambda value: re.sub("[\xa0\u202f]", " ", value))]
Model = Annotated[str, AfterValidator(_model)]
Commit = Annotated[Text, AfterValidator(_commit)]


Id = Annotated[str, AfterValidator(as_id)]
InnerPath = Annotated[Text, AfterValidator(as_inner_path)]


class Section(BaseModel):
    """A part of a task file. The docstring under each key is its entry in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True)
