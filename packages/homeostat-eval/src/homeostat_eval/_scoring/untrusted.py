"""Reads and runs an answer within limits, so that whatever it does costs only its own task."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from homeostat_eval._checks.expect import Scenario
from homeostat_sim import Options, Plant, Problem, Run, RunError, simulate
from homeostat_sim.reading import Document

MAX_STEPS = 5_000_000
MAX_SIGNALS = 5_000
MAX_MEMORY = 1_000_000_000


class TooSlow(RunError):
    """Unlike the other limits, this one depends on the machine."""


@contextmanager
def read_answer(candidate: "Scenario | Plant") -> Iterator[Document]:
    """The answer as if it lay in an empty folder: loaded with `confine`, it can read no file at all."""
    source = candidate.document if isinstance(candidate, Plant) else candidate
    document = source if isinstance(source, Document) else Document.read(source)
    with tempfile.TemporaryDirectory() as empty:
        yield replace(document, folder=Path(empty))


def run_answer(plant: Plant, signals: Iterable[str], *, twins: int = 0, seconds: float = 30) -> Run:
    """Simulate an untrusted plant. Raises RunError if it fails, is too large, or takes over `seconds` of CPU time."""
    steps = round((plant.duration + plant.burn_in) / plant.dt) * (plant.lanes + twins)
    if steps > MAX_STEPS:
        raise _past_limit(f"it needs {steps:,} steps, past the limit of {MAX_STEPS:,}")
    if len(plant.signals) > MAX_SIGNALS:
        raise _past_limit(f"it has {len(plant.signals):,} signals, past the limit of {MAX_SIGNALS:,}")
    # This thread's own time, so that a busy machine does not change a score.
    deadline = time.thread_time() + seconds

    def watch(done: int, total: int) -> None:
        if time.thread_time() > deadline:
            raise _past_limit(f"it was still running after the limit of {seconds:g} s", TooSlow)

    options = Options(max_steps=MAX_STEPS, max_memory=MAX_MEMORY, threads=1, progress=watch)
    return simulate(plant, signals=signals, options=options)


def _past_limit(reason: str, kind: type[RunError] = RunError) -> RunError:
    return kind(Problem("limit", "", None, reason, "Make it smaller or simpler."))
