"""Arms in the task file, and agents that are a shell command."""

from contextlib import nullcontext

import pytest

from homeostat_bench import BenchError, Reply, TaskFileError, load_tasks, plan_runs, report, run
from homeostat_bench.runner import AGENTS, Agent
from support.bench import FIX, Scripted, approve, snapshot
from support.mock_chat import MockChat, call, say
from support.sandbox import needs_bubblewrap

PRICES, CART = "prices-in-cents", "reject-empty-cart"


@pytest.mark.parametrize(
    ("arm", "said"),
    [
        ("bad: {files: {CLAUDE.md: nowhere.md}}", "nowhere.md"),
        ("bad: {files: {../CLAUDE.md: tasks.yaml}}", "../CLAUDE.md"),
        ("bad: {files: {/etc/motd: tasks.yaml}}", "/etc/motd"),
        ("bad: {files: {.git/config: tasks.yaml}}", ".git/config"),
        ("bad: {agent: codx}", "codex"),
        ("bad: {agent: codex, model: gpt-5.5}", "needs `prices`"),
        ("bad: {agent: codex, prices: [1, 2]}", "needs `model`"),
        ("bad: {agent: codex, model: m, prices: [1, -2]}", "from zero up"),
        ("bad: {command: x, plugin: y}", "does not go with"),
        ("bad: {plugin_dir: nowhere}", "not a folder"),
        ("bad: {plugin_dir: fixtures}", "holds no plugin"),
        ("bad: {modle: m}", "model"),
        ("../up: {}", "../up"),
    ],
)
def test_a_bad_arm_is_refused_with_its_line(shop, arm, said):
    shop.file.write_text(f"arms:\n  plain: {{}}\n  {arm}\n{shop.file.read_text()}")
    with pytest.raises(TaskFileError, match=r"tasks\.yaml:3\b") as refused:
        load_tasks(shop.file)
    assert said in str(refused.value)


@pytest.mark.slow
def test_a_command_needs_no_budget_and_its_cost_is_unknown(shop, tmp_path):
    late = f"cat >> {tmp_path}/prompts; if [ $(grep -c ValueError {tmp_path}/prompts) -gt 1 ]; then {FIX}; fi"
    end = run(shop.with_commands(CART, sandbox=False, late=late, broken="exit 3"))
    (solved,), (broken,) = shop.rows("late"), shop.rows("broken")
    assert (end.stopped, solved["solved"], solved["corrections"], solved["costUsd"]) == (None, True, 1, None)
    assert (tmp_path / "prompts").read_text().count(shop.cart["prompt"]) == 2
    assert (broken["solved"], broken["error"], broken["corrections"]) == (False, "command-failed", 0)
    assert report(shop.out).comparison["cost_usd"].before.mean is None


@needs_bubblewrap
def test_a_command_that_is_not_there_is_no_score(shop):
    with pytest.raises(BenchError, match="no-such-agent"):
        run(shop.with_commands(CART, typo="no-such-agent --yes"))
    assert shop.rows("typo") == []


@needs_bubblewrap
@pytest.mark.slow
def test_files_reach_questions_and_coding_tasks_and_are_no_part_of_the_change(shop):
    (shop.folder / "skills/one").mkdir(parents=True)
    (shop.folder / "skills/one/SKILL.md").write_text("A skill.")
    files = {".claude/skills": "skills", "README.md": None}
    look = "cat .claude/skills/one/SKILL.md; test -e README.md || echo ' Gone.'; git status --porcelain"
    shop.data["arms"] = {"laid": {"command": look, "files": files}, "plain": {"command": "cat README.md"}}
    shop.cart["max_feedback"] = 0
    untouched, plan = snapshot(shop.repo), plan_runs(load_tasks(shop.save()), only=[PRICES, CART], repeats=1)
    assert run(plan, budget_usd=9, assistants={"judge": Scripted(approve)}).stopped is None
    for task in (PRICES, CART):
        assert "A skill. Gone.\n```" in shop.transcript(task, "laid")
        assert "# Shop" in shop.transcript(task, "plain")
    assert (shop.out / "laid-transcripts" / f"{CART}.1.try-1.patch").read_bytes() == b""
    assert snapshot(shop.repo) == untouched


def test_instructions_that_a_coding_task_would_miss_are_warned_of(shop):
    shop.commit("echo 'Be brief.' > CLAUDE.md")
    assert "misses today's CLAUDE.md" in " ".join(shop.with_commands(CART, plain="true").warnings)
    shop.data["arms"]["new"] = {"command": "true", "files": {"CLAUDE.md": "shop/CLAUDE.md"}}
    assert "misses" not in " ".join(plan_runs(load_tasks(shop.save())).warnings)


