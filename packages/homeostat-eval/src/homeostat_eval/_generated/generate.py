"""Makes a set of tasks from a seed."""

import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from homeostat_eval._generated.family import FAIR, Family, Instance, Rejected
from homeostat_eval._generated.registry import BUILT_IN, find_family
from homeostat_eval._generated.sets import GeneratedTask, read_set, write_index, write_task
from homeostat_eval._generated.text import yaml_text
from homeostat_eval._tasks.task import TaskError
from homeostat_sim.reading import Document

_MOST_DRAWS = 50
_MOST_TASKS = 999  # of one family and level, since ids have three digits


def generate(
    out: str | os.PathLike[str],
    *,
    families: Iterable[str] | None = None,
    levels: Iterable[int] | None = None,
    count: int = 1,
    seed: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[GeneratedTask, ...]:
    """Write `count` tasks of each family and level to the new folder `out`. Raises TaskError.

    Without `seed`, a large secret one is drawn. A task depends only on the seed, its id and its family's version.
    """
    out, wanted = Path(out), _wanted(families, levels, count)
    if seed is None:
        seed = secrets.randbits(128)
    if seed < 0:
        raise TaskError(f"the seed is {seed}. Give one of 0 or more.")
    try:
        if os.path.lexists(out) and any(out.iterdir()):
            raise TaskError(f"{out} is not empty. Name a new folder, so that no set is overwritten.")
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        # Made beside its place and then moved, so that an interruption leaves no half of a set.
        with tempfile.TemporaryDirectory(dir=out.resolve().parent, prefix=".generating-") as scratch:
            folder, records = Path(scratch, "set"), []
            for done, (family, level, number) in enumerate(wanted):
                if progress:
                    progress(done, len(wanted))
                name = f"{family.name}-{level}-{number:03}"
                records.append(write_task(folder, name, family, level, _draw_fair(family, level, name, seed)))
            write_index(folder, seed, records)
            out.mkdir(exist_ok=True)
            for part in ("public", "private"):
                (folder / part).rename(out / part)
    except OSError as error:
        raise TaskError(f"cannot write {out}: {error.strerror}. Name a new folder that you can write to.") from None
    return tuple(read_set(out).values())


def _wanted(names: Iterable[str] | None, levels: Iterable[int] | None, count: int) -> list[tuple[Family, int, int]]:
    if not 1 <= count <= _MOST_TASKS:
        raise TaskError(f"the count is {count}. Give one from 1 to {_MOST_TASKS}.")
    names = BUILT_IN if names is None else [names] if isinstance(names, str) else names
    chosen, wanted = None if levels is None else sorted(set(levels)), []
    for family in map(find_family, dict.fromkeys(names)):
        for level in family.levels if chosen is None else chosen:
            if level not in family.levels:
                known = ", ".join(map(str, family.levels))
                raise TaskError(f"the family {family.name} has no level {level}. Use one of: {known}.")
            wanted += [(family, level, number) for number in range(1, count + 1)]
    if not wanted:
        raise TaskError("no family or no level was named. Give at least one of each.")
    return wanted


def _draw_fair(family: Family, level: int, name: str, seed: int) -> Instance:
    why = ""
    for attempt in range(_MOST_DRAWS):
        stream = np.random.SeedSequence(seed, spawn_key=(*name.encode(), family.version, attempt))
        try:
            instance = family.draw(level, np.random.default_rng(stream))
        except Rejected as rejected:
            why = str(rejected)
            continue
        # Graded as it will be read back.
        grade = family.grade(json.loads(json.dumps(instance.truth)), Document.parse(yaml_text(instance.solution)))
        if grade.score >= FAIR:
            return instance
        why = f"the reference answer scored {grade.score:.2f}"
    raise TaskError(f"{name}: none of {_MOST_DRAWS} draws was fair; in the last, {why}. Try another seed.")
