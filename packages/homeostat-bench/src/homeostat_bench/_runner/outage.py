"""Tells an outage from an agent's own failure, where the agent is a command that says no more than that it failed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from homeostat_bench._core.call import CRASHED, Stopped
from homeostat_bench._core.rows import Row
from homeostat_bench._core.task import Submission, Trial

FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Made:
    """A run that has its grade."""

    trial: Trial
    row: Row
    submission: Submission
    calls: int
    last_words: str


@dataclass
class OutageWatch:
    """Holds back a run whose last call failed and changed nothing, until its arm's next calls tell which it was."""

    _held: defaultdict[str, list[Made]] = field(default_factory=lambda: defaultdict(list))
    _failures: Counter[str] = field(default_factory=Counter)

    @classmethod
    def after(cls, rows: Iterable[Row]) -> "OutageWatch":
        """Counts on from the failures with which each arm's rows end."""
        watch = cls()
        for row in rows:
            watch._failures[row.condition] = watch._failures[row.condition] + 1 if row.error == CRASHED else 0
        return watch

    def admit(self, made: Made) -> list[Made]:
        """The runs that may now be saved. In an outage it raises `Stopped`, and those that were held are dropped."""
        arm = made.row.condition
        failed = made.submission.error == CRASHED and made.submission.idle
        cleared = []
        if not failed or made.calls > 1:  # some call of this run worked
            cleared, self._failures[arm] = self._held.pop(arm, []), 0
        if not failed:
            return [*cleared, made]
        self._failures[arm] += 1
        self._held[arm].append(made)
        if self._failures[arm] >= FAILURES_IN_A_ROW:
            del self._held[arm]
            raise Stopped(
                "server",
                f"{FAILURES_IN_A_ROW} calls of `{arm}` in a row failed and changed nothing, which looks like an outage "
                f"or a wrong key. Those runs are not kept. The last one said:\n{made.last_words[-1000:]}",
            )
        return cleared

    def release(self) -> list[Made]:
        """When no further call is to come, those that are held count as the agent's own failures."""
        held = [made for runs in self._held.values() for made in runs]
        self._held.clear()
        return held