@needs_bubblewrap
@pytest.mark.slow
def test_a_changed_command_stops_a_rerun_and_a_new_arm_does_not(shop):
    run(shop.with_commands(CART, first=FIX))
    assert len(run(shop.with_commands(CART, first=FIX, second=FIX)).rows) == 1
    with pytest.raises(BenchError, match="in the arm first, its `command` has changed"):
        shop.with_commands(CART, first="true", second=FIX)


@pytest.mark.slow
def test_an_edited_script_stops_a_rerun_and_a_growing_log_does_not(shop, tmp_path):
    script, log = tmp_path / "agent.sh", tmp_path / "agent.log"
    script.write_text("echo ran")
    command = f"sh {script} >> {log}"
    for repeats in (1, 2):
        assert len(run(shop.with_commands(CART, repeats=repeats, sandbox=False, mine=command)).rows) == 1
    assert "ran" in log.read_text()
    script.write_text(FIX)
    with pytest.raises(BenchError, match="a script that its `command` names has changed"):
        run(shop.with_commands(CART, repeats=3, sandbox=False, mine=command))


def test_the_arms_of_a_task_run_together_in_an_order_that_is_seeded_and_varies(shop):
    def orders():
        runs = shop.with_commands(CART, repeats=30, a="true", b="true", c="true").selected
        assert all(len({one.repeat for one in runs[n : n + 3]}) == 1 for n in range(0, 90, 3))
        return ["".join(one.condition for one in runs[n : n + 3]) for n in range(0, 90, 3)]

    assert orders() == orders()
    assert len(set(orders())) == 6


@needs_bubblewrap
def test_an_agent_is_added_by_defining_it(shop, request):
    request.addfinalizer(lambda: AGENTS.pop("parrot"))

    class Parrot(Agent):
        name = "parrot"

        def ask(self, request, workspace):
            return Reply(text=request.prompt, cost_usd=0.25)

    shop.data["arms"] = {"bird": {"agent": "parrot", "model": "grey"}}
    plan = plan_runs(load_tasks(shop.save()), only=[PRICES], repeats=1)
    (row,) = run(plan, budget_usd=9, assistants={"judge": Scripted(approve)}).rows
    assert (row.agent_cost_usd, row.identity["agent"], row.model) == (0.25, "parrot", "grey")


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.parametrize("command", ["./agent.sh", "sh agent.sh --fast"])
def test_a_script_beside_the_task_file_is_pointed_out_and_works_once_laid_over(shop, command):
    script = shop.folder / "agent.sh"
    script.write_text(f"#!/bin/sh\n{FIX}")
    script.chmod(0o755)
    (warning,) = shop.with_commands(CART, mine=command).warnings
    assert "files: {agent.sh: agent.sh}" in warning
    shop.data["arms"]["mine"]["files"] = {"agent.sh": "agent.sh"}
    plan = plan_runs(load_tasks(shop.save()), only=[CART], repeats=1)
    assert plan.warnings == ()
    assert run(plan).rows[0].solved


@pytest.mark.parametrize("primary", ["tests_passed", "cost_usd"])
def test_a_primary_measure_that_cannot_be_taken_is_warned_of(shop, primary):
    shop.data["primary"] = primary
    (warning,) = shop.with_commands(CART, idle="true").warnings
    assert primary in warning


@needs_bubblewrap
@pytest.mark.slow
def test_a_margin_that_was_changed_after_the_runs_is_warned_of(shop):
    shop.data["margin"] = "10 points"
    run(shop.with_commands(CART, idle="true", busy=FIX))
    assert report(shop.out, tasks=shop.file).warnings == ("The cost of `idle`, `busy` is unknown. It is not zero.",)
    shop.data["margin"] = "50 points"
    assert "margin" in shop.with_commands(CART, idle="true", busy=FIX).warnings[0]
    assert "margin" in report(shop.out, tasks=shop.file).warnings[-1]


@needs_bubblewrap
@pytest.mark.slow
def test_a_command_that_reports_its_cost_is_held_to_the_budget(shop):
    plan = shop.with_commands(CART, repeats=9, mine=f"""{FIX}; echo '{{"costUsd": 0.4}}' > $HOMEOSTAT_USAGE""")
    end = run(plan, budget_usd=1.5)
    assert ([row.cost_usd for row in end.rows], end.spent_usd, end.stopped.cause) == ([0.4] * 3, 1.2, "budget")
    assert plan_runs(load_tasks(shop.file), only=[CART], repeats=4).estimate_usd == 0.6


