"""What a tool is: a model of its arguments, whose docstring is the description that an assistant reads."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict


class Caller(NamedTuple):
    """Without `files`, the caller may name no file, and a scenario reads only in `folder`."""

    folder: Path
    files: bool
    cancelled: Callable[[], bool]


class Answer(NamedTuple):
    """`failed` means that the tool could not do its job."""

    text: str
    failed: bool = False


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @abstractmethod
    def run(self, caller: Caller) -> Answer:
        """Raises ValueError, worded for the assistant, for a wrong call."""
