"""The real Claude Code CLI, cut off from this machine's login and pointed at a loopback mock.

with isolated_claude(tmp_path) as claude:       # installs the test plugin; marketplace=None installs nothing
    claude.api.load([{"text": "hi"}])
    claude.homeostat("bench", "run", ...)       # our command, in the cleared environment
    with claude.as_environment():               # or library calls in this process
        ...
    claude.api.requests
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from support.mock_api import MockAPI

BUNDLED = Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
TEST_MARKETPLACE = Path(__file__).parent / "marketplace"
PLUGIN = "homeostat@homeostat"
# What the test plugin puts in a request: its two hooks, its skill and its MCP tool.
MARKERS = ("MARK_SESSION", "MARK_PROMPT", "MARK_SKILL", "mcp__plugin_homeostat")


class IsolatedClaude:
    def __init__(self, root, api):
        self.api = api
        self.home, self.bin, self.tmp = root / "home", root / "bin", root / "tmp"
        self.config = self.home / ".claude"
        for folder in (self.config, self.bin, self.tmp):
            folder.mkdir(parents=True)
        (self.bin / "claude").symlink_to(BUNDLED)
        # This Python's folder holds `python3` for the test plugin and `homeostat` for ours.
        path = [self.bin, Path(sys.executable).parent, Path(shutil.which("git")).parent, "/usr/bin", "/bin"]
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": "dummy",
            "HTTP_PROXY": api.url,
            "HTTPS_PROXY": api.url,
            "NO_PROXY": "127.0.0.1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
        }

    def environment(self, **changes):
        """The cleared environment with some changes; None removes a variable."""
        return {name: value for name, value in {**self.env, **changes}.items() if value is not None}

    def as_environment(self, **changes):
        """A context in which this process has the cleared environment."""
        return mock.patch.dict(os.environ, self.environment(**changes), clear=True)

    def run(self, *args, cwd=None, env=None, stdin=""):
        """Run `claude` itself."""
        return self._run([self.bin / "claude", *args], cwd, env, stdin)

    def homeostat(self, *args, cwd=None, env=None):
        """Run our command where it finds this `claude`."""
        return self._run([sys.executable, "-m", "homeostat_cli", *args], cwd, env, "")

    def install(self, marketplace, plugin=PLUGIN):
        for args in (("marketplace", "add", marketplace), ("install", plugin)):
            done = self.run("plugin", *args)
            assert done.returncode == 0, done.stdout + done.stderr

    @contextmanager
    def user_settings(self, **settings):
        """A context in which the user's settings.json also has these keys."""
        file = self.config / "settings.json"
        original = file.read_text() if file.exists() else "{}"
        file.write_text(json.dumps({**json.loads(original), **settings}))
        try:
            yield
        finally:
            file.write_text(original)

    def _run(self, command, cwd, env, stdin):
        return subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.home,
            env=self.environment(**env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )


@contextmanager
def isolated_claude(root, marketplace=TEST_MARKETPLACE):
    with MockAPI() as api:
        claude = IsolatedClaude(root, api)
        if marketplace:
            # A copy, since the CLI runs a local plugin from where it lies and may write there.
            claude.install(shutil.copytree(marketplace, root / "marketplace"))
        yield claude


@contextmanager
def claude_with_our_plugin(root):
    """After `homeostat plugin install`, with no `homeostat` on PATH."""
    with isolated_claude(root, marketplace=None) as claude:
        folders = claude.env["PATH"].split(os.pathsep)
        claude.env["PATH"] = os.pathsep.join(folder for folder in folders if not Path(folder, "homeostat").exists())
        done = claude.homeostat("plugin", "install")
        assert done.returncode == 0, done.stderr
        yield claude
