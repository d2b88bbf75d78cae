"""Makes members in worker processes on this machine.

A pool of `multiprocessing` or loky fails every running job when one worker dies, and leaves its workers behind after
a kill. These are plain child processes, each of which ends when the pipe from its parent closes.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from homeostat_sim._dataset.member import make_member
from homeostat_sim._dataset.model import DatasetError, Job, Member, Receipt

_ATTEMPTS = 2


def in_this_process(job: Job, members: Iterator[Member], scratch: Path) -> Generator[Receipt, None, None]:
    return (make_member(job, member, scratch / member.name) for member in members)


def in_processes(job: Job, members: Iterator[Member], scratch: Path, count: int) -> Generator[Receipt, None, None]:
    """Receipts come in the order in which members finish."""
    workers = [_Worker() for _ in range(count)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def make(member: Member) -> Receipt:
        worker = idle.get()
        try:
            return worker.make(job, member, scratch / member.name)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as threads:
        try:
            running = {threads.submit(make, member) for member in islice(members, 2 * count)}
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                running |= {threads.submit(make, member) for member in islice(members, len(done))}
                yield from (future.result() for future in done)
        finally:
            for worker in workers:
                worker.dismiss()
            threads.shutdown(cancel_futures=True)
            for worker in workers:
                worker.reap()


class _Worker:
    """A child process, replaced when it dies."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.dismissed, self.lock = False, threading.Lock()

    def make(self, job: Job, member: Member, stage: Path) -> Receipt:
        request = pickle.dumps((job, member, stage))
        for _ in range(_ATTEMPTS):
            process = self._running()
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(request)
                process.stdin.flush()
                answer: Receipt | Exception = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                self.reap()
                continue
            if isinstance(answer, Exception):
                raise answer
            return answer
        if process.returncode == 1:  # Python itself gave up, which no member can cause
            fix = "See its message above. With --workers 1, no other process is needed."
            raise DatasetError("no_workers", "a worker process could not start", fix)
        return Receipt.of_crash(member, f"died {_ATTEMPTS} times, with status {process.returncode}")

    def dismiss(self) -> None:
        with self.lock:
            self.dismissed = True
            if self.process:
                self.process.kill()

    def reap(self) -> None:
        with self.lock:
            process, self.process = self.process, None
        if process:
            with suppress(OSError), process:  # closes its pipes, which ends it, and waits
                pass
            process.wait()

    def _running(self) -> "subprocess.Popen[bytes]":
        with self.lock:
            if self.dismissed:
                raise InterruptedError
            self.process = self.process or subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent
            )
            return self.process


def serve() -> None:
    """A worker's life. Requests are read on a thread, so that it notices a dead parent in the middle of a member."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: SimpleQueue[tuple[Job, Member, Path]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer: Receipt | Exception
        try:
            answer = make_member(*requests.get())
        except (OSError, DatasetError) as error:
            answer = error
        with suppress(BrokenPipeError):
            answers.write(pickle.dumps(answer))
            answers.flush()
