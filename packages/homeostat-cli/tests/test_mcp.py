"""`homeostat mcp`, through the official client."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from homeostat_cli.mcp import tools
from homeostat_cli.mcp.server import server
from support.drafts import FLOW, good, homeostat, invalid
from support.pages import ROOT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.yaml").write_text(good(FLOW))
    os.mkfifo(tmp_path / "pipe.yaml")


def call(tool, **arguments):
    async def ask():
        async with Client(server()) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    return result.content[0].text, result.is_error


@pytest.mark.slow
def test_the_command_serves_its_tools_on_standard_streams(tmp_path):
    page = (ROOT / "docs/sim/plugin.md").read_text()
    entry = json.loads(page.split("```json")[1].split("```")[0])["mcpServers"]["homeostat"]

    async def ask():
        command = StdioServerParameters(**entry, env={"PATH": str(Path(sys.executable).parent)}, cwd=tmp_path)
        async with Client(command, read_timeout_seconds=120) as client:
            return await client.list_tools(), await client.call_tool("validate", {"path": "good.yaml"})

    listed, result = asyncio.run(ask())
    assert [tool.name for tool in listed.tools] == [
        "describe",
        "validate",
        "explain",
        "diagnose",
        "sweep",
        "fit",
        "margins",
        "rules",
    ]
    assert all(tool.annotations.read_only_hint for tool in listed.tools)
    assert "good.yaml: valid" in result.content[0].text


@pytest.mark.slow
def test_it_starts_without_the_simulator():
    code = "import sys, homeostat_cli.main, homeostat_cli.mcp.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"homeostat_sim", "homeostat_eval", "numpy", "llvmlite"} & {*loaded}


@pytest.mark.parametrize("tool", ["validate", "explain", "diagnose"])
def test_a_tool_says_what_its_command_says(tool, tmp_path):
    file = tmp_path / "good.yaml"
    expected = homeostat(tool, file).stdout.rstrip("\n")
    assert call(tool, path="good.yaml") == (expected, False)
    assert call(tool, text=good(FLOW)) == (expected.replace(str(file), "scenario"), False)


def test_describe_knows_the_format_and_no_task():
    assert call("describe", name="flow_loop") == (homeostat("describe", "flow_loop").stdout.rstrip("\n"), False)
    assert call("describe", name=FLOW)[1]
    assert FLOW not in call("describe")[0]


@pytest.mark.parametrize(
    ("tool", "arguments", "said", "is_error"),
    [
        ("validate", {"text": invalid(FLOW)}, "Did you mean `duration`", False),
        ("validate", {"text": "a: [b"}, "invalid", False),
        ("diagnose", {"text": invalid(FLOW)}, "Did you mean `duration`", True),
        ("validate", {}, "as `path` or as `text`", True),
        ("validate", {"path": "good.yaml", "text": "a: b"}, "as `path` or as `text`", True),
        ("validate", {"file": "good.yaml"}, "no argument `file`", True),
        ("validate", {"text": {"duration": "1h"}}, "should be a valid string", True),
        ("validate", {"path": "-"}, "cannot read", False),
        ("explain", {"path": "pipe.yaml"}, "not an ordinary file", True),
    ],
)
def test_bad_input_gets_an_answer(tool, arguments, said, is_error):
    text, failed = call(tool, **arguments)
    assert said in text
    assert failed == is_error


def test_an_unknown_tool_is_a_protocol_error_and_the_server_carries_on():
    async def ask():
        async with Client(server()) as client:
            with pytest.raises(MCPError, match="no tool `score`") as refusal:
                await client.call_tool("score", {})
            return refusal.value.code, (await client.call_tool("describe", {})).is_error

    assert asyncio.run(ask()) == (-32602, False)


def test_a_cancelled_diagnosis_stops(tmp_path):
    with pytest.raises(TimeoutError, match="stopped"):
        tools.call("diagnose", {"path": "good.yaml"}, tmp_path, files=True, cancelled=lambda: True)
