"""Studies with named arms, on the real Claude Code and Codex CLIs with scripted models."""

import json
import shutil
from decimal import Decimal
from types import SimpleNamespace

import pytest

from support import codex
from support.bench import FIX, Shop, snapshot
from support.claude import TEST_MARKETPLACE, isolated_claude
from support.mock_api import bash, cwd_of, is_judge, text_of, turn
from support.sandbox import needs_bubblewrap

pytestmark = [pytest.mark.slow, needs_bubblewrap]

PRICES, CART = "prices-in-cents", "reject-empty-cart"
CODEX = {"agent": "codex", "model": "gpt-5.5", "prices": codex.PRICES}
RULE = "MARK_RULES"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with (
        isolated_claude(tmp_path_factory.mktemp("machine"), marketplace=None) as machine,
        codex.add_codex(machine) as machine.codex,
    ):
        (machine.config / "plugins/data/homeostat-inline").mkdir(parents=True)  # as in a home that has been used
        yield machine


def arm_of(body):
    text = text_of(body)
    return "rules" if RULE in text else "dev" if "MARK_SESSION" in text else "plain"


def claude_model(body):
    """Only the plain arm fails. Each arm's responses have a price of their own, so that no mix-up could add up."""
    if is_judge(body):
        return {"structured": {"score": 2 * ("whole cents" in text_of(body["messages"])), "reason": "Because."}}
    arm = arm_of(body)
    usage = {"usage": {"output_tokens": {"plain": 100, "rules": 70, "dev": 130}[arm]}}
    if "Why are prices" in text_of(body["messages"]):
        return {"text": "Habit." if arm == "plain" else "They are whole cents.", **usage}
    skill = {"tool": "Skill", "input": {"skill": "homeostat:rules"}}
    steps = {"plain": [], "rules": [bash(FIX)], "dev": [skill, bash(FIX)]}[arm]
    return [*steps, {"text": "Done."}][min(turn(body), len(steps))] | usage


def codex_model(body):
    if "Why are prices" in text_of(body["input"]):
        return {"text": "They are whole cents."}
    return {"text": "Done."} if codex.commands_run(body) else codex.run(FIX)


@pytest.fixture(scope="module")
def study(machine, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("study") / "bench")
    (shop.folder / "rules.md").write_text(RULE)
    shutil.copytree(next(TEST_MARKETPLACE.rglob("plugin.json")).parents[1], shop.folder / "plugin")
    shop.cart["max_feedback"] = 1
    arms = {"plain": {}, "rules": {"files": {"CLAUDE.md": "rules.md"}}, "dev": {"plugin_dir": "plugin"}}
    shop.data["arms"] = arms | {"codex": CODEX}
    untouched = snapshot(shop.repo)
    machine.api.load(claude_model)
    machine.codex.load(codex_model)
    flags = ("--tasks", shop.save(), "--only", f"{PRICES},{CART}", "--budget", 50, "--jobs", 4, "--sandbox")
    done = machine.homeostat("bench", "run", *flags, "--repeats", 1)
    assert done.returncode == 0, done.stdout + done.stderr
    assert snapshot(shop.repo) == untouched
    assert not list(machine.tmp.glob("work-*"))
    rows = {arm: {row["id"]: row for row in shop.rows(arm)} for arm in shop.data["arms"]}
    return SimpleNamespace(
        shop=shop, flags=flags, rows=rows, requests=machine.api.requests, codex_bill=machine.codex.billed
    )


def test_each_arm_gets_its_own_treatment_and_grade(study):
    grades = {arm: (rows[PRICES]["score"], rows[CART]["solved"]) for arm, rows in study.rows.items()}
    assert grades == {"plain": (0, False), "rules": (2, True), "dev": (2, True), "codex": (2, True)}
    assert not any(RULE in text_of(body) and "MARK_SESSION" in text_of(body) for body in study.requests)
    assert "CLAUDE.md" not in (study.shop.out / "rules-transcripts" / f"{CART}.1.try-1.patch").read_text()


