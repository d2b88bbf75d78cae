"""The report of a study's results, with the margin that its task file gives today."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import read_design
from homeostat_bench._harbor.jobs import is_job, read_job
from homeostat_bench._report.folders import Results, read_folder
from homeostat_bench._report.report import report_on
from homeostat_bench._tasks.file import read_margin

if TYPE_CHECKING:
    from homeostat_stats import Report

Location = str | os.PathLike[str]


def report(
    out: Location | Sequence[Location], *, tasks: Location | None = None, tags: Collection[str] = ()
) -> "Report":
    """Compare each arm in a results folder with the baseline. It only reads, so a run may still be going.

    A folder may also be a job of Harbor's. Several folders of one study are joined. `tags` picks the tasks that have
    any of them. The margin is that of the task file `tasks` if it has one, and otherwise the one recorded at the last
    run.
    """
    folders = [Path(out)] if isinstance(out, str | os.PathLike) else [Path(folder) for folder in out]
    if not folders:
        raise BenchError("Name at least one results folder.")
    margin = None if tasks is None else read_margin(Path(tasks), read_design(folders[0]).primary)
    return report_on(folders, margin, [tags] if isinstance(tags, str) else tags, _read)


def _read(folder: Path) -> Results:
    return read_job(folder) if is_job(folder) else read_folder(folder)
