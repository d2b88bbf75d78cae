"""Serves one plant on a Unix socket, a line of JSON each way, and logs each move before it is made.

It is a process of its own, outside the sandbox. So a client that floods it holds up no other attempt, and the truth is
in no memory that a client can read. It takes the truth on standard input, and ends when that is closed.
"""

import asyncio
import fcntl
import json
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from homeostat_eval._families.operate.client import SOCKET, at_socket
from homeostat_eval._families.operate.grading import read_moves
from homeostat_eval._families.operate.live import MINUTES, BadMove, LivePlant, Move, checked_move
from homeostat_eval._tasks.task import TaskError
from homeostat_sim import RunError, ScenarioError
from homeostat_sim.reading import Document

_LONGEST_CALL = 16_384  # bytes
_MOST_CLIENTS = 64  # one more takes the place of the oldest
_READY = "ready"


@contextmanager
def serving(truth: Mapping[str, Any], folder: Path, log: Path) -> Iterator[None]:
    """Run the plant for clients in `folder`, from where `log` ends. Raises TaskError if the server fails."""
    program = "from homeostat_eval._families.operate.server import main; main()"
    command = [sys.executable, "-P", "-c", program, str(folder.absolute()), str(log.absolute())]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as server:
        assert server.stdin and server.stdout  # noqa: PT018
        with suppress(BrokenPipeError):
            print(json.dumps(truth), file=server.stdin, flush=True)
        if (said := server.stdout.readline().strip()) != _READY:
            raise TaskError(said or "the plant's server did not start.")
        yield
    if server.returncode:
        raise TaskError(f"the plant's server failed with the code {server.returncode}. Its log is whole up to there.")


class ControlRoom:
    """Answers calls with nothing but rows, tags and the callers' own mistakes."""

    def __init__(self, truth: Mapping[str, Any], log: BinaryIO) -> None:
        self._plant, self._log, self._broken = LivePlant(truth), log, False
        log.seek(0)
        if written := log.read():
            for move in read_moves(truth, Document.parse(written)):
                self._advance(move)
        else:
            self._write(f"plant: {truth['serial']}\nmoves:")

    def answer(self, line: bytes) -> dict[str, Any]:
        try:
            call = json.loads(line)
        except (ValueError, RecursionError):
            call = None
        match call:
            case {"step": move}:
                try:
                    return self._step(checked_move(move, self._plant.valves))
                except BadMove as bad:
                    return {"error": str(bad)}
            case {"ask": "read"}:
                return {"value": self._plant.rows[-1]}
            case {"ask": "history"}:
                return {"value": self._plant.rows}
            case {"ask": "valves"}:
                return {"value": self._plant.valves}
            case {"ask": "minutes"}:
                return {"value": MINUTES}
        return {"error": "that is not a call. Use `import plant`."}

    def _step(self, move: Move) -> dict[str, Any]:
        if self._plant.minute >= MINUTES:
            return {"error": f"all {MINUTES} minutes have passed, and the run is over."}
        if not self._broken:
            self._write(f"- {json.dumps(move)}")
            self._advance(move)
        return {"error": "the plant has broken down."} if self._broken else {"value": self._plant.rows[-1]}

    def _advance(self, move: Move) -> None:
        try:
            self._plant.step(move)
        except RunError:  # its message would name the plant's states
            self._broken = True

    def _write(self, text: str) -> None:
        self._log.write(f"{text}\n".encode())
        self._log.flush()


async def _serve(room: ControlRoom, listener: socket.socket) -> None:
    clients: list[asyncio.StreamWriter] = []
    ended = asyncio.get_running_loop().create_future()

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.append(writer)
        if len(clients) > _MOST_CLIENTS:
            clients[-1 - _MOST_CLIENTS].transport.abort()
        try:
            while line := await _next_call(reader, writer):
                writer.write(json.dumps(room.answer(line)).encode() + b"\n")
                await asyncio.sleep(0)  # the other clients' turn
        except Exception as ours:  # such as a full disk. The plant must not run on without its log
            if not ended.done():
                ended.set_exception(ours)
        except asyncio.CancelledError:
            pass
        finally:
            clients.remove(writer)
            writer.close()

    await asyncio.start_unix_server(talk, sock=listener, limit=_LONGEST_CALL)
    asyncio.get_running_loop().add_reader(sys.stdin, lambda: None if ended.done() else ended.set_result(None))
    print(_READY, flush=True)
    await ended


async def _next_call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
    """Empty once the client has gone. A client that does not read its answers gets no more of them."""
    try:
        await writer.drain()
        return await reader.readuntil()
    except asyncio.LimitOverrunError:
        writer.write(b'{"error": "the call is far too long to be a move."}\n')
    except (OSError, asyncio.IncompleteReadError):
        pass
    return b""


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    folder, path = map(Path, sys.argv[1:])
    truth = json.loads(sys.stdin.readline())
    try:
        log, listener = path.open("a+b"), socket.socket(socket.AF_UNIX)
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        room = ControlRoom(truth, log)
        (folder / SOCKET).unlink(missing_ok=True)
        at_socket(folder, listener.bind)
    except BlockingIOError:
        print(f"the plant of {path} is running already. Stop that server first.")
    except ScenarioError as invalid:
        print(f"the plant cannot carry on from {path}: {invalid.errors[0].reason}. Name another folder.")
    except OSError as error:
        print(f"the plant cannot be served in {folder}, with its log in {path}: {error}.")
    else:
        asyncio.run(_serve(room, listener))
        with suppress(OSError):
            (folder / SOCKET).unlink()