def test_each_arm_costs_what_its_server_billed(study):
    bills = {"codex": study.codex_bill}
    for arm, price in {"plain": "0.003", "rules": "0.0027", "dev": "0.0033"}.items():
        bills[arm] = Decimal(price) * sum(not is_judge(body) and arm_of(body) == arm for body in study.requests)
    costs = {arm: sum(Decimal(str(row["agentCostUsd"])) for row in rows.values()) for arm, rows in study.rows.items()}
    assert costs == bills
    assert all(bills.values())


def test_rows_and_transcripts_show_what_was_used(study):
    dev, with_codex = study.rows["dev"], study.rows["codex"][CART]
    assert (dev[CART]["skills"], dev[CART]["tools"]) == ({"homeostat:rules": 1}, {"Bash": 1, "Skill": 1})
    assert (dev[CART]["treatmentUsed"], dev[PRICES]["treatmentUsed"]) == (True, False)
    assert (with_codex["tools"], with_codex["jobs"], with_codex["turns"]) == ({"command_execution": 1}, 4, 2)
    assert with_codex["tokens"] == {"input": 1600, "output": 200, "cacheRead": 400, "cacheCreation": 0}
    assert with_codex["identity"]["agent"] == "codex"
    for arm in ("dev", "codex"):
        assert "raise ValueError" in study.shop.transcript(CART, arm).partition("Change so far")[0]


def test_the_report_compares_each_arm_with_the_baseline(machine, study):
    report = json.loads(machine.homeostat("bench", "report", "--tasks", study.shop.file, "--json").stdout)
    assert (report["schema"], report["baseline"]) == ("homeostat-bench/2", "plain")
    for arm in ("rules", "dev", "codex"):
        solved = next(one for one in report["arms"][arm]["measures"] if one["name"] == "coding_solved")
        assert (solved["delta"], solved["verdict"]) == (1, "too few tasks")
        assert solved["alpha"] == pytest.approx(0.04 / 3)
    assert "under load" in machine.homeostat("bench", "report", "--tasks", study.shop.file, "--markdown").stdout


@pytest.mark.parametrize(("edited", "said"), [("rules.md", "`files` have changed"), ("SKILL.md", "of its plugin")])
def test_a_changed_treatment_is_never_pooled(machine, study, edited, said):
    file = next(study.shop.folder.rglob(edited))
    original = file.read_text()
    machine.api.load(claude_model)
    file.write_text(f"{original}\nOne more rule.\n")
    try:
        done = machine.homeostat("bench", "run", *study.flags, "--repeats", 2, "--arms", "rules,dev")
    finally:
        file.write_text(original)
    assert (done.returncode, machine.api.requests) == (1, [])
    assert said in done.stderr


