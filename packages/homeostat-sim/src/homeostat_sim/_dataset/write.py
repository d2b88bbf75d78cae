"""From a scenario to a data set."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from homeostat_sim._dataset.model import Dataset, Member
from homeostat_sim._engine.engine import available_cores
from homeostat_sim._plant.load import Scenario, load
from homeostat_sim._problems import RunError, ScenarioError
from homeostat_sim._run.tables import require

_MOST = {"plants": 10_000_000, "histories": 1_000_000, "workers": 1024}
_DEFAULT_WORKERS = 8  # each takes about 250 MB, and a machine with many cores may allow one job little memory


def write_dataset(
    scenario: Scenario,
    folder: str | os.PathLike[str],
    *,
    plants: int | None = None,
    histories: int | None = None,
    twins: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Dataset:
    """Write a scenario's family to `folder` as labelled Parquet tables, or carry on with one that was begun there.

    `plants` and `histories` override its `family`, and `twins` adds each run without its faults. Members are made
    by `workers` processes (by default one per core, up to 8; 1 means this process), or on the Dask cluster at
    `scheduler`. No `__main__` guard is needed. `progress(done, total)` counts members.

    A member that fails is recorded in the result. Raises ScenarioError, DatasetError or OSError.
    """
    for name, count in (("plants", plants), ("histories", histories), ("workers", workers)):
        if count is not None and not (hasattr(count, "__index__") and 1 <= count <= _MOST[name]):
            raise ValueError(f"{name} must be a whole number from 1 to {_MOST[name]:,}, not {count!r}")
    if workers and scheduler is not None:
        raise ValueError("a cluster has its own workers: give `workers` or `scheduler`, not both")
    require("pyarrow", "parquet")
    from homeostat_sim._dataset import cluster, index, inputs, manifest, member, processes, store

    first = load(scenario)
    size = int(plants or first.family[0]), int(histories or first.family[1])
    total, report = size[0] * size[1], progress or (lambda done, total: None)
    try:
        member.check_member(first, twins, None if scheduler is None else cluster.MAX_VALUES)
    except RunError as error:
        raise ScenarioError([error.problem], first.warnings) from None
    job = inputs.new_job(first.document, bool(twins))

    with store.open_store(Path(folder)) as out:
        kept = {receipt.member for receipt in out.receipts() if not receipt.failure}
        job = replace(job, versions=manifest.check_resumable(out, job, size, has_work=len(kept) < total))
        out.forget_all_but(kept)  # failed members are tried again
        manifest.write_manifest(out, job, size)

        family = (Member(plant, history) for plant in range(size[0]) for history in range(size[1]))
        left = (each for each in family if each not in kept)
        count = int(workers or min(available_cores(), _DEFAULT_WORKERS, total))
        if len(kept) == total or (count == 1 and scheduler is None):
            receipts = processes.in_this_process(job, left, out.scratch)
        elif scheduler is None:
            receipts = processes.in_processes(job, left, out.scratch, min(count, total - len(kept)))
        else:
            receipts = cluster.on_cluster(job, left, out.scratch, scheduler)

        report(len(kept), total)
        with closing(receipts):
            for done, receipt in enumerate(receipts, len(kept) + 1):
                out.commit(receipt)
                report(done, total)
        result = index.write_index(out, size, len(kept))
        manifest.write_manifest(out, job, size, result)
    return result
