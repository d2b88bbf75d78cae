"""What a study asks of whichever sandbox it gets."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from homeostat_bench._core.workspace import Image

WITHOUT = "To do without, give --no-sandbox: agents and tests can then read the answers and change your files."


@dataclass(frozen=True)
class Confinement:
    hidden: tuple[Path, ...] = ()
    """Answers and results. They stay out of sight even inside a folder that is shown, and no file in them shows."""
    shown: tuple[Path, ...] = ()
    """For every command to read."""
    image: Image | None = None
    """For what belongs to no task, such as the judge. With it, bubblewrap is not needed."""
    memory: int | None = None

    @property
    def memory_bytes(self) -> int:
        """The most that one command may use, with all that it starts."""
        return self.memory or psutil.virtual_memory().total // 2
