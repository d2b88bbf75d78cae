"""Grades a saved submission again, with no agent."""

from copy import copy
from dataclasses import replace
from datetime import UTC, datetime

from homeostat_bench._core.arm import Arm
from homeostat_bench._core.budget import Budget, total_usd
from homeostat_bench._core.rows import Row
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Submission, Trial
from homeostat_bench._core.workspace import Sandbox
from homeostat_bench._runner.record import graded


def regraded(
    trial: Trial, row: Row, submission: Submission, budget: Budget, sandbox: Sandbox, judge: Arm | None
) -> tuple[Row, str]:
    """The new row, and what to add to its transcript. What the agent cost stays, and the judge's cost is added."""
    reservation = budget.reserve((), jobs=1)
    try:
        session = Session(trial.arm, judge, sandbox, budget, reservation, 0)
        grade = graded(replace(trial, task=copy(trial.task)), session, submission)
    finally:
        budget.release(reservation)
    added = total_usd(call.cost_usd for call in reservation.calls)
    now = datetime.now(UTC).replace(microsecond=0)
    new = row.model_copy(
        update={
            **grade.row_fields(),
            "calls": (*row.calls, *reservation.calls),
            "judge_cost_usd": total_usd((row.judge_cost_usd or 0, added)),
            "cost_usd": None if row.cost_usd is None else total_usd((row.cost_usd, added)),
            "regraded_at": now,
            "warnings": tuple(dict.fromkeys((*row.warnings, *session.warnings))),
        }
    )
    return new, "\n\n".join([f"\n# Graded again on {now:%Y-%m-%d}", f"Result: {new.summary}.", *session.notes]) + "\n"
