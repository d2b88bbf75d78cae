"""The running plant. Each call goes to the one plant, whose time passes only in `step` and never goes back.

    import plant

    row = plant.step()                            # one minute under the present controllers
    row = plant.step(add={plant.valves[0]: 2.0})  # with 2 % added to that controller's output
    row = plant.step(valves={plant.valves[0]: 48.5})  # with that valve taken over
    rows = plant.history()

`plant.valves` lists the valves' tags, and `plant.minutes` is the length of the run. Leave this file in its folder.
"""

import json
import os
import socket
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

SOCKET = ".plant.sock"
_LONGEST_ADDRESS = 100  # bytes, on every system
_FOLDER = Path(__file__).resolve().parent
_lines: dict[int, BinaryIO] = {}  # by process, since a forked one must not share its parent's
_lock = threading.Lock()


class PlantError(Exception):
    """The plant refused a call, which then cost no plant time, or could not be reached."""


def step(valves: Mapping[str, float] | None = None, add: Mapping[str, float] | None = None) -> dict[str, float]:
    """Run one minute, and give the row at its end. A move holds for that minute only."""
    return dict(_call({"step": {"valves": valves, "add": add}}))


def read() -> dict[str, float]:
    """The latest row. No time passes."""
    return dict(_call({"ask": "read"}))


def history() -> list[dict[str, float]]:
    """Every row so far, from minute 0. No time passes."""
    return list(_call({"ask": "history"}))


def __getattr__(name: str) -> Any:
    if name not in ("valves", "minutes"):
        raise AttributeError(f"`plant` has no {name!r}. It has step, read, history, valves and minutes.")
    return _call({"ask": name})


def at_socket(folder: Path, use: Callable[[str], None]) -> None:
    """Call `use` with the socket's address. Linux reaches a folder whose path is too long through a descriptor."""
    if len(os.fsencode(folder / SOCKET)) <= _LONGEST_ADDRESS:
        return use(str(folder / SOCKET))
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return use(f"/proc/self/fd/{descriptor}/{SOCKET}")
    finally:
        os.close(descriptor)


def _plain(value: Any) -> Any:
    """NumPy's numbers and pandas's series as JSON's."""
    if hasattr(value, "keys"):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _call(request: Mapping[str, Any]) -> Any:
    try:
        text = json.dumps(request, default=_plain)
    except (TypeError, ValueError) as error:
        raise PlantError(f"this is not a move: {error}") from None
    with _lock:
        try:
            # Put back only after a whole exchange, so that an interrupted call leaves no answer for the next.
            line = _lines.pop(os.getpid(), None) or _connect()
            line.write(text.encode() + b"\n")
            line.flush()
            answer = json.loads(line.readline())
        except (OSError, ValueError) as error:
            raise PlantError(f"the plant does not answer at {_FOLDER / SOCKET}: {error}") from None
        if "error" in answer:
            raise PlantError(answer["error"])
        _lines[os.getpid()] = line
    return answer["value"]


def _connect() -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        at_socket(_FOLDER, connection.connect)
        return connection.makefile("rwb")
