"""The command as a citizen of the shell."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from support.command import COMMAND, INPUTS, homeostat


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"\| +(\w+)", done.stderr))


def test_help_loads_no_library():
    libraries = {"numpy", "rich", "mcp", "httpx", "homeostat_sim", "homeostat_eval", "homeostat_bench"}
    modules = imported("--help")
    assert "typer" in modules
    assert not modules & libraries


@pytest.mark.slow
def test_a_plain_run_loads_only_the_simulator():
    modules = imported("run", INPUTS / "clean.yaml")
    assert "homeostat_sim" in modules
    assert not modules & {"pandas", "matplotlib", "scipy", "rich", "pyarrow", "homeostat_eval"}


def test_version_and_flags():
    assert homeostat("--version").stdout == f"homeostat {version('homeostat-cli')}\n"
    assert "<bool>" not in homeostat("run", "--help").stdout + homeostat("bench", "report", "-h").stdout


@pytest.mark.slow
@pytest.mark.parametrize("command", ["schema", "examples"])  # one fills the buffer, the other is flushed at the end
def test_a_closed_pipe_is_quiet(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["schema", "examples", "examples first_loop", "--help"])
def test_a_full_disk_is_one_line(command):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"homeostat: cannot write the output: No space left on device.\n")


def test_closed_output_is_no_error():
    done = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *COMMAND, "skill"], stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.slow
def test_a_narrow_encoding_is_no_error():
    done = subprocess.run(
        [*COMMAND, "describe", "ou"], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "offered"), [("val", "validate"), ("describe flow", "flow_loop")])
def test_completion(typed, offered):
    words = {"COMP_WORDS": f"homeostat {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = subprocess.run(
        COMMAND, capture_output=True, text=True, env=os.environ | words | {"_HOMEOSTAT_COMPLETE": "complete_bash"}
    )
    assert done.stdout.split() == [offered]