@needs_bubblewrap
@pytest.mark.slow
def test_a_commands_tokens_are_priced_and_a_call_without_them_is_an_estimate(shop):
    usage = """echo '{"tokens": {"input": 1000, "output": 100, "cacheRead": 2000}}' > $HOMEOSTAT_USAGE"""
    arms = {"tells": f"{FIX}; {usage}", "silent": FIX}
    shop.data["arms"] = {name: {"command": command, "prices": [2, 10, 0.5]} for name, command in arms.items()}
    run(plan_runs(load_tasks(shop.save()), only=[CART], repeats=1), budget_usd=20)
    assert (shop.rows("tells")[0]["calls"], shop.rows("silent")[0]["calls"][0]["reportedUsd"]) == (
        [{"kind": "coding", "costUsd": 0.004}],
        0,
    )


@needs_bubblewrap
@pytest.mark.slow
@pytest.mark.parametrize("usage", ["nonsense", '{"costUsd": -1}', '{"tokens": {"input": 5}}', '{"tokens": {"in": 5}}'])
def test_usage_that_gives_no_cost_stops_the_study(shop, usage):
    end = run(shop.with_commands(CART, mine=f"{FIX}; echo '{usage}' > $HOMEOSTAT_USAGE"))
    assert (end.rows, "HOMEOSTAT_USAGE" in str(end.stopped)) == ((), True)


@needs_bubblewrap
@pytest.mark.slow
def test_an_endpoint_has_a_shell_and_the_instructions_but_never_the_key(shop, monkeypatch):
    monkeypatch.setenv("MY_SERVER", "s3cret")
    (shop.folder / "told.md").write_text("MARK_TOLD")
    with MockChat([call("shell", command=f"env; {FIX}"), say("Done.")]) as server:
        arm = {"endpoint": server.url, "key_env": "MY_SERVER", "model": "m", "prices": [2, 10]}
        shop.data["arms"] = {"local": arm | {"files": {"AGENTS.md": "told.md"}}}
        (row,) = run(plan_runs(load_tasks(shop.save()), only=[CART], repeats=1), budget_usd=9).rows
    assert (row.solved, row.cost_usd, row.isolation) == (True, 0.006, "bubblewrap")
    assert (server.requests[0]["messages"][0]["content"], "s3cret" in str(server.requests)) == ("MARK_TOLD", False)


@pytest.mark.parametrize(
    ("there", "files", "refusal"),
    [
        ("AGENTS.md", {"CLAUDE.md": "plain.md"}, "also takes the repository's AGENTS.md away"),
        ("AGENTS.md", {"CLAUDE.md": "plain.md", "AGENTS.md": None}, None),
        ("AGENTS.md", {"CLAUDE.md": "imports.md"}, None),
        ("CLAUDE.md", {"AGENTS.md": "plain.md"}, "would not be given its AGENTS.md"),
        ("CLAUDE.md", {"AGENTS.md": "plain.md", "CLAUDE.md": None}, None),
        ("CLAUDE.md AGENTS.md", {"CLAUDE.md": "plain.md"}, None),
    ],
)
def test_an_arm_must_say_which_instructions_claude_code_is_to_read(shop, there, files, refusal):
    shop.cart["base"] = shop.commit(f"echo Old. | tee {there} > /dev/null")
    (shop.folder / "plain.md").write_text("New.")
    (shop.folder / "imports.md").write_text("@AGENTS.md\nNew.")
    shop.data["arms"] = {"plain": {}, "told": {"files": files}}
    for task in (CART, "how-to-log"):
        with pytest.raises(BenchError, match=refusal) if refusal else nullcontext():
            assert plan_runs(load_tasks(shop.save()), only=[task]).remaining


@needs_bubblewrap
@pytest.mark.slow
def test_a_commands_first_run_goes_alone_and_knows_the_budget(shop):
    spends_all = f"""{FIX}; echo "{{\\"costUsd\\": $HOMEOSTAT_MAX_USD}}" > $HOMEOSTAT_USAGE"""
    end = run(shop.with_commands(CART, repeats=3, mine=spends_all), budget_usd=1, jobs=3)
    assert ([row.cost_usd for row in end.rows], end.stopped.cause) == ([1], "budget")
