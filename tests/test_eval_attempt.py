"""`homeostat eval attempt` over HTTP with a scripted model: layout, budget, resuming and refusals."""

import json
import re
import shlex
from pathlib import Path

import pytest

from homeostat_bench import lock_folder
from homeostat_bench._agents.chat import assistant as _chat
from homeostat_eval.attempt import folders as attempt_store
from support.drafts import FLOW, LEVEL, PROMPTS, compared, good, homeostat, invalid, means, task_in
from support.mock_api import text_of
from support.mock_chat import MockChat, broken, call, raw_call, refuse, say
from support.sandbox import needs_bubblewrap

pytestmark = needs_bubblewrap

BOTH_TASKS = f"{FLOW},{LEVEL}"
PRICED = ("--prices", "2,10", "--budget", 5)  # a response costs $0.003


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_chat, "sleep", lambda seconds: None)


def fenced(text):
    return f"Here it is.\n\n```yaml\n{text}```\n"


def right_away(body):
    return say(fenced(good(task_in(text_of(body["messages"])))))


def attempt(script, *args, only=FLOW, limits=PRICED, model="m", **options):
    with MockChat(script) as server:
        flags = ("--model", model, "--endpoint", server.url, "--out", "out", "--only", only, *limits)
        return homeostat("eval", "attempt", *flags, *args, **options), server


def solutions():
    return sorted(
        str(path.relative_to("out"))
        for path in Path("out").rglob("*.yaml")
        if ".versions" not in str(path) and ".first" not in path.name
    )


def kept():
    return tuple(Path(f"out/{FLOW}{part}.yaml").read_text() for part in (".first", ""))


@pytest.mark.slow
def test_a_repair_shows_through_a_limit_a_cut_connection_and_a_malformed_call():
    before = [
        refuse(429, retry_after="0"),
        call("describe", name="flow_loop"),
        broken("cut"),
        raw_call("validate", '{"text": "dur'),
        call("validate", text=invalid(FLOW)),
        call("diagnose", text=good(FLOW)),
        say(fenced(good(FLOW))),
    ]
    flags = ("--condition", "both", "--key-env", "KEY")
    done, server = attempt([*before, say(fenced(good(FLOW)))], *flags, env={"KEY": "s3cret"})
    assert done.exit_code == 0, done.output
    assert "1 repaired afterwards" in done.stdout
    assert "responses were lost" in done.stderr
    assert "Did you mean `duration`" in server.requests[5]["messages"][-1]["content"]
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == [
        *("describe", "validate", "explain", "diagnose")
    ]

    first, last = server.requests[0]["messages"], server.requests[-1]["messages"]
    assert first == last[1:]
    assert "Four traps" in last[0]["content"]
    assert first[0]["content"].endswith(PROMPTS[FLOW])

    report = compared(*done.stdout.splitlines()[-1].removeprefix("Next: homeostat eval compare ").split())
    assert [means(report, name) for name in ("first_success", "final_success", "turns")] == [(0, 1), (1, 1), (5, 1)]
    assert means(report, "cost_usd")[0] > 5 * 0.003  # the lost response is charged too
    assert means(report, "cost_usd")[1] == 0.003

    assert server.headers[0]["Authorization"] == "Bearer s3cret"
    saved = "".join(path.read_text() for path in Path("out").rglob("*") if path.is_file())
    assert "s3cret" not in saved + done.output
    assert invalid(FLOW) in Path(f"out/before/attempts/{FLOW}.md").read_text()


BAD, GOOD = invalid(FLOW), good(FLOW)
INDENTED = "".join(f"   {line}" for line in fenced(GOOD).splitlines(keepends=True))


