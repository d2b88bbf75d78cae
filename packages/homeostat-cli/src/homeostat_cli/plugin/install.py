"""The skill and the Claude Code plugin as files: what the wheel ships, and the copies that are installed."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from homeostat_cli.files import write_atomically

PLUGIN_ID = "homeostat@homeostat"
SKILL_FILE = Path(".claude/skills/homeostat/SKILL.md")

_SHIPPED = Path(__file__).parents[1] / "marketplace"
_LAUNCHER_HEAD = "#!/bin/sh\n# Written by homeostat.\n"
# -P keeps the user's own modules, such as a yaml.py in the project, from hiding ours.
_LAUNCHER = """python={python}
[ -x "$python" ] && exec "$python" -P -m homeostat_cli "$@"
# That Python has gone, so try another copy of the command. The variable keeps launchers from calling each other.
if [ -z "$HOMEOSTAT_LAUNCHER" ]; then
    IFS=:
    for folder in $PATH "$HOME/.local/bin"; do
        [ -x "$folder/homeostat" ] && [ ! "$folder/homeostat" -ef "$0" ] &&
            HOMEOSTAT_LAUNCHER=1 exec "$folder/homeostat" "$@"
    done
fi
echo "homeostat: $python no longer exists. Run 'homeostat plugin install' again." >&2
exit 1
"""


class InstallError(Exception):
    """The message says what went wrong and what to do."""


def skill_text() -> str:
    return (_SHIPPED / "homeostat/skills/homeostat/SKILL.md").read_text(encoding="utf-8")


def skill_was_edited(file: Path) -> bool:
    """Whether the file holds anything but this release's skill, or the one that was installed last."""
    if not file.exists():
        return False
    stamp = _stamp(file)
    known = {_digest(skill_text().encode()), stamp.read_bytes().strip() if stamp.is_file() else None}
    return _digest(file.read_bytes()) not in known


def install_skill(file: Path) -> None:
    content = skill_text().encode()
    _put(file.resolve(), content)
    _put(_stamp(file), _digest(content) + b"\n")


def _stamp(skill: Path) -> Path:
    return skill.with_name(".installed")


def _digest(content: bytes) -> bytes:
    """Line endings aside, which git may have changed."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest().encode()


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def install_plugin() -> Path:
    """Copy the marketplace out of this environment, which an upgrade may replace, and register it."""
    claude = shutil.which("claude")
    if not claude:
        raise InstallError("`claude` is not on PATH. Install Claude Code, or add its folder to PATH.")
    folder = claude_folder() / "homeostat-marketplace"
    manifest = ".claude-plugin/marketplace.json"
    try:
        _put(folder / manifest, (_SHIPPED / manifest).read_bytes())
        _write_plugin(folder / "homeostat")
    except OSError as error:
        raise InstallError(f"Cannot write the plugin to {folder}: {error.strerror}.") from None
    # Old versions of Claude Code run a cached copy, which only `update` replaces.
    for arguments in (["marketplace", "add", str(folder)], ["install", PLUGIN_ID], ["update", PLUGIN_ID]):
        _run([claude, "plugin", *arguments])
    return folder


def refresh_plugin(root: str) -> None:
    """Bring an installed copy up to this release. Any other folder is left alone."""
    with suppress(OSError):  # an older copy still works
        if Path(root, "bin/homeostat").read_bytes().startswith(_LAUNCHER_HEAD.encode()):
            _write_plugin(Path(root))


def write_launcher(folder: Path) -> None:
    """Put a `homeostat` in the folder that runs this installation, whatever PATH holds."""
    script = _LAUNCHER_HEAD + _LAUNCHER.format(python=shlex.quote(sys.executable))
    _put(folder / "homeostat", os.fsencode(script), mode=0o755)


def _write_plugin(root: Path) -> None:
    from importlib.metadata import version

    source = _SHIPPED / "homeostat"
    for file in filter(Path.is_file, source.rglob("*")):
        content = file.read_bytes()
        if file.name == "plugin.json":
            content = json.dumps(json.loads(content) | {"version": version("homeostat-cli")}, indent=2).encode()
        _put(root / file.relative_to(source), content)
    write_launcher(root / "bin")


def _put(file: Path, content: bytes, mode: int = 0o644) -> None:
    """In one step, since a session may be reading the file."""
    if not file.is_file() or file.read_bytes() != content:
        write_atomically(file, content, mode)


def _run(command: list[str]) -> None:
    shown = shlex.join(["claude", *command[1:]])
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=120
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallError(f"`{shown}` could not be run: {error}") from None
    if done.returncode:
        raise InstallError(f"`{shown}` failed. It said: {(done.stderr or done.stdout).strip()}")
