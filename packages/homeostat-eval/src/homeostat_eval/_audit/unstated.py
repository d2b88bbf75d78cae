"""Finds what a task's checks rely on and its prompt does not say."""

import math
import re
from collections.abc import Iterator
from typing import Any

from homeostat_eval._audit.mutants import NUMBER
from homeostat_eval._checks.values import MODES, number_in
from homeostat_eval._tasks.task import Task

_TAG = re.compile(r"\b[A-Za-z]+-\d\w*")
_TIME = re.compile(r"(?<![\w.])(?:\d+(?:\.\d+)? ?[A-Za-z]+)+")


def missing_from_prompt(task: Task) -> Iterator[str]:
    """Ids and numbers, each with its check. 0 and 1 go without saying, and signs are not compared."""
    tags, numbers = set(_TAG.findall(task.prompt)), [0.0, 1.0, *_numbers_in(task.prompt)]
    for i, check in enumerate(task.checks, 1):
        for value in _scalars(check.model_dump(exclude_unset=True, exclude={"id", "note", "kind"})):
            missing = [tag for tag in _TAG.findall(value) if tag not in tags] if isinstance(value, str) else []
            used = map(float, NUMBER.findall(_TAG.sub("", value))) if isinstance(value, str) else [abs(value)]
            missing += [f"{x:g}" for x in used if not any(math.isclose(x, given) for given in numbers)]
            yield from (f"{what} (in {check.id or f'{check.kind}_{i}'})" for what in missing)


def _numbers_in(prompt: str) -> Iterator[float]:
    text = _TAG.sub("", " ".join(prompt.split()))
    for found in NUMBER.finditer(text):
        yield float(found[0])
        if text[found.end() :].lstrip().startswith("%"):
            yield float(found[0]) / 100
    yield from filter(None, map(number_in, _TIME.findall(text)))
    yield from (value for name, value in MODES.items() if name in text)


def _scalars(value: Any) -> Iterator[str | float]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _scalars(item)
    elif value is not None:
        yield value
