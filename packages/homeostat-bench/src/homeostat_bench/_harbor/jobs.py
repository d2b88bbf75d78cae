"""Reads any Harbor job folder as the results of a study, with each distinct agent configuration as an arm."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from homeostat_bench._core.arm import digest
from homeostat_bench._core.errors import BenchError
from homeostat_bench._core.rows import PLAN_FILE, Design, Row
from homeostat_bench._harbor.results import RESULT_FILE, REWARD, TrialResult, read_trial
from homeostat_bench._report.folders import Results

_CONFIG_FILE = "config.json"
_SCHEDULING = ("n_concurrent", "concurrency_group")
"""These say when an agent runs, and not what it is."""


def is_job(folder: Path) -> bool:
    is_ours = os.path.isfile(folder / PLAN_FILE) or any(folder.glob("*.jsonl"))  # noqa: PTH113 (never raises)
    return not is_ours and any(trial for trial in _trials_in(folder) if "task" in _json_in(trial / _CONFIG_FILE))


def read_job(folder: Path) -> Results:
    """The job's first agent is the baseline. A trial that Harbor could not run has no row, and is warned of."""
    trials: dict[str, list[Row]] = defaultdict(list)
    set_ups: dict[str, dict[str, Any]] = {}
    unscored: dict[str, Counter[str]] = defaultdict(Counter)
    agents: dict[str, str] = {}
    found = 0
    for trial in filter(None, (read_trial(place / RESULT_FILE) for place in _trials_in(folder))):
        found += 1
        key = _key(set_up := _set_up(trial.config.agent))
        set_ups[key], agents[key] = set_up, trial.agent_info.name
        if trial.trouble:
            unscored[key][trial.trouble] += 1
        else:
            trials[key].append(_row(trial, key))
    unfinished = max(len(list(_trials_in(folder))), _planned(folder)) - found
    if not trials:
        causes = _listed(sum(unscored.values(), Counter({"unfinished": unfinished})))
        logs = "See its job.log, and verifier/test-stdout.txt in each trial."
        raise BenchError(f"{folder}: no trial of this Harbor job has a reward ({causes}). {logs}")
    names = _names({key: set_ups[key] for key in _in_the_jobs_order(folder, set_ups)}, agents)
    runs = {name: list(_numbered(trials[key], name)) for key, name in names.items()}
    has_reward = any(REWARD in (row.values or ()) for rows in runs.values() for row in rows)
    warnings = [
        f"Harbor could not run {causes.total()} of the trials of `{names[key]}` ({_listed(causes)}). They are no score."
        for key, causes in unscored.items()
    ]
    if unfinished:
        warnings.append(
            f"{unfinished} of the job's trials have no result that can be read: it is still running, or was cut short. "
            "`harbor job resume` carries it on."
        )
    return Results(
        Design(primary=REWARD if has_reward else None, arms=tuple(runs)),
        runs,
        {},
        warnings=tuple(warnings),
        facts=_differences(set_ups),
        more_runs="Run the job again with more tasks or attempts.",
    )


def _trials_in(folder: Path) -> Iterator[Path]:
    return (file.parent for file in folder.glob(f"*/{_CONFIG_FILE}"))


def _json_in(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _planned(folder: Path) -> int:
    total = _json_in(folder / RESULT_FILE).get("n_total_trials")
    return total if isinstance(total, int) else 0


def _set_up(agent: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is unset, which a job's own file leaves out and a trial's spells out."""
    return {key: value for key, value in agent.items() if value and key not in _SCHEDULING}


def _key(set_up: Mapping[str, Any]) -> str:
    return digest([json.dumps(set_up, sort_keys=True)])


def _in_the_jobs_order(folder: Path, set_ups: Mapping[str, Any]) -> list[str]:
    listed = _json_in(folder / _CONFIG_FILE).get("agents")
    agents = [agent for agent in listed if isinstance(agent, dict)] if isinstance(listed, list) else []
    keys = [_key(_set_up(agent) or {"name": "oracle"}) for agent in agents]  # which is Harbor's default
    return [key for key in dict.fromkeys([*keys, *sorted(set_ups)]) if key in set_ups]


def _names(set_ups: Mapping[str, Mapping[str, Any]], agents: Mapping[str, str]) -> dict[str, str]:
    """An exported arm keeps its name. Any other is named for its agent and model, with a number if need be."""
    plain = {}
    for key, set_up in set_ups.items():
        model = str(set_up.get("model_name", "")).rpartition("/")[2]
        name = set_up.get("kwargs", {}).get("arm") or f"{agents[key]}-{model}"
        plain[key] = re.sub(r"[^a-z0-9._]+", "-", str(name).lower()).strip("-")[:150] or "agent"
    names: dict[str, str] = {}
    for key, name in plain.items():
        number = 1
        while list(plain.values()).count(plain[key]) > 1 and name in (*plain.values(), *names.values()):
            name, number = f"{plain[key]}-{number}", number + 1
        names[key] = name
    return names


def _differences(set_ups: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Only the keys are told, since a report is published and their values may be private."""
    flat = [dict(_flattened(set_up)) for set_up in set_ups.values()]
    keys = sorted({key for one in flat for key in one if any(other.get(key) != one[key] for other in flat)})
    return {"Arms differ in": ", ".join(keys)} if keys else {}


def _flattened(set_up: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in set_up.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", one) for inner, one in value.items())
        else:
            yield key, value


def _row(trial: TrialResult, key: str) -> Row:
    model = trial.config.agent.get("model_name")
    version = None if trial.agent_info.version == "unknown" else trial.agent_info.version
    return Row(
        id=f"{trial.source}/{trial.task_name}" if trial.source else trial.task_name,
        kind="harbor",
        repeat=1,
        condition=key,
        at=trial.started_at,
        model=model,
        agent_cost_usd=trial.cost_usd,
        cost_usd=trial.cost_usd,
        duration_ms=trial.duration_ms,
        tokens=trial.tokens,
        session_id=trial.id,
        error=trial.error,
        task_hash=trial.task_checksum,
        cli_version=version,
        identity={"agent": trial.agent_info.name, "sandbox": "harbor", "agent's configuration": key},
        isolation="harbor",
        values=trial.rewards,
    )


def _numbered(rows: Sequence[Row], arm: str) -> Iterator[Row]:
    """Harbor does not number its attempts, so they count in the order in which they started."""
    repeats: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: (row.at.timestamp() if row.at else 0, row.session_id)):
        repeats[row.id] += 1
        yield row.model_copy(update={"condition": arm, "repeat": repeats[row.id]})


def _listed(causes: Counter[str]) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in causes.most_common() if count)
