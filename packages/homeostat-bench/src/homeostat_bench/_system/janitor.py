"""Ends stray processes and removes scratch folders.

Run as a script, it does both as soon as its standard input closes. The runner holds the other end,
so even a runner that is killed outright leaves no agent spending money and no checkout on disk.
"""

import contextlib
import json
import os
import shutil
import sys
import time
from pathlib import Path

import psutil


def end_marked(marker: str) -> None:
    """Kill every process that inherited a variable whose name starts with `marker`.

    A process group would not do: Claude Code's shell commands, and daemons, start their own.
    """
    for _ in range(100):  # one may fork while it is being found
        found = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if any(name.startswith(marker) for name in process.environ()):
                    process.kill()
                    found = True
        if not found:
            return
        time.sleep(0.01)


def remove(folder: Path) -> None:
    """Remove a folder, also where a build has made parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in (".", *children)):
                if not child.is_symlink():
                    with contextlib.suppress(OSError):
                        child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _main(marker: str) -> None:
    folders: set[str] = set()
    for line in sys.stdin:
        folders ^= {json.loads(line)}  # a folder is named when it is made, and again when it is gone
    # Twice, since a child that was only being started did not bear the mark yet.
    for pause_s in (0, 0.2):
        time.sleep(pause_s)
        end_marked(marker)
        for folder in folders:
            remove(Path(folder))


if __name__ == "__main__":
    _main(sys.argv[1])
