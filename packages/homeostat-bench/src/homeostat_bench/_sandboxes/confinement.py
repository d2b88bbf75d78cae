"""What a study asks of whichever sandbox it gets."""

from dataclasses import dataclass
from pathlib import Path

WITHOUT = "To do without, give --no-sandbox: agents and tests can then read the answers and change your files."


@dataclass(frozen=True)
class Confinement:
    hidden: tuple[Path, ...] = ()
    """Answers and results. They stay out of sight even inside a folder that is shown, and no file in them shows."""
    shown: tuple[Path, ...] = ()
    """For every command to read."""
