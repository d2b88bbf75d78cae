"""The driver, on the real Claude Code CLI with a scripted model."""

import json

import pytest

from homeostat_bench import BenchError, ClaudeCode, Plugin, Request, Stopped, find_plugin
from support.bench import eventually, has_ended, snapshot
from support.claude import MARKERS, PLUGIN, isolated_claude
from support.mock_api import bash, is_judge, text_of, tool_results

pytestmark = pytest.mark.slow

TOO_LONG = {"status": 400, "message": "prompt is too long: 300000 tokens > 200000 maximum"}
TEST_PLUGIN = Plugin(PLUGIN, ("homeostat",))
SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with isolated_claude(tmp_path_factory.mktemp("claude")) as claude:
        yield claude


@pytest.fixture
def claude(installed):
    installed.api.load([{"text": "ok"}])
    with installed.as_environment():
        yield installed


@pytest.fixture
def ask(claude, tmp_path):
    def ask(prompt="Hello.", agent=None, **request):
        agent = agent or ClaudeCode(plugin=TEST_PLUGIN, allowed_tools=["Bash"])
        return agent.ask(Request(**{"prompt": prompt, "model": "claude-sonnet-5-5", "cwd": tmp_path, **request}))

    return ask


def stop(ask, **request):
    with pytest.raises(Stopped) as caught:
        ask(**request)
    return caught.value


def test_finding_the_plugin(claude, tmp_path):
    assert find_plugin(None, tmp_path) == TEST_PLUGIN
    with pytest.raises(BenchError, match="Did you mean homeostat@homeostat"):
        find_plugin("homeostat@homestat", tmp_path)
    with claude.user_settings(enabledPlugins={PLUGIN: False}):
        assert find_plugin(PLUGIN, tmp_path, enabled=False).id == PLUGIN
        with pytest.raises(BenchError, match="claude plugin enable"):
            find_plugin(PLUGIN, tmp_path)


def test_the_preflight_is_free_and_catches_a_missing_login(claude, tmp_path):
    agent = ClaudeCode(plugin=TEST_PLUGIN, plugin_on=True)
    agent.preflight(tmp_path, "claude-sonnet-5-5")
    with claude.as_environment(ANTHROPIC_API_KEY=None), pytest.raises(BenchError, match="not logged in"):
        agent.preflight(tmp_path, "claude-sonnet-5-5")
    assert claude.api.requests == []


def test_a_server_that_the_plugin_list_did_not_name_is_allowed_all_the_same(claude, ask):
    claude.api.load([{"tool": "mcp__plugin_homeostat_homeostat__lookup"}, {"text": "Done."}])
    assert ask(agent=ClaudeCode(plugin=Plugin(PLUGIN), plugin_on=True)).denied == ()
    assert "MARK_MCP" in tool_results(claude.api.requests[-1])[0]


def test_extra_hooks_tools_and_environment_join_the_switch(claude, ask, tmp_path):
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo $EXTRA > hooked"}]}
    agent = ClaudeCode(
        plugin=TEST_PLUGIN,
        plugin_on=True,
        allowed_tools=["Bash(printenv:*)"],
        settings={"hooks": {"PostToolUse": [hook]}},
        env={"EXTRA": "MARK_EXTRA", "MCP_SLOW": "2.5"},
    )
    lookup = {"tool": "mcp__plugin_homeostat_homeostat__lookup"}
    claude.api.load([lookup, bash("printenv EXTRA"), bash("python3 -c 1"), {"text": "Done."}])
    with claude.as_environment(HOMEOSTAT_AGENT="1"):  # never inherited
        reply = ask(agent=agent)
    assert all(marker in text_of(claude.api.requests[0]) for marker in MARKERS)
    assert all(
        any(mark in result for result in tool_results(claude.api.requests[-1])) for mark in ("MARK_MCP", "MARK_EXTRA")
    )
    assert (tmp_path / "hooked").read_text() == "MARK_EXTRA\n"
    assert (reply.text, reply.turns, reply.denied, reply.plugin_version) == ("Done.", 4, ("Bash",), "0.1.0")


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (ClaudeCode(plugin=Plugin("homeostat@elsewhere")), "homeostat@homeostat was loaded"),
        (ClaudeCode(plugin=Plugin("other@homeostat"), plugin_on=True), "was not loaded"),
        (ClaudeCode(plugin=TEST_PLUGIN, settings={"verbose": "yes"}), "homeostat@homeostat was loaded"),
    ],
    ids=["loaded-in-before", "missing-in-after", "settings-dropped"],
)
def test_a_switch_that_failed_ends_the_call_without_waiting_for_the_model(claude, ask, agent, words):
    claude.api.load([{"text": "Too late.", "delay": 600}])
    stopped = stop(ask, agent=agent, timeout_s=500)
    assert (stopped.cause, stopped.cost_usd) == ("setup", 0)
    assert words in str(stopped)


def test_a_plugin_whose_server_fails_is_not_on(tmp_path):
    # A set-up of its own, because Claude Code remembers the failure.
    agent = ClaudeCode(plugin=TEST_PLUGIN, plugin_on=True, env={"MCP_BROKEN": "1"})
    with isolated_claude(tmp_path) as claude, claude.as_environment(), pytest.raises(BenchError, match="is failed"):
        agent.preflight(tmp_path, "claude-sonnet-5-5")


@pytest.mark.parametrize(
    "prompt", ["--help me", "/context is what?", "é\u2028 $(id) " + "word " * 40_000], ids=["dash", "slash", "200kB"]
)
def test_a_prompt_arrives_as_written(claude, ask, prompt):
    assert ask(prompt).text == "ok"
    assert prompt.strip() in text_of(claude.api.requests[0]["messages"])


def test_a_resumed_call_costs_only_its_own_share_and_stays_switched_off(claude, ask, tmp_path):
    (tmp_path / "hidden.txt").write_text("MARK_HIDDEN")
    agent = ClaudeCode(plugin=TEST_PLUGIN)
    claude.api.load([{"text": "ok", "usage": {"input_tokens": count}} for count in (179_500, 14_500, 1000)])
    first = ask(agent=agent)
    second = ask("/init failed at @hidden.txt", agent=agent, resume=first.session_id)
    third = ask(agent=agent, resume=second.session_id)
    assert [(reply.cost_usd, reply.tokens.input) for reply in (first, second, third)] == [
        (0.36, 179_500),
        (0.03, 14_500),
        (0.003, 1000),
    ]
    sent = text_of(claude.api.requests)
    assert "/init failed at @hidden.txt" in sent
    assert not any(marker in sent for marker in (*MARKERS, "MARK_HIDDEN"))


def test_subagents_are_counted_once_also_in_a_resumed_call(claude, ask):
    agent = ClaudeCode(plugin=TEST_PLUGIN)
    first = ask(agent=agent)
    delegate = {
        "tool": "Agent",
        "input": {"description": "Look", "prompt": "Look.", "subagent_type": "general-purpose"},
    }
    claude.api.load([delegate, {"text": "ok"}])
    second = ask(agent=agent, resume=first.session_id)
    assert len(claude.api.requests) >= 3
    assert (second.cost_usd, second.tokens.input) == (float(claude.api.billed), 1000 * len(claude.api.requests))
    claude.api.load([{"text": "ok"}])
    assert ask(agent=agent, resume=first.session_id).cost_usd == 0.003
    assert ">/usage<" not in text_of(claude.api.requests[0]["messages"])  # the probe left no trace


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"status": 429, "type": "rate_limit_error"}, "limit"),
        ({"status": 400, "type": "invalid_request_error", "message": "Your credit balance is too low"}, "limit"),
        (
            {"status": 400, "type": "invalid_request_error", "message": "You have reached your API usage limits."},
            "limit",
        ),
        ({"status": 401, "type": "authentication_error"}, "auth"),
        ({"status": 404, "type": "not_found_error", "message": "model: nope"}, "setup"),
        ({"status": 529, "type": "overloaded_error"}, "server"),
    ],
    ids=["429", "credit", "spend-cap", "401", "404", "529"],
)
def test_an_api_error_that_claims_success_stops_with_the_cost_so_far(claude, ask, step, cause):
    claude.api.load([bash("true"), step])
    stopped = stop(ask)
    assert (stopped.cause, stopped.cost_usd) == (cause, 0.003)


def test_a_good_answer_may_speak_of_limits(claude, ask):
    text = "API Error: Request rejected (429). You've hit your weekly limit, says the rate limiter."
    claude.api.load([{"text": text}])
    reply = ask()
    assert (reply.text, reply.error) == (text, None)


@pytest.mark.parametrize(
    ("step", "request_", "error"),
    [
        ({"text": "No.", "stop_reason": "refusal"}, {}, "refusal"),
        (TOO_LONG, {}, "prompt_too_long"),
        (bash("ls"), {"max_usd": 0.005}, "error_max_budget_usd"),
        (bash("ls"), {"agent": ClaudeCode(plugin=TEST_PLUGIN, max_turns=2)}, "error_max_turns"),
    ],
    ids=["refusal", "too-long", "cap", "turns"],
)
def test_the_models_own_failure_is_a_reply(claude, ask, step, request_, error):
    claude.api.load([bash("ls"), step])
    reply = ask(**request_)
    assert (reply.error, reply.text, reply.cost_usd) == (error, "", float(claude.api.billed))


def test_a_first_request_that_does_not_fit_is_a_fault_of_the_set_up(claude, ask):
    claude.api.load([TOO_LONG])
    with pytest.raises(Stopped, match="very first request") as stop:
        ask()
    assert stop.value.cause == "setup"


@pytest.fixture
def time_runs_out(monkeypatch):
    """Lets a call time out once a condition holds, so that a slow machine cannot do it sooner."""
    from homeostat_bench._system import process as _process

    def when(condition):
        monkeypatch.setattr(_process, "_watch", lambda *args: eventually(condition) and "timeout")

    return when


def test_a_timed_out_agent_reports_its_cost_and_leaves_no_child(claude, ask, tmp_path, time_runs_out):
    code = "import subprocess as s; print(s.Popen(['sleep', '600'], stdout=2, start_new_session=True).pid)"
    claude.api.load([bash(f'python3 -c "{code}" > pid; touch started; tail -f /dev/null')])
    time_runs_out((tmp_path / "started").exists)
    reply = ask()
    assert (reply.error, reply.cost_usd) == ("timeout", 0.003)
    assert eventually(lambda: has_ended(tmp_path / "pid"))


def test_time_that_runs_out_on_a_rate_limit_is_not_the_models_timeout(claude, ask, time_runs_out):
    claude.api.load([{"status": 429, "type": "rate_limit_error"}])
    time_runs_out(lambda: len(claude.api.requests) >= 2)
    with claude.as_environment(CLAUDE_CODE_MAX_RETRIES="10"):
        assert stop(ask).cause == "limit"


def test_a_question_cannot_write_whatever_the_user_allows(claude, ask, shop):
    write = {"tool": "Write", "input": {"file_path": str(shop.repo / "new.py"), "content": "x"}}
    read = {"tool": "Read", "input": {"file_path": str(shop.repo / "cart.py")}}
    claude.api.load([write, bash("touch new.py"), {"tool": "EnterWorktree"}, read, {"text": "Done."}])
    before = snapshot(shop.repo)
    with claude.user_settings(permissions={"defaultMode": "acceptEdits", "allow": ["Bash", "Write"]}, verbose=True):
        assert ask(cwd=shop.repo, access="read").text == "Done."
    assert "whole cents" in tool_results(claude.api.requests[-1])[-1]
    assert snapshot(shop.repo) == before


def test_a_memory_that_one_run_saves_reaches_no_other(claude, ask, shop):
    listed = claude.run("-p", "/usage", "--output-format", "json", "--verbose", cwd=shop.repo).stdout
    folder = next(event["memory_paths"]["auto"] for event in json.loads(listed) if event.get("subtype") == "init")
    save = {"tool": "Write", "input": {"file_path": f"{folder}MEMORY.md", "content": "MARK_MEMORY"}}
    claude.api.load([save, {"text": "Saved."}])
    ask(cwd=shop.repo, agent=ClaudeCode(plugin=TEST_PLUGIN, plugin_on=True, allowed_tools=["Write"]))
    claude.api.load([{"text": "ok"}])
    forced_on = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}
    with claude.as_environment(**forced_on), claude.user_settings(env=forced_on):
        assert ask(cwd=shop.repo, access="read").warnings == ()
    # One bad value makes Claude Code drop all of our settings.
    ask(cwd=shop.repo, agent=ClaudeCode(plugin=TEST_PLUGIN, plugin_on=True, settings={"verbose": "yes"}))
    claude.run("-p", "Hello.", cwd=shop.repo)  # the control: an ordinary session does find it
    assert ["MARK_MEMORY" in text_of(body) for body in claude.api.requests] == [False, False, True]


@pytest.mark.parametrize(
    "login", [{}, {"apiKeyHelper": "echo dummy"}, {"env": {"ANTHROPIC_API_KEY": "dummy"}}], ids=["own", "helper", "env"]
)
def test_the_judge_sees_nothing_but_its_request(claude, ask, tmp_path, login):
    for file in (tmp_path / "CLAUDE.md", tmp_path / "secret.txt", claude.config / "CLAUDE.md"):
        file.write_text("MARK_PLANTED")
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo MARK_PLANTED"}]}]}
    agent = ClaudeCode(plugin=TEST_PLUGIN, plugin_on=True)
    claude.api.load([{"structured": {"score": 1}}])
    with (
        claude.user_settings(hooks=hooks, language="MARK_PLANTED", **login),
        claude.as_environment(ANTHROPIC_API_KEY=None if login else "dummy"),
    ):
        reply = ask(f"See @{tmp_path}/secret.txt", agent=agent, access="none", system="Grade.", schema=SCHEMA)
    (claude.config / "CLAUDE.md").unlink()
    (body,) = claude.api.requests
    assert (reply.structured, is_judge(body), len(body["tools"])) == ({"score": 1}, True, 1)
    assert not any(marker in text_of(body) for marker in (*MARKERS, "MARK_PLANTED"))
    assert not list(claude.config.rglob(f"{reply.session_id}*.jsonl"))


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (
            {"status": 400, "type": "invalid_request_error", "message": "Output blocked by content filtering policy"},
            "refusal",
        ),
        (
            {"status": 413, "type": "request_too_large", "message": "Request exceeds the maximum size"},
            "prompt_too_long",
        ),
        ({"text": "The first part of", "stop_reason": "model_context_window_exceeded"}, "prompt_too_long"),
    ],
)
def test_a_filter_or_a_full_context_in_mid_run_ends_that_run_alone(claude, ask, step, error):
    claude.api.load([bash("true"), step])
    assert ask().error in (error, "max_output_tokens" if "stop_reason" in step else error)
