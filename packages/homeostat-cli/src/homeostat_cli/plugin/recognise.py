"""Tells a scenario, even a broken one, from other YAML. Hooks ask after every edit, so it imports nothing heavy."""

import json
import re
import stat
from pathlib import Path

SUFFIXES = (".yaml", ".yml", ".json")
TOP_LEVEL_KEYS = frozenset(
    {
        *("note", "seed", "duration", "dt", "lanes", "noise_keys", "init", "library", "units", "exogenous"),
        *("interventions", "regimes", "plan", "degradation", "models", "custom", "instruments", "alarms", "faults"),
        *("family", "output", "expect", "tolerance"),
    }
)
# A section, and keys of its entries. Either half alone is common in other formats.
_TYPICAL_KEYS = {"units": ("id", "template"), "exogenous": ("target", "source"), "custom": ("id", "op")}
_LOOP = re.compile(r"""\btemplate["']?\s*:\s*["']?(flow_loop|level_loop|temperature_loop|heat_exchanger)\b""", re.I)
# Past the simulator's limit, so that a file cut here is still refused as too large.
MOST_BYTES = 4_000_000


def read_file(path: Path) -> bytes:
    """The start of an ordinary file, and nothing for anything else: a pipe would block."""
    try:
        if stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                return file.read(MOST_BYTES)
    except (OSError, ValueError):
        pass
    return b""


def is_scenario(content: bytes) -> bool:
    text, keys = content.decode(errors="replace"), sections(content)
    ours = keys & TOP_LEVEL_KEYS
    if _LOOP.search(text) and (ours & {"units", "duration"}):
        return True
    has_typical_keys = any(
        section in keys and all(re.search(rf"""\b{name}["']?\s*:""", text, re.I) for name in names)
        for section, names in _TYPICAL_KEYS.items()
    )
    return has_typical_keys and ("duration" in keys or keys == ours) and 2 * len(ours) > len(keys)


def sections(content: bytes) -> set[str]:
    """The top-level keys, but for those that only hold anchors."""
    text = content.decode("utf-8-sig", errors="replace").replace("\r", "\n")
    return {name for name in _top_level_keys(text) if not name.startswith("x-")}


def _top_level_keys(text: str) -> list[str]:
    if not text.lstrip().startswith("{"):
        return [name.lower() for name in re.findall(r"""^["']?([\w-]+)["']?[ \t]*:""", text, re.M)]
    try:
        return [name.lower() for name in json.loads(text)]
    except (ValueError, RecursionError):
        # In broken JSON or a flow mapping the nesting is unknown, so any key of a scenario counts.
        return [name for name in re.findall(r"""\b(\w+)["']?\s*:""", text.lower()) if name in TOP_LEVEL_KEYS]
