"""Reads one results folder, or joins several that hold parts of one study."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from homeostat_bench._core.arm import identity_changes
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import Design, Row, read_design, read_rows, transcript_file
from homeostat_bench._report.facts import distinct


@dataclass(frozen=True)
class Results:
    design: Design
    runs: Mapping[str, Sequence[Row]]
    """By arm, the baseline first."""
    transcripts: Mapping[tuple[str, str, int], Path]
    """The files that exist, by arm, task and repeat."""
    warnings: Sequence[str] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    more_runs: str = ""
    """These three are what a folder that another program wrote adds to the report."""

    @property
    def rows(self) -> list[Row]:
        return [row for own in self.runs.values() for row in own]

    def tagged(self, tags: Collection[str]) -> "Results":
        """The tasks that have any of the tags, in any of their runs."""
        known = {tag for row in self.rows for tag in row.tags}
        if unknown := sorted(set(tags) - known):
            have = f"Their tags are: {', '.join(sorted(known))}." if known else "Give the tasks `tags` before they run."
            raise BenchError(f"No task in these results has the tag `{unknown[0]}`. {have}")
        return self.only({row.id for row in self.rows if set(row.tags) & set(tags)})

    def only(self, tasks: set[str]) -> "Results":
        first_round = {row.id for row in self.rows if row.repeat == 1}
        still_to_run = max(0, self.design.first_round - len(first_round))
        return replace(
            self,
            design=self.design.model_copy(update={"first_round": len(tasks & first_round) + still_to_run}),
            runs={arm: [row for row in own if row.id in tasks] for arm, own in self.runs.items()},
        )


def read_results(folders: Sequence[Path], read: Callable[[Path], Results] | None = None) -> Results:
    """Raises `BenchError`, with the reason, for folders that are not of one study."""
    by_path = {folder.resolve(): folder for folder in folders}
    parts = {folder: (read or read_folder)(folder) for _, folder in sorted(by_path.items())}
    (_, joined), *others = parts.items()
    for index, (folder, part) in enumerate(others, 1):
        for earlier in list(parts)[:index]:
            if reasons := list(dict.fromkeys(_differences(parts[earlier], part))):
                listed = "".join(f"\n  {reason}" for reason in reasons)
                raise BenchError(f"{earlier} cannot be joined with {folder}:{listed}\nReport on each by itself.")
        joined = _joined(joined, part)
    return joined


def read_folder(out: Path) -> Results:
    design = read_design(out)
    runs = {arm: read_rows(out, arm) for arm in design.arm_names}
    if not any(runs.values()):
        raise BenchError(f"{out}: no results here. Make some with `homeostat bench run`, or name their folder.")
    # Unlike the methods of a Path, these never raise for a name that is too long or a folder that is locked.
    kept = [arm for arm in runs if os.path.isdir(transcript_file(out, arm, "any", 1).parent)]  # noqa: PTH112
    files = {
        (arm, row.id, row.repeat): transcript_file(out, arm, row.id, row.repeat) for arm in kept for row in runs[arm]
    }
    return Results(design, runs, {run: file for run, file in files.items() if os.path.isfile(file)})  # noqa: PTH113


def _differences(one: Results, other: Results) -> Iterator[str]:
    if one.design.until_clear or other.design.until_clear:
        yield "a study that ran until clear stopped on its own results, so no other runs can be added to it"
    if bool(one.design.arms) != bool(other.design.arms):
        yield "one has named arms, and the other a plugin off and on"
        return
    old, new = (_settings(part) for part in (one, other))
    for name in (name for name in old if name in new and old[name] != new[name]):
        if name.startswith("task "):
            yield f"the {name} has changed"
        else:
            yield f"the {name} was {old[name] or 'unset'} and is now {new[name] or 'unset'}"
    for arm in (arm for arm, own in one.runs.items() if own and other.runs.get(arm)):
        identities = (_identity(part.runs[arm][-1]) for part in (one, other))
        yield from (f"in the arm {arm}, {change}" for change in identity_changes(*identities))


def _settings(results: Results) -> dict[str, object]:
    """What must be equal wherever two folders both have it."""
    design, rows = results.design, results.rows
    return {
        "baseline": design.arm_names[0],
        "primary measure": design.primary,
        "margin": design.margin,
        **({"judge model": ", ".join(judges)} if (judges := distinct(rows, "judge_model")) else {}),
        **{f"task {row.id}": row.task_hash for row in rows if row.task_hash},
    }


def _identity(row: Row) -> Mapping[str, str]:
    return row.identity or ({"model": row.model} if row.model else {})


def _joined(one: Results, other: Results) -> Results:
    """Each folder counts its repeats from 1. Where two have the same run of a task, the later one's count on.

    They do so in all its arms alike, which keeps its pairs together. A row that was copied from one folder to the
    other counts once.
    """
    taken = {(row.condition, row.id, row.repeat) for row in one.rows}
    seen = {_fingerprint(row) for row in one.rows}
    added = [row for row in other.rows if _fingerprint(row) not in seen]
    last = {row.id: row.repeat for row in sorted(one.rows, key=lambda row: row.repeat)}
    clashing = {row.id for row in added if (row.condition, row.id, row.repeat) in taken}
    runs = {arm: list(one.runs.get(arm, ())) for arm in (*one.runs, *other.runs)}
    transcripts = dict(one.transcripts)
    for row in added:
        repeat = row.repeat + (last[row.id] if row.id in clashing else 0)
        runs[row.condition].append(row.model_copy(update={"repeat": repeat}))
        if file := other.transcripts.get((row.condition, row.id, row.repeat)):
            transcripts[row.condition, row.id, repeat] = file
    arms = tuple(runs) if one.design.arms else None
    design, warnings = one.design.model_copy(update={"arms": arms}), (*one.warnings, *other.warnings)
    return replace(one, design=design, runs=runs, transcripts=transcripts, warnings=warnings)


def _fingerprint(row: Row) -> str:
    """All but the repeat, which an earlier join may have changed, where a session tells the run from others."""
    return row.model_dump_json(exclude={"repeat"} if row.session_id else None)
