"""Time the hook that serves rules, as a whole process, against the number of rules.

uv run scripts/rules_hook_speed.py [--rounds 9] [--sizes 0,10,100,1000,10000]

The rules are made from this repository's own source: each has a pattern check and two corrections under `seen`, and
half have `paths`. It prints milliseconds of CPU time, the least of the rounds.
`first` is the call after a rule changed.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from homeostat_cli.plugin.install import write_launcher
from homeostat_rules import Check, Rule, Seen, hook_settings, served_ids, write_rule

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {str(file.relative_to(ROOT)): file.read_text() for file in sorted(ROOT.glob("packages/*/src/**/*.py"))}
EDITED = max(SOURCES, key=lambda path: len(SOURCES[path]))


def make_rules(folder: Path, count: int) -> None:
    rng, paths = random.Random(0), [path for path, text in SOURCES.items() if len(text) > 2_000]
    words = re.findall(r"[A-Za-z]{3,}", "".join(page.read_text() for page in sorted(ROOT.glob("docs/**/*.md"))))

    def prose(length: int) -> str:
        start = rng.randrange(len(words) - length)
        return " ".join(words[start : start + length])

    def correction() -> Seen:
        path = rng.choice(paths)
        start = rng.randrange(len(SOURCES[path]) - 600)
        return Seen(path, "2026-01-01", code=SOURCES[path][start : start + 600], said=prose(30))

    for number in range(count):
        globs = (f"{Path(rng.choice(paths)).parent}/**/*.py",) if number % 2 else ()
        # One in ten has a flag, and so must be run on every edit: no word can rule it out.
        flag = "" if number % 10 else "(?i)"
        check = Check("forbid", rf"{flag}\b{prose(1)}_{number}\s*\(")
        write_rule(folder, Rule(f"rule-{number}", prose(50), globs, check=check, seen=(correction(), correction())))


def events(root: Path) -> dict[str, dict]:
    file, content = root / EDITED, SOURCES[EDITED]
    file.parent.mkdir(parents=True)
    file.write_text(content + (new := content[:1_500]))
    tool = {"hook_event_name": "PostToolUse", "tool_input": {"file_path": str(file), "new_string": new}}
    return {
        "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Make the solver report which state failed."},
        "read": tool | {"tool_name": "Read", "tool_response": {"file": {"content": content}}},
        "edit": tool | {"tool_name": "Edit", "tool_response": {"originalFile": content}},
    }


def cpu_ms(command: str, event: dict, root: Path, *, serves: bool) -> float:
    # Byte code is kept, as in an installation.
    env = {"PATH": os.defpath, "HOME": str(root), "PYTHONPYCACHEPREFIX": str(root.parent / "bytecode")}
    sent = json.dumps(event | {"cwd": str(root), "session_id": str(uuid.uuid4())})
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, shell=True, input=sent, env=env, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert not done.stderr, done.stderr
    assert served_ids(done.stdout) or not serves
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--sizes", default="0,10,100,1000,10000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_launcher(Path(folder))
        commands = {
            "plugin": f"sh {folder}/homeostat plugin hook",
            "settings": hook_settings()["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"],
        }
        idle = min(cpu_ms(f"{sys.executable} -c pass", {}, Path(folder, "idle"), serves=False) for _ in range(9))
        print(f"Python alone: {idle:.0f}\n rules  route       first  prompt    read    edit")
        for size in map(int, options.sizes.split(",")):
            root = Path(folder, str(size))
            make_rules(root / ".homeostat/rules", size)
            cases = events(root)
            time.sleep(0.1)  # an index is saved only once the files have settled
            first = cpu_ms(commands["plugin"], cases["prompt"], root, serves=False)
            for route, command in commands.items():
                times = [
                    min(cpu_ms(command, event, root, serves=size >= 100) for _ in range(options.rounds))
                    for event in cases.values()
                ]
                print(f"{size:6}  {route:9}", *(f"{ms:7.0f}" for ms in (first, *times)), flush=True)


if __name__ == "__main__":
    main()
