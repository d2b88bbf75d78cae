"""manifest.json: what a data set holds and was made from, and whether a run may carry on with it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from homeostat_sim._dataset.inputs import listed, plant_sections, scenario_digest
from homeostat_sim._dataset.model import Dataset, DatasetError, Job
from homeostat_sim._dataset.store import MANIFEST, Store, read_manifest
from homeostat_sim._run.meta import jsonable

FORMAT = "homeostat-dataset/1"
_ELSEWHERE = "or name a new folder."


def write_manifest(store: Store, job: Job, size: tuple[int, int], result: Dataset | None = None) -> None:
    """Without a `result`, it says that a run is under way or was killed."""
    failed = len(result.failures) if result else 0
    tables: Mapping[str, Path] = result.tables if result else {}
    manifest = {
        "format": FORMAT,
        "complete": result is not None and result.written + failed == size[0] * size[1],
        "plants": size[0],
        "histories": size[1],
        "twins": job.twins,
        "written": result and result.written,
        "failed": result and failed,
        "rows": result and result.rows,
        "tables": {name: path.name for name, path in tables.items()},
        "scenario": job.document.data,
        "scenario_sha256": scenario_digest(job.document),
        "replayed_sha256": job.replayed,
        "versions": job.versions,
    }
    store.write_json(store.folder / MANIFEST, jsonable(manifest), indent=1)


def check_resumable(store: Store, job: Job, size: tuple[int, int], has_work: bool) -> dict[str, str]:
    """Raises DatasetError if new members would not belong with the old. Returns the versions that made the data."""
    old, folder = read_manifest(store.folder), store.folder
    if old and old["format"] != FORMAT:
        reason = f"{folder} has the format {old['format']}, and this release writes {FORMAT}"
        raise DatasetError("other_version", reason, f"Upgrade, {_ELSEWHERE}")
    if old is None or not any(store.members_with_files()):
        return dict(job.versions)  # there is nothing to lose, as when every member failed
    try:
        _compare(old, store, job, size)
        versions = dict(old["versions"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise DatasetError("not_a_dataset", f"{folder / MANIFEST} is damaged", f"Restore it, {_ELSEWHERE}") from None
    if has_work and versions != job.versions:
        reason = f"{folder} was begun with {listed(versions)}, and other versions may give other numbers"
        raise DatasetError("other_version", reason, f"Install those versions, {_ELSEWHERE}")
    return versions


def _compare(old: dict[str, Any], store: Store, job: Job, size: tuple[int, int]) -> None:
    folder = store.folder
    if old["scenario_sha256"] != scenario_digest(job.document):
        then, now = plant_sections(old["scenario"]), plant_sections(job.document.data)
        changed = [f"`{name}`" for name in then | now if then.get(name) != now.get(name)]
        reason = f"{folder} was made from another scenario: it differs in {', '.join(changed) or 'the order of keys'}"
        raise DatasetError("changed", reason, f"Undo the change (manifest.json has the old scenario), {_ELSEWHERE}")
    for path in [*old["replayed_sha256"], *job.replayed]:
        if old["replayed_sha256"].get(path) != job.replayed.get(path):
            raise DatasetError("changed", f"{path} has changed since {folder} was begun", f"Restore it, {_ELSEWHERE}")
    if old["twins"] != job.twins:
        reason = f"{folder} was begun {'with' if old['twins'] else 'without'} twins"
        raise DatasetError("changed", reason, f"{'Add' if old['twins'] else 'Leave out'} --twins, {_ELSEWHERE}")
    if any(member.plant >= size[0] or member.history >= size[1] for member in store.members_with_files()):
        reason = f"{folder} already has members beyond this size, and a data set can only grow"
        fix = f"Pass --plants {old['plants']} --histories {old['histories']}, {_ELSEWHERE}"
        raise DatasetError("changed", reason, fix)