@pytest.mark.parametrize(
    ("script", "first", "final"),
    [
        ([say(fenced(GOOD))], GOOD, GOOD),
        ([say(GOOD)], GOOD, GOOD),
        ([say(INDENTED)], GOOD, GOOD),
        ([say(fenced(GOOD) + "Run it:\n```sh\nhomeostat run a.yaml\n```")], GOOD, GOOD),
        ([say(fenced("plant: a guess\n"))], "plant: a guess\n", "plant: a guess\n"),
        ([call("explain", text=BAD), call("validate", text=GOOD), say(fenced("duration: 2h\n"))], BAD, GOOD),
        ([call("validate", text=GOOD), say(fenced("units: [{id: A, template: flow_loop}]\n"))], GOOD, GOOD),
        ([call("validate", text=GOOD), say(fenced(BAD))], GOOD, BAD),
        ([say("I cannot.")], "", ""),
    ],
)
def test_the_first_and_the_final_scenario(script, first, final):
    done, _ = attempt(script)
    assert (done.exit_code, kept()) == (0, (first, final))


def test_running_out_of_turns_is_scored_and_reported():
    done, server = attempt(lambda body: call("validate", text=BAD), "--max-turns", 2)
    assert (done.exit_code, len(server.requests), kept()) == (0, 2, (BAD, BAD))
    assert compared("out", "out")["unfinished"]["before"] == {"error_max_turns": 1}


