"""Which attempts a folder still lacks, and what they may cost. Calls nothing and writes nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from homeostat_bench import BenchError, Budget, Call
from homeostat_bench.runner import fixed_repeats, identity_changes
from homeostat_eval._generated.registry import find_family
from homeostat_eval._generated.sets import GeneratedTask, read_truth
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_eval.attempt import store
from homeostat_eval.attempt.store import Record
from homeostat_eval.attempt.task import Attempt
from homeostat_eval.attempt.writer import CONDITIONS, Condition, Writer

Identities = Mapping[Condition, Mapping[str, str]]
_LONGER_WORK = 6  # a guess: a generated task takes many minutes of analysis, and a fixed one a few turns


@dataclass(frozen=True)
class Selection:
    """What the user asked for."""

    writer: Writer
    tasks: Sequence[Task]
    conditions: Sequence[Condition]
    repeats: int
    out: Path
    sandbox: bool = False

    @property
    def has_a_shell(self) -> bool:
        return any(isinstance(task, GeneratedTask) for task in self.tasks)


@dataclass(frozen=True)
class Plan:
    selection: Selection
    selected: tuple[Attempt, ...]
    remaining: tuple[Attempt, ...]
    earlier: tuple[Record, ...]

    def budget(self, limit_usd: float = math.inf, call_cap_usd: float | None = None) -> Budget:
        # What a timed-out attempt was charged is itself an estimate.
        costs = [record.cost_usd for record in self.earlier if record.cost_usd and record.error != "timeout"]
        guess = (self.selection.writer.first_guess_usd or 0.0) * (_LONGER_WORK if self.selection.has_a_shell else 1)
        return Budget(
            limit_usd,
            call_cap_usd=call_cap_usd,
            earlier=[Call(kind="coding", cost_usd=cost) for cost in costs],
            first_guess_usd={"coding": guess},
        )

    @property
    def estimate_usd(self) -> float | None:
        if self.selection.writer.first_guess_usd is None:
            return None
        return round(self.budget().estimate("coding") * len(self.remaining), 10)


def plan(selection: Selection, identities: Identities | None = None) -> Plan:
    """Raises `BenchError` if the folder holds anything that new attempts would overwrite or be mixed up with."""
    out, conditions = selection.out, list(selection.conditions)
    if out.exists() and not out.is_dir():
        raise BenchError(f"{out} is not a folder. Choose another with --out.")
    for chosen in selection.tasks:
        _check_gradable(chosen)
    split = len(conditions) > 1 or any(_is_used(out / condition) for condition in CONDITIONS)
    if split and any(map(store.read_records, store.repeat_folders(out))):
        raise BenchError(f"{out} holds the attempts of one condition. For both, choose another folder with --out.")
    roots = {condition: out / condition for condition in CONDITIONS} if split else {conditions[0]: out}
    records = {folder: store.read_records(folder) for root in roots.values() for folder in store.repeat_folders(root)}
    changes = [
        change
        for condition, root in roots.items()
        for folder in store.repeat_folders(root)
        for record in records[folder].values()
        for change in _changes(record, condition, selection, (identities or {}).get(condition, {}))
    ]
    if changes:
        lines = [f"The attempts in {out} cannot be mixed with new ones:", *dict.fromkeys(changes)]
        raise BenchError("\n  ".join(lines) + "\nUndo that, or choose another folder with --out.")

    tasks, named = {task.id: task for task in selection.tasks}, {str(name): name for name in conditions}
    selected = tuple(
        Attempt(
            tasks[task],
            named[arm],
            n,
            store.folder_of_repeat(roots[named[arm]], n, selection.repeats),
            selection.writer,
        )
        for task, n, arm in fixed_repeats(list(tasks), conditions, selection.repeats)
    )
    for one in selected:
        if file := store.foreign_record(one.folder, one.task.id):
            raise BenchError(f"No attempt wrote {file}. Move it away, or choose another folder with --out.")
        for folder in (one.folder, roots[one.condition]):
            if store.is_foreign(folder, one.task.id):
                raise BenchError(
                    f"{folder} has a solution to {one.task.id} that no attempt made. "
                    "Move it away, or choose another folder with --out."
                )
    remaining = tuple(one for one in selected if one.task.id not in records.get(one.folder, ()))
    return Plan(selection, selected, remaining, tuple(one for found in records.values() for one in found.values()))


def _check_gradable(task: Task) -> None:
    """So that nothing is spent on an answer that would go unscored."""
    if isinstance(task, GeneratedTask):
        try:
            find_family(task.family, task.version)
            read_truth(task)
        except TaskError as error:
            raise BenchError(f"{task.id} could not be scored: {error}") from None


def _is_used(root: Path) -> bool:
    return any(map(store.is_attempted, store.repeat_folders(root)))


def _changes(record: Record, condition: Condition, selection: Selection, identity: Mapping[str, str]) -> Iterator[str]:
    writer = selection.writer
    pairs = {
        "condition": (record.condition, condition),
        "assistant": (record.assistant, writer.name),
        "model": (record.model, writer.model),
    }
    if record.plugin and writer.plugin and writer.plugin != record.plugin.partition("@")[0]:
        pairs["plugin"] = (record.plugin, writer.plugin)
    yield from (f"the {name} was {old} and is now {new}" for name, (old, new) in pairs.items() if old != new)
    yield from identity_changes(record.identity or {}, {"sandbox": "on" if selection.sandbox else "off", **identity})
    for task in selection.tasks:
        if task.id == record.task and store.prompt_hash(task) != record.prompt_hash:
            if isinstance(task, GeneratedTask):
                yield f"{task.id} was attempted on another set, or a file in {task.path} has changed since"
            else:
                yield f"the request of {task.id} has changed (to attempt it again, delete its solutions)"
