"""What a report says of its study besides the measures: fields for programs, and lines for readers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from homeostat_bench._core.rows import Row

SCHEMA = "homeostat-bench/1"
SCHEMA_WITH_ARMS = "homeostat-bench/2"
# `error` is free text in a row, so only these words are safe to publish.
_CAUSES = {
    "timeout",
    "judge-unusable",
    "no-answer",
    "refusal",
    "max_output_tokens",
    "prompt_too_long",
    "error_max_turns",
    "error_max_budget_usd",
    "error_during_execution",
    "error_max_structured_output_retries",
    "command-failed",
    "malformed_tool_call",
}

Runs = Mapping[str, Sequence[Row]]
"""By arm, the baseline first."""


def distinct(rows: Iterable[Row], field: str) -> list[str]:
    return sorted({value for row in rows if (value := getattr(row, field))})


def metadata_of(runs: Runs, *, named: bool) -> dict[str, Any]:
    rows = [row for own in runs.values() for row in own]
    days = [row.at.date().isoformat() for row in rows if row.at]
    coding = [row for row in rows if row.kind == "coding"]
    used = {arm: count for arm, own in runs.items() if (count := _treatment_used(own))}
    return {
        "schema": SCHEMA_WITH_ARMS if named else SCHEMA,
        "generatedAt": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "models": distinct(rows, "model"),
        "judgeModels": distinct(rows, "judge_model"),
        "repeats": {arm: max(Counter(row.id for row in own).values(), default=0) for arm, own in runs.items()},
        "dates": {"first": min(days, default=None), "last": max(days, default=None)},
        "tasks": {
            "questions": len({row.id for row in rows if row.kind == "question"}),
            "coding": len({row.id for row in coding}),
            "codingTests": len({row.id for row in coding if row.grade == "tests"}),
            "codingJudge": len({row.id for row in coding if row.grade == "judge"}),
        },
        "runs": {arm: len(own) for arm, own in runs.items()},
        "unfinished": {arm: _unfinished(own) for arm, own in runs.items()},
        **({"treatmentUsed": used} if used or named else {}),
    }


def facts_of(metadata: Mapping[str, Any], runs: Runs, *, named: bool) -> dict[str, str]:
    tasks, made, most = metadata["tasks"], metadata["runs"], max(metadata["repeats"].values())
    coding = f"{tasks['coding']} ({tasks['codingTests']} graded by tests, {tasks['codingJudge']} by the judge)"
    used = metadata.get("treatmentUsed", {})
    counts = (f"{count} of {arm}" if named else f"{count} {arm}" for arm, count in made.items())
    facts = {
        **({f"Arm {arm}": set_up_in_words(own) for arm, own in runs.items()} if named else {}),
        "Model": "" if named else ", ".join(metadata["models"]),
        "Judge": ", ".join(distinct((row for own in runs.values() for row in own if _was_judged(row)), "judge_model")),
        "Dates": " to ".join(dict.fromkeys(filter(None, metadata["dates"].values()))),
        "Questions": str(tasks["questions"] or ""),
        "Coding tasks": coding if tasks["coding"] else "",
        "Harbor tasks": str(len({row.id for own in runs.values() for row in own if row.kind == "harbor"}) or ""),
        "Runs": f"{(', ' if named else ' and ').join(counts)}, up to {most} of each task",
        "Skill or plugin used": "; ".join(f"{arm}: in {n['used']} of {n['runs']} runs" for arm, n in used.items()),
        "Unfinished": "; ".join(
            f"{arm}: {', '.join(f'{count} {cause}' for cause, count in causes.items())}"
            for arm, causes in metadata["unfinished"].items()
            if causes
        )
        or "none",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _was_judged(row: Row) -> bool:
    """The first release named the judge in every row."""
    if row.calls:
        return any(call.kind == "judge" for call in row.calls)
    return row.kind == "question" or row.grade == "judge"


def set_up_in_words(rows: Sequence[Row]) -> str:
    """In words that name no file, path or command."""
    if not rows:
        return ""
    identity = rows[-1].identity or {}
    agent = {"claude": "Claude Code", "codex": "Codex", "command": "a command"}.get(name := identity.get("agent", ""))
    parts = [
        f"{agent or name} {', '.join(distinct(rows, 'cli_version'))}".strip(),
        *distinct(rows, "model"),
        *(f"the plugin {plugin.removesuffix('@inline')}" for plugin in distinct(rows, "plugin")),
        "files of its own" if identity.get("files") else "",
        {"file": "the rules in a file", "plugin": "the rules from the plugin", None: ""}[rows[-1].rules_given],
        "through Harbor" if rows[-1].isolation == "harbor" else "in a sandbox" if was_confined(rows[-1]) else "",
    ]
    return ", ".join(filter(None, parts))


def _treatment_used(rows: Iterable[Row]) -> dict[str, int]:
    told = [row.treatment_used for row in rows if row.treatment_used is not None]
    return {"used": sum(told), "runs": len(told)} if told else {}


def _unfinished(rows: Iterable[Row]) -> dict[str, int]:
    return dict(sorted(Counter(published_cause(row.error) for row in rows if row.error).items()))


def published_cause(error: str) -> str:
    return error if error in _CAUSES else "other"


def was_confined(row: Row) -> bool:
    """Release 0.2 recorded the sandbox in the arm's identity, and release 0.1 had none."""
    return row.isolation != "none" if row.isolation else (row.identity or {}).get("sandbox") == "on"
