"""Ask headless Chromium about a page."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def evaluate(page: str, function: str, folder: Path, widths=(1100,)) -> list:
    """What the JavaScript `function(document)` returns for the page, laid out at each width.

    The page may forbid scripts, so it is shown in frames and examined from outside them.
    """
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("needs Chromium on PATH")
    frames = "".join(f'<iframe width="{width}" height="900" srcdoc="{html.escape(page)}"></iframe>' for width in widths)
    script = f"""onload = () => {{
        const answers = [...document.querySelectorAll("iframe")].map(frame => ({function})(frame.contentDocument));
        document.body.innerHTML = `<output>${{encodeURIComponent(JSON.stringify(answers))}}</output>`;
    }}"""
    host = folder / "host.html"
    host.write_text(f'<!doctype html><meta charset="utf-8"><script>{script}</script>{frames}', encoding="utf-8")
    # Chromium will not start as root with its sandbox on.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *_FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom", host.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    answer = re.search(r"<body><output>(.*?)</output>", done.stdout)
    assert answer, f"Chromium gave no answer:\n{done.stderr[-2000:]}"
    return json.loads(unquote(answer[1]))
