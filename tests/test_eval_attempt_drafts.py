"""What counts as the first draft."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from homeostat_cli.attempts.drafts import VARIABLE, Drafts
from support.drafts import FLOW, LEVEL, good, invalid

BAD, GOOD, EXAMPLE = invalid(FLOW), good(FLOW), good(LEVEL)


@pytest.fixture
def drafts(tmp_path):
    return Drafts.create(tmp_path, [EXAMPLE])


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        'printf %s "$BAD" | homeostat run -',
        'printf %s "$BAD" | homeostat explain --json /dev/stdin',
        'homeostat diagnose <(printf %s "$BAD")',
        'printf %s "$BAD" > ../elsewhere.txt; homeostat validate ../elsewhere.txt',
    ],
)
def test_the_command_keeps_what_it_is_handed_and_still_reads_it(drafts, script):
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    env = {**os.environ, "PATH": path, "HOMEOSTAT_ATTEMPT": "1", VARIABLE: str(drafts.root), "BAD": BAD}
    done = subprocess.run(["bash", "-c", script], cwd=drafts.work, env=env, capture_output=True, text=True, timeout=120)
    assert "Did you mean `duration`" in done.stdout + done.stderr
    assert drafts.first.decode() == BAD


def test_the_first_scenario_written_stays_the_first(drafts):
    for name, text in [
        ("schema.json", '{"type": "object"}'),
        ("scenario.yaml", ""),
        ("scenario.yaml", EXAMPLE + "\n"),
        ("draft.yml", BAD),
        ("scenario.yaml", GOOD),
    ]:
        (drafts.work / name).write_text(text)
        drafts.before_tool("Bash", {"command": "ls"})
    assert drafts.first.decode() == BAD


def test_a_saved_draft_comes_before_a_probe(drafts):
    (drafts.work / "scenario.yaml").write_text("not even: [yaml")
    drafts.before_tool("validate", {"text": GOOD})
    assert drafts.first == b"not even: [yaml"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp__homeostat__explain", {"text": BAD}),
        ("mcp__plugin_homeostat_homeostat__diagnose", {"path": "../elsewhere"}),
        ("mcp__plugin_other_server__lint", {"level": "all", "document": BAD}),
    ],
)
def test_what_an_mcp_tool_is_handed(drafts, tool, arguments):
    (drafts.root / "elsewhere").write_text(BAD)
    drafts.before_tool("mcp__plugin_homeostat_homeostat__describe", {"name": "flow_loop"})
    drafts.before_tool(tool, arguments)
    assert drafts.first.decode() == BAD


def test_neither_a_pipe_nor_a_link_out_of_the_folder_is_read(drafts):
    (drafts.root / "private").write_text(GOOD)
    (drafts.work / "scenario.yaml").symlink_to(drafts.root / "private")
    os.mkfifo(drafts.work / "pipe.yaml")
    drafts.look()
    assert (drafts.first, drafts.answer(), drafts.others()) == (b"", b"", [])
