"""What a check, a proof or a draft says about a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed"]
    code: str
    message: str
    output: str = ""
    """The end of what the command in question printed."""
    task: str | None = None
    """None for what concerns the whole file, the login or the plugin."""


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" (and {len(names) - 3:,} more)" if len(names) > 3 else "")
