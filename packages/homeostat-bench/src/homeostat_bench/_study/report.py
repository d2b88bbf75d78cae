"""The report of a results folder, with the margin that its task file gives today."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from homeostat_bench._core.rows import read_design
from homeostat_bench._report.report import report_on
from homeostat_bench._tasks.file import read_margin

if TYPE_CHECKING:
    from homeostat_stats import Report


def report(out: Path, *, tasks: str | os.PathLike[str] | None = None) -> "Report":
    """Compare each arm in a results folder with the baseline. It only reads, so a run may still be going.

    The margin is that of the task file `tasks` if it has one, and otherwise the one recorded at the last run.
    """
    folder = Path(out)
    return report_on(folder, None if tasks is None else read_margin(Path(tasks), read_design(folder).primary))
