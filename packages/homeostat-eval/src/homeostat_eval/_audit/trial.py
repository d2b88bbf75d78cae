"""The outcome of one test of a task."""

from dataclasses import dataclass
from typing import Literal

Group = Literal["prompt", "reference", "seeds", "steps", "correct", "wrong"]


@dataclass(frozen=True)
class Trial:
    """One test of a task. `detail` says what went wrong, or for a near miss, what caught it."""

    group: Group
    name: str
    ok: bool
    detail: str = ""
