"""Reports on Harbor's job folders, made of results that Harbor 0.26.0 wrote."""

import json
from pathlib import Path

import pytest

from homeostat_bench import BenchError, report
from support.command import as_json, homeostat

RECORDED = Path(__file__).parent / "fixtures" / "harbor"
PLAIN = {"name": "claude-code", "model_name": "anthropic/claude-sonnet-5-5"}
THOROUGH = {**PLAIN, "kwargs": {"append_system_prompt": "A private word."}}


def add_trial(job, agent, task, reward=1.0, *, recorded="solved", failure=None, **changes):
    result = json.loads((RECORDED / f"{recorded}.json").read_text())
    number = len(list(job.glob("*/")))
    result["config"]["agent"] |= {"import_path": None, "kwargs": {}, "env": {}, **agent}
    result |= {"id": str(number), "task_name": task, "verifier_result": {"rewards": {"reward": reward}}, **changes}
    if failure:
        result["exception_info"] = {"exception_type": failure, "exception_message": ""}
    folder = job / f"trial__{number}"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(result["config"]))
    (folder / "result.json").write_text(json.dumps(result))
    return folder


def measure(job, name):
    return next(one for one in report(job).comparison.measures if one.name == name)


@pytest.mark.parametrize("agents", [(PLAIN, THOROUGH), (THOROUGH, PLAIN)])
def test_two_set_ups_of_one_agent_are_two_arms_in_the_jobs_order(tmp_path, agents):
    (tmp_path / "config.json").write_text(json.dumps({"agents": agents}))
    for task in range(12):
        for _ in range(2):
            add_trial(tmp_path, {**THOROUGH, "n_concurrent": task + 1}, f"org/{task}")
            add_trial(tmp_path, PLAIN, f"org/{task}", float(task < 3))
    shown = homeostat("bench", "report", "--out", tmp_path).stdout
    assert "kwargs.append_system_prompt" in shown
    assert "private word" not in shown
    data = as_json("bench", "report", "--out", tmp_path)
    assert data["runs"] == {"claude-code-claude-sonnet-5-5-1": 24, "claude-code-claude-sonnet-5-5-2": 24}
    reward = measure(tmp_path, "reward")
    assert (reward.before.mean, reward.after.mean) == ((0.25, 1) if agents[0] is PLAIN else (1, 0.25))
    assert measure(tmp_path, "cost_usd").after.mean == pytest.approx(0.006)
    assert measure(tmp_path, "time_s").after.mean == pytest.approx(5.059)


def test_a_trial_that_harbor_could_not_run_is_no_score(tmp_path):
    add_trial(tmp_path, PLAIN, "a")
    add_trial(tmp_path, PLAIN, "b", 0, failure="AgentTimeoutError")
    add_trial(tmp_path, PLAIN, "c", 0, recorded="capped")
    add_trial(tmp_path, PLAIN, "d", 0, failure="ApiRateLimitError", reward_valid=False)
    add_trial(tmp_path, PLAIN, "e", 0, failure="RuntimeError")  # which Harbor itself would count
    add_trial(tmp_path, PLAIN, "f", verifier_result=None)
    (add_trial(tmp_path, PLAIN, "g") / "result.json").write_text('{"id": "cut sh')
    (add_trial(tmp_path, PLAIN, "h") / "result.json").unlink()
    (tmp_path / "result.json").write_text('{"n_total_trials": 10}')
    data = as_json("bench", "report", "--out", tmp_path)
    assert list(data["unfinished"].values()) == [{"error_max_budget_usd": 1, "timeout": 1}]
    assert measure(tmp_path, "reward").before.mean == pytest.approx(1 / 3)
    assert "could not run 3 of the trials" in data["warnings"][0]
    assert data["warnings"][1].startswith("4 of the job's trials have no result")


def test_a_reward_may_have_any_name(tmp_path):
    add_trial(tmp_path, PLAIN, "a", verifier_result={"rewards": {"score": 7, "cost_usd": 2, "style": 0.5}})
    means = [measure(tmp_path, name).before.mean for name in ("reward_score", "reward_cost_usd", "style", "cost_usd")]
    assert means == [7, 2, 0.5, 0.006]


def test_a_job_without_any_reward_says_why(tmp_path):
    add_trial(tmp_path, PLAIN, "a", failure="EnvironmentStartTimeoutError")
    with pytest.raises(BenchError, match=r"no trial of this Harbor job has a reward \(1 EnvironmentStartTimeoutError"):
        report(tmp_path)
