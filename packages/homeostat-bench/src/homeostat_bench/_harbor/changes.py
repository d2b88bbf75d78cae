"""An agent's change in a container, found by the same tracker as on this machine."""

import os
from collections.abc import Sequence

from homeostat_bench._core.call import Stopped
from homeostat_bench._harbor.archives import mirror
from homeostat_bench._harbor.scripts import ROOT, Outputs, Script
from homeostat_bench._system.checkout import checkout
from homeostat_bench._system.git import names, tree
from homeostat_bench._system.history import History
from homeostat_bench._system.patches import Change, ChangeTracker
from homeostat_bench._tasks.models import CodingTask
from homeostat_bench._tasks.services import data_places

_BEFORE, _AFTER = "before.tar.gz", "after.tar.gz"


def start_tracking(script: Script, task: CodingTask, past: History) -> None:
    """The last steps before the agent: start the services, and pack the files if they are no longer the base's."""
    if task.services:
        script.add("watch_writes")
        script.serve(task.services)
        script.add("list_writes")
    if task.setup or task.services:
        script.add("pack", f"{ROOT}/out/{_BEFORE}", *past.blobs, then="|| exit 1")


def end_tracking(script: Script, tracked: Sequence[str]) -> None:
    script.add("pack", f"{ROOT}/out/{_AFTER}", *tracked, then="|| exit 1")


def has_files(ended: Outputs) -> bool:
    return ended.read(_AFTER, 0) is not None


def change_between(started: Outputs, ended: Outputs, task: CodingTask, past: History, ignored: Sequence[str]) -> Change:
    """A checkout here is made what the container's was before the agent, and then what it was after."""
    with checkout(past) as made, started.open(_BEFORE) as before, ended.open(_AFTER) as after:
        if not after:
            raise Stopped("server", f"The agent's files did not come back from its container. {ended.log}")
        earlier = mirror(before, made) if before else []
        written = names(os.fsdecode(started.read("written") or b""))
        data = data_places(written, {*past.blobs, *tree(past.source, task.fix or task.base)})
        tracker = ChangeTracker(made, [*ignored, *data], set_up=bool(earlier))
        mirror(after, made, earlier)
        return tracker.change()
