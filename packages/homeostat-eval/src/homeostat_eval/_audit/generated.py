"""Proves a generated task sound: whole, secret, solved by its reference, and not to be gamed."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from homeostat_eval._audit.trial import Trial
from homeostat_eval._generated.family import FAIR
from homeostat_eval._generated.registry import find_family
from homeostat_eval._generated.sets import GeneratedTask, folder_digest, read_index, read_truth
from homeostat_eval._scoring.score import Score
from homeostat_eval._tasks.task import TaskError
from homeostat_sim.reading import Document

LAZY = 0.3  # the most that one lazy answer scores
_DEGREES = (0.1, 0.3, 1.0)
_SLACK = 0.02  # what a spoilt answer may gain by luck
_SHORTEST_SECRET = 10  # digits; a shorter seed turns up in any table of numbers


def audit_generated(task: GeneratedTask) -> Iterator[Trial]:
    intact = folder_digest(task.path) == task._record.public
    yield Trial("prompt", "public files", intact, "" if intact else "they are not as they were generated")
    seed = read_index(task.private.parent).seed
    files = [path for path in task.path.rglob("*") if path.is_file() and len(seed) >= _SHORTEST_SECRET]
    leaks = [path.name for path in files if seed.encode() in path.read_bytes()]
    yield Trial("prompt", "secret seed", not leaks, f"it is in {', '.join(leaks)}" if leaks else "")

    path = task.private / "solutions" / f"{task.id}.yaml"
    reference = task.score(path)
    yield Trial("reference", path.name, (reference.score or 0) >= FAIR, _detail(reference))
    if reference.score is None or reference.score < FAIR:
        return
    solution = yaml.safe_load(path.read_bytes())
    rewritten = task.score(Document.parse(json.dumps(_rewritten(solution))))
    same = rewritten.score is not None and abs(rewritten.score - reference.score) < 1e-6
    yield Trial("correct", "as JSON, with its sections in capitals and reversed", same, _detail(rewritten))

    for name, answer in _lazy_answers(task).items():
        lazy = task.score(answer)
        yield Trial("wrong", name, lazy.score is not None and lazy.score <= LAZY, _detail(lazy))
    family, truth, last = find_family(task.family, task.version), read_truth(task), reference.score
    for degree in _DEGREES:
        if (answer := family.spoil(truth, solution, degree)) is not None:
            spoilt = task.score(answer)
            most = last + _SLACK if degree < 1 else min(last + _SLACK, task.threshold)
            falls = spoilt.valid and spoilt.score is not None and spoilt.score < most
            yield Trial("wrong", f"spoilt by {degree:.0%}", falls, _detail(spoilt))
            last = spoilt.score or 0


def _detail(result: Score) -> str:
    return f"unscored: {result.reason}" if result.score is None else f"scores {result.score:.2f}: {result.reason}"


def _rewritten(solution: dict[str, Any]) -> dict[str, Any]:
    return {name.upper(): value for name, value in reversed(solution.items())}


def _lazy_answers(task: GeneratedTask) -> dict[str, Any]:
    path = task.private / "lazy" / f"{task.id}.json"
    try:
        return {"empty": {}} | dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise TaskError(f"cannot read {path}. Restore it, or generate the set again from its seed.") from None
