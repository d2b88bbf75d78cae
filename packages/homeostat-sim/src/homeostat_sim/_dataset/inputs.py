"""What a data set is made from, pinned down so that a change is noticed."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from homeostat_sim._dataset.model import DatasetError, Job
from homeostat_sim._run.folder import named_paths, sha256
from homeostat_sim._run.meta import jsonable, versions
from homeostat_sim._scenario.document import Document


def new_job(document: Document, twins: bool) -> Job:
    digests = {path: file_digest(document.folder / path) for path in named_paths(plant_sections(document.data))}
    return Job(document, twins, {path: digest for path, digest in digests.items() if digest}, versions())


def scenario_digest(document: Document) -> str:
    """Comments and layout do not count. The order of keys does, since weighted choices follow it."""
    return hashlib.sha256(json.dumps(plant_sections(document.data)).encode()).hexdigest()


def check_inputs(job: Job) -> None:
    """A worker with other files or another release would quietly make other numbers."""
    if job.versions != _own_versions():
        reason = f"a worker has {listed(_own_versions())}, and this process has {listed(dict(job.versions))}"
        raise DatasetError("other_version", reason, "Install the same versions everywhere.")
    for path, digest in job.replayed.items():
        if file_digest(job.document.folder / path) != digest:
            fix = "Leave it alone during the run. On a cluster, give its path relative to the scenario."
            raise DatasetError("changed", f"a worker found {path} missing or different", fix)


def listed(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def file_digest(path: Path) -> str | None:
    try:
        status = path.stat()
        return _digest(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size) if path.is_file() else None
    except (OSError, ValueError):  # a plant that needs the file says what is wrong with it
        return None


@lru_cache(maxsize=1024)
def _digest(path: Path, modified: int, changed: int, size: int) -> str:
    return sha256(path)


_own_versions = lru_cache(maxsize=1)(versions)


def plant_sections(data: dict[str, Any]) -> dict[str, Any]:
    """What decides the members. Numbers become text, as in a file, so that a mapping may stand in for its file."""
    sections = {name: value for name, value in data.items() if name.lower() not in {"family", "expect"}}
    return dict(json.loads(json.dumps(jsonable(sections)), parse_int=str, parse_float=str))
