"""Makes trials, several at a time, and saves each as it completes."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime

from homeostat_bench._core.arm import Arm, identity_changes
from homeostat_bench._core.assistant import Stopped
from homeostat_bench._core.budget import Budget, Reservation, total_usd
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import CallKind, Row, Tokens
from homeostat_bench._core.session import Session
from homeostat_bench._core.stop import STOP
from homeostat_bench._core.trial import Grade, Store, Trial
from homeostat_bench._core.workspace import NoSandbox, Sandbox, Workspace

MAX_JOBS = 64
_CUT_SHORT = "This run was cut short and has no row. The next invocation starts it over."


def run_trials(
    trials: Iterable[Trial | None],
    store: Store,
    budget: Budget,
    *,
    jobs: int = 1,
    sandbox: Sandbox | None = None,
    timeout_s: float = 1800.0,
    on_row: Callable[[Trial, Row], None] = lambda trial, row: None,
    warnings: Sequence[str] = (),
) -> Stopped | None:
    """Make the trials, and return what ended the work early, if anything did. Ctrl-C is one such thing.

    A trial is taken from `trials` only when a job is free and `on_row` has seen every row so far. In its place
    the iterator may give None, to wait for a trial that is under way. `on_row` is called in this thread.
    Every row keeps the `warnings`.
    """
    require_jobs(jobs)
    runner = _Runner(store, budget, jobs, sandbox or NoSandbox(), timeout_s, warnings)
    return runner.run(trials, on_row)


def require_jobs(jobs: int) -> None:
    if not 1 <= jobs <= MAX_JOBS:
        raise BenchError(f"The number of jobs goes from 1 to {MAX_JOBS}.")


def prepare_arms(arms: Iterable[Arm], workspace: Workspace, budget: Budget) -> list[str]:
    """Try each arm's agent without calling a model, and return the warnings. What is wrong raises `BenchError`."""
    warnings: list[str] = []
    for arm in arms:
        reply = arm.agent.prepare(workspace)
        budget.other_usd += reply.cost_usd
        warnings += reply.warnings
        if reply.cost_usd:
            warnings.append("This `claude` charged for the trial of the switch. That counts as spent, but in no row.")
    return warnings


def paid_calls(arm: Arm, kinds: Iterable[CallKind]) -> list[CallKind]:
    return [kind for kind in kinds if kind == "judge" or arm.agent.reports_cost]


