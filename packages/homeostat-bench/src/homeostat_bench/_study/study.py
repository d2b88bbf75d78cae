"""A study: tasks, arms, a design and a store. The bench's task files and the eval's attempts both become one."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.measures import Definition, measure_named
from homeostat_bench._core.rows import CONDITIONS, CallKind
from homeostat_bench._core.task import Store, Task
from homeostat_bench._core.workspace import Sandbox, Workspace
from homeostat_bench._sandboxes.confinement import Confinement
from homeostat_bench._system.process import scratch_folder

MAX_REPEATS = 1000
MAX_PAIRS = 10_000


@dataclass(frozen=True)
class Advice:
    text: str
    published: str = ""
    """What a report says of it, if anything. It names no task and no path."""


@dataclass(frozen=True)
class Selection:
    """The part of a study that one invocation works on."""

    tasks: Collection[str]
    arms: Collection[str]
    repeats: int = 1
    until_clear: bool = False
    """Pairs are added in place of `repeats`, until each arm's verdict is clear or it has `max_pairs`."""
    max_pairs: int = 100

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise BenchError(f"Repeats go from 1 to {MAX_REPEATS}.")
        if not 1 <= self.max_pairs <= MAX_PAIRS:
            raise BenchError(f"The most pairs go from 1 to {MAX_PAIRS:,}.")


@contextmanager
def empty_workspace(sandbox: Sandbox, arm: Arm) -> Iterator[Workspace]:
    with scratch_folder() as folder, sandbox.workspace(folder) as workspace:
        yield workspace


@dataclass(frozen=True, kw_only=True)
class Study:
    tasks: Sequence[Task]
    arms: Sequence[Arm]
    """The baseline first."""
    store: Store
    confinement: Confinement | None
    """None for no sandbox."""
    harbor: Mapping[str, Any] | None = None
    """The environment in which Harbor makes the runs, if they are not made on this machine."""
    judge: Arm | None = None
    primary: str | None = None
    margin: float | None = None
    own_measures: Sequence[Definition] = ()
    """Those that its kind of task defines, where a mean of which more is better would not do."""
    named_arms: bool = True
    """False for the two that a study has when none are given."""
    cwd: Path = field(default_factory=Path.cwd)
    """From where agents are looked up."""
    place_to_try: Callable[[Sandbox, Arm], AbstractContextManager[Workspace]] = empty_workspace
    """Where an arm is tried before anything is spent. It may raise `BenchError` as it closes."""
    first_guess_usd: Mapping[CallKind, float] | None = None
    advice: Sequence[Advice] = ()

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(arm.name for arm in self.arms) if self.named_arms else CONDITIONS

    def measure(self, name: str) -> Definition:
        return next((measure for measure in self.own_measures if measure.name == name), None) or measure_named(name)

    def selected(self, selection: Selection) -> tuple[list[Task], list[Arm]]:
        """In the study's own order. Each arm's identity then says whether there is a sandbox."""
        sandbox = {"sandbox": "harbor" if self.harbor else "on" if self.confinement else "off"}
        arms = [replace(arm, traits={**arm.traits, **sandbox}) for arm in self.arms if arm.name in selection.arms]
        return [task for task in self.tasks if task.id in selection.tasks], arms
