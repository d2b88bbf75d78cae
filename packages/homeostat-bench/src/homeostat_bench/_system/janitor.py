"""Ends stray processes and containers, and removes scratch folders.

Run as a script, it does so as soon as its standard input closes. The runner holds the other end,
so even a runner that is killed outright leaves no agent spending money and no checkout on disk.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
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


def run(command: Sequence[str]) -> None:
    """In a session of its own, so that Ctrl-C does not cut it short."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, start_new_session=True)


def _main(marker: str) -> None:
    # A folder to remove or a command to run is named when it becomes necessary, and again when it no longer is.
    lines: dict[str, None] = {}
    for line in sys.stdin:
        if lines.pop(line, line):
            lines[line] = None
    chores = [json.loads(line) for line in reversed(lines)]
    # Twice, since a child that was only being started did not bear the mark yet.
    for pause_s in (0, 0.2):
        time.sleep(pause_s)
        end_marked(marker)
        for chore in chores:
            remove(Path(chore)) if isinstance(chore, str) else run(chore)


if __name__ == "__main__":
    _main(sys.argv[1])
