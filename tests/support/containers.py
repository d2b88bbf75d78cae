"""The container engine and the image that the tests use. `.ci/test-image` makes the image."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

IMAGE = "localhost/homeostat-test:1"
CONFIGURATION = str(Path(__file__).with_name("containers.conf"))


# Tests have a temporary home, but a user's images lie in the real one.
ENVIRONMENT = {
    "CONTAINERS_CONF": CONFIGURATION,
    "XDG_DATA_HOME": os.environ.get("XDG_DATA_HOME") or str(Path.home() / ".local/share"),
}


def podman(*arguments):
    env = {**os.environ, **ENVIRONMENT}
    return subprocess.run(["podman", *arguments], env=env, capture_output=True, text=True)


@cache
def _what_is_missing():
    if not shutil.which("podman"):
        return "needs Podman"
    return f"needs the image {IMAGE}, which .ci/test-image makes" if podman("image", "exists", IMAGE).returncode else ""


@pytest.fixture
def image(monkeypatch):
    """The image's name. The test is skipped where there is no Podman, or no such image."""
    if missing := _what_is_missing():
        pytest.skip(missing)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return IMAGE
