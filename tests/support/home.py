"""A fixture that keeps tests away from the developer's own agents, whose settings and logins a sandbox would take."""

import os
from pathlib import Path

import pytest

# Toolchains and caches that are otherwise found through the home.
_KEPT = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "UV_CACHE_DIR": ".cache/uv", "npm_config_cache": ".npm"}
_REAL_HOME = Path.home()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name, place in _KEPT.items():
        if name not in os.environ and (_REAL_HOME / place).exists():
            monkeypatch.setenv(name, str(_REAL_HOME / place))
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder
