"""The chat-endpoint assistant, against a scripted server on loopback."""

import json
import logging
import socket
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from homeostat_bench import BenchError, ChatAssistant, Prices, Request, Stopped, Tokens, Tool
from support.mock_chat import MockChat, Step, broken, call, completion, raw_call, refuse, say

KEY = "sk-planted/0123456789"
PRICES = Prices(input=2, output=10, cached_input=0.5)
ONE_RESPONSE = 0.003  # 1,000 tokens in and 100 out


def write(arguments, cwd):
    (cwd / arguments["name"]).write_text(arguments.get("text", ""))
    return "Saved."


SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "text": {"type": "string"}},
    "required": ["name"],
}
TOOLS = [
    Tool("write", "Save a file.", SCHEMA, write, writes=True),
    Tool("look", "List the files.", {"type": "object"}, lambda _, cwd: " ".join(path.name for path in cwd.iterdir())),
]


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between tries, recorded instead of taken."""
    taken = []
    monkeypatch.setattr("homeostat_bench._agents.chat.assistant.sleep", taken.append)
    monkeypatch.setenv("CHAT_KEY", KEY)
    return taken


@pytest.fixture
def ask(tmp_path):
    """Run one request against a script. The server and the assistant stay as attributes."""

    def run(script, request=(), **options):
        with MockChat(script) as run.server:
            options = {"tools": TOOLS, "prices": PRICES, "key_env": "CHAT_KEY", **options}
            run.assistant = ChatAssistant(run.server.url, **options)
            return run.assistant.ask(Request(prompt="Go.", model="m", cwd=tmp_path, **dict(request)))

    return run


def test_it_runs_tools_until_the_model_answers_and_pays_for_every_response(ask, tmp_path):
    reply = ask([call("write", name="a.yaml", text="é: 1"), call("look"), say("Done.")], {"system": "Be brief."})
    assert (reply.text, reply.error, reply.turns, reply.tokens) == ("Done.", None, 3, Tokens(input=3000, output=300))
    assert reply.cost_usd == pytest.approx(3 * ONE_RESPONSE)
    assert (tmp_path / "a.yaml").read_text() == "é: 1"
    first, _, last = ask.server.requests
    assert first["messages"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    assert first["tools"][0] == {
        "type": "function",
        "function": {"name": "write", "description": "Save a file.", "parameters": SCHEMA},
    }
    assert last["messages"][-1]["content"] == "a.yaml"
    assert ask.server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert ask.assistant.conversation(reply.session_id)[:-1] == last["messages"]


def test_it_survives_a_429_a_cut_connection_and_a_malformed_call(ask, waits):
    script = [refuse(429, retry_after="7"), broken("cut"), broken("drop"), raw_call("write", '{"name": '), say("Done.")]
    reply = ask(script)
    assert (reply.text, reply.error, reply.turns, waits) == ("Done.", None, 2, [7, 2, 4])
    assert ask.assistant.estimated_responses == 2
    assert reply.cost_usd > len(ask.server.billed) * ONE_RESPONSE


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (raw_call("write", "{name: a}"), "not valid JSON"),
        (raw_call("write", "[" * 100_000), "not valid JSON"),
        (raw_call("write", '["a"]'), "one JSON object"),
        (call("erase"), "no tool `erase`. The tools are: write, look"),
        (call("write", text="x"), "'name' is a required property"),
        (call("write", name=3), "3 is not of type 'string'"),
        (call("write", name="a", mode="w"), "'mode' was unexpected"),
        (call("write", name="no/such/folder"), "No such file"),
        (completion({"tool_calls": [None]}), "no tool `unnamed`"),
        (completion({"tool_calls": "write"}), "no tool `unnamed`"),
        (completion({"tool_calls": [{"function": {"name": "write", "arguments": {"name": "a"}}}]}), "Saved."),
        (call("write", name="a", text=None), "Saved."),
    ],
)
def test_an_odd_tool_call_is_answered_and_the_conversation_stays_valid(ask, step, told):
    assert ask([step, say("Done.")]).text == "Done."
    assert told in ask.server.requests[-1]["messages"][-1]["content"]


def test_parallel_calls_are_all_answered_and_a_providers_own_fields_go_back(ask):
    calls = [{"id": name, "function": {"name": "look", "arguments": ""}, "signature": name} for name in "ab"]
    ask([completion({"tool_calls": calls, "reasoning_content": "Hm."}), say("Done.")])
    _, asked, *answers = ask.server.requests[-1]["messages"]
    assert [answer["tool_call_id"] for answer in answers] == ["a", "b"]
    assert (asked["reasoning_content"], asked["tool_calls"][1]["signature"]) == ("Hm.", "b")


def test_a_long_result_is_cut_and_a_crash_in_a_tool_is_not_blamed_on_the_model(ask):
    tools = [Tool("long", "", {}, lambda *_: "x" * 60_000), Tool("crash", "", {}, lambda *_: 1 / 0)]
    with pytest.raises(Stopped, match="`crash` failed: ZeroDivisionError") as stop:
        ask([call("long"), call("crash")], tools=tools)
    assert (stop.value.cause, stop.value.cost_usd) == ("setup", pytest.approx(2 * ONE_RESPONSE))
    assert ask.server.requests[-1]["messages"][-1]["content"].endswith("x\n[10,000 more characters left out]")


@pytest.mark.parametrize(("access", "offered"), [("read", ["look"]), ("none", [])])
def test_access_withholds_tools_even_when_they_are_called(ask, tmp_path, access, offered):
    ask([call("write", name="a"), say("Done.")], {"access": access})
    assert [tool["function"]["name"] for tool in ask.server.requests[0].get("tools", [])] == offered
    assert not list(tmp_path.iterdir())


def test_a_resumed_call_carries_the_history_and_reports_only_its_own_cost(tmp_path):
    with MockChat([call("look"), say("Second.")]) as server:
        assistant = ChatAssistant(server.url, tools=TOOLS, prices=PRICES, max_turns=1)
        first = assistant.ask(Request(prompt="One.", model="m", cwd=tmp_path))
        second = assistant.ask(Request(prompt="Two.", model="m", cwd=tmp_path, resume=first.session_id))
        with pytest.raises(Stopped, match="no session other"):
            assistant.ask(Request(prompt="Three.", model="m", cwd=tmp_path, resume="other"))
    assert (first.error, second.error, second.cost_usd) == ("error_max_turns", None, pytest.approx(ONE_RESPONSE))
    assert [message["role"] for message in server.requests[-1]["messages"]] == ["user", "assistant", "tool", "user"]
    assert "Authorization" not in server.headers[0]


def test_a_schema_is_sent_and_its_reply_parsed(ask):
    text = [{"type": "text", "text": '{"score"'}, {"type": "text", "text": ": 2}"}]
    assert ask([say(text)], {"schema": {"type": "object"}}, max_output_tokens=50).structured == {"score": 2}
    sent = ask.server.requests[0]
    assert (sent["response_format"]["json_schema"]["schema"], sent["max_completion_tokens"]) == ({"type": "object"}, 50)
    assert ask([say("Two.")], {"schema": {}}).structured is None


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (say("It was a", finish_reason="length"), "max_output_tokens"),
        (say("", finish_reason="content_filter"), "refusal"),
        (completion({"refusal": "No."}), "refusal"),
    ],
)
def test_the_models_own_failures_are_replies(ask, step, error):
    assert ask([step]).error == error


def test_a_model_that_never_stops_meets_the_turn_limit_or_the_budget(ask):
    reply = ask(lambda _: call("look"), max_turns=5)
    assert (reply.error, len(ask.server.requests)) == ("error_max_turns", 5)
    reply = ask(lambda _: call("look"), {"max_usd": 0.007})
    assert (reply.error, reply.cost_usd) == ("error_max_budget_usd", pytest.approx(3 * ONE_RESPONSE))


def test_the_token_limit_spans_calls(tmp_path):
    request = Request(prompt="Go.", model="m", cwd=tmp_path)
    with MockChat(lambda _: say("Done.")) as server:
        assistant = ChatAssistant(server.url, token_limit=2000)
        assert [assistant.ask(request).text for _ in range(2)] == ["Done.", "Done."]
        with pytest.raises(Stopped, match="2,200 tokens are used") as stop:
            assistant.ask(request)
    assert (stop.value.cause, len(server.requests)) == ("budget", 2)


def test_lost_responses_count_against_the_budget_but_not_against_the_model(ask):
    with pytest.raises(Stopped, match="never arrived") as stop:
        ask(lambda _: broken(), {"max_usd": 0.015})
    assert (stop.value.cause, len(ask.server.requests)) == ("budget", 2)


def test_cached_and_hidden_reasoning_tokens_are_priced(ask):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1500}
    reply = ask([say("Done.", usage=usage | {"prompt_tokens_details": {"cached_tokens": 800}})])
    assert reply.tokens == Tokens(input=200, cache_read=800, output=500)
    assert reply.cost_usd == pytest.approx(0.0004 + 0.0004 + 0.005)


@pytest.mark.parametrize("count", [None, 0, -5, "many", True, float("nan")])
def test_missing_usage_is_not_free(ask, count):
    usage = None if count is None else {"prompt_tokens": count, "completion_tokens": count}
    reply = ask([say("word " * 600, usage=usage)])
    assert reply.tokens.input >= len(json.dumps(ask.server.requests[0])) / 3
    assert reply.tokens.output >= 1000
    assert (reply.cost_usd, ask.assistant.estimated_responses) == (PRICES.cost(reply.tokens), 1)


@pytest.mark.parametrize("choices", [[], None, [{"message": "hi"}], [{"message": {}, "finish_reason": "error"}]])
def test_a_response_is_charged_even_when_it_cannot_be_used(ask, choices):
    reply = ask([Step(say("").body | {"choices": choices}), say("Done.")])
    assert (reply.turns, reply.cost_usd) == (1, pytest.approx(2 * ONE_RESPONSE))


def test_retry_after_is_read_as_a_date_and_as_milliseconds_and_nonsense_is_ignored(ask, waits):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    precise = Step({}, 429, {"Retry-After": "1", "Retry-After-Ms": "250"})
    ask([refuse(503, retry_after=date), precise, refuse(429, retry_after="-1"), say("Done.")])
    assert waits == [pytest.approx(85, abs=15), 0.25, 4]


@pytest.mark.parametrize(
    ("step", "cause", "tries"),
    [
        (refuse(429), "limit", 5),
        (refuse(429, retry_after="3600"), "limit", 1),
        (refuse(429, code="insufficient_quota"), "limit", 1),
        (refuse(500), "server", 5),
        (refuse(401), "auth", 1),
        (refuse(404, "No such model."), "setup", 1),
        (Step(b"", 307, {"Location": "/v1/chat/completions"}), "setup", 1),
    ],
)
def test_what_is_not_the_models_fault_stops_the_run_with_its_cost_so_far(ask, step, cause, tries):
    with pytest.raises(Stopped) as stop:
        ask([call("look"), *[step] * 9])
    assert (stop.value.cause, len(ask.server.requests) - 1) == (cause, tries)
    assert stop.value.cost_usd == pytest.approx(ONE_RESPONSE)


def test_a_server_that_is_down_costs_nothing(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assistant = ChatAssistant(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", prices=PRICES)
        with pytest.raises(Stopped, match="cannot be reached") as stop:
            assistant.ask(Request(prompt="Go.", model="m", cwd=tmp_path))
    assert (stop.value.cause, stop.value.cost_usd) == ("server", 0)


@pytest.mark.parametrize("fault", ["hang", "trickle"])
def test_a_response_that_never_ends_times_out_and_is_charged(ask, fault):
    reply = ask([broken(fault)], {"timeout_s": 0.4})
    assert (reply.error, reply.tokens.output) == ("timeout", 1000)


def test_a_hung_response_is_retried_while_the_call_has_time(ask, waits):
    with pytest.raises(Stopped, match=r"did not answer within 0\.1 s\. Tries made: 2"):
        ask(lambda _: broken("hang"), response_timeout_s=0.1, retries=1)
    assert waits == [1]


def test_an_interrupt_reports_what_was_spent(ask):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(Stopped) as stop:
        ask([call("wait")], tools=[Tool("wait", "", {}, interrupt)])
    assert (stop.value.cause, stop.value.cost_usd) == ("interrupted", pytest.approx(ONE_RESPONSE))


@pytest.mark.parametrize(
    "step",
    [
        refuse(401, f"Incorrect key: {KEY[:12]}***"),
        refuse(400, f"Bad header: Bearer {KEY}"),
        refuse(500, "x" * 288 + KEY),
        Step(f"<html>{KEY}</html>".encode()),
        Step(json.dumps({"detail": KEY}).replace("/", r"\/").encode(), 422),
    ],
)
def test_the_key_is_in_no_error_or_log_even_when_the_server_echoes_it(ask, caplog, step):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(Stopped) as stop:
        ask([step], retries=0)
    assert "planted" not in "".join(traceback.format_exception(stop.value)) + caplog.text + repr(vars(ask.assistant))


@pytest.mark.parametrize("ending", ["/", "/chat/completions", "?api-version=1"])
def test_the_endpoint_may_be_spelt_in_full_and_loopback_skips_the_proxy(tmp_path, monkeypatch, ending):
    with MockChat([say("Done.")]) as server, MockChat([]) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        ChatAssistant(server.url + ending, prices=PRICES).ask(Request(prompt="Go.", model="m", cwd=tmp_path))
    assert (server.paths, proxy.paths) == (["/v1/chat/completions" + ending * ending.startswith("?")], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prices": None}, "prices or a token limit"),
        ({"max_turns": 0}, "above zero"),
        ({"endpoint": "localhost:8000"}, "not an http or https address"),
        ({"endpoint": "http://127.0.0.1:99999"}, "not an http or https address"),
        ({"endpoint": "http://me:planted@127.0.0.1/v1"}, "holds a login"),
        ({"key_env": "UNSET_CHAT_KEY"}, "UNSET_CHAT_KEY is not set"),
        ({"key_env": KEY}, "variable is not set"),
        ({"key_env": "TORN_KEY"}, "holds a space"),
    ],
)
def test_a_wrong_set_up_is_refused_before_any_request(monkeypatch, options, message):
    monkeypatch.setenv("TORN_KEY", "planted\nkey")
    with pytest.raises(BenchError, match=message) as error:
        ChatAssistant(**{"endpoint": "http://127.0.0.1/v1", "prices": PRICES, **options}).prepare(None)
    assert "planted" not in str(error.value)


@pytest.mark.parametrize("price", [-1, float("nan"), float("inf")])
def test_a_price_must_be_a_real_amount(price):
    with pytest.raises(BenchError, match="zero or more"):
        Prices(1, price)


@pytest.mark.parametrize(
    "refusal",
    [
        "the request exceeds the available context size, try increasing it",  # llama.cpp
        "'max_tokens' or 'max_completion_tokens' is too large: 9000. This model's maximum context length is 8192",
        "The input token count exceeds the maximum number of tokens allowed",  # Gemini
    ],
)
def test_a_first_request_that_does_not_fit_is_a_fault_of_the_set_up(ask, refusal):
    with pytest.raises(Stopped, match=refusal[-20:]) as stop:
        ask([refuse(400, refusal)])
    assert stop.value.cause == "setup"


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (refuse(400, "The input token count exceeds the maximum number of tokens allowed"), "prompt_too_long"),
        (refuse(400, "Too long.", code="context_length_exceeded"), "prompt_too_long"),
        (Step({"error": {"message": "This model's maximum context length is 8192 tokens"}}), "prompt_too_long"),
        (refuse(403, "This model requires moderation, and your input was flagged"), "refusal"),
    ],
)
def test_an_overflow_or_a_refusal_later_on_is_named(ask, step, error):
    assert ask([call("look"), step]).error == error


def test_an_unknown_finish_reason_is_no_answer(ask):
    reply = ask([say("Half an ans", finish_reason="insufficient_system_resource"), say("Whole.")])
    assert (reply.text, reply.cost_usd) == ("Whole.", 2 * ONE_RESPONSE)


@pytest.mark.parametrize(
    "rejection",
    [
        refuse(400, "Failed to call a function.", code="tool_use_failed"),
        refuse(500, "error parsing tool call: raw='{'"),
        say("", finish_reason="MALFORMED_FUNCTION_CALL"),
    ],
)
def test_a_tool_call_that_the_server_rejects_is_the_models_own_mistake(ask, rejection):
    assert ask([rejection, say("Done.")]).text == "Done."
    assert ask([rejection] * 3).error == "malformed_tool_call"


def test_a_server_that_ignores_the_cap_or_drops_messages_is_warned_of(ask):
    reply = ask([call("look"), call("look"), say("Done.")], max_output_tokens=50)
    assert [body.get("max_tokens") for body in ask.server.requests] == [None, 50, 50]
    assert all(words in " ".join(reply.warnings) for words in ("did not always hold", "stopped growing"))


def test_a_server_that_knows_only_max_tokens_is_asked_again_by_that_name(ask):
    def server(body):
        return (
            refuse(422, "max_completion_tokens: Extra inputs are not permitted")
            if "max_completion_tokens" in body
            else say("Hi")
        )

    assert ask(server, max_output_tokens=500).text == "Hi"
    assert [body.get("max_tokens") for body in ask.server.requests] == [None, 500]


def test_a_full_context_ends_that_run_after_one_request(ask):
    reply = ask([completion({"content": "The first part of"}, "model_context_window_exceeded")])
    assert (reply.error, len(ask.server.requests)) == ("prompt_too_long", 1)


def test_so_does_a_request_that_has_grown_too_large(ask):
    assert ask([call("look"), refuse(413, "Payload Too Large")]).error == "prompt_too_long"
