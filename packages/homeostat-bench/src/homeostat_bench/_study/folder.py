"""Whether a folder can take more rows of a study, and under which design. Different treatments are never pooled."""

from collections.abc import Iterator, Mapping, Sequence

from homeostat_bench._core.arm import identity_changes
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Design, Row
from homeostat_bench._report.warnings import LATE_MARGIN
from homeostat_bench._runner.designs import stop_plan
from homeostat_bench._study.outlook import tasks_with
from homeostat_bench._study.study import Selection, Study

_WAYS_ON = {
    "the sandbox was harbor": "This folder was begun on Harbor, which has no corrections. Carry it on with --harbor.",
    "is now harbor": "This folder was begun on this machine, with corrections. Carry it on without --harbor.",
    "the sandbox was off": "This folder was begun without a sandbox. Carry it on with --no-sandbox.",
    "the sandbox was on": "This folder was begun in the sandbox. Carry it on without --no-sandbox.",
    "the grading of": "Where only the grading has changed, `homeostat bench regrade` grades the saved work again.",
}


def require_the_same_study(study: Study, rows: Sequence[Row], identities: Mapping[str, Mapping[str, str]]) -> None:
    """`identities` are the arms' own, as far as they are known yet."""
    tasks = {task.id: task for task in study.tasks}
    changes: dict[str, None] = {}
    for row in rows:
        which = f"in the arm {row.condition}, " if study.named_arms else ""
        of_the_arm = identity_changes(_identity_in(row), identities.get(row.condition, {}))
        changes |= dict.fromkeys(which + change for change in of_the_arm)
        changes |= dict.fromkeys(tasks[row.id].changes_since(row) if row.id in tasks else ())
    if moved := [change for change in changes if "the sandbox was" in change and "harbor" in change]:
        changes = dict.fromkeys(moved)  # all else that differs follows from it
    if changes:
        ways_on = [way for sign, way in _WAYS_ON.items() if any(sign in change for change in changes)]
        del ways_on[1 if moved else len(ways_on) :]
        ways_on.append("Undo that, delete those runs to redo them, or start a new folder with --out.")
        listed = (f"  {change}" for change in changes)
        raise BenchError(
            "\n".join([f"The runs in {study.store.out} cannot be mixed with new ones:", *listed, *ways_on])
        )


def _identity_in(row: Row) -> Mapping[str, str]:
    """The first release kept none, and named the plugin in both conditions."""
    known = {"model": row.model, "plugin": row.plugin if row.condition == "after" else None}
    return row.identity or {part: value for part, value in known.items() if value}


def design_for(study: Study, selection: Selection, recorded: Design, rows: Sequence[Row]) -> Design:
    """What the folder will record. The primary measure never changes, and a study that ran until clear stays one."""
    baseline, selected = study.arm_names[0], [task for task in study.tasks if task.id in selection.tasks]
    if selection.until_clear and not (recorded.primary and tasks_with(recorded.primary, selected)):
        fix = "Start a new folder with --out, and name" if rows else "Name"
        fix += " one in the task file, such as `primary: coding_solved`."
        raise BenchError(f"--until-clear needs a primary measure that these tasks have. {fix}")
    if selection.until_clear and (baseline not in selection.arms or len(selection.arms) < 2):
        raise BenchError(f"--until-clear pairs each arm with the baseline. Select `{baseline}` and at least one more.")
    in_use = {baseline, *selection.arms, *(row.condition for row in rows)}
    known = dict.fromkeys((*study.arm_names, *(recorded.arms or ())))
    return Design(
        primary=recorded.primary,
        arms=tuple(name for name in known if name in in_use) if study.named_arms else None,
        margin=study.margin if recorded.primary == study.primary else recorded.margin,
        until_clear=recorded.until_clear or selection.until_clear,
        first_round=max(recorded.first_round, len(selected) if selection.until_clear else 0),
        stop=stop_plan(recorded, rows, selection.max_pairs) if selection.until_clear else recorded.stop,
    )


def about_the_folder(
    study: Study, selection: Selection, recorded: Design, design: Design, rows: Sequence[Row]
) -> Iterator[str]:
    out = study.store.out
    gone = {
        "tasks": {row.id for row in rows} - {task.id for task in study.tasks},
        "arms": {row.condition for row in rows} - set(study.arm_names),
    }
    for kind, names in gone.items():
        if listed := ", ".join(sorted(names)):
            yield f"{out} has rows of {kind} that are no longer in the file, and reports count them: {listed}."
    if design.primary != study.primary:
        yield (
            f"The primary measure of {out} stays {design.primary or 'unset'}: it has to be chosen before the first "
            "run. To change it, start a new folder with --out."
        )
    if rows and design.margin not in (None, recorded.margin):
        yield LATE_MARGIN
    if rows and recorded.arm_names[0] != design.arm_names[0]:
        yield f"The baseline of {out} was {recorded.arm_names[0]}, and is now {design.arm_names[0]}."
    if design.until_clear and not selection.until_clear:
        yield f"{out} was run until clear, so further repeats count only toward the verdict on these very tasks."
