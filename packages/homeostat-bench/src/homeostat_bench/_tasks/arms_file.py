"""The `arms` of a task file alone, for a study whose tasks come from elsewhere."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationError

from homeostat_bench._core.errors import TaskFileError
from homeostat_bench._tasks.arms import ArmEntry, ArmSpec, arm_problems, arm_specs
from homeostat_bench._tasks.file import explain, has_own_keys
from homeostat_bench._tasks.values import Hosts, Id, Model, Places, Section, Shown
from homeostat_bench._tasks.yaml import read_yaml

_ABOUT_TASKS = (
    *("version", "repo", "judge_model", "permission_mode", "primary", "margin", "setup", "checks"),
    *("questions", "coding"),
)


class _Entry(ArmEntry):
    skill: bool = False


class _Contents(Section):
    model: Model | None = None
    network: Hosts = ()
    show: Shown = ()
    arms: dict[Id, Annotated[_Entry, BeforeValidator(lambda value: value or {})]] = Field(default_factory=dict)


@dataclass(frozen=True)
class ArmsFile:
    arms: tuple[ArmSpec, ...]
    """The baseline first, each with the file's own `network` and `show`."""
    with_skill: tuple[str, ...]
    """The arms that say `skill: true`. The study knows which skill that is."""


def load_arms(file: Path, model: str | None = None) -> ArmsFile:
    """`model` stands in for the file's own. What a task file says of its tasks is skipped. Raises `TaskFileError`."""
    document = read_yaml(file, has_own_keys)
    if not isinstance(document.data, dict) or not document.data.get("arms"):
        document.refuse("no-arms", None, "There are no arms.", "Write `arms:`, and each arm below it by its name.")
    data = {key: value for key, value in document.data.items() if not key.startswith("x-") and key not in _ABOUT_TASKS}
    data |= {"model": model} if model else {}
    for where in [where for where in document.lines if where[:1] == ("arms",) and where[2:] == ("rules",)]:
        fix = "Remove it, or lay them out with `files`."
        document.refuse("unknown-key", document.lines[where], "Only a task file's arms take `rules`.", fix)
    problems = [*document.problems, *arm_problems(document, data)]
    try:
        contents = _Contents.model_validate(data, context=Places(file.parent, None))
    except ValidationError as error:
        raise TaskFileError(file, [*problems, *(explain(document, one) for one in error.errors())]) from None
    if problems:
        raise TaskFileError(file, problems)
    arms = (
        replace(spec, network=(*contents.network, *spec.network), show=(*contents.show, *spec.show))
        for spec in arm_specs(contents.arms, contents.model)
    )
    return ArmsFile(tuple(arms), tuple(name for name, entry in contents.arms.items() if entry.skill))