@dataclass
class _Runner:
    store: Store
    budget: Budget
    jobs: int
    sandbox: Sandbox
    timeout_s: float
    warnings: Sequence[str]
    stopped: Stopped | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    saving: threading.Lock = field(default_factory=threading.Lock)
    unreported: list[tuple[Trial, Row]] = field(default_factory=list)
    identities: dict[str, Mapping[str, str]] = field(default_factory=dict)

    def run(self, trials: Iterable[Trial | None], on_row: Callable[[Trial, Row], None]) -> Stopped | None:
        upcoming, waiting = iter(trials), None
        running: set[Future[None]] = set()
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                while True:
                    try:
                        for finished in [job for job in running if job.done()]:
                            running.remove(finished)
                            finished.result()
                        while self.unreported:
                            on_row(*self.unreported.pop(0))
                        if not (self.stopped or waiting) and len(running) < self.jobs:
                            waiting = next(upcoming, None)
                        if waiting and not self.stopped and (reservation := self._admit(waiting, bool(running))):
                            trial, waiting = waiting, None
                            running.add(self._start(pool, trial, reservation))
                        elif running:
                            wait(running, return_when=FIRST_COMPLETED)
                        else:
                            return self.stopped
                    except (Stopped, KeyboardInterrupt, BenchError, OSError) as cause:
                        self._halt(cause)
            finally:
                self.stop.set()  # after a fault of our own, no job goes on spending

    def _admit(self, trial: Trial, others_running: bool) -> Reservation | None:
        """None while a running trial holds the money that this one needs."""
        try:
            return self.budget._reserve(paid_calls(trial.arm, trial.task.certain_calls), self.jobs)
        except Stopped:
            if others_running:
                return None
            raise

    def _start(self, pool: ThreadPoolExecutor, trial: Trial, reservation: Reservation) -> Future[None]:
        if trial.arm.name not in self.identities:
            self.identities[trial.arm.name] = trial.arm.identity()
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
        session = Session(trial.arm, self.sandbox, self.budget, reservation, self.timeout_s, _warnings=[*self.warnings])
        row = None
        try:
            try:
                with trial.task.workspace(session) as workspace:
                    submission = trial.task.attempt(session, workspace)
                grade = trial.task.grade(session, submission)
                row = _row(trial, session, grade, self._unchanged_identity(trial.arm), self.jobs)
            finally:
                with self.saving:
                    self.store.save_transcript(trial, _transcript(trial, session, row))
            with self.saving:
                self.store.save(trial, row, submission)
                self.unreported.append((trial, row))
        except (Stopped, KeyboardInterrupt, BenchError, OSError) as cause:
            self._halt(cause)
        finally:
            self.budget._release(reservation)

    def _unchanged_identity(self, arm: Arm) -> dict[str, str]:
        now = arm.identity()
        if changes := list(identity_changes(self.identities[arm.name], now)):
            raise Stopped("setup", f"The arm {arm.name} changed during the run: {'; '.join(changes)}. Undo that.")
        return now

    def _halt(self, cause: BaseException) -> None:
        """Start no more trials. Those under way have their money, so after the budget's end they may finish."""
        stopped = Stopped._by(cause)
        if not self.stop.is_set():
            self.stopped = stopped
        if stopped.cause != "budget":
            self.stop.set()


def _transcript(trial: Trial, session: Session, row: Row | None) -> str:
    graded = row and (row.grade or row.kind == "question")
    ending = _CUT_SHORT if row is None else f"Result: {row.summary}." if graded else ""
    title = f"# {trial.task.id}: {trial.arm.name}, repeat {trial.repeat}"
    return "\n\n".join(filter(None, [title, ending, *session._notes])) + "\n"


def _row(trial: Trial, session: Session, grade: Grade, identity: dict[str, str], jobs: int) -> Row:
    arm, replies, calls = trial.arm, session._replies, tuple(session._reservation.calls)
    agent_cost = total_usd(call.cost_usd for call in calls if call.kind != "judge")
    priced = arm.agent.reports_cost
    told = all(reply.tool_calls is not None for reply in replies)
    used = [call for reply in replies for call in reply.tool_calls or () if not call.refused]
    tokens = sum((reply.tokens for reply in replies), Tokens())

    def counts(names: Sequence[str]) -> dict[str, int] | None:
        return dict(sorted(Counter(names).items())) if told or names else None

    return Row(
        id=trial.task.id,
        repeat=trial.repeat,
        condition=arm.name,
        at=datetime.now(UTC).replace(microsecond=0),
        model=arm.model or None,
        **grade,
        agent_cost_usd=agent_cost if priced else None,
        judge_cost_usd=total_usd(call.cost_usd for call in calls if call.kind == "judge"),
        cost_usd=total_usd(call.cost_usd for call in calls) if priced else None,
        duration_ms=sum(reply.duration_ms for reply in replies),
        turns=sum(reply.turns for reply in replies) if priced or told else None,
        tokens=tokens if priced or told else None,
        session_id=replies[-1].session_id,
        calls=calls,
        cli_version=replies[-1].version,
        plugin=arm.plugin or identity.get("plugin") or None,
        plugin_version=replies[-1].plugin_version,
        identity=identity,
        jobs=jobs,
        tools=counts([call.name for call in used if not call.name.startswith("mcp__")]),
        mcp_tools=counts([call.name for call in used if call.name.startswith("mcp__")]),
        skills=counts([call.skill for call in used if call.skill]),
        refused=counts([tool for reply in replies for tool in reply.denied]),
        treatment_used=arm.used_treatment(used) if told else None,
        warnings=tuple(dict.fromkeys(session._warnings)),
    )
