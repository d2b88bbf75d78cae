"""Drives a plant's lanes through time, a chunk at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from threading import Event as Flag
from weakref import WeakKeyDictionary

import numpy as np

from homeostat_sim import _limits
from homeostat_sim._engine.coarse_control import coarse_control
from homeostat_sim._engine.coarse_feedback import coarse_feedback
from homeostat_sim._engine.group import Group, Lane, Progress
from homeostat_sim._engine.machine import Machine
from homeostat_sim._engine.noise import feed_buffer
from homeostat_sim._engine.stack import WIDEST, width_for
from homeostat_sim._engine.start import start_warnings, starting_point
from homeostat_sim._kernel.compiled import compiled
from homeostat_sim._kernel.kernel import Floats, Kernel, Recorder, chunk_steps
from homeostat_sim._parts import Event
from homeostat_sim._problems import Invalid, Problem, RunError
from homeostat_sim._program.program import Program

_STREAMED_VALUES = 2**20
_ADVICE = WeakKeyDictionary[Machine, list[Problem]]()  # about the start, for a plant that is run again


@dataclass(frozen=True)
class Options:
    """How a run is carried out. None of this changes its numbers.

    `progress(done, total)` is called often, on the calling thread; an exception from it ends the run.
    With `keep_going`, a lane that fails on the way ends alone, with a warning in place of RunError and NaN from there.
    """

    max_steps: int = _limits.STEPS
    max_memory: int = _limits.MEMORY
    threads: int | None = None
    progress: Callable[[int, int], None] | None = None
    keep_going: bool = False


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_limits(machine: Machine, options: Options, lanes: int, at_once: int, values: int) -> None:
    """`at_once` lanes are in memory together, each with `values` recorded numbers."""
    clock, layout = machine.clock, machine.layout
    # A quiet run of the longest delay comes first, and the kernel counts steps in floats.
    lead_in = machine.trace.horizon if machine.init != "none" else 0
    steps = max((clock.steps + clock.burn_in) * lanes, lead_in)
    if steps > (limit := min(options.max_steps, 2**52)):
        reason = f"the run needs {steps:,} steps, past the limit of {limit:,}"
        cause = "the longest dead time, transit or period" if steps == lead_in else "`duration`"
        fix = f"Shorten {cause}, use a larger `dt` or fewer lanes, or raise the limit (--max-steps)."
        raise machine.error(Invalid("limit", reason, fix), ("duration",))
    working = len(layout.memory) + sum(length for length, _ in layout.rings) + 100 * len(layout.feeds)
    needed = 8 * (working * (at_once + 2 * min(at_once, WIDEST)) + values * at_once)
    if needed > options.max_memory:
        reason = f"the run needs {needed / 1e6:,.0f} MB, past the limit of {options.max_memory / 1e6:,.0f} MB"
        fix = "Record less (`output.every`, `output.signals`), shorten long delays, or raise the limit (--max-memory)."
        raise machine.error(Invalid("limit", reason, fix), ("output",))


class Engine:
    def __init__(
        self,
        machine: Machine,
        lanes: Sequence[Lane],
        signals: Sequence[str],
        options: Options,
        backend: Callable[[Program, int], Kernel] = compiled,
    ) -> None:
        self.clock, self.options, self.lanes = machine.clock, options, len(lanes)
        self.slots = np.array([machine.layout.signals[name] for name in signals], np.int64)
        self.width = width_for(len(lanes))
        kernel = backend(machine.program, self.width)
        memory, self.start = starting_point(machine, kernel, self.width, partial(self.report, -self.clock.burn_in))
        if machine not in _ADVICE:
            advice = [*start_warnings(machine, kernel, memory), *coarse_feedback(machine, kernel, memory)]
            _ADVICE[machine] = [*advice, *coarse_control(machine, memory)]
        self.start_warnings = _ADVICE[machine]
        machines, firsts = [machine] * self.width, range(0, len(lanes), self.width)
        self.groups = [
            Group(machines, kernel, memory.copy(), lanes[i : i + self.width], options.keep_going) for i in firsts
        ]
        self.chunk = chunk_steps(machine.program.feeds, self.width)
        self.new_buffer = partial(feed_buffer, machine.program.feeds, self.width)

    def run(self) -> Floats:
        """Every row, as [lane, signal, row]."""
        out = np.empty((self.lanes, len(self.slots), self.clock.rows))
        for _ in self.advance(self.chunk, lambda first, last: out[:, :, first:last]):
            pass
        return out

    def stream(self) -> Iterator[tuple[int, Floats]]:
        """The same rows in pieces of bounded size, each with the number of its first row."""
        rows = max(_STREAMED_VALUES // max(self.lanes * len(self.slots), 1), 16)
        pieces = self.advance(
            min(self.chunk, rows * self.clock.every),
            lambda first, last: np.empty((self.lanes, len(self.slots), last - first)),
        )
        return ((first, piece) for first, piece in pieces if piece.shape[2])

    def advance(self, length: int, space: Callable[[int, int], Floats]) -> Iterator[tuple[int, Floats]]:
        """`space(first, last)` gives the array for those rows."""
        clock = self.clock
        starts = range(-clock.burn_in, clock.steps, length)
        threads = 1 if len(starts) == len(self.groups) == 1 else self.options.threads or available_cores()
        with ThreadPoolExecutor(threads) as pool:
            ahead = len(self.groups) == 1 and threads > 1
            run = self.drawing_ahead(pool) if ahead else self.side_by_side(pool, min(threads, len(self.groups)))
            for start in starts:
                stop, first = min(start + length, clock.steps), clock.rows_before(start)
                piece = space(first, clock.rows_before(stop))
                try:
                    run(start, stop, Recorder(self.slots, piece, clock.every, first))
                except RunError as error:
                    raise self.with_other_lanes(error) from None
                self.blank_ended(piece, first)
                self.report(stop)
                yield first, piece

    def with_other_lanes(self, error: RunError) -> RunError:
        if len({running.lane.index for group in self.groups for running in group.lanes}) == 1:
            return error
        fix = f"{error.problem.fix} To keep the other lanes, use --keep-going or Options(keep_going=True)."
        return RunError(replace(error.problem, fix=fix))

    def blank_ended(self, piece: Floats, first: int) -> None:
        """A lane keeps the row of its shutdown, but not that of its failure."""
        for rows, progress in zip(piece, self.progress(), strict=True):
            if ending := progress.ending:
                rows[:, max(self.clock.rows_before(ending.step + (not ending.failed)) - first, 0) :] = np.nan

    def drawing_ahead(self, pool: ThreadPoolExecutor) -> Callable[[int, int, Recorder], None]:
        """One group: another thread draws the next chunk's noise while this one runs the kernel."""
        (group,), buffers = self.groups, [self.new_buffer(), self.new_buffer()]
        drawn: list[Future[Floats]] = []

        def run(start: int, stop: int, recorder: Recorder) -> None:
            feeds = drawn.pop().result() if drawn else group.noise.fill(buffers[0], start, stop)
            buffers.reverse()
            drawn.append(pool.submit(group.noise.fill, buffers[0], stop, min(2 * stop - start, self.clock.steps)))
            group.advance(feeds, start, stop, recorder, self.report)

        return run

    def side_by_side(self, pool: ThreadPoolExecutor, threads: int) -> Callable[[int, int, Recorder], None]:
        """Each thread takes its share of the groups, and draws their noise itself."""
        buffers, abandoned = [self.new_buffer() for _ in range(threads)], Flag()

        def run_share(share: int, start: int, stop: int, recorder: Recorder) -> None:
            mine = range(share, len(self.groups), threads)

            def reached(finished: int, step: int) -> None:
                if abandoned.is_set():
                    raise CancelledError
                if share == 0:  # the calling thread's share stands for all
                    self.report(start + (finished * (stop - start) + step - start) // len(mine))

            for finished, i in enumerate(mine):
                feeds = self.groups[i].noise.fill(buffers[share], start, stop)
                rows = recorder.out[i * self.width : (i + 1) * self.width]
                self.groups[i].advance(feeds, start, stop, replace(recorder, out=rows), partial(reached, finished))

        def run(start: int, stop: int, recorder: Recorder) -> None:
            others = [pool.submit(run_share, share, start, stop, recorder) for share in range(1, threads)]
            try:
                run_share(0, start, stop, recorder)
                for other in others:
                    other.result()
            except BaseException:  # Ctrl-C too must not wait for the other threads' shares
                abandoned.set()
                raise

        return run

    def report(self, step: int) -> None:
        if self.options.progress:
            self.options.progress(step + self.clock.burn_in, self.clock.steps + self.clock.burn_in)

    def progress(self) -> list[Progress]:
        return [running.progress for group in self.groups for running in group.lanes[: group.size]]

    def events(self) -> list[list[Event]]:
        return [progress.log for progress in self.progress()]

    def warnings(self, lanes: slice = slice(None)) -> list[Problem]:
        found = [*self.start_warnings, *(each.ending.problem for each in self.progress()[lanes] if each.ending)]
        if max(progress.alarm_edges for progress in self.progress()[lanes]) <= _limits.LOGGED_ALARMS:
            return found
        reason = f"alarms changed more than {_limits.LOGGED_ALARMS:,} times; later changes acted but are not in the log"
        return [*found, Problem("alarm_flood", "alarms", None, reason, "Give them a `deadband` or a `delay`.")]
