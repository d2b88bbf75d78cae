"""What is kept of a session: its row and its transcript."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from homeostat_bench._core.budget import total_usd
from homeostat_bench._core.rows import Row, Tokens
from homeostat_bench._core.session import Session
from homeostat_bench._core.task import Grade, Submission, Trial

_CUT_SHORT = "This run was cut short and has no row. The next invocation starts it over."


def graded(trial: Trial, session: Session, submission: Submission) -> Grade:
    grade = trial.task.grade(session, submission)
    for heading, text in grade.evidence.items():
        session.note(heading, text)
    return grade


def transcript_of(trial: Trial, session: Session, row: Row | None) -> str:
    title = f"# {trial.task.id}: {trial.arm.name}, repeat {trial.repeat}"
    return "\n\n".join([title, f"Result: {row.summary}." if row else _CUT_SHORT, *session.notes]) + "\n"


def row_of(trial: Trial, session: Session, grade: Grade, identity: dict[str, str], jobs: int) -> Row:
    arm, replies, calls = trial.arm, session.replies, tuple(session.reservation.calls)
    of_the_agent = [call.cost_usd for call in calls if call.kind != "judge"]
    priced = len(of_the_agent) == len(replies)
    told = all(reply.tool_calls is not None for reply in replies)
    used = [call for reply in replies for call in reply.tool_calls or () if not call.refused]
    tokens, turns = sum((reply.tokens for reply in replies), Tokens()), sum(reply.turns for reply in replies)

    def counts(names: Sequence[str]) -> dict[str, int] | None:
        return dict(sorted(Counter(names).items())) if told or names else None

    return Row(
        id=trial.task.id,
        kind=trial.task.kind,
        repeat=trial.repeat,
        condition=arm.name,
        at=datetime.now(UTC).replace(microsecond=0),
        model=arm.model or None,
        **grade.row_fields(),
        agent_cost_usd=total_usd(of_the_agent) if priced else None,
        judge_cost_usd=total_usd(call.cost_usd for call in calls if call.kind == "judge"),
        cost_usd=total_usd(call.cost_usd for call in calls) if priced else None,
        duration_ms=sum(reply.duration_ms for reply in replies),
        turns=turns if turns or told else None,
        tokens=tokens if tokens != Tokens() or told else None,
        session_id=replies[-1].session_id,
        calls=calls,
        cli_version=replies[-1].version,
        plugin=identity.get("plugin") or None,
        plugin_version=replies[-1].plugin_version,
        identity=identity,
        jobs=jobs,
        isolation=session.sandbox.with_image(trial.task.image).isolation if arm.agent.confinable else "none",
        rules_given=arm.rules,
        refused_hosts=dict(sorted(session.refused_hosts.items())) or None,
        tools=counts([call.name for call in used if not call.name.startswith("mcp__")]),
        mcp_tools=counts([call.name for call in used if call.name.startswith("mcp__")]),
        skills=counts([call.skill for call in used if call.skill]),
        refused=counts([tool for reply in replies for tool in reply.denied]),
        treatment_used=arm.used_treatment(used) if told else None,
        warnings=tuple(dict.fromkeys(session.warnings)),
    )
