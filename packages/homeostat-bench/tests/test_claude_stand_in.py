"""What the bundled CLI cannot be made to print or do, played by a stand-in executable."""

import json
import os

import pytest

from homeostat_bench import Budget, ClaudeCode, Request, Stopped
from homeostat_bench._system import process as _process
from support.bench import eventually, has_ended

pytestmark = pytest.mark.slow

INIT = {"type": "system", "subtype": "init", "session_id": "s", "claude_code_version": "2.1.358"}


def result(cost, own=0, total=0, **more):
    usage = {"usage": {"input_tokens": own}, "modelUsage": {"m": {"inputTokens": total}}}
    return {"type": "result", "subtype": "success", "result": "ok", "total_cost_usd": cost, **usage, **more}


@pytest.fixture
def playing(tmp_path, monkeypatch):
    """Each call of `claude` prints the next list of events, and then runs `then`."""

    def playing(*calls, then=""):
        for number, events in enumerate(calls):
            (tmp_path / f"call{number}").write_text("".join(json.dumps(event) + "\n" for event in events))
        (tmp_path / "claude").write_text(f'#!/bin/sh\nnext=$(ls call* | head -1); cat "$next"; rm "$next"\n{then}\n')
        (tmp_path / "claude").chmod(0o755)
        monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.defpath]))
        agent = ClaudeCode()
        return lambda **request: agent.ask(Request(prompt="Hello.", model="m", cwd=tmp_path, **request))

    return playing


def test_a_resumed_call_is_charged_what_it_adds(playing):
    ask = playing([INIT, result(0.36, own=360, total=360)], [INIT, result(0.39, own=10, total=390)])
    first, second = ask(), ask(resume="s")
    assert (first.cost_usd, second.cost_usd, second.tokens.input) == (0.36, 0.03, 30)


def test_a_version_that_counts_costs_otherwise_is_refused(playing):
    with pytest.raises(Stopped, match=r"2\.1\.159 is too old"):
        playing([{**INIT, "claude_code_version": "2.1.159"}, result(0.1)])()


@pytest.mark.parametrize(
    "text",
    [
        "You've hit your session limit · resets 3pm",
        "Claude AI usage limit reached|1766000000",
        "You're out of extra usage",
    ],
)
def test_a_subscriptions_limit_stops(playing, text):
    with pytest.raises(Stopped) as caught:
        playing([INIT, result(0.2, is_error=True, result=text)])()
    assert (caught.value.cause, caught.value.cost_usd) == ("limit", 0.2)


@pytest.mark.parametrize(
    ("events", "words"),
    [([INIT], "cost is unknown"), ([], "did not start"), ([INIT, result(None)], "total_cost_usd")],
)
def test_a_crash_or_an_unreadable_result_is_never_a_free_answer(playing, events, words):
    with pytest.raises(Stopped, match=words):
        playing(events, then="exit 9")()


@pytest.mark.parametrize(("events", "then", "timeout_s"), [([INIT], "exit 143", 60), ([], "exec sleep 600", 0.1)])
def test_a_call_that_ends_without_saying_its_cost_is_charged_its_estimate(playing, tmp_path, events, then, timeout_s):
    playing(events, then=then)
    budget = Budget(10)
    with pytest.raises(Stopped, match="charged its estimate"):
        budget.ask(ClaudeCode(), Request(prompt="Hello.", model="m", cwd=tmp_path, timeout_s=timeout_s), "coding")
    assert budget.spent_usd == 3


def test_a_limit_is_not_the_models_failure_under_any_subtype(playing):
    with pytest.raises(Stopped) as caught:
        playing([INIT, result(0.2, subtype="error_during_execution", is_error=True, api_error_status=429)])()
    assert caught.value.cause == "limit"


def test_a_model_without_a_price_gets_a_warning(playing):
    (warning,) = playing([INIT, result(0.2, modelUsage={"new": {"costBasis": "unknown"}})])().warnings
    assert "no price for new" in warning


def test_one_that_ignores_int_and_term_is_killed_with_its_children(playing, tmp_path, monkeypatch):
    monkeypatch.setattr(_process, "GRACE_S", 0.1)
    ask = playing([INIT], then="trap '' INT TERM; env -i /bin/sleep 600 & echo $! > pid; wait")
    reply = ask(timeout_s=1.5)
    assert (reply.error, reply.cost_usd, reply.session_id) == ("timeout", 0, "s")
    assert eventually(lambda: has_ended(tmp_path / "pid"))