@pytest.mark.slow
def test_a_tool_reads_no_file_outside_the_attempt(tmp_path):
    (tmp_path / "private.csv").write_text("PRIVATE\n1\n")
    source = f"{{kind: file, path: {tmp_path / 'private.csv'}, column: x}}"
    text = f"duration: 1h\nexogenous: [{{target: a, source: {source}}}]\n"
    _, server = attempt([call("explain", text=text), call("validate", path="../../private.csv"), say("No.")])
    confined, refused = (message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool")
    assert "outside" in confined
    assert "'path' was unexpected" in refused
    assert "PRIVATE" not in confined + refused


@pytest.mark.slow
def test_it_stops_at_a_limit_and_carries_on_with_nothing_lost_or_doubled():
    cut = [say(fenced(GOOD)), call("validate", text=invalid(LEVEL)), refuse(429, retry_after="3600")]
    done, _ = attempt(cut, only=BOTH_TASKS)
    assert (done.exit_code, solutions()) == (4, [f"{FLOW}.yaml"])
    assert "Spent $0.006 of $5.00. 1 attempt made, 1 remaining." in done.stdout
    assert compared("out", "out")["runs"] == {"before": 1, "after": 1}  # what was not tried is no failure

    for expected in (1, 0):
        done, server = attempt(right_away, "--json", only=BOTH_TASKS)
        assert (done.exit_code, len(server.requests)) == (0, expected)
    assert json.loads(done.stdout)["folders"][0]["summary"]["first"]["success"] == 2
    Path(f"out/{FLOW}.yaml").unlink()
    assert len(attempt(right_away, only=BOTH_TASKS)[1].requests) == 1


@pytest.mark.slow
def test_a_kill_while_saving_costs_only_that_attempt(monkeypatch):
    replace = attempt_store.write_atomically
    for name in (f"{FLOW}.json", f"{FLOW}.first.yaml", f"{FLOW}.yaml"):

        def dying(file, content, name=name, **options):
            if file.name == name:
                raise KeyboardInterrupt
            replace(file, content, **options)

        with monkeypatch.context() as patch:
            patch.setattr(attempt_store, "write_atomically", dying)
            assert (attempt([say(fenced(BAD))])[0].exit_code, solutions()) == (130, [])
    assert (attempt(right_away)[0].exit_code, kept()) == (0, (GOOD, GOOD))


def test_the_budget_holds():
    dear = say(fenced(GOOD), usage={"prompt_tokens": 100_000, "completion_tokens": 10_000})
    done, server = attempt([dear] * 2, only=BOTH_TASKS, limits=("--prices", "2,10", "--budget", 0.7))
    assert (done.exit_code, len(server.requests)) == (4, 1)
    assert "estimated at $0.450, and $0.400 of the budget is left" in done.stderr


@pytest.mark.slow
def test_without_prices_the_cost_is_unknown_and_one_token_limit_covers_both_conditions():
    done, server = attempt(right_away, "--condition", "both", only=BOTH_TASKS, limits=("--token-limit", 3000))
    assert (done.exit_code, len(server.requests)) == (4, 3)
    assert "$" not in done.output
    assert "Authorization" not in server.headers[0]
    report = compared("out")
    assert (means(report, "cost_usd"), report["measures"]["turns"]["pairedTasks"]) == ((None, None), 1)


@pytest.mark.slow
def test_repeats_have_folders_and_the_conditions_take_turns():
    _, server = attempt(right_away, "--condition", "both", "--repeats", 2)
    assert solutions() == [f"{name}/repeat-{n}/{FLOW}.yaml" for name in ("after", "before") for n in (1, 2)]
    assert [body["messages"][0]["role"] == "system" for body in server.requests] == [False, True, True, False]
    assert attempt(right_away, "--condition", "after")[1].requests == []


@pytest.mark.slow
def test_repeats_can_be_added():
    attempt(right_away)
    _, server = attempt(right_away, "--repeats", 2)
    assert (len(server.requests), solutions()) == (1, [f"{FLOW}.yaml", f"repeat-2/{FLOW}.yaml"])
    assert compared("out", "out")["repeats"] == {"before": 2, "after": 2}


@pytest.mark.parametrize(
    ("args", "model", "said"),
    [
        ((), "other", "the model was m and is now other"),
        (("--condition", "after"), "m", "the condition was before and is now after"),
        (("--condition", "both"), "m", "holds the attempts of one condition"),
    ],
)
def test_unlike_attempts_are_not_mixed(args, model, said):
    attempt(right_away)
    done, server = attempt(right_away, *args, model=model, only=LEVEL)
    assert (done.exit_code, server.requests) == (1, [])
    assert said in done.stderr


def test_a_changed_request_is_not_mixed():
    Path("tasks").mkdir()
    for prompt, code in (("One.", 0), ("Two.", 1)):
        task = f"{{id: mine, title: t, level: 1, prompt: {prompt}, expect: [{{kind: feasible}}]}}"
        Path("tasks/mine.yaml").write_text(task)
        done, _ = attempt([say(fenced(GOOD))], "--tasks", "tasks", only="mine")
        assert done.exit_code == code, done.output
    assert "the request of mine has changed" in done.stderr
    assert "request has changed" in " ".join(compared("out", "out", "--tasks", "tasks")["warnings"])


def test_it_overwrites_nobody_s_solution_and_shares_no_folder():
    with lock_folder(Path("out")):
        assert "Another run" in attempt(right_away)[0].stderr
    Path(f"out/{FLOW}.yaml").write_text("mine")
    done, server = attempt(right_away)
    assert (done.exit_code, server.requests, Path(f"out/{FLOW}.yaml").read_text()) == (1, [], "mine")


def test_the_manual_s_commands_for_an_endpoint_are_accepted():
    page = (Path(__file__).parents[1] / "docs/eval/measure.md").read_text().replace("\\\n", "")
    attempts = re.findall(r"^homeostat (eval .*--endpoint.*)", page, re.M)
    assert [homeostat(*shlex.split(line), "--dry-run").exit_code for line in attempts] == [0, 0]


@pytest.mark.slow
def test_a_dry_run_needs_no_claude_and_writes_nothing():
    flags = ("--model", "m", "--out", "out", "--condition", "both", "--repeats", 2, "--dry-run")
    done = homeostat("eval", "attempt", *flags, env={"PATH": ""})
    assert done.stdout.startswith("36 of 36 attempts left in out:")
    assert "Estimate: $18.00" in done.stdout
    assert re.search("first_success +too few tasks", done.stdout)  # six times 2 / 2**9 is over 0.01
    assert json.loads(homeostat("eval", "attempt", *flags, "--json").stdout)["estimate_usd"] == 18
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ((), "Nothing limits"),
        (("--budget", 1), "Nothing limits"),
        (("--prices", "2,10"), "--budget USD"),
        (("--prices", "2,10", "--budget", "nan"), "above zero"),
        *((("--prices", prices, "--budget", 1), "--prices takes") for prices in ("2", "2,5,10,0", "-1,2", "nan,1", "")),
        ((*PRICED, "--plugin", "a@b"), "is for Claude Code"),
    ],
)
def test_usage_errors(limits, said):
    done, server = attempt(right_away, limits=limits)
    assert (done.exit_code, server.requests) == (2, [])
    assert said in done.stderr
