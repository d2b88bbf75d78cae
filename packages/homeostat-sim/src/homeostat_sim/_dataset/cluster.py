"""Makes members on a Dask cluster. It needs no shared disk: replayed files go out, and finished files come back."""

import tempfile
import uuid
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from homeostat_sim._dataset.atomic import replacing
from homeostat_sim._dataset.member import make_member
from homeostat_sim._dataset.model import DatasetError, Job, Member, Receipt
from homeostat_sim._run.tables import require

MAX_VALUES = 50_000_000  # a member's files travel in one message
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class _Parcel:
    job: Job
    files: dict[str, bytes]
    token: str


def on_cluster(job: Job, members: Iterator[Member], scratch: Path, address: str) -> Generator[Receipt, None, None]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        fix = "Check the address, such as tcp://host:8786, and that `dask scheduler` is running."
        raise DatasetError("no_cluster", f"cannot reach a Dask scheduler at {address}: {error}", fix) from None
    with client:
        files = {path: (job.document.folder / path).read_bytes() for path in job.replayed if not Path(path).anchor}
        for receipt, contents in _results(distributed, client, _Parcel(job, files, uuid.uuid4().hex), members):
            stage = scratch / receipt.member.name
            stage.mkdir(exist_ok=True)
            for series, content in contents.items():
                (stage / f"{series}.parquet").write_bytes(content)
            yield receipt


def _results(
    distributed: Any, client: Any, parcel: _Parcel, members: Iterator[Member]
) -> Iterator[tuple[Receipt, dict[str, bytes]]]:
    """Only a few members per thread are under way, so finished ones cannot pile up on the cluster."""
    running: dict[Any, Member] = {}
    finished = distributed.as_completed(loop=client.loop)
    try:
        # As a task, unlike scattered data, it outlives the worker that holds it.
        shared = client.submit(_same, parcel, key=f"homeostat-job-{parcel.token}")
        while True:
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
            for member in islice(members, max(room, 0)):
                future = client.submit(_make, shared, *member, key=f"homeostat-{parcel.token}-{member.name}")
                running[future] = member
                finished.add(future)
            if not running:
                return
            future = next(finished)
            member = running.pop(future)
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield Receipt.of_crash(member, "died each time that the cluster tried it"), {}
            future.release()
    except DatasetError:
        raise
    except Exception as error:
        fix = "Check that it is up and has this release of homeostat-sim throughout, then run again to carry on."
        raise DatasetError("cluster_failed", f"the cluster failed: {type(error).__name__}: {error}", fix) from error


def _same(parcel: _Parcel) -> _Parcel:
    return parcel


def _make(parcel: _Parcel, plant: int, history: int) -> tuple[Receipt, dict[str, bytes]]:
    """Runs on a worker, in the folder that Dask gives it and clears away."""
    home = Path(require("distributed", "dask").get_worker().local_directory)
    job = _unpacked(parcel, home / f"homeostat-{parcel.token}")
    with tempfile.TemporaryDirectory(dir=home) as stage:
        receipt = make_member(job, Member(plant, history), Path(stage), MAX_VALUES)
        return receipt, {series: Path(stage, f"{series}.parquet").read_bytes() for series in receipt.sizes}


def _unpacked(parcel: _Parcel, root: Path) -> Job:
    """The scenario's folder is made deep enough for every `..` to stay under `root`."""
    folder = root.joinpath(*["_"] * max((Path(path).parts.count("..") for path in parcel.files), default=0))
    for path, content in parcel.files.items():
        if not (folder / path).exists():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / path, root) as partial:  # another thread may be doing the same
                partial.write_bytes(content)
    return replace(parcel.job, document=replace(parcel.job.document, folder=folder))
