"""Makes trials, several at a time, and saves each as it completes."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass, field, replace

from homeostat_bench._core.arm import Arm, identity_changes
from homeostat_bench._core.budget import Budget, Reservation
from homeostat_bench._core.call import Stopped
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import CallKind, Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.stop import STOP
from homeostat_bench._core.task import Store, Trial
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._runner.outage import Made, OutageWatch
from homeostat_bench._runner.record import graded, row_of, transcript_of

MAX_JOBS = 64
MAX_JOBS_IN_WAVES = 1000
TROUBLE = (Stopped, KeyboardInterrupt, BenchError, OSError)
"""What stops the work without being a fault in our own code."""


def run_trials(
    trials: Iterable[Trial | None],
    store: Store,
    budget: Budget,
    sandbox: Sandbox,
    *,
    judge: Arm | None = None,
    jobs: int = 1,
    timeout_s: float = 1800.0,
    on_row: Callable[[Trial, Row], None] = lambda trial, row: None,
    warnings: Sequence[str] = (),
    earlier: Iterable[Row] = (),
    in_waves: bool = False,
) -> Stopped | None:
    """Make the trials, and return what ended the work early, if anything did. Ctrl-C is one such thing.

    A trial is taken from `trials` only when a job is free and `on_row` has seen every row so far. In its place
    the iterator may give None, to wait for a trial that is under way. `on_row` is called in this thread.
    Every row keeps the `warnings`. `earlier` are the rows that the store has, with which an outage may have begun.
    `in_waves`, trials start together, and no more start until all of those have ended.
    """
    require_jobs(jobs, in_waves=in_waves)
    outages = OutageWatch.after(earlier)
    return _Runner(store, budget, jobs, sandbox, judge, timeout_s, warnings, outages, in_waves).run(trials, on_row)


def require_jobs(jobs: int, *, in_waves: bool = False) -> None:
    most = MAX_JOBS_IN_WAVES if in_waves else MAX_JOBS
    if not 1 <= jobs <= most:
        raise BenchError(f"The number of jobs goes from 1 to {most:,}.")


def paid_calls(arm: Arm, kinds: Iterable[CallKind]) -> list[CallKind]:
    return [kind for kind in kinds if kind == "judge" or arm.agent.reports_cost]


@dataclass
class _Runner:
    store: Store
    budget: Budget
    jobs: int
    sandbox: Sandbox
    judge: Arm | None
    timeout_s: float
    warnings: Sequence[str]
    outages: OutageWatch
    in_waves: bool
    stopped: Stopped | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    saving: threading.Lock = field(default_factory=threading.Lock)
    unreported: list[Made] = field(default_factory=list)
    identities: dict[str, Mapping[str, str]] = field(default_factory=dict)
    testing_for_a_cost: bool = False
    """Whether the trial under way is a command's first, which shows whether it tells its cost."""

    def run(self, trials: Iterable[Trial | None], on_row: Callable[[Trial, Row], None]) -> Stopped | None:
        upcoming, waiting, wave_is_ending = iter(trials), None, False
        running: set[Future[None]] = set()
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                while True:
                    try:
                        for finished in [job for job in running if job.done()]:
                            running.remove(finished)
                            wave_is_ending = self.in_waves and bool(running)
                            finished.result()
                        while self.unreported:
                            made = self.unreported.pop(0)
                            on_row(made.trial, made.row)
                        may_start = not (self.stopped or wave_is_ending)
                        if may_start and not waiting and len(running) < self.jobs:
                            waiting = next(upcoming, None)
                        if may_start and waiting and (reservation := self._admit(waiting, bool(running))):
                            trial, waiting = waiting, None
                            running.add(self._start(pool, trial, reservation))
                        elif running:
                            wait(running, return_when=FIRST_COMPLETED)
                        elif not self.stopped and (held := self.outages.release()):
                            self._save(held)
                        else:
                            return self.stopped
                    except TROUBLE as cause:
                        self._halt(cause)
            finally:
                self.stop.set()  # after a fault of our own, no job goes on spending

    def _admit(self, trial: Trial, others_running: bool) -> Reservation | None:
        """None while a running trial holds the money that this one needs, or may turn out to."""
        agent = trial.arm.agent
        is_new = self.budget.is_limited and not agent.reports_cost and trial.arm.name not in self.identities
        if others_running and (is_new or self.testing_for_a_cost):
            return None
        self.testing_for_a_cost = is_new
        try:
            return self.budget.reserve(paid_calls(trial.arm, trial.task.certain_calls), self.jobs)
        except Stopped:
            if others_running:
                return None
            raise

    def _start(self, pool: ThreadPoolExecutor, trial: Trial, reservation: Reservation) -> Future[None]:
        if trial.arm.name not in self.identities:
            self.identities[trial.arm.name] = trial.arm.identity()
        trial = replace(trial, task=copy(trial.task))
        if self.jobs > 1:
            context = copy_context()
            context.run(STOP.set, self.stop)
            return pool.submit(context.run, self._job, trial, reservation)
        # A caller's own assistant may not expect a thread, and only here does Ctrl-C reach it.
        self._job(trial, reservation)
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def _job(self, trial: Trial, reservation: Reservation) -> None:
        session = Session(trial.arm, self.judge, self.sandbox, self.budget, reservation, self.timeout_s)
        session.warnings += self.warnings
        row = None
        try:
            try:
                with trial.task.workspace(self.sandbox, trial.arm) as workspace:
                    submission = trial.task.attempt(session, workspace)
                grade = graded(trial, session, submission)
                row = row_of(trial, session, grade, self._unchanged_identity(trial.arm), self.jobs)
            finally:
                with self.saving:
                    self.store.save_transcript(trial, transcript_of(trial, session, row))
            with self.saving:
                made = Made(trial, row, submission, len(session.replies), session.replies[-1].text)
                self._save(self.outages.admit(made))
        except TROUBLE as cause:
            if isinstance(cause, Stopped):
                cause.refused_hosts = tuple(session.refused_hosts)
            self._halt(cause)
        finally:
            self.budget.release(reservation)

    def _save(self, runs: Iterable[Made]) -> None:
        for made in runs:
            self.store.save(made.row, made.submission)
            self.unreported.append(made)

    def _unchanged_identity(self, arm: Arm) -> dict[str, str]:
        now = arm.identity()
        if changes := list(identity_changes(self.identities[arm.name], now)):
            raise Stopped("setup", f"The arm {arm.name} changed during the run: {'; '.join(changes)}. Undo that.")
        return now

    def _halt(self, cause: BaseException) -> None:
        """Start no more trials. Those under way have their money, so after the budget's end they may finish.

        So may those of a wave, which ends as one: by the time its trouble is known, all of them are paid for.
        """
        stopped = Stopped.by(cause)
        if not self.stop.is_set() and not (self.stopped and stopped.cause == "budget"):
            self.stopped = stopped
        if stopped.cause == "interrupted" or not (stopped.cause == "budget" or self.in_waves):
            self.stop.set()
