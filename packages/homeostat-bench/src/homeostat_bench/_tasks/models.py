"""The sections of a task file that describe its tasks."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from homeostat_bench._core.arm import Fixture, digest
from homeostat_bench._core.workspace import Image
from homeostat_bench._system.engine import find_image
from homeostat_bench._tasks.environment import ImageKey, Services
from homeostat_bench._tasks.values import (
    ONE_OR_SEVERAL,
    Command,
    Commit,
    Id,
    InnerPath,
    Invalid,
    Section,
    Text,
    Texts,
    as_base,
    as_count,
    as_fixture,
    as_seconds,
    as_text,
    beside,
    places_of,
)
from homeostat_bench._tasks.yaml import decoded

DEFAULT_TIMEOUT_S = 300.0
_UNSTATED = "acceptEdits"
"""What the hashes have always held for a file that states no `permission_mode`."""


def _test_list(value: object, info: ValidationInfo) -> object:
    """A list of tests, one test, or a file with a test on each line."""
    if not isinstance(value, str):
        return value
    if not (value.endswith(".txt") or os.path.isfile(beside(value, info))):  # noqa: PTH113 (never raises)
        return [value]
    file = as_fixture(value, info)
    places_of(info).lists.append(file.source)
    lines = [line.strip() for line in decoded(file.content)[0].splitlines()]
    if not any(lines):
        raise Invalid("empty", f"{value} lists no test.", "Write a test on each line, or remove the key.")
    return [line for line in lines if line]


def _hidden_file(value: object, info: ValidationInfo) -> Fixture:
    """A file beside the task file, or `{link: TARGET}` for a symbolic link."""
    if isinstance(value, dict) and value.keys() == {"link"} and isinstance(value["link"], str):
        target = os.fsencode(as_text(value["link"]))
        return Fixture(places_of(info).folder / "(link)", target, link=True)
    return as_fixture(value, info)


TestList = Annotated[tuple[Text, ...], BeforeValidator(_test_list)]


class _Task(Section):
    id: Id
    """A name of its own, made of `a-z`, `0-9`, `.`, `_` and `-`. An arm's name has the same form."""
    prompt: Text
    """Sent as you would type it, so `@path` attaches that file. A leading `/` runs no command."""
    source: Any = None
    """Your own note."""
    draft: bool = False
    """The prompt has not been reviewed yet. `run` and `check` warn of drafts."""
    tags: Annotated[tuple[Id, ...], ONE_OR_SEVERAL] = ()
    """Names by which `report --tag` picks tasks."""
    image: ImageKey = Field(None, description="The container image for this task, in place of the file's.")


class Question(_Task):
    reference: Text
    """The right answer."""
    must_mention: Texts = ()
    """Points that a right answer makes, in substance."""


class HiddenTests(Section):
    files: dict[InnerPath, Annotated[Fixture, BeforeValidator(_hidden_file)]] = Field(default_factory=dict)
    """Hidden files, as `path in the repository: file beside the task file`, or `path: {link: TARGET}` for a
    symbolic link."""
    cmd: Command
    """A shell command that runs the tests."""
    timeout: Annotated[float, BeforeValidator(as_seconds)] = DEFAULT_TIMEOUT_S
    """In seconds, or with a unit as in `5 min`. Running out is a failure."""
    protect: Texts = ("conftest.py", "pytest.ini", "sitecustomize.py")
    """Globs of paths whose changes are left out. Your list replaces the default. One without `/` matches at
    any depth."""
    junit: InnerPath | None = None
    """The report that `cmd` writes, as a path or a glob in the checkout. It is JUnit XML, unless its name
    ends in `.go.json` (from `go test -json`), `.cargo.txt` (both streams of `cargo test`) or `.tap`."""
    must_pass: TestList = ()
    """The tests that fail on the base and pass with the fix: a list, or a file with one name on each line."""
    must_keep_passing: TestList = ()
    """The tests that pass both before and after the fix, in the same forms."""

    @model_validator(mode="after")
    def _lists_need_a_report(self) -> Self:
        if (self.must_pass or self.must_keep_passing) and not self.junit:
            fix = "Have `cmd` write one, as with `pytest --junitxml=report.xml`, and add `junit: report.xml`."
            raise Invalid("no-report", "The listed tests are looked up in a JUnit XML report, and none is named.", fix)
        return self


