"""Tests a written task on its reference answer, on variants of it, and on mutants."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from homeostat_eval._audit.mutants import Data, lowercase_keys, mutants
from homeostat_eval._audit.trial import Group, Trial
from homeostat_eval._audit.unstated import missing_from_prompt
from homeostat_eval._checks.values import format_list, format_time
from homeostat_eval._scoring.score import Score, score_plant
from homeostat_eval._tasks.answers import find_file
from homeostat_eval._tasks.task import Task, TaskError
from homeostat_sim import Plant, ScenarioError, load, simulate
from homeostat_sim.reading import Document, Entry, Findings, Integer, Text, key

# Two plants that agree in these attributes behave the same.
_BEHAVIOUR_ATTRIBUTES = (
    "duration every init burn_in noise_keys units instruments sources operators wires alarms regimes start_regime "
    "changes transitions maintenance degradation"
)


class _Variants(Entry):
    version: Integer = key(1, "The version of this format.", ge=1, le=1)
    correct: dict[Text, dict[str, Any]] = key({}, "Right answers, each as the top-level keys that differ.")
    wrong: dict[Text, dict[str, Any]] = key({}, "Near misses, in the same form.")
    free: list[Text] = key([], "Generated near misses that the prompt allows, by name or place; `*` matches any text.")


def audit_written(task: Task, answers: Path, seeds: int) -> Iterator[Trial]:
    missing = list(dict.fromkeys(missing_from_prompt(task)))
    detail = f"the prompt does not give {format_list(missing, 20)}; times are in seconds" if missing else ""
    yield Trial("prompt", "ids and numbers", not missing, detail)
    path = find_file(Path(answers, "solutions"), task.id) or Path(answers, "solutions", f"{task.id}.yaml")
    yield (reference := _must_pass("reference", path.name, task.score(path)))
    if not reference.ok:
        return
    plant, variants = load(path, confine=True), _read_variants(Path(answers, "variants"), task.id)

    def changed(keys: Data) -> Document:
        data = {
            name: x for name, x in (lowercase_keys(plant.document.data) | lowercase_keys(keys)).items() if x is not None
        }
        return Document(data, plant.document.folder)

    for seed in range(plant.seed + 1, plant.seed + 1 + seeds):
        yield _must_pass("seeds", f"seed {seed}", task.score(changed({"seed": seed})))
    for dt in (plant.dt / 2, plant.dt * 2):
        if all(abs(time / dt - round(time / dt)) < 1e-6 and time >= dt for time in (plant.every, plant.duration)):
            output = lowercase_keys(plant.document.section("output") or {}) | {"every": plant.every}
            yield _must_pass("steps", f"dt {format_time(dt)}", task.score(changed({"dt": dt, "output": output})))
    if not variants.correct:
        yield Trial("correct", "a second solution", False, f"add one under `correct` in variants/{task.id}.yaml")
    for name, keys in variants.correct.items():
        yield _must_pass("correct", name, task.score(changed(keys)))
    for name, keys in variants.wrong.items():
        yield _must_fail(name, task.score(changed(keys)))
    for name, mutant in _near_misses(plant, variants.free):
        yield _must_fail(name, score_plant(task.id, task.checks, mutant))


def _near_misses(plant: Plant, free: list[str]) -> Iterator[tuple[str, Plant]]:
    """The mutants that are valid and build another plant."""
    seen = [_behaviour(plant)]
    for name, data in mutants(simulate(plant, signals=())):
        if any(fnmatchcase(text, pattern) for pattern in free for text in (name, name.rpartition(":")[0])):
            continue
        try:
            mutant = load(replace(plant.document, data=data), confine=True)
        except ScenarioError:
            continue
        if _behaviour(mutant) not in seen:
            seen.append(_behaviour(mutant))
            yield name, mutant


def _behaviour(plant: Plant) -> list[object]:
    faults = [replace(fault, until=None) for fault in plant.faults]  # a repair may come first
    return [plant.document.section("models"), faults, *(getattr(plant, name) for name in _BEHAVIOUR_ATTRIBUTES.split())]


def _failure_reason(result: Score) -> str:
    if not result.valid:
        return f"not valid: {format_list([problem.reason for problem in result.errors])}"
    failed = [f"{verdict.id}: {verdict.evidence}" for verdict in result.checks if not verdict.holds]
    return f"not run: {result.not_run}" if result.not_run else format_list(failed)


def _must_pass(group: Group, name: str, result: Score) -> Trial:
    return Trial(group, name, result.success, _failure_reason(result))


def _must_fail(name: str, result: Score) -> Trial:
    """An invalid near miss would fail whatever the checks are, so it proves nothing."""
    return Trial("wrong", name, result.valid and not result.success, _failure_reason(result) or "it passes every check")


def _read_variants(folder: Path, task: str) -> _Variants:
    path = find_file(folder, task)
    if path is None:
        return _Variants()
    try:
        findings = Findings(Document.read(path))
        data = {name: value for name, value in findings.document.data.items() if not name.startswith("x-")}
        variants = findings.parse(_Variants, data, ())
        findings.raise_errors()
    except ScenarioError as invalid:
        raise TaskError.within(path, invalid) from None
    assert variants is not None
    return variants