def test_a_hook_that_fails_is_warned_of(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    (shop.folder / "plugin/hooks").mkdir(parents=True)
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /usr/notes"}]}]}
    (shop.folder / "plugin/hooks/hooks.json").write_text(json.dumps({"hooks": hooks}))
    shop.data["arms"] = {"dev": {"plugin_dir": "plugin"}}
    machine.api.load(claude_model)
    flags = ("--only", PRICES, "--repeats", 1, "--budget", 9, "--sandbox")
    assert "A hook of a plugin" in machine.homeostat("bench", "run", "--tasks", shop.save(), *flags).stderr
    assert "A hook of a plugin" in shop.rows("dev")[0]["warnings"][0]


def run_codex(machine, tmp_path, script, *flags):
    shop = Shop(tmp_path / "bench")
    shop.data["arms"] = {"codex": CODEX}
    machine.codex.load(script)
    only = ("--only", CART, "--repeats", 1, "--budget", 9, "--sandbox")
    return machine.homeostat("bench", "run", "--tasks", shop.save(), *only, *flags), shop.rows("codex")


def test_a_correction_resumes_codex_and_is_charged_once(machine, tmp_path):
    done, (row,) = run_codex(machine, tmp_path, [{"text": "Nothing to do."}, codex.run(FIX), {"text": "Done."}])
    assert (row["solved"], row["corrections"]) == (True, 1), done.stderr
    assert [Decimal(str(call["costUsd"])) for call in row["calls"]] == [codex.ONE_RESPONSE, 2 * codex.ONE_RESPONSE]
    assert "Nothing to do." in text_of(machine.codex.requests[-1])


def test_codex_is_stopped_at_its_cap_and_charged_for_what_it_used(machine, tmp_path):
    done, (row,) = run_codex(machine, tmp_path, [codex.run("sleep 0.5")], "--call-cap", 0.005)
    assert row["error"] == "error_max_budget_usd", done.stderr
    assert 0.005 < row["agentCostUsd"] <= machine.codex.billed + Decimal("1e-12")


@pytest.mark.parametrize(
    ("status", "code", "exit_code"), [(429, "rate_limit_exceeded", 4), (401, "invalid_api_key", 1)]
)
def test_trouble_at_the_server_is_no_score_for_codex(machine, tmp_path, status, code, exit_code):
    done, rows = run_codex(machine, tmp_path, [codex.run("true"), {"status": status, "code": code}])
    assert (done.returncode, rows) == (exit_code, [])
    assert str(status) in done.stderr


def test_codex_is_charged_for_a_subagent_that_starts_after_midnight(machine, tmp_path):
    """The session of a real run is copied to the next day's folder, as that of a subagent which names its parent."""
    today = "$(ls -d $CODEX_HOME/sessions/*/*/*)"
    tomorrow = "$CODEX_HOME/sessions/2999/01/01"
    usage = '{"input_tokens": 200000, "output_tokens": 0}'
    record = f'{{"type": "token_usage_record", "payload": {{"response_id": "sub", "usage": {usage}}}}}'
    file = f"{tomorrow}/rollout-2999-01-01T00-00-01-sub.jsonl"
    spawn = f"head -1 {today}/*.jsonl > /tmp/head; mkdir -p {tomorrow}; {{ cat /tmp/head; echo '{record}'; }} > {file}"
    done, (row,) = run_codex(machine, tmp_path, [codex.run(f"{spawn}; {FIX}"), {"text": "Done."}])
    assert row["tokens"]["input"] == 200_000 + 2 * 800, done.stderr


def test_web_search_is_off_and_an_arms_effort_flags_and_variables_arrive(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    shop.cart["max_feedback"] = 0
    tuned = {"effort": "low", "env": {"FLAVOUR": "${MINE}"}}
    shop.data["arms"] = {"claude": tuned | {"args": "--append-system-prompt MARK_ARGS"}, "codex": tuned | CODEX}
    machine.api.load([bash("echo $FLAVOUR"), {"text": "Done."}])
    machine.codex.load([codex.run("echo $FLAVOUR"), {"text": "Done."}])
    flags = ("--tasks", shop.save(), "--only", CART, "--repeats", 1, "--budget", 20)
    done = machine.homeostat("bench", "run", *flags, env={"MINE": "MARK_VALUE"})
    assert (done.returncode, done.stderr) == (0, "")
    of_claude, of_codex = machine.api.requests[-1], machine.codex.requests[-1]
    assert (of_claude["output_config"]["effort"], of_codex["reasoning"]["effort"]) == ("low", "low")
    assert ["MARK_VALUE" in text_of(body) for body in (of_claude, of_codex)] == [True, True]
    assert "MARK_ARGS" in text_of(of_claude["system"])
    assert "WebSearch" not in [tool["name"] for tool in of_claude["tools"]]
    assert "web_search" not in [tool["type"] for tool in of_codex["tools"]]
    assert "MARK_VALUE" not in str(shop.rows("claude") + shop.rows("codex"))
    changed = machine.homeostat("bench", "run", *flags, env={"MINE": "other"})
    assert "its `env` has changed" in changed.stderr


def test_a_stated_permission_mode_holds_in_the_sandbox(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    shop.cart["max_feedback"] = 0
    shop.data |= {"arms": {"careful": {}}, "permission_mode": "acceptEdits"}
    machine.api.load([bash("python3 -m unittest"), {"text": "Done."}])
    machine.homeostat("bench", "run", "--tasks", shop.save(), "--only", CART, "--repeats", 1, "--budget", 9)
    assert shop.rows("careful")[0]["refused"] == {"Bash": 1}


def test_an_mcp_server_that_an_arm_adds_must_connect_and_its_use_counts(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    shop.cart["max_feedback"] = 0
    shutil.copy(next(TEST_MARKETPLACE.rglob("server.py")), shop.folder)
    (shop.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"kb": {"command": "python3", "args": ["kb.py"]}}}))
    files = {".mcp.json": "mcp.json"}
    shop.data["arms"] = {"works": {"files": files | {"kb.py": "server.py"}}, "dead": {"files": files}}

    machine.api.load([{"tool": "mcp__kb__lookup", "input": {}}, {"text": "Done."}])
    flags = ("--tasks", shop.save(), "--only", CART, "--repeats", 1, "--budget", 9)
    refused = machine.homeostat("bench", "run", *flags)
    assert (refused.returncode, "MCP server kb" in refused.stderr, machine.api.requests) == (1, True, [])
    done = machine.homeostat("bench", "run", *flags, "--arms", "works")
    assert done.returncode == 0, done.stderr
    assert shop.rows("works")[0]["treatmentUsed"] is True
    assert "MARK_MCP_RESULT" in text_of(machine.api.requests[-1]["messages"])


def test_claude_code_works_on_the_shared_login_and_a_renewal_reaches_the_user(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    shop.cart["max_feedback"] = 0
    shop.data["arms"] = {"one": {}}
    login = machine.config / ".credentials.json"
    token = {"accessToken": "dummy-login", "refreshToken": "R0", "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    login.write_text(json.dumps({"claudeAiOauth": token}))
    renew = "cd $CLAUDE_SECURESTORAGE_CONFIG_DIR; sed s/R0/R1/ .credentials.json > new; mv new .credentials.json"
    machine.api.load([bash(renew), {"text": "Done."}])
    try:
        flags = ("--tasks", shop.save(), "--only", CART, "--repeats", 1, "--budget", 9)
        done = machine.homeostat("bench", "run", *flags, env={"ANTHROPIC_API_KEY": None})
        assert done.returncode == 0, done.stderr
        assert json.loads(login.read_text())["claudeAiOauth"]["refreshToken"] == "R1"
    finally:
        login.unlink()


def test_a_file_with_rules_and_no_arms_serves_them_in_after_alone(machine, tmp_path):
    shop = Shop(tmp_path / "bench")
    shop.cart["max_feedback"] = 0
    shop.data["rules"] = "rules"

    def model(body):
        file = f"{cwd_of(body)}/cart.py"
        record = 'log.event("x")' if "Record events with log.event" in text_of(body) else 'print("x")'
        edit = {
            "file_path": file,
            "old_string": "def checkout(prices):",
            "new_string": f"def checkout(prices):\n    {record}",
        }
        return [{"tool": "Read", "input": {"file_path": file}}, {"tool": "Edit", "input": edit}, {"text": "Done."}][
            turn(body)
        ]

    machine.api.load(model)
    done = machine.homeostat("bench", "run", "--tasks", shop.save(), "--only", CART, "--repeats", 1, "--budget", 9)
    assert done.returncode == 0, done.stderr
    (before,), (after,) = shop.rows("before"), shop.rows("after")
    assert (before["rules"]["log-events"], after["rules"]["log-events"]) == ("broken", "kept")
    assert ("rulesServed" in before, "log-events" in after["rulesServed"], after["rulesGiven"]) == (
        False,
        True,
        "plugin",
    )
    assert sum("log.event" in text_of(body) for body in machine.api.requests) == 2  # of `after`, once it has read