class Rubric(Section):
    mistake: Text
    """What to avoid."""
    fix: Text
    """What to do instead."""


class Grading(Section):
    tests: HiddenTests | None = None
    """Tests that the agent never sees."""
    checks: dict[Id, Command] = Field(default_factory=dict)
    """`NAME: command`, such as a linter. Each must exit with 0, and is also the measure `check_NAME`."""
    judge: Rubric | None = None
    """What a second model looks for in the diff."""

    @model_validator(mode="after")
    def _at_least_one(self) -> Self:
        if not (self.tests or self.checks or self.judge):
            raise Invalid("grade", "A task is graded by `tests`, `checks` or a `judge`.", "Give at least one of them.")
        return self

    @property
    def runs_commands(self) -> bool:
        return bool(self.tests or self.checks)


class CodingTask(_Task):
    base: Annotated[Commit, AfterValidator(as_base)]
    """The commit to start from."""
    fix: Commit | None = None
    """A commit that solves the task. It proves that the tests can pass, and no agent sees it."""
    setup: Command | None = None
    """A shell command, run in each fresh checkout, for at most 30 minutes."""
    services: Services = Field(default_factory=dict, description="Services besides the file's, or in their place.")
    grade: Grading
    """At least one of `tests`, `checks` and `judge`."""
    max_feedback: Annotated[int, BeforeValidator(as_count)] = 3
    """The most corrections that the agent is sent."""

    def with_shared(
        self, setup: str | None, checks: Mapping[str, str], services: Services, image: Image | None
    ) -> "CodingTask":
        """With what the top of the file gives every task. That set-up runs first; otherwise the task's own win."""
        steps = [step for step in dict.fromkeys((setup, self.setup)) if step]
        both = " && ".join(f"(\n{step}\n)" for step in steps) if len(steps) > 1 else next(iter(steps), None)
        grade = self.grade.model_copy(update={"checks": {**checks, **self.grade.checks}})
        shared = {"services": {**services, **self.services}, "image": self.image or image}
        return self.model_copy(update={"setup": both, "grade": grade, **shared})


Task = Question | CodingTask


def prompt_hash(task: Task, permission_mode: str | None) -> str:
    """Covers what the agent was given. Stored rows hold it, so the recipe can never change."""
    if isinstance(task, Question):
        return digest([task.prompt, *_surroundings(task)])
    given = [task.prompt, task.base, task.setup or "", permission_mode or _UNSTATED, str(task.max_feedback)]
    return digest([*given, *_surroundings(task)])


def _surroundings(task: Task) -> list[str]:
    """Nothing for a task that has no image and no services."""
    services = task.services if isinstance(task, CodingTask) else {}
    commands = [json.dumps([name, service.run, service.ready]) for name, service in services.items()]
    return [*commands, find_image(task.image).id] if task.image else commands


def task_hash(task: Task, permission_mode: str | None, rule_checks: str = "") -> str:
    """Covers what bears on a result. Stored rows hold it, so the recipe can never change."""
    facts: list[object]
    if isinstance(task, Question):
        facts = [task.reference, task.must_mention]
    else:
        facts = [task.base, task.setup, permission_mode or _UNSTATED]
        if tests := task.grade.tests:
            files = {path: hashlib.sha256(fixture.content).hexdigest() for path, fixture in tests.files.items()}
            facts += [files, tests.cmd, tests.timeout, sorted(tests.protect), task.max_feedback]
            if tests.junit:
                facts += [tests.junit, sorted(tests.must_pass), sorted(tests.must_keep_passing)]
        if rubric := task.grade.judge:
            facts += [rubric.mistake, rubric.fix]
        if task.grade.checks:
            facts += [task.grade.checks, task.max_feedback]
        if rule_checks:
            facts.append(rule_checks)
    return hashlib.sha256(json.dumps([task.prompt, *facts, *_surroundings(task)], sort_keys=True).encode()).hexdigest()[
        :16
    ]
